"""A roll-out names why it is not done, and a soak outlives the nodes that began it."""

import json
from datetime import timedelta

import pytest

from nodeclass_provider.adapters.kubernetes.snapshot import load_snapshot, save_snapshot
from nodeclass_provider.cluster.disruption import impact
from nodeclass_provider.cluster.evidence import evidence
from nodeclass_provider.cluster.states import node_statuses, rollout_of
from nodeclass_provider.commands.rollout_report import impact_blocks, rollout_report
from nodeclass_provider.manifest.drift import node_settings
from nodeclass_provider.output import render
from nodeclass_provider.stored.images import ImageRecord
from tests.cluster.test_states import ALIAS, LIVE, ago, on_new, state_and_codes
from tests.support.comparing import deployed_class
from tests.support.karpenter_objects import (
    LONG_AGO,
    NEW,
    NEW_ARM,
    NOW,
    OLD,
    OLD_ARM,
    blocked_event,
    cluster_with,
    condition,
    image,
    machine,
    node_class,
    pdb,
    pod,
    pool,
    stamp,
)

GROUPS = "SecurityGroupDrift"
DAYS_AGO = 3 * 24 * 60
NO_ROOM = 'Not all pods would schedule, default/api-1 => all available instance types exceed limits for nodepool "web"'


def rollout_with(*objects, **options):
    return rollout_of(cluster_with(*objects, **options), LIVE)


def drifted(number, launched, marked, reason=GROUPS, **options):
    """Return a machine on the class's image that launched, and was marked as drifted, so many minutes ago."""
    claim, node = machine(number, NEW, drifted=False, created=ago(launched), **options)
    claim["status"]["conditions"].append(condition("Drifted", reason=reason, since=ago(marked)))
    return [claim, node]


def edited(resource, minutes, field="f:spec"):
    resource["metadata"] |= {"generation": 2, "managedFields": [{"time": stamp(ago(minutes)), "fieldsV1": {field: {}}}]}
    return resource


@pytest.mark.parametrize(
    "objects",
    [
        pytest.param([drifted(1, 2, 1.9)], id="at launch"),
        pytest.param([drifted(1, 2, 1.9, "RequirementsDrifted")], id="labels that its pool does not allow"),
        pytest.param([drifted(1, 20, 15, deleting=True), drifted(2, 10, 5)], id="again, at the next check"),
        pytest.param([drifted(1, DAYS_AGO, 30), drifted(2, 10, 10)], id="the successor of an old node"),
        pytest.param([drifted(1, 30, 30), machine(2, NEW, created=ago(20)), drifted(3, 9, 9)], id="some launches"),
        pytest.param([drifted(1, 2, 2), edited(pool(), 1)], id="a pool has no say in security groups"),
        pytest.param([drifted(1, 2, 2, "RequirementsDrifted"), edited(pool(), 30)], id="long after an edit"),
        pytest.param([drifted(1, 2, 2), edited(node_class(observed=2), 1, "f:status")], id="a new status is no edit"),
    ],
)
def test_nodes_that_drift_as_they_launch_are_a_loop(objects):
    assert state_and_codes(*objects) == ("failing", "drift-loop")


@pytest.mark.parametrize(
    "objects",
    [
        pytest.param([drifted(1, DAYS_AGO, 5)], id="an old node"),
        pytest.param([drifted(1, 9, 5)], id="a young node alone"),
        pytest.param([drifted(1, DAYS_AGO, 5), drifted(2, 5.5, 5)], id="old and young at once"),
        pytest.param([drifted(1, 5.5, 5), machine(2, NEW, created=ago(3))], id="its successor stays"),
        pytest.param([drifted(1, 30, 30), drifted(2, 9, 9), machine(3, NEW, created=ago(5))], id="the cause is gone"),
        pytest.param([drifted(1, 5.5, 5, "RequirementsDrifted"), edited(pool(), 5)], id="the pool was edited"),
        pytest.param([drifted(1, 5, 5), edited(node_class(observed=2), 5.5)], id="just after the class was edited"),
        pytest.param([drifted(1, 9, 9, "NodeClassDrift"), drifted(2, 2, 2, "NodeClassDrift")], id="two deployments"),
        pytest.param([drifted(1, 2, 2, deleting=True)], id="on its way out"),
    ],
)
def test_drift_that_a_change_explains_is_no_loop(objects):
    assert state_and_codes(*objects) == ("progressing",)


