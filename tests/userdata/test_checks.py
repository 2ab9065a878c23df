"""What is refused, or warned about, before any node is launched."""

from dataclasses import replace

import pytest
import yaml

from nodeclass_provider.findings import NodeClassError
from nodeclass_provider.userdata import Additions, build_user_data, label_key_problem
from tests.userdata.samples import (
    BOTH,
    KEY,
    MIME_HEAD,
    NODE_CONFIG,
    NODE_CONFIG_TYPE,
    NOTHING,
    OTHER_KEY,
    OWN_TEXT,
    POWERSHELL,
    PUBLIC_KEY,
    SCRIPT,
    SHELL_TYPE,
    TOML,
    in_base64,
    multipart,
    refusal,
)

SECRET = "hunter2"
GOOD = multipart((SHELL_TYPE, f"#!/bin/bash\necho {SECRET}"))
with_and_without = pytest.mark.parametrize("additions", [NOTHING, BOTH], ids=["alone", "merged"])

MALFORMED_MIME = {
    "no blank line before the boundary": (GOOD.replace('"B"\n\n', '"B"\n'), 3),
    "no blank line before a script": (GOOD.replace("script\n\n", "script\n"), 6),
    "no blank line before a NodeConfig": (f"{MIME_HEAD}--B\n{NODE_CONFIG_TYPE}\n{NODE_CONFIG}\n--B--\n", 6),
    "a blank first line": (f"\n{GOOD}", 1),
    "a first header in the wrong case": (GOOD.replace("MIME-", "Mime-"), 1),
    "not multipart": (f"MIME-Version: 1.0\n{SHELL_TYPE}\n\n{SCRIPT}", 2),
    "no boundary declared": (GOOD.replace('; boundary="B"', ""), 2),
    "a boundary that needs quotes": (GOOD.replace('"B"', "//").replace("--B", "--//"), 2),
    "another boundary than declared": (GOOD.replace('"B"', f'"{SECRET}"'), 2),
    "junk after the boundary's name": (GOOD.replace('"B"', f'"B" {SECRET}'), 2),
    "closed before its last part": (GOOD + GOOD.removeprefix(MIME_HEAD), 9),
    "never closed": (GOOD.removesuffix("--B--\n"), 4),
    "a blank line after a last opening boundary": (GOOD.replace("--B--\n", "--B\n\n"), 9),
    "text after a boundary": (GOOD.replace("--B--", f"--B {SECRET}"), 9),
    "mixed line endings": (GOOD.replace("--B--\n", "--B--\r\n"), 9),
    "bad base64": (multipart((in_base64("")[0], f"#!{SECRET}")), 8),
}


@with_and_without
@pytest.mark.parametrize("family", ["AL2", "AL2023"])
@pytest.mark.parametrize("fault", MALFORMED_MIME)
def test_malformed_mime_is_refused_with_its_line(fault, family, additions):
    text, line = MALFORMED_MIME[fault]
    problem = refusal(family, text, additions)
    assert problem.field == "spec.userData"
    assert f"malformed MIME at line {line}:" in problem.message
    assert SECRET not in str(problem)


@pytest.mark.parametrize("ending", ["--B--", "--B--\nepilogue\n", "--B-- \t\n", "--B", "--B\n"])
def test_every_ending_that_go_accepts_is_accepted(ending):
    text = GOOD.removesuffix("--B--\n") + ending
    assert build_user_data("AL2", text, KEY) == build_user_data("AL2", GOOD, KEY)


def test_custom_mime_is_held_only_to_what_cloud_init_needs():
    unclosed = MALFORMED_MIME["never closed"][0]
    assert build_user_data("Custom", unclosed, NOTHING).text == unclosed
    assert "line 6" in refusal("Custom", MALFORMED_MIME["no blank line before a script"][0]).message
    assert "never closed" in refusal("Custom", unclosed, custom_format="al2023").message


@with_and_without
def test_a_line_that_karpenter_would_take_for_its_boundary_is_refused(additions):
    text = f"{SCRIPT}--//\n"
    assert "line 3" in refusal("AL2", text, additions).message
    assert text in build_user_data("Custom", text, additions, custom_format="al2").text


