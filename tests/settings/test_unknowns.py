"""A class is checked before its Outputs have arrived."""

import copy

import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

from nodeclass_provider.findings import NodeClassError
from nodeclass_provider.settings.classes import ClassSettings
from nodeclass_provider.settings.layers import decides_images, load_class, load_selection
from nodeclass_provider.settings.validation import leaves
from tests.support.memory_files import MemoryFiles
from tests.support.project import NETWORK, selecting


def manifest(name, version="v1", **spec):
    head = {"apiVersion": f"karpenter.k8s.aws/{version}", "kind": "EC2NodeClass"}
    return yaml.safe_dump(head | {"metadata": {"name": name}, "spec": NETWORK | spec})


ALIAS = [{"alias": "al2023@latest"}]
FILES = MemoryFiles(
    {
        "boot.sh": "#!/bin/sh\n",
        "two.yaml": f"{manifest('a', amiSelectorTerms=ALIAS)}---\n{manifest('b', amiSelectorTerms=ALIAS)}",
        "gpu.yaml": manifest("gpu", amiSelectorTerms=ALIAS, role="${ROLE}"),
        "ubuntu.yaml": manifest("general", "v1beta1", amiFamily="Ubuntu"),
    }
)
VOLUMES = [{"deviceName": "/dev/xvda", "ebs": {"volumeSize": "20Gi"}}]
# Each is good as a whole, and most would not be without one of their parts.
GOOD = [
    ({}, selecting("al2023@latest", spec=NETWORK | {"tags": {"a": "b"}, "blockDeviceMappings": VOLUMES})),
    ({}, selecting({"name": "w-*", "tags": {"a": "b"}}, {"id": "ami-1"}, family="Custom", spec=NETWORK)),
    ({"spec": NETWORK}, selecting("al2@latest", spec={"instanceProfile": "p"}, architectures=["arm64"])),
    ({"spec": NETWORK, "variant": "fips"}, selecting("al2023@latest", variant="nvidia", exclude=["ami-00000001"])),
    ({"spec": NETWORK, "userDataFile": "gone.sh"}, selecting("al2023@latest", spec={"userData": "#!/bin/sh"})),
    ({"spec": NETWORK, "userDataFile": "gone.sh"}, selecting("al2023@latest", userDataFile="boot.sh")),
    ({"spec": NETWORK | {"tags": {"a": 1}}}, selecting("al2023@latest", spec={"tags": {"a": "1"}})),
    ({"spec": {"kubelet": {"maxPods": 5}}}, selecting("al2023@latest", waive=["incomplete-spec"])),
    ({"spec": {"amiFamily": "AL2"}}, selecting("al2023@latest", family="AL2023", spec=NETWORK, keyName="ops")),
    ({"spec": {"role": 7}}, {"fromFile": "two.yaml", "metadata": {"name": "b", "labels": {"a": "b"}}}),
    ({}, {"fromFile": "gpu.yaml", "metadata": {"name": "gpu"}, "variant": "nvidia", "spec": {"role": "r"}}),
    ({}, {"fromFile": "gpu.yaml", "metadata": {"name": "gpu"}, "emit": "alias", "waive": ["placeholder"]}),
    ({}, selecting({"id": "ami-1"}, family="AL2", fromFile="ubuntu.yaml")),
]


def without(raw, unknown):
    holder = {"": copy.deepcopy(raw)}
    for location in sorted(unknown, key=len, reverse=True):
        *steps, last = "", *location
        parent = holder
        for step in steps:
            parent = parent[step]
        parent[last] = None
    return holder[""]


def places(raw):
    return sorted({at[:depth] for at, _ in leaves(raw) for depth in range(len(at) + 1)}, key=str)


@settings(max_examples=300, derandomize=True, deadline=None)
@given(st.sampled_from(GOOD), st.data())
def test_no_part_of_a_good_class_is_missed_while_it_is_unknown(layers, data):
    defaults, raw = layers
    unknown = data.draw(st.lists(st.sampled_from(places(raw)), min_size=1, max_size=3, unique=True))
    load_class("general", raw, defaults, FILES)
    early = load_class("general", without(raw, unknown), defaults, FILES, unknown=unknown)
    assert not isinstance(early.settings, ClassSettings)
    assert not early.notices
    if early.images_known:
        assert all(at and not decides_images(at) for at in unknown)
        assert early.settings == load_selection("general", raw, defaults, FILES).settings


@pytest.mark.parametrize("unknown", [("spec", "role"), ("spec", "amiSelectorTerms", 0, "alias"), ("fromFile",)])
def test_a_mistake_is_found_beside_what_is_unknown(unknown):
    raw = selecting("al2023@latest", spec=NETWORK | {"tags": {"a": 1}}, minimumAge="soon", colour="red", fromFile="")
    with pytest.raises(NodeClassError) as raised:
        load_class("general", without(raw, [unknown]), {}, FILES, unknown=[unknown])
    assert {problem.field for problem in raised.value.problems} == {"spec.tags.a", "minimumAge", "colour"}


def test_settings_are_judged_together_beside_an_unknown_role():
    raw = selecting("al2023@latest", variant="fips", spec=NETWORK | {"role": None})
    with pytest.raises(NodeClassError) as raised:
        load_class("general", raw, {}, FILES, unknown=[("spec", "role")])
    assert [problem.field for problem in raised.value.problems] == ["variant"]
