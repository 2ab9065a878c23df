from datetime import timedelta

import pytest

from nodeclass_provider.adapters.files.local import LocalFiles
from nodeclass_provider.adapters.pulumi.aws_access import read_stack_access
from nodeclass_provider.adapters.pulumi.config import read_stack_settings
from nodeclass_provider.findings import NodeClassError
from nodeclass_provider.settings.layers import load_class
from nodeclass_provider.settings.spec import MOST_TERMS
from tests.support.project import NETWORK, selecting

LATEST = "al2023@latest"


def load(raw):
    return load_class("general", raw, {"spec": NETWORK}, LocalFiles())


def by_name(**term):
    return selecting({"name": "worker-*", **term}, family="AL2023")


@pytest.mark.parametrize(
    ("typed", "clean"),
    [
        (selecting(" AL2023@Latest "), selecting(LATEST)),
        (selecting("al2023 @ 20261101"), selecting("al2023@v20261101")),
        (selecting("Bottlerocket@1.52.0"), selecting("bottlerocket@v1.52.0")),
        (selecting(LATEST, family="al2023 "), selecting(LATEST, family="AL2023")),
        (selecting(LATEST, architectures=["aarch64", "X86_64"]), selecting(LATEST, architectures=["amd64", "arm64"])),
        (selecting(LATEST, architectures="arm64"), selecting(LATEST, architectures=["arm64"])),
        (selecting(LATEST, variant="GPU"), selecting(LATEST, variant="nvidia")),
        (selecting(LATEST, emit="Alias"), selecting(LATEST, emit="alias")),
        (
            selecting(LATEST, exclude=[20261101, " AMI-00000ABC"]),
            selecting(LATEST, exclude=["v20261101", "ami-00000abc"]),
        ),
        (selecting(LATEST, identityLabels="on"), selecting(LATEST, identityLabels=True)),
        (selecting(LATEST, includeDeprecated="no"), selecting(LATEST, includeDeprecated=False)),
        (selecting(LATEST, keyName=" ops "), selecting(LATEST, keyName="ops")),
        (by_name(owner=602401143452), by_name(owner="602401143452")),
        (by_name(owner=602401143452.0), by_name(owner="602401143452")),
        (by_name(owner="Amazon"), by_name(owner="amazon")),
        (by_name(owner=""), by_name()),
        (
            selecting({"ssm_parameter": "resolve:ssm:/golden:prod "}, family="AL2"),
            selecting({"ssmParameter": "/golden:prod"}, family="AL2"),
        ),
    ],
)
def test_other_spellings_give_the_same_settings(typed, clean):
    assert load(typed).settings == load(clean).settings


@pytest.mark.parametrize("typed", ["7d", "1w", "168h", "7 days", " 7D ", "6d24h", "10080m", timedelta(days=7)])
def test_a_week_in_any_unit(typed):
    assert load(selecting(LATEST, minimumAge=typed)).settings.minimum_age == timedelta(weeks=1)