@with_and_without
@pytest.mark.parametrize(
    ("text", "line"),
    [
        (f"[settings.a]\nb = {SECRET}\n", 2),
        (f"[settings.{SECRET}]\n\n[settings.{SECRET}]\n", 3),
        (f'[settings]\na = """{SECRET}\n', 2),
    ],
)
def test_malformed_toml_is_refused_with_its_line(text, line, additions):
    problem = refusal("Bottlerocket", text, additions)
    assert f"malformed TOML at line {line}," in problem.message
    assert SECRET not in str(problem)


@pytest.mark.parametrize(
    ("line", "cause"), [('motd =\xa0"a"', "no-break"), ("motd = \u201ca\u201d", "curly"), ("```", "Markdown")]
)
def test_what_a_paste_leaves_in_toml_is_named(line, cause):
    assert cause in refusal("Bottlerocket", f"[settings]\n{line}\n", NOTHING).hint


@with_and_without
@pytest.mark.parametrize(
    ("text", "finding"),
    [
        (f"{NODE_CONFIG}  {SECRET}: a: b\n", "malformed YAML at line 6"),
        (multipart((NODE_CONFIG_TYPE, f"{NODE_CONFIG}  {SECRET}: a: b")), "malformed YAML at line 12"),
        (multipart((NODE_CONFIG_TYPE, f"spec: {SECRET}")), "cannot read the NodeConfig at line 7"),
        (f"spec: {SECRET}\n", "would pass it on as a NodeConfig"),
    ],
)
def test_a_node_config_that_nodeadm_cannot_read_is_refused(text, finding, additions):
    problem = refusal("AL2023", text, additions)
    assert finding in problem.message
    assert SECRET not in str(problem)


@pytest.mark.parametrize("text", ["#cloud-config\npackages: [jq]\n", '#!/bin/bash\necho "step: one"\n', "# to do\n"])
def test_text_that_karpenter_would_mistake_for_a_node_config_is_refused(text):
    assert "would pass it on as a NodeConfig" in refusal("AL2023", text).message


@with_and_without
@pytest.mark.parametrize(
    ("family", "text"),
    [
        *(("Bottlerocket", text) for text in (SCRIPT, GOOD, NODE_CONFIG, '#!/bin/sh\nA="b"\n', "#cloud-config\na: b")),
        *(("AL2", text) for text in (TOML, NODE_CONFIG, "<powershell></powershell>")),
        *(("AL2023", text) for text in (TOML, "<powershell></powershell>")),
        *(("Windows2019", text) for text in (SCRIPT, GOOD, TOML, NODE_CONFIG)),
    ],
)
def test_another_familys_format_is_refused(family, text, additions):
    assert "cannot use" in refusal(family, text, additions).message


@with_and_without
def test_powershell_tags_are_refused_where_karpenter_adds_its_own(additions):
    assert "tag at line 2" in refusal("Windows2025", f"\n<powershell>\n{POWERSHELL}</powershell>", additions).message


def script_of(size):
    return SCRIPT + "#" * (size - len(SCRIPT))


def test_the_size_limit_counts_bytes_and_is_exact():
    assert build_user_data("Custom", script_of(16_384), NOTHING).notices == ()
    assert "16,385 bytes" in refusal("Custom", script_of(16_383) + "é").message


def test_little_room_for_karpenter_is_a_warning_and_none_stops_the_run():
    assert build_user_data("AL2023", script_of(12_288), NOTHING).notices == ()
    (notice,) = build_user_data("AL2023", script_of(14_000), NOTHING).notices
    assert notice.facts == {"reason": "little-room", "bytesLeft": 2_384}
    assert refusal("AL2023", script_of(15_500)).facts == {"reason": "no-room", "bytesLeft": 884}
    assert refusal("AL2023", script_of(15_500), BOTH, waive=["user-data-family"]).code == "user-data-too-large"


def test_comments_that_karpenter_drops_take_none_of_its_room():
    assert build_user_data("Bottlerocket", "#" * 16_000 + "\n[settings]\nmotd = 'hi'\n", NOTHING).notices == ()


def test_text_that_is_not_unicode_is_refused():
    assert "line 3 is not valid UTF-8" in refusal("AL2", f"{SCRIPT}\udc80").message


