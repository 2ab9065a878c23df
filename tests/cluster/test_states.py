from datetime import timedelta

import pytest

from nodeclass_provider.cluster.states import live_names, rollout_of
from nodeclass_provider.findings import NodeClassError
from nodeclass_provider.manifest.class_state import ClassState
from nodeclass_provider.manifest.drift import node_settings, node_settings_v1
from tests.support.comparing import deployed_class
from tests.support.karpenter_objects import (
    DO_NOT_DISRUPT,
    NEW,
    NEW_ARM,
    NOW,
    OLD,
    OLD_ARM,
    cluster_with,
    condition,
    image,
    machine,
    machines,
    node_class,
    pdb,
    pod,
    pool,
    stamp,
)

LIVE = ClassState(None, object_name="general")
KEEP = {DO_NOT_DISRUPT: "true"}
OFFICE_HOURS = {"nodes": "0", "schedule": "0 9 * * mon-fri", "duration": "8h"}
ALIAS = {"amiSelectorTerms": [{"alias": "al2023@v20261101"}]}


def ago(minutes):
    return NOW - timedelta(minutes=minutes)


def state_and_codes(*objects, expected=LIVE, earlier=None, **options):
    """With the usual class and pool, unless others are given."""
    kinds = {each["kind"] for each in objects if isinstance(each, dict)}
    usual = [each for each in (node_class(), pool()) if each["kind"] not in kinds]
    found = rollout_of(cluster_with(*usual, *objects, **options), expected, earlier=earlier)
    return found.state, *(finding.code for finding in found.findings)


@pytest.mark.parametrize(
    ("objects", "answer"),
    [
        pytest.param([], ("empty",), id="no node"),
        pytest.param([machine(1, NEW), pod(1), pdb(), pool({"nodes": "0"})], ("complete",), id="nothing to hold"),
        pytest.param([machine(1, NEW), machine(2, NEW, ready=False, deleting=True)], ("complete",), id="consolidating"),
        pytest.param([machine(1, NEW, stage="pending", created=ago(1))], ("progressing",), id="launching"),
        pytest.param(
            [machine(1, NEW, stage="registered", ready=False, created=ago(2))], ("progressing",), id="booting"
        ),
        pytest.param([machine(1, NEW)[:1]], ("progressing",), id="a claim without its node proves nothing"),
        pytest.param([machine(1, OLD, drifted=False)], ("progressing",), id="not marked yet"),
        pytest.param([machine(1, NEW, drifted="NodeClassDrift")], ("progressing",), id="other drift"),
        pytest.param([machine(1, NEW), machine(2, OLD, deleting=True)], ("progressing",), id="still draining"),
        pytest.param([machine(1, NEW, ready=False)], ("failing", "node-not-ready", "rollback-will-stall"), id="broken"),
        pytest.param([machine(1, NEW, stage="launched")], ("failing", "node-not-initialized"), id="never joined"),
        pytest.param([node_class(ready="False", amis=[])], ("failing", "class-not-ready"), id="no image found"),
        pytest.param([node_class(ready="Unknown")], ("failing", "class-not-ready"), id="unknown for days"),
        pytest.param([node_class(amis=[image(OLD)]), machine(1)], ("unsynced", "class-unobserved"), id="old list kept"),
        pytest.param([node_class() | {"status": {}}], ("unsynced", "class-unobserved"), id="no controller"),
        pytest.param([node_class(name="other")], ("unsynced", "class-missing"), id="missing"),
        pytest.param([machine(1, stage="registered")], ("blocked", "claim-stranded"), id="left by a rollback"),
        pytest.param(
            [machine(1, NEW, ready=False, drifted="NodeClassDrift")],
            ("blocked", "budget-used-up"),
            id="broken by user data that was since reverted",
        ),
        pytest.param(
            [machine(1), pool(replicas=1, limits={"nodes": "1"})], ("blocked", "pool-at-limit"), id="static and full"
        ),
        pytest.param(
            [machine(1), machine(2, ready=False, class_name="other")],
            ("blocked", "budget-used-up"),
            id="a budget is per pool",
        ),
        pytest.param(
            [machine(1), pool({"nodes": "5"}, {**OFFICE_HOURS, "schedule": "0 0 * * 7", "reasons": ["Empty"]})],
            ("blocked", "budget-unreadable"),
            id="any unreadable schedule",
        ),
        pytest.param(
            [machine(1), pool({"nodes": "0", "schedule": "@daily", "duration": "24h"})],
            ("blocked", "budget-zero", "image-not-held-back"),
            id="windows that never end",
        ),
        pytest.param(
            [machine(1, annotations=KEEP), pool(OFFICE_HOURS)],
            ("blocked", "budget-window", "image-not-held-back", "node-do-not-disrupt"),
            id="the window's end would not help",
        ),
    ],
)
def test_the_first_state_that_fits(objects, answer):
    assert state_and_codes(*objects) == answer


