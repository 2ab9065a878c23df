"""What a spec may hold: nothing that Karpenter would reject or drop, and all that a newer one may take."""

import pytest

from nodeclass_provider.findings import NodeClassError
from nodeclass_provider.settings.field_names import KUBELET_FIELDS
from nodeclass_provider.settings.layers import load_class
from tests.support.memory_files import MemoryFiles
from tests.support.project import NETWORK, selecting


def load(spec, *, name="general", alias="al2023@latest", defaults=NETWORK, **settings):
    return load_class(name, selecting(alias, spec=spec, **settings), {"spec": defaults}, MemoryFiles())


def refusal(spec, **arguments):
    with pytest.raises(NodeClassError) as raised:
        load(spec, **arguments)
    return [(problem.code, problem.field) for problem in raised.value.problems]


def volume(**ebs):
    return {"blockDeviceMappings": [{"deviceName": "/dev/xvda", "ebs": ebs}]}


@pytest.mark.parametrize(
    "spec",
    [
        {"kubelet": {"maxPods": "vcpus * 8", "kubeReserved": {"cpu": "max(60, vcpus * 30)"}}},
        {"kubelet": {"maxPods": "vcpus < 4 && memory_mib > 1024 ? 20 : 110"}},
        {"kubelet": {"cpuManagerPolicy": "static", "kubeReservedCgroup": "/runtime", "cpuCFSQuotaPeriod": "5ms"}},
        {"enclaveOptions": {"enabled": True}},
        volume(volumeSize="20Gi", volumeType="gp4") | {"instanceStorePolicy": "RAID10"},
        {"tags": {"price": "$5 or $US", "range": "1<2>0", "set": "{a}", "mail": "Ops <ops@example.com>"}},
        {"tags": {"userData": "v2", "share": "5% or 10%", "path": "A__B__C"}},
        {"userData": "#!/bin/sh\necho ${CLUSTER_NAME} $(date) {{ v1.region }}\n"},
    ],
)
def test_what_karpenter_takes_or_may_take_passes_unchanged_and_unremarked(spec):
    loaded = load(spec)
    assert (loaded.settings.spec.passed_through(), loaded.notices) == (NETWORK | spec, ())


@pytest.mark.parametrize("typed", [58, 58.0, "58", " 58"])
def test_a_count_of_pods_stays_a_number(typed):
    assert repr(load({"kubelet": {"maxPods": typed}}).settings.spec.kubelet.max_pods) == "58"


def test_a_field_that_is_new_to_us_passes_with_a_warning_that_can_be_waived():
    spec = {"warpDrive": {"factor": 9}, "roleSelectorTerms": [], "kubelet": {"evictionSoftest": 1}}
    loaded = load(spec)
    assert loaded.settings.spec.passed_through() == NETWORK | spec
    assert [(notice.code, notice.severity) for notice in loaded.notices] == [("unknown-field", "warning")] * 3
    assert not load(spec, waive="unknown-field").notices


def test_other_kubelet_settings_stop_only_the_families_that_karpenter_refuses_them_for():
    spec = {"kubelet": {"cpuManagerPolicy": "static"}}
    assert refusal(spec, alias="bottlerocket@latest") == [("unknown-field", "spec.kubelet.cpuManagerPolicy")]
    assert not load(spec, alias="bottlerocket@latest", family="Custom").notices
    assert {"maxPods", "cpuManagerPolicy"} < KUBELET_FIELDS