def test_a_loop_is_seen_across_two_looks_and_ends_with_a_deployment():
    earlier = cluster_with(node_class(), drifted(1, 20, 15))
    assert state_and_codes(drifted(2, 10, 5), earlier=earlier) == ("failing", "drift-loop")
    assert state_and_codes(drifted(2, 10, 10), expected=on_new(node_class())) == ("progressing",)


def test_a_loop_refuses_a_promotion_and_the_advised_budget_draws_no_warning():
    objects = node_class(), pool({"nodes": "0", "reasons": ["Drifted"]}), drifted(1, 2, 2)
    (refusal,) = evidence(cluster_with(*objects), deployed_class({"amd64": NEW}, LONG_AGO)).refusals
    assert (refusal.code, refusal.facts["causes"][0]["facts"]["reason"]) == ("failing", GROUPS)
    assert state_and_codes(*objects) == ("failing", "drift-loop")


def test_each_reason_is_counted_also_before_karpenter_gives_it():
    snapshot = cluster_with(node_class(), pool(), machine(1), machine(2, drifted=False), drifted(3, DAYS_AGO, 5))
    report = rollout_report(snapshot, [rollout_of(snapshot, LIVE)], stack=None, from_snapshot=False)
    assert json.loads(render(report, "json"))["classes"][0]["nodes"]["reasons"] == {"AMIDrift": 2, GROUPS: 1}
    assert f"Drift: AMIDrift on 2 nodes, {GROUPS} on 1 node." in render(report, "table")
    not_arrived = cluster_with(node_class([OLD]), machine(1, drifted=False))
    assert rollout_of(not_arrived, on_new(node_class())).reasons == {}


@pytest.mark.parametrize(
    ("hash_version", "missing", "state"),
    [
        ("v3", "arm64-nvidia", "complete"),
        ("v4", "arm64-nvidia", "complete"),
        ("v5", "arm64-nvidia", "unsynced"),
        ("v4", "amd64-nvidia", "unsynced"),
    ],
)
def test_an_early_karpenter_resolves_an_alias_without_the_arm64_gpu_image(hash_version, missing, state):
    ids = {"amd64": NEW, "amd64-nvidia": OLD, "arm64": NEW_ARM, "arm64-nvidia": OLD_ARM}
    amis = [image(ids[s], gpu_count="Exists" if "nvidia" in s else "DoesNotExist") for s in ids if s != missing]
    live = node_class(amis=amis, **ALIAS)
    live["metadata"]["annotations"] = {"karpenter.k8s.aws/ec2nodeclass-hash-version": hash_version}
    snapshot = cluster_with(live, pool(), machine(1, NEW))
    deployed = deployed_class(ids, LONG_AGO, node_settings=node_settings(live))
    assert rollout_of(snapshot, deployed).state == state
    assert bool(evidence(snapshot, deployed).refusals) == (state == "unsynced")


def pool_on(operator, *architectures):
    found = pool(name="arm")
    requirement = {"key": "kubernetes.io/arch", "operator": operator, "values": list(architectures)}
    found["spec"]["template"]["spec"]["requirements"] = [requirement]
    return found


def test_a_pool_whose_architecture_has_no_image_is_named():
    labelled = pool(name="arm")
    labelled["spec"]["template"]["metadata"] = {"labels": {"kubernetes.io/arch": "arm64"}}
    for arm in (pool_on("In", "arm64"), pool_on("NotIn", "amd64"), labelled):
        assert state_and_codes(arm, machine(1, OLD_ARM, pool="arm")) == ("blocked", "pool-has-no-image")
        assert state_and_codes(arm) == ("empty", "pool-has-no-image")
        assert state_and_codes(arm, node_class([NEW, NEW_ARM])) == ("empty",)
    assert state_and_codes(pool_on("In", "arm64", "amd64")) == ("empty",)
    undescribed = node_class([NEW, NEW_ARM], amis=[image(NEW), {"id": NEW_ARM, "requirements": []}])
    assert state_and_codes(pool_on("In", "arm64"), undescribed) == ("empty",)


def test_a_promotion_names_the_sources_pool_that_could_not_try_the_images():
    snapshot = cluster_with(node_class(), pool_on("In", "arm64"), machine(1, NEW))
    found = evidence(snapshot, deployed_class({"amd64": NEW}, LONG_AGO))
    assert (found.refusals, [notice.code for notice in found.notices]) == ((), ["pool-has-no-image"])