@pytest.mark.parametrize(
    ("objects", "code"),
    [
        ([pod(1), pdb()], "pdb-blocks"),
        ([pod(1), pdb(selector={})], "pdb-blocks"),
        (
            [pod(1), pdb(selector={"matchExpressions": [{"key": "x", "operator": "NotIn", "values": ["y"]}]})],
            "pdb-blocks",
        ),
        ([pod(1), pdb(unhealthyPodEvictionPolicy="AlwaysAllow")], "pdb-blocks"),
        ([pod(1, tolerations=[{"operator": "Exists", "effect": "NoExecute"}]), pdb()], "pdb-blocks"),
        ([pod(1), pdb(allowed=1), pdb("again", allowed=1)], "pdb-overlap"),
        ([pod(1, annotations=KEEP, tolerations=[{"operator": "Exists"}])], "pod-do-not-disrupt"),
        ([pod(1, annotations={DO_NOT_DISRUPT: "1h"})], "pod-do-not-disrupt"),
        ([pod(1, annotations={DO_NOT_DISRUPT: "1h"}, status={"startTime": stamp(ago(59))})], "pod-do-not-disrupt"),
    ],
)
def test_what_holds_a_node_unless_it_has_a_grace_period(objects, code):
    assert state_and_codes(machine(1), *objects) == ("blocked", code)
    assert state_and_codes(machine(1), machine(2), *objects) == ("progressing", code)
    assert state_and_codes(machine(1, terminationGracePeriod="1h"), *objects) == ("progressing", "drain-forced")


@pytest.mark.parametrize(
    "objects",
    [
        [pod(1), pdb(allowed=1)],
        [pod(1), pdb(namespace="other")],
        [pod(1), pdb(selector=None)],
        [pod(1), pdb(selector={"matchLabels": {"app": "api", "tier": "x"}})],
        [pod(2), pdb()],
        [pod(1, tolerations=[{"operator": "Exists"}]), pdb()],
        [pod(1, status={"conditions": [condition("Ready", "False")]}), pdb(unhealthyPodEvictionPolicy="AlwaysAllow")],
        [pod(1, annotations=KEEP, status={"phase": "Succeeded"})],
        *([pod(1, annotations={DO_NOT_DISRUPT: value})] for value in ("True", "false", "0s", "-1h", "1d")),
        [pod(1, annotations={DO_NOT_DISRUPT: "1h"}, status={"startTime": stamp(ago(60))})],
    ],
)
def test_what_holds_no_node(objects):
    assert state_and_codes(machine(1), *objects) == ("progressing",)


def test_a_grace_period_does_not_override_the_nodes_own_annotation():
    assert state_and_codes(machine(1, annotations=KEEP, terminationGracePeriod="1h")) == (
        "blocked",
        "node-do-not-disrupt",
    )


def test_a_drain_that_a_pdb_holds_keeps_its_slot():
    assert state_and_codes(machine(1, deleting=True), machine(2), pod(1), pdb()) == ("blocked", "pdb-blocks")
    assert state_and_codes(machine(1, deleting=True), machine(2)) == ("progressing",)


def test_one_pool_that_moves_keeps_the_class_progressing():
    pools = pool({"nodes": "0"}), pool(name="batch")
    assert state_and_codes(*pools, machine(1), machine(2, pool="batch"))[:2] == ("progressing", "budget-zero")


def test_a_failed_launch_fails_at_once():
    (claim,) = machine(1, stage="pending", drifted=False, created=ago(1))
    claim["status"]["conditions"][0] = condition("Launched", "Unknown", "LaunchFailed")
    assert state_and_codes([claim]) == ("failing", "launch-failed")


def test_a_class_that_is_being_validated_is_not_failing_yet():
    fresh = node_class()
    fresh["status"]["conditions"] = [condition("Ready", "Unknown", since=ago(1), observedGeneration=1)]
    assert state_and_codes(fresh) == ("unsynced", "class-unobserved")


@pytest.mark.parametrize(("release", "state"), [("v20261101", "complete"), ("v20261001", "unsynced")])
def test_a_status_that_kept_another_release_than_the_alias_names_is_behind(release, state):
    amis = [image(NEW) | {"name": f"amazon-eks-node-al2023-x86_64-standard-1.33-{release}"}]
    assert state_and_codes(node_class(amis=amis, **ALIAS), machine(1, NEW))[0] == state


def test_a_rollback_stalls_only_where_broken_nodes_fill_the_budget():
    broken = machine(0, NEW, ready=False)
    assert state_and_codes(broken, machines(range(1, 11))) == ("failing", "node-not-ready")
    assert state_and_codes(broken, machines(range(1, 10))) == ("failing", "node-not-ready", "rollback-will-stall")


def test_nodes_that_never_join_are_known_by_their_pool_or_by_vanishing():
    sick = pool()
    sick["status"] = {"conditions": [condition("NodeRegistrationHealthy", "False", since=ago(30))]}
    assert state_and_codes(sick, machine(1)) == ("failing", "nodes-never-joined")
    assert state_and_codes(sick, machine(1, NEW, created=ago(20))) == ("complete",)
    sick["status"]["nodeClassObservedGeneration"] = 1
    assert state_and_codes(sick, node_class(generation=2, observed=2), machine(1)) == ("progressing",)

    for age, state in ((14.8, "failing"), (2, "progressing")):
        earlier = cluster_with(node_class(), machine(2, NEW, stage="launched", created=ago(age)))
        assert state_and_codes(machine(1), earlier=earlier)[0] == state


