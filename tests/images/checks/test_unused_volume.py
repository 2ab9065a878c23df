"""Space that goes to another disk than the one that pods use."""

import pytest

from nodeclass_provider.stored.images import Volume
from tests.userdata.test_on_the_node import BASH, IMAGES, KUBERNETES, STOPS, UBUNTU, published, verdict


def disks(root=None, **sizes):
    mappings = [
        {"deviceName": f"/dev/{name}", "ebs": {"volumeSize": f"{size}Gi"}, "rootVolume": name == root}
        for name, size in sizes.items()
    ]
    return {"blockDeviceMappings": mappings}


@pytest.mark.parametrize(
    ("family", "on", "text", "spec", "for_pods"),
    [
        ("AL2", UBUNTU, None, disks(xvda=100), "/dev/sda1"),
        ("AL2", UBUNTU, None, disks(xvda=100, sda1=20), "/dev/sda1"),
        ("AL2", UBUNTU, None, {}, "/dev/sda1"),
        ("AL2", UBUNTU, None, disks(sda1=100), None),
        ("AL2", UBUNTU, None, disks(xvda=100, sda1=100), None),
        ("AL2023", None, None, disks(sda1=100), "/dev/xvda"),
        ("AL2023", None, None, disks(xvdb=100), "/dev/xvda"),
        ("AL2023", None, None, disks("xvdb", xvda=20, xvdb=100), "/dev/xvda"),
        ("AL2023", None, None, disks(xvda=20, xvdb=100, xvdc=2000), None),
        ("AL2023", None, f"{BASH}mkfs.xfs /dev/nvme1n1", disks("xvdb", xvdb=100), None),
        ("AL2023", published("two", "/dev/xvda", 20, Volume("/dev/xvdb", 20)), None, disks(xvdb=100), None),
        ("Windows2022", None, None, disks(xvda=100), "/dev/sda1"),
        ("Bottlerocket", None, None, disks(xvda=100), "/dev/xvdb"),
        ("Bottlerocket", None, None, disks(xvda=100, xvdb=20), "/dev/xvdb"),
        ("Bottlerocket", None, None, disks(xvda=4, xvdc=100), "/dev/xvdb"),
        ("Custom", IMAGES["Bottlerocket"], KUBERNETES, disks(xvda=100), "/dev/xvdb"),
        ("Bottlerocket", None, None, disks(xvda=10, xvdb=100), None),
        *((family, None, None, {}, None) for family in IMAGES),
    ],
)
def test_space_that_pods_cannot_use_is_warned_about(family, on, text, spec, for_pods):
    outcome, findings, _ = verdict("unused-volume", family, text, on=on, spec=spec)
    assert outcome != STOPS
    assert [notice.facts["podDevice"] for notice in findings] == ([for_pods] if for_pods else [])
