"""Which changes to a class replace its nodes, by Karpenter's drift rules."""

import pytest

from nodeclass_provider.manifest.class_state import ClassState
from nodeclass_provider.manifest.compare import compare
from nodeclass_provider.manifest.drift import node_settings
from tests.support.project import selecting

ROOT_VOLUME = {"deviceName": "/dev/xvda", "ebs": {"volumeSize": "40Gi"}}
DATA_VOLUME = {"deviceName": "/dev/xvdb", "ebs": {"volumeSize": "80Gi"}}
SPEC = {"tags": {"team": "a"}, "userData": "#!/bin/sh\nid\n", "blockDeviceMappings": [ROOT_VOLUME, DATA_VOLUME]}
OTHER = [{"tags": {"other": "x"}}]


def compared(old, new):
    def state(plan):
        alias = plan.selection.settings.emit == "alias"
        return ClassState(plan.selection.images, node_settings(plan.manifest, plan.public_key), "general", alias)

    return compare(state(old), state(new))


@pytest.mark.parametrize(
    ("spec", "settings", "replaces", "why"),
    [
        ({}, {}, "no", None),
        ({"amiSelectorTerms": [{"alias": "al2023@v20260714"}]}, {}, "yes", "the image changes (amd64, arm64)"),
        ({}, {"architectures": ["amd64"]}, "yes", "no image is left for arm64"),
        ({}, {"variant": "nvidia"}, "yes", "the image changes (amd64, arm64)"),
        ({"amiFamily": "Custom"}, {}, "yes", "amiFamily changes"),
        ({"userData": "#!/bin/sh\nid\n\n"}, {}, "yes", "userData changes"),
        ({}, {"keyName": "ops"}, "yes", "the SSH key changes"),
        ({}, {"identityLabels": True}, "yes", "userData changes"),
        ({"tags": {"Team": "a"}}, {}, "yes", "tags changes"),
        ({"role": "other"}, {}, "yes", "role changes"),
        ({"instanceProfile": "other"}, {}, "yes", "instanceProfile changes"),
        ({"kubelet": {"maxPods": 20}}, {}, "yes", "kubelet changes"),
        ({"blockDeviceMappings": [ROOT_VOLUME]}, {}, "yes", "blockDeviceMappings changes"),
        ({"instanceStorePolicy": "RAID0"}, {}, "yes", "instanceStorePolicy changes"),
        ({"metadataOptions": {"httpPutResponseHopLimit": 2}}, {}, "yes", "metadataOptions changes"),
        ({"detailedMonitoring": True}, {}, "yes", "detailedMonitoring changes"),
        ({"associatePublicIPAddress": False}, {}, "yes", "associatePublicIPAddress changes"),
        ({"context": "x"}, {}, "yes", "context changes"),
        ({"networkInterfaces": [{"deviceIndex": 0}]}, {}, "yes", "networkInterfaces changes"),
        ({"cpuOptions": {"nestedVirtualization": "enabled"}}, {}, "yes", "cpuOptions changes"),
        ({"connectionTracking": {"udpTimeout": 30}}, {}, "yes", "connectionTracking changes"),
        ({"placementGroupSelector": {"name": "x"}}, {}, "yes", "placementGroupSelector changes"),
        ({}, {"metadata": {"name": "renamed"}}, "yes", "the object is renamed"),
        ({"subnetSelectorTerms": OTHER}, {}, "maybe", "subnetSelectorTerms changes"),
        ({"securityGroupSelectorTerms": OTHER}, {}, "maybe", "securityGroupSelectorTerms changes"),
        ({"capacityReservationSelectorTerms": OTHER}, {}, "maybe", "capacityReservationSelectorTerms changes"),
        ({"warpDrive": 9}, {}, "maybe", "a field that we do not know"),
        ({}, {"metadata": {"annotations": {"a": "b"}, "labels": {"c": "d"}}}, "no", None),
        ({"ipPrefixCount": 2}, {}, "no", None),
        ({"blockDeviceMappings": [DATA_VOLUME, ROOT_VOLUME]}, {}, "no", None),
        ({"amiFamily": "AL2023"}, {}, "no", None),
        ({"metadataOptions": {"httpTokens": "required"}}, {}, "no", None),
        ({}, {"emit": "alias"}, "maybe", "accelerated instances move"),
        ({"kubelet": {}}, {}, "yes", "kubelet changes between empty and missing"),
        ({"blockDeviceMappings": [ROOT_VOLUME | {"rootVolume": False}, DATA_VOLUME]}, {}, "no", None),
        ({}, {"minimumAge": "1d"}, "no", None),
    ],
)
def test_a_change_against_whether_it_replaces_nodes(plan, spec, settings, replaces, why):
    old = plan(selecting("al2023@latest", spec=SPEC))
    change = compared(old, plan(selecting("al2023@latest", spec=SPEC | spec, **settings)))
    assert change.replaces == replaces
    assert any(why in cause.message for cause in change.findings) if why else not change.findings


def test_an_added_architecture_replaces_nothing(plan):
    change = compared(plan(selecting("al2023@latest", architectures=["amd64"])), plan(selecting("al2023@latest")))
    assert change.replaces == "no"


def test_narrowing_architectures_under_an_alias_replaces_nothing(plan):
    wide, narrow = (selecting("al2023@latest", emit="alias", **more) for more in ({}, {"architectures": ["amd64"]}))
    assert compared(plan(wide), plan(narrow)).replaces == "no"


def test_a_key_that_was_rotated_under_its_name_replaces_nodes(plan, sandbox):
    old = plan(selecting("al2023@latest", keyName="ops"))
    sandbox.add_key_pair("ops", "ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIOMqqnkVzrm0SdG6UOoqKLsabgH5C9okWi0dh2l9GKJl")
    change = compared(old, plan(selecting("al2023@latest", keyName="ops")))
    assert [cause.message for cause in change.findings] == ["the SSH key changes", "userData changes"]


def test_a_comparison_with_a_doubt_cannot_be_read_as_no():
    unread = compare(ClassState(None, object_name="general"), ClassState(None, object_name="general"))
    assert (unread.replaces, unread.differs) == ("unknown", "unknown")
    assert unread.findings and unread.fields and unread.reason
    with pytest.raises(TypeError):
        bool(unread)