@pytest.mark.parametrize(
    ("raw", "field", "said"),
    [
        (selecting(LATEST, keyname="ops"), "keyname", "Did you mean 'keyName'?"),
        (selecting(LATEST, minimum_age="7d"), "minimum_age", "Did you mean 'minimumAge'?"),
        (selecting({"alais": LATEST}), "spec.amiSelectorTerms[0].alais", "Did you mean 'alias'?"),
        (selecting(LATEST, identityLabels={"amiid": "a"}), "identityLabels.amiid", "Did you mean 'amiId'?"),
        (selecting(LATEST, metadata={"label": {}}), "metadata.label", "Did you mean 'labels'?"),
        (selecting("al2032@latest"), "spec.amiSelectorTerms[0].alias", "Did you mean 'al2023'?"),
        (selecting("al2023"), "spec.amiSelectorTerms[0].alias", "'al2023' names no release"),
        (selecting("al2023@lastest"), "spec.amiSelectorTerms[0].alias", "names no release"),
        (selecting("al2023@v1.52.0"), "spec.amiSelectorTerms[0].alias", "al2023@v20261101"),
        (selecting(), "spec.amiSelectorTerms", "is empty"),
        (selecting({}), "spec.amiSelectorTerms[0]", "selects nothing"),
        (selecting({"owner": "self", "tags": {}}), "spec.amiSelectorTerms[0]", "selects nothing"),
        (selecting({"name": " "}), "spec.amiSelectorTerms[0].name", "has 0 characters"),
        (selecting({"id": "ami-1", "name": "x"}), "spec.amiSelectorTerms[0]", "combines id and name"),
        (selecting({"id": "ami-*"}), "spec.amiSelectorTerms[0].id", "'ami-*' is not an AMI id"),
        (selecting({"ssmParameter": "/a b"}), "spec.amiSelectorTerms[0].ssmParameter", "'/a b' is not an SSM"),
        (selecting(*[{"id": "ami-1"}] * (MOST_TERMS + 1)), "spec.amiSelectorTerms", f"limit of {MOST_TERMS}"),
        (selecting(LATEST, {"id": "ami-1"}), "spec", "must be the only term"),
        (selecting(LATEST, family="Bottlerocket"), "spec", "al2023@latest gives AL2023 images"),
        (selecting({"id": "ami-1"}), "spec", "amiFamily is missing"),
        (by_name(owner=12345678901), "spec.amiSelectorTerms[0].owner", "quotes"),
        (by_name(owner=1402433619), "spec.amiSelectorTerms[0].owner", "quotes"),
        (by_name(tags={"k8s": 1.3}), "spec.amiSelectorTerms[0].tags.k8s", "quotes"),
        (selecting(LATEST, spec={"tags": {"on": True}}), "spec.tags.on", "quotes"),
        (selecting(LATEST, spec={"tags": {"day": "2026-01-02 00:00:00 +0000 UTC"}}), "spec.tags.day", "quotes"),
        (selecting(LATEST, spec={"tags": {"karpenter.sh/nodepool": "a"}}), "spec.tags", "reserves"),
        (selecting(LATEST, spec={"keyName": "ops"}), "spec", "Set keyName on the class"),
        (selecting(LATEST, spec={"role": "a", "instanceProfile": "b"}), "spec", "both role and instanceProfile"),
        (
            selecting(LATEST, spec={"blockDeviceMappings": [{"ebs": {"volumeSize": 20}}]}),
            "spec.blockDeviceMappings[0].ebs.volumeSize",
            "20Gi",
        ),
        (selecting(LATEST, minimumAge=7), "minimumAge", "7d"),
        (selecting(LATEST, minimumAge="1M"), "minimumAge", "'1M' is not a duration"),
        (selecting(LATEST, minimumAge="-1d"), "minimumAge", "not a duration"),
        (selecting(LATEST, exclude=["latest"]), "exclude[0]", "neither a release"),
        (selecting(LATEST, architectures=[]), "architectures", "is empty"),
        (selecting(LATEST, architectures=["i386"]), "architectures[0]", "unknown architecture 'i386'"),
        (selecting(LATEST, variant="fips"), "variant", "AL2023 does not have"),
        (selecting(LATEST, variant="neuron", architectures=["arm64"]), "architectures", "not built for it"),
        (selecting(LATEST, emit="alias", variant="nvidia"), "emit", "cannot be limited"),
        (selecting("windows2022@latest", emit="alias"), "emit", "Use emit: ids"),
        (selecting(LATEST, waive=["skew"]), "waive[0]", "kubernetes-skew"),
        (selecting(LATEST, metadata={"name": "../x"}), "metadata.name", "cannot name an EC2NodeClass"),
        (selecting(LATEST, metadata={"labels": {"a b": "c"}}), "metadata.labels.a b", "not a valid key"),
        ({"spec": "al2023"}, "spec", "expected a map"),
        (None, "", "Give it spec or fromFile"),
    ],
)
def test_a_mistake_is_one_problem_with_its_field_and_a_next_step(raw, field, said):
    with pytest.raises(NodeClassError) as raised:
        load(raw)
    (problem,) = raised.value.problems
    assert problem.field == field
    assert said in str(problem)
    assert problem.hint
    assert problem.code


