import base64
import email
import gzip
import json
import tomllib
from dataclasses import replace
from email.mime.multipart import MIMEMultipart
from email.mime.text import MIMEText

import pytest

from nodeclass_provider.userdata import build_user_data
from tests.userdata.samples import (
    BOTH,
    INSTALLED_KEY,
    KEY,
    LABELS,
    NODE_CONFIG,
    NODE_CONFIG_TYPE,
    NOTHING,
    OTHER_KEY,
    OWN_TEXT,
    POWERSHELL,
    SCRIPT,
    SHELL_TYPE,
    TOML,
    admin_config,
    content,
    in_base64,
    leaves,
    multipart,
    refusal,
)

NON_ASCII = "#!/bin/bash\necho 'grüße ✓'\n"
ADMIN = "[settings.host-containers.admin]\n"


@pytest.mark.parametrize("family", [*OWN_TEXT, "Custom"])
def test_with_nothing_to_add_the_text_is_untouched(family):
    for text in (None, "", OWN_TEXT.get(family, "anything at all").replace("\n", "\r\n")):
        assert build_user_data(family, text, NOTHING).text == text


@pytest.mark.parametrize("family", OWN_TEXT)
def test_a_second_merge_replaces_what_the_first_added(family):
    old = replace(BOTH, public_key=OTHER_KEY, ami_id_label="old")
    expected = build_user_data(family, OWN_TEXT[family], BOTH).text
    assert build_user_data(family, expected, BOTH).text == expected
    again = build_user_data(family, build_user_data(family, OWN_TEXT[family], old).text, BOTH).text
    read = tomllib.loads if family == "Bottlerocket" else str
    assert read(again) == read(expected)


@pytest.mark.parametrize("family", ["AL2023", "AL2", "Windows2022"])
def test_adding_labels_keeps_a_key_that_an_earlier_merge_added(family):
    with_key = build_user_data(family, OWN_TEXT[family], KEY).text
    assert build_user_data(family, with_key, LABELS).text.count(INSTALLED_KEY) == 1


@pytest.mark.parametrize(
    ("text", "media_type"),
    [
        (SCRIPT, "text/x-shellscript"),
        ('#!/bin/bash\necho "step: one"\n', "text/x-shellscript"),
        (f"#!/bin/bash\ncat >config <<END\n{NODE_CONFIG}END\n", "text/x-shellscript"),
        ("#cloud-config\npackages: [jq]\n", "text/cloud-config"),
        ("#cloud-boothook\n#!/bin/bash\ntrue\n", "text/plain"),
        (NODE_CONFIG, "application/node.eks.aws"),
        ('{"apiVersion": "node.eks.aws/v1alpha1", "kind": "NodeConfig"}', "application/node.eks.aws"),
    ],
)
def test_bare_text_becomes_a_part_of_its_own_type_after_ours(text, media_type):
    *ours, theirs = leaves(build_user_data("AL2023", text, BOTH).text)
    assert [part.get_filename() for part in ours] == ["00-nodeclass-key", "00-nodeclass-labels"]
    assert (theirs.get_content_type(), content(theirs)) == (media_type, text)


def test_a_document_from_pythons_email_package_keeps_its_headers_and_encoding_on_al2():
    document = MIMEMultipart()
    document.attach(part := MIMEText(NON_ASCII, "x-shellscript"))
    part.add_header("Content-Disposition", "attachment", filename="setup.sh")
    _, theirs = leaves(build_user_data("AL2", document.as_string(), KEY).text)
    assert (theirs.items(), content(theirs)) == (part.items(), NON_ASCII)


@pytest.mark.parametrize(
    "payload", [SCRIPT.encode(), NON_ASCII.encode(), gzip.compress(b"#!/bin/sh", mtime=0), b"#!/bin/sh\n--//\n"]
)
def test_a_base64_part_outlives_karpenters_dropping_of_headers_on_al2023(payload):
    merged = build_user_data("AL2023", multipart(in_base64(payload)), KEY)
    assert merged.notices == ()
    assert "\n--//" not in merged.text
    assert build_user_data("AL2023", merged.text, KEY).text == merged.text
    document = email.message_from_string(merged.text)
    for part in document.get_payload():
        del part["Content-Transfer-Encoding"]
    assert leaves(document.as_string())[-1].get_payload(decode=True) == payload


def test_a_node_config_in_base64_is_left_for_nodeadm_to_decode():
    encoded = in_base64(NODE_CONFIG)[1]
    for headers in (NODE_CONFIG_TYPE, f"{NODE_CONFIG_TYPE}\nContent-Transfer-Encoding: base64"):
        merged = build_user_data("AL2023", multipart((headers, encoded)), KEY)
        assert (leaves(merged.text)[-1].get_payload(), merged.notices) == (encoded, ())


