"""Roll-outs as Karpenter's real controller wrote them, in the stories of conformance/tests/cluster.

`SAVE_OBJECTS=tests/cluster/real make conformance-cluster` saves them afresh.
"""

import json
from datetime import datetime, timedelta
from pathlib import Path

import pytest

from nodeclass_provider.cluster.states import rollout_of
from nodeclass_provider.manifest.class_state import ClassState
from tests.support.karpenter_objects import cluster_with

REAL = Path(__file__).parent / "real"


def saved(story, *, denied=(), later=timedelta()):
    head, *objects = map(json.loads, (REAL / f"{story}.jsonl").read_text().splitlines())
    return cluster_with(*objects, now=datetime.fromisoformat(head["savedAt"]) + later, denied=denied)


def rollout(snapshot, class_name="general"):
    """A class's whole name starts with its story's number."""
    (name,) = (each.name for each in snapshot.classes if each.name.partition("-")[2] == class_name)
    return rollout_of(snapshot, ClassState(None, None, name))


def verdict(found):
    return found.state, [each.code for each in found.findings]


@pytest.mark.parametrize(
    ("story", "state", "codes", "reasons"),
    [
        ("upgrading", "progressing", [], {"AMIDrift": 5}),
        ("pdb-blocks", "blocked", ["pdb-blocks"], {"AMIDrift": 1}),
        ("pod-do-not-disrupt", "blocked", ["pod-do-not-disrupt"], {"AMIDrift": 1}),
        ("node-do-not-disrupt", "blocked", ["node-do-not-disrupt"], {"AMIDrift": 1}),
        ("budget-zero", "blocked", ["budget-zero", "image-not-held-back"], {"AMIDrift": 1}),
        ("no-room", "blocked", ["disruption-blocked"], {"AMIDrift": 1}),
        ("never-joins", "progressing", [], {"AMIDrift": 2}),
        ("nodes-break", "failing", ["node-not-ready", "rollback-will-stall"], {"AMIDrift": 1}),
        ("rollback-stalls", "blocked", ["budget-used-up"], {"AMIDrift": 1}),
        ("drift-loop", "failing", ["drift-loop"], {"SecurityGroupDrift": 1}),
    ],
)
def test_the_state_and_its_cause(story, state, codes, reasons):
    found = rollout(saved(story))
    assert (*verdict(found), found.reasons) == (state, codes, reasons)


def test_adopted_classes_are_complete_and_the_gpu_node_is_told_apart():
    snapshot = saved("adopted")
    assert [verdict(rollout(snapshot, name)) for name in ("general", "gpu", "bottlerocket")] == [("complete", [])] * 3
    accelerators = {claim.pool.partition("-")[2]: claim.accelerator for claim in snapshot.claims}
    assert accelerators == {"general": None, "general-arm": None, "gpu": "nvidia", "bottlerocket": None}


def test_the_nodes_that_karpenter_chose_use_the_budget_and_their_replacements_do_not_count_yet():
    (pool,) = rollout(saved("upgrading")).pools
    assert (pool.budget.total, pool.budget.allowed, pool.budget.used, pool.may_start) == (5, 2, 2, 0)


def test_a_node_that_never_joins_fails_after_the_time_out():
    found = rollout(saved("never-joins", later=timedelta(minutes=16)))
    assert verdict(found) == ("failing", ["node-not-initialized"])
    assert found.findings[0].facts["reason"] == "NodeNotFound"


@pytest.mark.parametrize("story", ["pdb-blocks", "pod-do-not-disrupt"])
def test_without_the_right_to_list_pods_the_events_name_the_held_node(story):
    found = rollout(saved(story, denied=["Pod"]))
    assert verdict(found) == ("blocked", ["disruption-blocked", "cluster-denied"])
    assert found.findings[0].facts["reason"] == "PodIsProtected"


def test_the_quoted_event_has_the_cause_in_the_pods_own_pool_and_none_of_the_others():
    (finding,) = rollout(saved("no-room")).findings
    assert "=> all available instance types exceed limits" in finding.message
    assert "incompatible" not in finding.message


def test_a_class_that_waits_for_its_nodes_is_being_deleted():
    found = rollout(saved("class-deleted"), "removed")
    assert (found.state, [each.facts for each in found.findings]) == ("failing", [{"reason": "Deleting"}])
