"""No part or respelling of a secret is printed."""

import copy
import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from nodeclass_provider.findings import Finding, NodeClassError
from nodeclass_provider.secrets import Secrets
from nodeclass_provider.settings.layers import load_class
from nodeclass_provider.settings.validation import leaves
from tests.support.memory_files import MemoryFiles
from tests.support.project import NETWORK, selecting

SPEC = NETWORK | {
    "userData": "#!/bin/sh\n",
    "tags": {"team": "a"},
    "kubelet": {"maxPods": 5, "evictionHard": {"pid.available": "5%"}},
    "blockDeviceMappings": [{"deviceName": "/dev/xvda", "ebs": {"volumeSize": "20Gi"}}],
}
BESIDE = {"minimumAge": "1d", "exclude": ["ami-00000001"], "waive": ["family"], "keyName": "ops", "fromFile": ""}
BESIDE |= {"architectures": ["amd64"], "metadata": {"name": "a", "labels": {"a": "b"}}}
CLASSES = [
    selecting("al2023@latest", spec=SPEC, variant="nvidia", **BESIDE),
    selecting({"name": "w-*", "owner": "self"}, {"ssmParameter": "/a"}, {"id": "ami-1"}, family="AL2", spec=SPEC),
]
# No three of these letters follow each other in any word of ours.
WORDS = st.text("QZJXqzjx", min_size=5, max_size=40)
TEXTS = st.builds(
    str.format,
    st.sampled_from(["{}@{}", " {}\n{} ", "${{{}}}-{}", "{}.{}", "al2023@{}{}", "aws:{}'\"{}", "{}é\\{}", "[0]{}]{}"]),
    WORDS,
    WORDS,
)
VALUES = (
    TEXTS
    | st.lists(TEXTS, min_size=1, max_size=2)
    | st.dictionaries(TEXTS, TEXTS | st.just([]), min_size=1, max_size=2)
)


def findings_of(raw):
    try:
        return load_class("general", raw, {}, MemoryFiles()).notices
    except NodeClassError as error:
        return error.problems


@settings(max_examples=400, derandomize=True, deadline=None)
@given(st.sampled_from(CLASSES), st.data(), VALUES)
def test_whatever_is_wrong_with_a_secret_none_of_it_is_said(raw, data, secret):
    places = sorted({at[:depth] for at, _ in leaves(raw) for depth in range(1, len(at) + 1)}, key=str)
    location = data.draw(st.sampled_from(places))
    parent = raw = copy.deepcopy(raw)
    for step in location[:-1]:
        parent = parent[step]
    parent[location[-1]] = secret

    secrets = Secrets.of({location: secret})
    for finding in findings_of(raw):
        concealed = secrets.conceal(finding)
        said = json.dumps(concealed.to_plain()).lower()
        assert not any(set(said[at : at + 3]) <= set("qzjx") for at in range(len(said) - 2)), said
        assert concealed.code == finding.code != ""
        assert finding.field.startswith(concealed.field.removesuffix("[secret]").removesuffix("."))


def test_a_concealed_problem_keeps_its_code_its_field_and_a_next_step():
    (problem,) = findings_of(selecting("S3CR3T@x", spec=NETWORK))
    concealed = Secrets.of({("spec", "amiSelectorTerms", 0, "alias"): "S3CR3T@x"}).conceal(problem)
    assert "s3cr3t" in str(problem)
    assert "s3cr3t" not in str(concealed).lower()
    assert (concealed.code, concealed.field) == (problem.code, "spec.amiSelectorTerms[0].alias")
    assert "a family, with `@latest` or a release" in concealed.hint


@pytest.mark.parametrize(
    ("location", "field", "is_hidden"),
    [
        (("spec", "userData"), "spec", True),
        (("spec", "userData"), "keyName", True),
        (("spec", "userData"), "userDataFormat", True),
        (("spec", "userData"), "spec.amiSelectorTerms[0].alias", False),
        (("spec", "userData"), "", False),
        (("keyName",), "spec.tags.KeyName", True),
        (("spec", "tags", "a"), "spec.tags.ab", False),
        (("spec", "amiSelectorTerms", 0, "name"), "spec.blockDeviceMappings", True),
        (("spec", "amiSelectorTerms", 0, "name"), "", True),
        (("fromFile",), "spec.role", True),
        (("assumeRole", "roleArn"), "", True),
        (("assumeRole", "roleArn"), "spec.role", False),
    ],
)
def test_a_finding_is_hidden_if_it_may_derive_from_a_secret_and_only_then(location, field, is_hidden):
    notice = Finding.warning(field, "about 2RETNUH", code="floats", facts={"value": "2RETNUH"})
    concealed = Secrets.of({location: "hunter2"}).conceal(notice)
    assert (concealed.field, concealed.severity) == (field, "warning")
    assert ("2RETNUH" not in json.dumps(concealed.to_plain())) == is_hidden


def test_elsewhere_a_secret_is_masked_however_it_is_quoted():
    secret = 'first line of it\nsecond "line" é'
    secrets = Secrets.of({("spec", "userData"): secret})
    for quoted in (secret.upper(), repr(secret)[1:-1], json.dumps(secret)[1:-1], "first line of it"):
        problem = Finding("spec.role", f"<{quoted}>", f"<{quoted}>", facts={"all": [quoted, 1]}, place=quoted)
        concealed = secrets.conceal(problem)
        assert (concealed.message, concealed.hint, concealed.place) == ("<[secret]>", "<[secret]>", "[secret]")
        assert concealed.facts == {"all": ["[secret]", 1]}


def test_secrets_stay_out_of_a_traceback():
    secrets = Secrets.of({("exclude", 0): "hunter2", (): {"a": 110.0}})
    assert secrets.texts == {"hunter2", "110"}
    assert "hunter2" not in repr(secrets)


def test_a_private_value_is_masked_only_in_findings_about_its_setting():
    secrets = Secrets(private=frozenset({(("spec", "role"), "node"), (("spec", "role"), "other")}))
    own = secrets.conceal(Finding("spec.role", "'node', 'other'", "Not node.", facts={"length": 4, "value": "node"}))
    assert (own.message, own.hint, own.facts) == ("'[secret]', '[secret]'", "Not [secret].", {})
    elsewhere = Finding("spec.kubelet", "no node starts", facts={"what": "node"})
    assert secrets.conceal(elsewhere).to_plain() == elsewhere.to_plain()


@pytest.mark.parametrize("severity", ["error", "warning"])
@pytest.mark.parametrize("field", ["spec.userData", "userDataFormat"])
def test_a_finding_about_private_user_data_loses_its_words(field, severity):
    secrets = Secrets(private=frozenset({(("spec", "userData"), "hunter2")}), how_to_show="Ask for them.")
    finding = Finding(field, "2RETNUH", "2RETNUH", severity=severity, facts={"value": "2RETNUH"})
    said = json.dumps(secrets.conceal(finding).to_plain())
    assert "2RETNUH" not in said
    assert "Ask for them." in said