def test_mistakes_come_all_at_once():
    with pytest.raises(NodeClassError) as raised:
        load(selecting("al2023", minimumAge="soon", colour="red"))
    assert len(raised.value.problems) == 3


@pytest.mark.parametrize(("received", "meant"), [("1.3", "1.30"), ("1.33", "1.33"), (" v1.33.2", "1.33")])
def test_the_kubernetes_version_is_recovered(received, meant):
    assert read_stack_settings({"nodeclass:kubernetesVersion": received}).kubernetes_version == meant


def test_a_typo_in_a_stack_key_is_an_error_so_that_it_cannot_switch_a_guard_off():
    with pytest.raises(NodeClassError, match=r"(?s)nodeclass:requirePin: unknown key.*'requirePins'"):
        read_stack_settings({"nodeclass:requirePin": "true", "other:anything": "1"})


@pytest.mark.parametrize("key", ["nodeClass:manifestDir", "nodeclasses:pins", "pulumi-nodeclass:manifestDir"])
def test_a_near_miss_of_the_namespace_is_named(key):
    with pytest.raises(NodeClassError, match=f"'nodeclass:{key.partition(':')[2]}'") as raised:
        read_stack_settings({key: "a"})
    assert raised.value.codes == ["namespace-typo"]


def test_the_defaults_cannot_give_every_class_one_object():
    with pytest.raises(NodeClassError, match=r"nodeclass:defaults: has metadata\.name"):
        read_stack_settings({"nodeclass:defaults": '{"metadata": {"name": "default"}}'})
    assert read_stack_settings({"nodeclass:defaults": '{"metadata": {"labels": {"name": "a"}}}'}).defaults


def test_aws_settings_that_we_cannot_follow_stop_the_run():
    with pytest.raises(NodeClassError, match="AWS_WEB_IDENTITY_TOKEN_FILE"):
        read_stack_access({"aws:assumeRoleWithWebIdentity": "{}"})


@pytest.mark.parametrize(
    ("raw", "stored"),
    [
        (selecting(LATEST, variant="standard", minimumAge="7d", exclude=["v20260101"]), "alias=al2023@latest"),
        (selecting(LATEST, emit="alias"), "alias=al2023@latest; emit=alias"),
        (
            selecting("bottlerocket@1.52.0", variant="fips", architectures=["arm64", "amd64"]),
            "alias=bottlerocket@v1.52.0; variant=fips; architectures=amd64,arm64",
        ),
        (
            selecting({"tags": {"b": "x y", "a": "*"}, "owner": "self", "name": "w-*"}, {"id": "ami-1"}, family="AL2"),
            'id=ami-1 | name=w-* owner=self tag:a=* tag:b="x y"',
        ),
        (selecting({"ssmParameter": "/golden:prod"}, family="AL2"), "ssmParameter=/golden:prod"),
    ],
)
def test_the_spelling_of_selectors_is_frozen(raw, stored):
    """Pins store it. A change would make every user's pins stale."""
    assert load(raw).settings.selectors == stored


@pytest.mark.parametrize(
    ("listed", "said"),
    [
        ("amiSelectorTerms", "amiSelectorTerms decides the images"),
        ("spec.amiFamily", "amiFamily decides the images"),
        ("/spec/tags/team", "Write tags."),
        ("userdata", "Did you mean 'userData'?"),
        ("keyName", "'keyName' is not a top-level field of the spec"),
    ],
)
def test_only_fields_of_the_spec_that_decide_no_image_can_be_listed_as_patched(listed, said):
    assert load(selecting(LATEST, patchedFields="role")).settings.patched_fields == ("role",)
    with pytest.raises(NodeClassError) as raised:
        load(selecting(LATEST, patchedFields=["role", listed]))
    assert "patchedFields[1]" in str(raised.value)
    assert said in str(raised.value)
