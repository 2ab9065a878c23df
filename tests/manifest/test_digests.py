"""The digests of node settings: as exact as Karpenter's hash, and a stored format."""

import json
from datetime import date
from pathlib import Path

import pytest

from nodeclass_provider.manifest.drift import node_settings, node_settings_v1, settings_changes
from tests.manifest.drift_cases import ALL, CASES, TYPED, manifest
from tests.support.comparing import certainty

KEY, OTHER_KEY = "ssh-ed25519 AAAA ops", "ssh-ed25519 BBBB ops"
BOTH_VERSIONS = pytest.mark.parametrize("digests_of", [node_settings_v1, node_settings])


def verdict(old, new, hash_version=None):
    return [(certainty(cause), cause.field) for cause in settings_changes(old, new, hash_version)]


@pytest.mark.parametrize(("old", "new", "drifts_under"), CASES)
def test_a_change_replaces_nodes_where_karpenters_hash_sees_it(old, new, drifts_under):
    sides = node_settings(manifest(old)), node_settings(manifest(new))
    for pair in (sides, sides[::-1]):
        for version in ALL:
            certainties = [certainty for certainty, _ in verdict(*pair, version)]
            assert certainties == (["yes"] if version in drifts_under else [])
        for unknown in (None, "v99"):
            causes = list(settings_changes(*pair, unknown))
            expected = ["yes"] if TYPED in drifts_under else ["maybe"] if drifts_under else []
            assert [certainty(cause) for cause in causes] == expected
            assert all(("on Karpenter" in cause.message) == (drifts_under != ALL) for cause in causes)


@pytest.mark.parametrize(("version", "digests_of"), [(1, node_settings_v1), (2, node_settings)])
def test_stored_digests_are_still_what_the_same_manifest_gives(version, digests_of):
    sample = json.loads(Path(__file__).with_name(f"frozen-digests-{version}.json").read_text())
    assert list(digests_of(sample["manifest"], sample["publicKey"]).items()) == list(sample["digests"].items())

    sample["manifest"]["spec"] |= {"kubelet": {"maxPods": 20}, "userData": "another", "warpDrive": 1}
    assert verdict(sample["digests"], digests_of(sample["manifest"], OTHER_KEY)) == [
        ("yes", "keyName"),
        ("yes", "kubelet"),
        ("yes", "userData"),
        ("maybe", "warpDrive"),
    ]


def test_digests_of_two_versions_are_never_called_equal():
    assert verdict(node_settings_v1(manifest({})), node_settings(manifest({}))) == [("maybe", "")]


@BOTH_VERSIONS
def test_a_live_object_is_not_blamed_for_a_key_that_cannot_be_read_from_it(digests_of):
    ours = manifest({"tags": {"KeyName": "ops"}, "userData": "with the key"})
    live = ours | {"status": {}, "metadata": {"name": "general", "uid": "1"}}
    assert verdict(digests_of(live), digests_of(ours, KEY)) == []

    edited = manifest({"tags": {"KeyName": "ops"}, "userData": "edited by hand"})
    assert verdict(digests_of(edited), digests_of(ours, KEY)) == [("yes", "userData")]
    assert ("yes", "keyName") in verdict(digests_of(manifest({})), digests_of(ours, KEY))


def test_the_order_and_repeats_of_selector_terms_change_nothing():
    one, two = {"id": "subnet-1"}, {"tags": {"a": "b"}}
    old = node_settings(manifest({"subnetSelectorTerms": [one, two]}))
    same = {"subnetSelectorTerms": [two, one, one], "capacityReservationSelectorTerms": []}
    assert verdict(old, node_settings(manifest(same))) == []
    fewer = node_settings(manifest({"subnetSelectorTerms": [one]}))
    assert verdict(old, fewer) == [("maybe", "subnetSelectorTerms")]


@BOTH_VERSIONS
def test_a_new_role_is_said_to_be_refused_by_an_older_karpenter(digests_of):
    (cause,) = settings_changes(digests_of(manifest({})), digests_of(manifest({"role": "other"})))
    assert (certainty(cause), cause.field) == ("yes", "role")
    assert "before 1.7 refuses" in cause.message


@pytest.mark.parametrize("field", ["kubelet", "blockDeviceMappings", "metadataOptions", "tags", "subnetSelectorTerms"])
@pytest.mark.parametrize("value", ["text", 5, [None, 1], {1: date(2026, 1, 1), "ebs": []}, [{"ebs": "text"}]])
def test_a_field_that_was_mangled_by_hand_is_a_change(field, value):
    changed = verdict(node_settings(manifest({})), node_settings(manifest({field: value})))
    assert [name for _, name in changed] == [field]
    assert node_settings_v1(manifest({field: value}))[field]


@pytest.mark.parametrize("mangled", [{}, {"spec": None, "metadata": None}, {"spec": "text", "metadata": []}])
@BOTH_VERSIONS
def test_an_object_without_a_spec_differs_from_any_class(digests_of, mangled):
    assert ("yes", "role") in verdict(digests_of(manifest({})), digests_of(mangled))