def test_a_disabled_metadata_endpoint_is_refused_unless_nothing_reads_user_data():
    options = {"httpEndpoint": "disabled"}
    assert refusal("AL2023", None, metadata_options=options).field == "spec.metadataOptions.httpEndpoint"
    assert refusal("Custom", SCRIPT, metadata_options=options).field == "spec.metadataOptions.httpEndpoint"
    assert build_user_data("Custom", None, NOTHING, metadata_options=options).text is None
    assert build_user_data("AL2023", None, NOTHING, metadata_options={"httpEndpoint": "enabled"}).text is None


@pytest.mark.parametrize(
    "key", ["", "a b", "a'b", "$(a)", "a,b", "a=b", "a\n", "é", "a..b/c", "karpenter.sh/nodepool", "kubernetes.io/os"]
)
def test_a_label_key_that_is_unsafe_or_reserved_is_refused(key):
    problem = refusal("AL2023", None, Additions(ami_id_label=key))
    assert (problem.field, problem.message) == ("identityLabels", label_key_problem(key))


def test_the_two_labels_need_two_keys():
    assert "both use the key 'id'" in refusal("AL2", None, Additions(None, "id", "id")).message


@pytest.mark.parametrize(
    "key",
    ["", "ssh-rsa", "ssh-rsa A", f"{PUBLIC_KEY}'", f"{PUBLIC_KEY}\n{OTHER_KEY}", PUBLIC_KEY.replace("ed25519", "rsa")],
)
def test_anything_but_one_openssh_key_is_refused(key):
    assert refusal("AL2023", None, Additions(key)).field == "keyName"


@pytest.mark.parametrize(
    ("family", "custom_format", "finding"),
    [("Custom", None, "is needed"), ("Custom", "AL2", "Did you mean 'al2'"), ("AL2023", "al2", "for amiFamily Custom")],
)
def test_the_format_is_asked_for_where_it_is_missing_or_wrong(family, custom_format, finding):
    problem = refusal(family, SCRIPT, KEY, custom_format=custom_format)
    assert problem.field == "userDataFormat"
    assert finding in str(problem)


def test_every_mistake_is_reported_at_once():
    with pytest.raises(NodeClassError) as caught:
        build_user_data("Bottlerocket", "=", Additions("junk", "a b"), metadata_options={"httpEndpoint": "disabled"})
    fields = [problem.field for problem in caught.value.problems]
    assert fields == ["spec.metadataOptions.httpEndpoint", "keyName", "identityLabels", "spec.userData"]


def test_a_key_on_bottlerocket_says_that_it_turns_on_the_admin_container():
    (notice,) = build_user_data("Bottlerocket", None, KEY).notices
    assert (notice.field, notice.code, notice.severity) == ("keyName", "admin-container-on", "note")


def test_windows_is_called_experimental():
    notices = build_user_data("Windows2022", None, BOTH).notices
    assert [notice.field for notice in notices if notice.code == "experimental-on-windows"] == [
        "keyName",
        "identityLabels",
    ]


@pytest.mark.parametrize("family", OWN_TEXT)
def test_the_comment_on_the_key_does_not_reach_the_output(family):
    keys = (PUBLIC_KEY, f"{PUBLIC_KEY} it's $(mine)\r\n", f"{PUBLIC_KEY} ops")
    assert len({build_user_data(family, None, replace(BOTH, public_key=key)).text for key in keys}) == 1


def test_karpenters_own_examples_pass_untouched_and_merge(karpenter_data):
    documents = [d for path in (karpenter_data / "examples").iterdir() for d in yaml.safe_load_all(path.read_text())]
    specs = [document["spec"] for document in documents if document and document["kind"] == "EC2NodeClass"]
    assert sum("userData" in spec for spec in specs) >= 8
    for spec in specs:
        family = spec.get("amiFamily") or spec["amiSelectorTerms"][0]["alias"].partition("@")[0]
        family = family.upper() if family.startswith("al2") else family[0].upper() + family[1:]
        text, options = spec.get("userData"), spec.get("metadataOptions")
        alone = build_user_data(family, text, NOTHING, metadata_options=options)
        assert alone.text == text
        merged = build_user_data(family, text, BOTH, custom_format="al2" if family == "Custom" else None).text
        kept = [line for line in (text or "").splitlines() if not line.startswith("--") and "boundary=" not in line]
        assert set(kept) <= set(merged.splitlines())