def test_our_scripts_run_before_a_custom_images_own_bootstrap():
    named = f'{SHELL_TYPE}\nContent-Disposition: attachment; filename="01-join.sh"'
    text = build_user_data("Custom", multipart((named, SCRIPT)), BOTH, custom_format="al2").text
    names = [part.get_filename() for part in leaves(text)]
    assert sorted(names) == ["00-nodeclass-key", "00-nodeclass-labels", "01-join.sh"]


def test_a_custom_images_non_ascii_script_reaches_cloud_init_intact():
    text = build_user_data("Custom", NON_ASCII, KEY, custom_format="al2023").text
    assert leaves(text)[-1].get_payload(decode=True) == NON_ASCII.encode()


@pytest.mark.parametrize(
    ("custom_format", "text", "finding"),
    [
        ("al2", "H4sIAAAAAAAA", "does not tell what it is"),
        ("windows", "<script>\necho hello\n</script>", "no <powershell> block"),
        ("windows", "version: 1.0\ntasks:\n- task: executeScript\n", "no <powershell> block"),
        ("windows", f"\n<powershell>\n{POWERSHELL}", "at line 2 is never closed"),
        ("windows", "<powershell>\n<# why #>\nusing namespace System.IO\n</powershell>", "only at the very start"),
    ],
)
def test_custom_text_that_a_merge_would_break_is_refused(custom_format, text, finding):
    assert finding in refusal("Custom", text, KEY, custom_format=custom_format).message


def test_custom_powershell_keeps_its_tags_and_comes_after_ours():
    rest = "Join-Cluster</PowerShell>\n<persist>true</persist>"
    text = build_user_data("Custom", f"<PowerShell>{rest}", BOTH, custom_format="windows").text
    assert text == f"<PowerShell>\n{build_user_data('Windows2022', None, BOTH).text}{rest}"
    assert build_user_data("Custom", text, BOTH, custom_format="windows").text == text


def test_toml_keeps_its_comments_where_our_tables_can_be_appended():
    assert build_user_data("Bottlerocket", TOML, BOTH).text.startswith(TOML)


@pytest.mark.parametrize(
    "text",
    [
        f"{ADMIN}superpowered = false\n",
        "settings.host-containers.admin.superpowered = false",
        "settings = {host-containers = {admin = {superpowered = false}}}",
    ],
)
def test_the_users_admin_container_is_extended_however_it_is_written(text):
    merged = build_user_data("Bottlerocket", text, BOTH).text
    admin = tomllib.loads(merged)["settings"]["host-containers"]["admin"]
    assert (admin["superpowered"], admin["enabled"]) == (False, True)
    assert admin_config(merged) == {"ssh": {"authorized-keys": [INSTALLED_KEY]}}


def test_a_mirror_of_the_bootstrap_image_is_kept():
    text = '[settings.bootstrap-containers.nodeclass-labels]\nsource = "mirror.example.test/bootstrap"\n'
    merged = tomllib.loads(build_user_data("Bottlerocket", text, LABELS).text)
    container = merged["settings"]["bootstrap-containers"]["nodeclass-labels"]
    assert container.pop("user-data")
    assert container == {"source": "mirror.example.test/bootstrap", "mode": "once", "essential": False}


def admin_with(config):
    return f'{ADMIN}user-data = "{base64.b64encode(json.dumps(config).encode()).decode()}"\n'


@pytest.mark.parametrize("spelling", ["authorized-keys", "authorized_keys"])
def test_the_key_joins_the_admin_containers_keys_in_their_own_spelling(spelling):
    text = admin_with({"user": "ops", "ssh": {spelling: [OTHER_KEY], "ciphers": ["a"]}})
    config = admin_config(build_user_data("Bottlerocket", text, KEY).text)
    assert config == {"user": "ops", "ssh": {spelling: [OTHER_KEY, INSTALLED_KEY], "ciphers": ["a"]}}


@pytest.mark.parametrize(
    ("text", "field"),
    [
        (f"{ADMIN}enabled = false", "keyName"),
        (f'{ADMIN}user-data = "not base64"', "spec.userData"),
        (f"{ADMIN}user-data = 5", "spec.userData"),
        (admin_with([]), "spec.userData"),
        (admin_with({"ssh": "yes"}), "spec.userData"),
        (admin_with({"ssh": {"authorized-keys": OTHER_KEY}}), "spec.userData"),
        ("[[settings.host-containers]]", "spec.userData"),
        ("[settings]\nbootstrap-containers = 1", "spec.userData"),
    ],
)
def test_bottlerocket_settings_that_conflict_with_ours_are_refused(text, field):
    assert refusal("Bottlerocket", text, BOTH).field == field