def test_a_review_names_a_pool_that_would_lose_its_image_even_with_no_node():
    snapshot = cluster_with(node_class([NEW, NEW_ARM]), pool_on("In", "arm64"))
    _, line = impact_blocks(impact(snapshot, "general", {"amd64": NEW}, every_node=False), "prod")
    assert "the pool arm has no image" in line.text
    assert impact(snapshot, "general", {"term1": NEW}, every_node=False).findings == ()


def being_deleted(**options):
    live = node_class(generation=2, **options)
    live["metadata"]["deletionTimestamp"] = stamp(ago(60))
    return live


def test_a_class_that_hangs_on_its_finalizer_is_being_deleted():
    live = being_deleted(**ALIAS)
    snapshot = cluster_with(live, pool(), machine(1, NEW))
    found = rollout_of(snapshot, LIVE)
    (finding,) = found.findings
    assert (found.state, "being deleted" in finding.message, "1 NodeClaim" in finding.hint) == ("failing", True, True)
    assert [status.state for status in node_statuses(snapshot)] == ["current"]
    assert "finalizer" in rollout_with(live).findings[0].hint
    answer = state_and_codes(being_deleted(ids=[OLD]), expected=on_new(node_class()))
    assert answer == ("unsynced", "live-images-differ", "class-not-ready")


BOTTLEROCKET = "bottlerocket-aws-k8s-1.33-x86_64-v1.51.0-47438798"


def running(number, version, **options):
    claim, node = machine(number, NEW, **options)
    node["status"]["nodeInfo"] = {"osImage": f"Bottlerocket OS {version} (aws-k8s-1.33)"}
    return [claim, node]


def test_a_bottlerocket_node_that_updated_itself_is_named_and_is_no_evidence():
    live = node_class(amis=[image(NEW) | {"name": BOTTLEROCKET}], amiFamily="Bottlerocket")
    (finding,) = rollout_with(live, running(1, "1.52.0"), running(2, "1.51.0")).findings
    assert (finding.code, finding.facts["nodes"], finding.facts["running"]) == (
        "node-updated-in-place",
        ["node-1"],
        "v1.52.0",
    )
    assert state_and_codes(node_class(amis=[image(NEW) | {"name": "golden-7"}]), running(1, "1.52.0")) == ("complete",)

    deployed = deployed_class({"amd64": NEW}, LONG_AGO)
    turn = deployed.current.model_copy(update={"images": {"amd64": ImageRecord(id=NEW, name=BOTTLEROCKET)}})
    deployed = deployed.with_history([turn])
    alone = evidence(cluster_with(live, running(1, "1.52.0")), deployed)
    assert [refusal.code for refusal in alone.refusals] == ["no-ready-node"]
    both = cluster_with(live, healthy_pool(), running(1, "1.52.0"), running(2, "1.51.0", created=ago(10)))
    found = evidence(both, deployed)
    assert (found.since, [notice.code for notice in found.notices]) == (ago(10), ["node-updated-in-place"])


@pytest.mark.parametrize("reason", ["RequestLimitExceeded", "InternalError", "LaunchTemplateNotFound"])
@pytest.mark.parametrize(("minutes", "state"), [(1, "progressing"), (4, "failing")])
def test_a_launch_that_karpenter_retries_fails_only_if_it_lasts(reason, minutes, state):
    (claim,) = machine(1, stage="pending", drifted=False, created=ago(minutes))
    claim["status"]["conditions"][0] = condition("Launched", "Unknown", reason)
    found = rollout_with(node_class(), [claim])
    (finding,) = found.findings
    assert (found.state, finding.code, finding.is_error) == (state, "launch-failed", state == "failing")
    assert reason in finding.message


@pytest.mark.parametrize("message", [NO_ROOM, f"Cannot disrupt NodeClaim: {NO_ROOM.lower()}"])
def test_karpenters_events_tell_that_no_replacement_can_launch(message):
    found = rollout_with(node_class(), pool(), machine(1), blocked_event(1, message))
    (finding,) = found.findings
    assert (found.state, found.pools[0].held, finding.code) == ("blocked", 1, "disruption-blocked")
    assert (finding.facts["reason"], "exceed limits" in finding.message) == ("PodsDoNotFit", True)