@pytest.mark.parametrize(("version", "state"), [("v4", "progressing"), ("v3", "complete")])
def test_another_hash_is_drift_before_karpenter_says_so_but_only_within_a_version(version, state):
    live, (claim, node) = node_class(), machine(1, NEW)
    key = "karpenter.k8s.aws/ec2nodeclass-hash"
    live["metadata"]["annotations"] = {key: "2", f"{key}-version": "v4"}
    claim["metadata"]["annotations"] = {key: "1", f"{key}-version": version}
    assert state_and_codes(live, [claim, node]) == (state,)


def test_an_image_in_the_spec_or_even_the_status_is_old_if_another_comes_first():
    claim = machine(1, OLD, drifted=False)
    assert state_and_codes(node_class([OLD, NEW], amis=[image(NEW)]), claim) == ("progressing",)
    assert state_and_codes(node_class([NEW, OLD]), claim) == ("progressing",)
    assert state_and_codes(node_class([NEW_ARM, OLD]), claim) == ("complete",)


def test_a_namesake_of_auto_mode_and_a_reused_node_name_are_not_taken_for_ours():
    claim, node = machine(1)
    claim["spec"]["nodeClassRef"] |= {"group": "eks.amazonaws.com", "kind": "NodeClass"}
    assert state_and_codes([claim, node]) == ("empty",)
    claim, node = machine(1, NEW)
    assert state_and_codes([claim, node | {"spec": {"providerID": "aws:///us-west-2a/i-0123"}}]) == ("progressing",)


def test_a_class_that_is_gone_is_listed_while_it_has_nodes():
    assert live_names(cluster_with(node_class(), machine(1, class_name="gone"))) == ["general", "gone"]


@pytest.mark.parametrize("kind", ["NodePool", "Pod", "PodDisruptionBudget"])
def test_a_denied_read_is_unknown_where_it_matters(kind):
    assert state_and_codes(machine(1), denied=[kind]) == ("progressing", "cluster-denied")
    assert state_and_codes(machine(1, NEW), denied=[kind]) == ("complete",)


def test_without_pools_no_budget_is_made_up_and_without_nodes_nothing_is_said():
    assert rollout_of(cluster_with(node_class(), machine(1), denied=["NodePool"]), LIVE).pools[0].may_start is None
    with pytest.raises(NodeClassError):
        cluster_with(node_class(), machine(1, NEW), denied=["Node"])


def on_new(resource, key=None):
    return deployed_class({"amd64": NEW}, NOW, node_settings=node_settings(resource, key))


def test_the_live_class_is_compared_with_what_was_deployed():
    deployed = node_class(userData="echo new", tags={"KeyName": "ops"})
    expected = on_new(deployed, "ssh-ed25519 AAAA")
    assert state_and_codes(deployed, machine(1, NEW), expected=expected) == ("complete",)
    behind = node_class(userData="echo old", tags={"KeyName": "ops"})
    assert state_and_codes(behind, machine(1, NEW), expected=expected) == ("unsynced", "live-settings-differ")
    found = rollout_of(cluster_with(node_class([OLD]), machine(1, drifted=False)), on_new(node_class()))
    assert (found.state, found.outdated, found.findings[0].facts) == ("unsynced", 1, {"live": [OLD], "deployed": [NEW]})


def test_a_deployment_whose_settings_are_unknown_is_never_complete():
    for digests in ({}, {"old_digests": node_settings_v1(node_class())}):
        expected = deployed_class({"amd64": NEW}, NOW, **digests)
        assert state_and_codes(machine(1, NEW), expected=expected) == ("unsynced", "not-compared")


def test_an_alias_may_bring_more_architectures_than_were_deployed_but_no_other_variant():
    expected = on_new(node_class())
    assert state_and_codes(node_class(amis=[image(NEW), image(OLD_ARM)], **ALIAS), expected=expected) == ("empty",)
    with_gpu = node_class(amis=[image(NEW), image(OLD, gpu_count="Exists")], **ALIAS)
    assert state_and_codes(with_gpu, expected=expected) == ("unsynced", "live-images-differ")


def test_a_live_class_tells_its_images_by_slot_and_its_family():
    amis = [
        image(NEW, accelerator_count="Exists"),
        image(NEW, gpu_count="DoesNotExist"),
        image(OLD, gpu_count="Exists"),
    ]
    resource = node_class(amis=amis, amiSelectorTerms=[{"alias": "bottlerocket@latest"}])
    del resource["spec"]["amiFamily"]
    (live,) = cluster_with(resource).classes
    assert (live.ids, live.ami_family) == ({"amd64": NEW, "amd64-nvidia": OLD}, "Bottlerocket")
