"""Fields that a patch or a variable changes between our manifest and the cluster."""

import copy
from dataclasses import replace
from datetime import timedelta

import pytest

from nodeclass_provider.cluster.states import rollout_of
from nodeclass_provider.cluster.sync import patch_notes
from nodeclass_provider.commands.review_report import review_report
from nodeclass_provider.findings import NodeClassError
from nodeclass_provider.lifecycle.changes import Review
from nodeclass_provider.lifecycle.gates import gates_held
from tests.lifecycle.stacks import A, two_stacks
from tests.support import karpenter_objects as karpenter
from tests.support.environment import run
from tests.support.project import selecting

LISTED = {"patchedFields": ["role", "kubelet"]}
VARIABLE = {"waive": ["placeholder"], "spec": {"role": "nodes-${cluster_name}"}}
LABELS = {"identityLabels": True}


def stack_with(settings):
    _, prod = two_stacks()
    prod.config["classes"] = {"general": selecting("al2023@latest", **copy.deepcopy(settings))}
    prod.pin(release=A)
    return prod


def cluster_of(stack, **patch):
    """The class that the stack would deliver, patched, with one node."""
    planned = run(stack.declared()).classes["general"].planned
    amis = [karpenter.image(image.id) | {"name": image.name} for image in planned.images.images.values()]
    for entry, slot in zip(amis, planned.images.images, strict=True):
        entry["requirements"][0]["values"] = [slot]
    live = karpenter.node_class(amis=amis) | {"spec": planned.manifest["spec"] | patch}
    live["metadata"]["annotations"] = planned.manifest["metadata"]["annotations"]
    node = karpenter.machine(1, planned.images.ids["amd64"])
    return karpenter.cluster_with(live, karpenter.pool(), node, now=stack.clock.now)


def rollout(stack, cluster):
    return rollout_of(cluster, run(stack.deployed())["general"], timedelta(minutes=15))


@pytest.mark.parametrize("settings", [LISTED, VARIABLE])
def test_a_patched_field_is_not_compared_with_the_live_class_and_reports_say_so(settings):
    prod = stack_with(settings)
    prod.up()
    cluster = cluster_of(prod, role="nodes-prod")
    assert rollout(prod, cluster).state == "complete"
    (note,) = patch_notes(cluster, run(prod.deployed())["general"])
    assert (note.code, note.facts) == ("not-compared", {"fields": ["role"]})

    change = prod.review(cluster)["general"]
    assert gates_held(change) == set()
    report = review_report("", [Review([change], [], "test")], prod.clock.now)
    said = [line.text for line in report.summary[:2]]
    assert said == ["No node will be replaced.", "Patched, so not compared with the live class: role of general."]
    assert report.data["classes"][0]["patchedFields"] == ["role"]


def test_every_other_field_is_still_compared():
    prod = stack_with(LISTED)
    prod.up()
    cluster = cluster_of(prod, role="other", kubelet={"maxPods": 9}, tags={"team": "a"})
    found = rollout(prod, cluster)
    assert (found.state, found.findings[0].facts) == ("unsynced", {"fields": ["tags"]})
    assert "patchedFields" in found.findings[0].hint
    assert prod.review(cluster)["general"].comparison.fields == ["tags"]


@pytest.mark.parametrize("settings", [LISTED, VARIABLE])
def test_a_change_of_a_patched_field_in_our_own_manifest_is_still_a_change(settings):
    prod = stack_with(settings)
    prod.up()
    cluster = cluster_of(prod, role="nodes-prod")
    prod.config["classes"]["general"]["spec"]["role"] = "nodes-prod"
    for change in (prod.review(cluster)["general"], prod.review(None)["general"]):
        assert (change.replaces, change.comparison.fields) == ("maybe", ["role"])


def test_listing_a_field_replaces_no_node_and_unlisting_it_compares_it_again():
    prod = stack_with({})
    prod.up()
    cluster, settings = cluster_of(prod, role="nodes-prod"), prod.config["classes"]["general"]
    settings |= LISTED
    assert prod.review(cluster)["general"].replaces == "no"
    prod.up()
    assert run(prod.deployed())["general"].settings_change is None
    cluster = cluster_of(prod, role="nodes-prod")
    del settings["patchedFields"]
    assert "role" in prod.review(cluster)["general"].comparison.fields


def test_with_only_the_live_class_to_compare_a_patched_field_is_unknown():
    prod = stack_with(VARIABLE)
    change = prod.review(cluster_of(prod, role="nodes-prod"))["general"]
    assert (change.replaces, gates_held(replace(change, packages=None))) == ("unknown", {"change", "replacement"})


def test_escapes_replace_no_node_but_must_not_reach_the_cluster():
    prod = stack_with(LABELS)
    prod.up()
    plain = prod.live["general"]["spec"]["userData"]
    prod.config["classes"]["general"]["escapeForFlux"] = True
    with pytest.raises(NodeClassError, match="applyToCluster goes past Flux"):
        prod.up()

    prod.config |= {"applyToCluster": False, "manifestDir": "manifests"}
    prod.up()
    assert '"$${units[@]}"' in prod.live["general"]["spec"]["userData"]
    assert run(prod.deployed())["general"].settings_change is None
    assert rollout(prod, cluster_of(prod, userData=plain)).state == "complete"
    assert rollout(prod, cluster_of(prod)).findings[0].facts == {"fields": ["userData"]}


@pytest.mark.parametrize(
    ("settings", "is_warned"),
    [
        (LABELS | VARIABLE, True),
        (LABELS | VARIABLE | {"escapeForFlux": True}, False),
        (LABELS | VARIABLE | {"escapeForFlux": False}, False),
        (LABELS, False),
        (VARIABLE, False),
    ],
)
def test_a_class_with_variables_and_our_script_is_told_of_the_escapes(plan, settings, is_warned):
    notices = plan(selecting("al2023@latest", **settings)).notices
    assert ["escapeForFlux: true" in notice.message for notice in notices] == [True] * is_warned