WAIVABLE = [
    ({"kubelet": {"maxPod": 3}}, "unknown-field", "spec.kubelet.maxPod"),
    ({"kubelet": {"max_pods": 3}}, "unknown-field", "spec.kubelet.max_pods"),
    ({"kubelet": {"cpuManagerPolicey": "static"}}, "unknown-field", "spec.kubelet.cpuManagerPolicey"),
    ({"userdata": "#!/bin/sh"}, "unknown-field", "spec.userdata"),
    ({"\xa0userData": "#!/bin/sh"}, "unknown-field", "spec.\xa0userData"),
    ({"kubelte": {"maxPods": 3}}, "unknown-field", "spec.kubelte"),
    (volume(volumeSize="20Gi", kmsKeyId="k"), "unknown-field", "spec.blockDeviceMappings[0].ebs.kmsKeyId"),
    (volume(volumeSize="20Gi", rootVolume=True), "unknown-field", "spec.blockDeviceMappings[0].ebs.rootVolume"),
    ({"httpTokens": "required"}, "unknown-field", "spec.httpTokens"),
    ({"exclude": ["v20261101"]}, "unknown-field", "spec.exclude"),
    ({"role": "nodes-${CLUSTER_NAME}"}, "placeholder", "spec.role"),
    ({"role": "nodes-$CLUSTER_NAME"}, "placeholder", "spec.role"),
    ({"role": "{{ .Values.role }}"}, "placeholder", "spec.role"),
    ({"role": "<your role>"}, "placeholder", "spec.role"),
    *(({"role": f"a-{name}"}, "placeholder", "spec.role") for name in ("__CLUSTER__", "%CLUSTER%", "$cluster_name")),
    ({"tags": {"userData": "#!/bin/sh\ntrue\n"}}, "unknown-field", "spec.tags.userData"),
    ({"subnetSelectorTerms": [{"tags": {"a": "${B:=c}"}}]}, "placeholder", "spec.subnetSelectorTerms[0].tags.a"),
    (volume(volumeSize="20Gi", kmsKeyID="$(KEY)"), "placeholder", "spec.blockDeviceMappings[0].ebs.kmsKeyID"),
    ({"role": None}, "incomplete-spec", "spec.role"),
    ({"role": ""}, "incomplete-spec", "spec.role"),
    ({"subnetSelectorTerms": None}, "incomplete-spec", "spec.subnetSelectorTerms"),
    ({"securityGroupSelectorTerms": []}, "incomplete-spec", "spec.securityGroupSelectorTerms"),
    ({"subnetSelectorTerms": [{}]}, "incomplete-spec", "spec.subnetSelectorTerms[0]"),
    ({"subnetSelectorTerms": [{"tags": {"a": ""}}]}, "incomplete-spec", "spec.subnetSelectorTerms[0].tags"),
    (volume(encrypted=True), "incomplete-spec", "spec.blockDeviceMappings[0].ebs.volumeSize"),
    ({"kubelet": {"evictionSoft": {"pid.available": "5%"}}}, "incomplete-spec", "spec.kubelet.evictionSoftGracePeriod"),
]


@pytest.mark.parametrize(("spec", "code", "field"), WAIVABLE)
def test_a_spec_that_would_not_work_stops_the_run_unless_waived(spec, code, field):
    assert refusal(spec) == [(code, field)]
    waived = load(spec, waive=[code.title()])
    as_given = {key: value for key, value in (NETWORK | spec).items() if value is not None}
    assert (waived.settings.spec.passed_through(), waived.notices) == (as_given, ())


@pytest.mark.parametrize(
    ("spec", "field"),
    [
        ({"kubelet": {"maxPods": 1.5}}, "spec.kubelet.maxPods"),
        ({"kubelet": {"maxPods": " "}}, "spec.kubelet.maxPods"),
        ({"instanceStorePolicy": "raid0"}, "spec.instanceStorePolicy"),
        ({"metadataOptions": {"httpTokens": "Required"}}, "spec.metadataOptions.httpTokens"),
        ({"blockDeviceMappings": [{"rootVolume": True}] * 2}, "spec.blockDeviceMappings"),
        *(({"tags": tags}, "spec.tags") for tags in ({"aws:team": "a"}, {"": "a"}, {"a" * 129: "b"}, {"a": "b" * 257})),
    ],
)
def test_what_could_never_launch_a_node_is_refused(spec, field):
    assert [found for _, found in refusal(spec)] == [field]


def test_an_objects_name_must_fit_a_label():
    assert refusal({}, name="a" * 64) == [("invalid-name", "name")]
    assert refusal({}, metadata={"name": "a" * 64}) == [("invalid-name", "metadata.name")]
    assert load({}, name="a" * 64, metadata={"name": "a" * 63}).settings.metadata.name == "a" * 63


@pytest.mark.parametrize(
    ("lower", "own", "emitted", "named"),
    [
        ({"maxPods": 58}, {"maxPods": None}, {}, "kubelet"),
        (None, {"maxPods": None}, {}, "kubelet"),
        ({"kubeReserved": {"cpu": "1"}}, {"kubeReserved": {"cpu": None}}, {"kubeReserved": {}}, "kubelet"),
        ({"maxPods": 5}, {"kubeReserved": {"cpu": None}}, {"maxPods": 5, "kubeReserved": {}}, "kubeReserved"),
    ],
)
def test_a_map_that_nulls_emptied_stays_and_is_warned_of(lower, own, emitted, named):
    defaults = NETWORK | {"kubelet": lower}
    loaded = load({"kubelet": own}, defaults=defaults)
    assert loaded.settings.spec.passed_through()["kubelet"] == emitted
    (notice,) = loaded.notices
    assert notice.code == "emptied-map"
    assert f"`{named}: null`" in notice.message
    assert not load({"kubelet": own}, defaults=defaults, waive="emptied-map").notices


def test_a_map_that_is_meant_to_be_empty_or_will_be_filled_is_not():
    lower = NETWORK | {"kubelet": {"maxPods": 58}, "tags": {"a": "b"}, "metadataOptions": {"httpTokens": "optional"}}
    own = {"kubelet": None, "cpuOptions": {}, "tags": {"a": None}, "metadataOptions": {"httpTokens": None}}
    assert not load(own, defaults=lower, keyName="ops").notices
