"""Budgets, time-outs and stale statuses, on the real API server under Karpenter's real CRDs."""

from datetime import UTC, datetime, timedelta

import pytest

from nodeclass_provider.cluster.link import ClusterLink
from nodeclass_provider.commands.rollout import RolloutQuery, read_rollouts
from tests.commands.cluster.live import PATHS, codes, create, only_class, patch, run_on
from tests.support.karpenter_objects import NEW, NOW, OLD, condition, machine, machines, node_class, pool

pytestmark = pytest.mark.xdist_group("cluster")


def report(server):
    return only_class(run_on(server, "--format", "json"))


def pace(entry):
    return entry["state"], entry["pools"][0]["mayStart"]


def seen_at(server, now):
    (rollout,) = read_rollouts(ClusterLink("admin", server.kubeconfig), RolloutQuery({}), now).rollouts
    return rollout


def created(server, name):
    return datetime.fromisoformat(
        server.request("GET", f"{PATHS['NodeClaim']}/{name}")["metadata"]["creationTimestamp"]
    )


def test_the_default_budget_is_a_tenth_rounded_up(server):
    create(server, node_class(), pool(), machines(range(10)))
    assert pace(report(server)) == ("progressing", 1)
    create(server, machine(10))
    entry = report(server)
    assert (pace(entry), entry["nodes"], codes(entry)) == (
        ("progressing", 2),
        {"current": 0, "outdated": 11, "reasons": {"AMIDrift": 11}},
        [],
    )


def test_broken_deleting_and_chosen_nodes_each_use_the_budget_once_and_starting_ones_do_not_count(server):
    busy = machine(17, ready=False), machine(18, ready=False, deleting=True), machine(19, chosen="Empty")
    starting = machines(range(20, 23), NEW, stage="registered")
    create(server, node_class(), pool({"nodes": "20%"}), machines(range(17)), *busy, starting)
    entry = report(server)
    assert pace(entry) == ("progressing", 1)
    assert entry["pools"][0]["budget"] == {"total": 20, "allowed": 4, "atMost": 5, "used": 3, "reopens": None}


def test_a_window_holds_from_its_first_minute_until_it_ends(server):
    office_hours = {"nodes": "0", "schedule": "0 9 * * mon-fri", "duration": "8h"}
    create(server, node_class(), pool({"nodes": "10%"}, office_hours), machines(range(30)))
    friday = [seen_at(server, NOW.replace(hour=hour, minute=minute)) for hour, minute in ((9, 0), (16, 59), (17, 0))]
    assert [(each.state, each.pools[0].may_start) for each in friday] == [
        ("waiting", 0),
        ("waiting", 0),
        ("progressing", 3),
    ]
    assert "until 2026-11-06 17:00 UTC" in friday[0].findings[0].message


def test_a_budget_for_other_reasons_leaves_drift_unlimited(server):
    create(server, node_class(), pool({"nodes": "0", "reasons": ["Underutilized"]}), machines(range(8)))
    entry = report(server)
    assert (pace(entry), entry["pools"][0]["budget"]["allowed"]) == (("progressing", 8), None)


def test_a_zero_budget_does_not_stop_expiry_from_bringing_the_new_image(server):
    create(server, node_class(), pool({"nodes": "0", "reasons": ["Drifted"]}), machine(1))
    now = created(server, "claim-1") + timedelta(hours=719)
    rollout = seen_at(server, now)
    assert (rollout.state, [each.code for each in rollout.findings]) == (
        "blocked",
        ["budget-zero", "image-not-held-back"],
    )
    assert rollout.findings[1].facts["expires"] == (now + timedelta(hours=1)).isoformat()


def test_after_a_rollback_broken_nodes_use_up_the_budget_that_would_replace_them(server):
    create(server, node_class(), pool(), machines(range(18), NEW), machines((18, 19), OLD, ready=False))
    entry = report(server)
    assert (pace(entry), codes(entry)) == (("blocked", 0), ["budget-used-up"])
    assert entry["findings"][0]["facts"]["nodeClaims"] == ["claim-18", "claim-19"]


def test_a_claim_that_is_starting_fails_only_after_the_time_out_and_uses_no_budget(server):
    create(server, node_class(), pool(), machines(range(2), NEW), machine(2, NEW, stage="launched"))
    young = seen_at(server, datetime.now(UTC) + timedelta(minutes=3))
    assert (young.state, young.findings, young.pools[0].may_start) == ("progressing", (), 1)

    server.request("DELETE", f"{PATHS['NodeClaim']}/claim-2")
    create(server, machine(3, NEW, stage="registered"))
    old = seen_at(server, datetime.now(UTC) + timedelta(minutes=40))
    assert (old.state, old.pools[0].may_start) == ("failing", 1)
    assert [(each.code, each.facts["nodeClaims"]) for each in old.findings] == [
        ("node-not-initialized", ["claim-3"]),
        ("claim-stranded", ["claim-3"]),
    ]
    assert old.findings[0].facts["reason"] == "ResourceNotRegistered"
    assert run_on(server, "--node-timeout", "0s", "--fail-on", "failing").exit_code == 3


def test_a_change_that_karpenter_has_not_observed_is_not_complete(server):
    create(server, node_class(observed=4), pool(), machine(1, NEW))
    for number in range(4):
        changed = patch(server, "EC2NodeClass", "general", {"spec": {"userData": f"echo {number}"}})
    assert changed["metadata"]["generation"] == 5
    result = run_on(server, "--format", "json", "--fail-on", "incomplete")
    assert (result.exit_code, only_class(result)["state"], codes(only_class(result))) == (
        3,
        "unsynced",
        ["class-unobserved"],
    )

    patch(
        server, "EC2NodeClass", "general/status", {"status": {"conditions": [condition("Ready", observedGeneration=5)]}}
    )
    assert report(server)["state"] == "complete"