@pytest.mark.parametrize(
    "objects",
    [
        pytest.param([machine(1), blocked_event(1, NO_ROOM, seen=ago(11))], id="no longer repeated"),
        pytest.param([machine(1, chosen="Drifted"), blocked_event(1, NO_ROOM)], id="chosen since"),
        pytest.param([machine(1), blocked_event(2, NO_ROOM)], id="another claim's"),
        pytest.param(
            [
                machine(1),
                blocked_event(1, "Node is nominated for a pending pod"),
                blocked_event(1, NO_ROOM, seen=ago(3)),
            ],
            id="a later one that passes",
        ),
        pytest.param(
            [
                machine(1),
                blocked_event(1, "Not all pods would schedule, a/b => would schedule against uninitialized x"),
            ],
            id="room is on its way",
        ),
        pytest.param([machine(1), pod(1), pdb(allowed=1), blocked_event(1, "Pdb prevents pod evictions")], id="PDB"),
    ],
)
def test_an_event_whose_cause_has_passed_holds_nothing(objects):
    assert state_and_codes(*objects) == ("progressing",)


def test_events_stand_in_for_pods_that_may_not_be_listed():
    event = blocked_event(1, "Pdb prevents pod evictions (PodDisruptionBudget=[default/api])")
    assert state_and_codes(machine(1), event, denied=["Pod"]) == ("blocked", "disruption-blocked", "cluster-denied")
    forced = machine(1, terminationGracePeriod="1h")
    assert state_and_codes(forced, event, denied=["Pod"]) == ("progressing", "cluster-denied")


def test_a_role_without_events_works_and_says_what_it_could_not_read():
    found = rollout_with(node_class(), pool(), machine(1), pod(1), pdb(), denied=["Event"])
    assert (found.state, found.findings[-1].facts) == ("blocked", {"unread": ["events"]})
    assert "whether Karpenter can launch replacements is unknown" in found.findings[-1].message
    assert state_and_codes(machine(1, NEW), denied=["Event"]) == ("complete",)


def test_a_snapshot_keeps_every_cause_but_no_message_of_an_event(tmp_path):
    objects = node_class(), pool(), pool_on("In", "arm64"), drifted(1, 2, 2), machine(2), blocked_event(2, NO_ROOM)
    save_snapshot(cluster_with(*objects), path := tmp_path / "saved.json")
    assert "exceed limits" not in path.read_text()
    findings = rollout_of(load_snapshot(path, timedelta(hours=1), NOW), LIVE).findings
    assert [each.code for each in findings] == ["drift-loop", "disruption-blocked", "pool-has-no-image"]


def healthy_pool(status="True", class_generation=1, **options):
    found = pool(**options)
    conditions = [condition("NodeRegistrationHealthy", status, since=LONG_AGO)]
    return found | {"status": {"conditions": conditions, "nodeClassObservedGeneration": class_generation}}


def soak_start(*objects, deployed_at=LONG_AGO - timedelta(days=1)):
    """Return since when the images have soaked, where their only node is ten minutes old."""
    snapshot = cluster_with(*objects, machine(1, NEW, created=ago(10)))
    return evidence(snapshot, deployed_class({"amd64": NEW}, deployed_at)).since


def test_a_soak_outlives_the_nodes_that_began_it_but_needs_one_now():
    assert soak_start(node_class(), healthy_pool()) == LONG_AGO
    assert soak_start(node_class(**ALIAS), healthy_pool(), machine(2, created=ago(2 * DAYS_AGO))) == LONG_AGO
    assert soak_start(node_class(), healthy_pool(), deployed_at=ago(60)) == ago(60)
    assert evidence(cluster_with(node_class(), healthy_pool()), deployed_class({"amd64": NEW}, LONG_AGO)).since is None


@pytest.mark.parametrize(
    "objects",
    [
        pytest.param([node_class(), pool()], id="Karpenter before 1.4"),
        pytest.param([node_class(), healthy_pool("Unknown")], id="reset"),
        pytest.param([node_class(generation=2, observed=2), healthy_pool()], id="an earlier spec"),
        pytest.param([node_class(), healthy_pool(class_name="other")], id="another class"),
        pytest.param([node_class([OLD]), healthy_pool()], id="other live images"),
        pytest.param(
            [node_class(amiSelectorTerms=[{"alias": "al2023@latest"}]), healthy_pool()], id="a floating class"
        ),
        pytest.param([node_class(), healthy_pool(), machine(2, OLD)], id="set by a node on the old image"),
    ],
)
def test_a_pool_that_shows_no_node_on_these_images_adds_no_soak(objects):
    assert soak_start(*objects) == ago(10)
