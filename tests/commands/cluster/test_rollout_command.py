"""`nodeclass rollout` on the real API server: whole roll-outs under the sandbox's Karpenter, roles and snapshots."""

import json
import time
from datetime import UTC, datetime
from types import SimpleNamespace

import pytest

from nodeclass_provider.adapters.kubernetes import api
from nodeclass_provider.adapters.kubernetes.api import KubernetesCluster
from nodeclass_provider.cluster.link import ClusterLink
from nodeclass_provider.commands import rollout
from nodeclass_provider.commands.cluster_link import read_cluster
from nodeclass_sandbox.cluster.karpenter import Karpenter
from nodeclass_sandbox.cluster.objects import node_pool
from tests.commands.cluster.live import (
    PATHS,
    codes,
    create,
    documented_rules,
    grant,
    only_class,
    patch,
    run_on,
    run_rollout,
    wait_for_access,
)
from tests.support.karpenter_objects import (
    NEW,
    OLD,
    blocked_event,
    condition,
    image,
    machine,
    machines,
    node_class,
    pdb,
    pod,
    pool,
)

pytestmark = pytest.mark.xdist_group("cluster")

HELD = (node_class(), pool({"nodes": "2"}), machine(0, NEW), machines((1, 2)), pod(1), pod(2), pdb())


@pytest.fixture
def karpenter(server):
    """Four nodes on the old image, of which two may go at a time."""
    create(server, node_class([OLD]) | {"status": {}}, node_pool("web", "general", 4, budget="2"))
    controller = Karpenter(server, lambda terms: [image(term["id"]) for term in terms])
    controller.settle()
    return controller


def deploy(server, image_id):
    patch(server, "EC2NodeClass", "general", {"spec": {"amiSelectorTerms": [{"id": image_id}]}})


def test_waiting_follows_a_roll_out_to_its_end_in_plain_lines(server, karpenter, monkeypatch):
    # Karpenter takes one step in each pause, so every stage is seen however slow the machine.
    monkeypatch.setattr(rollout, "time", SimpleNamespace(monotonic=time.monotonic, sleep=lambda _: karpenter.step()))
    deploy(server, NEW)
    result = run_on(server, "--wait", "--timeout", "5m", "--format", "json")
    assert (result.exit_code, only_class(result)["nodes"]) == (0, {"current": 4, "outdated": 0, "reasons": {}})
    lines = [line.partition("] ")[2] for line in result.stderr.splitlines()]
    assert lines[-1] == "general: complete, 4 ready on its images, 0 outdated"
    assert lines[0].startswith("general: unsynced")
    assert "general: progressing, 2 ready on its images, 2 outdated (AMIDrift)" in lines
    assert "\x1b" not in result.stderr


def test_a_pdb_blocks_the_roll_out_until_it_allows_an_eviction(server, karpenter):
    create(server, pod(1, nodeName="node-web-001"), pdb())
    deploy(server, NEW)
    karpenter.settle()
    result = run_on(server, "--wait", "--timeout", "0.2s", "--format", "json")
    entry = only_class(result)
    nodes = {"current": 3, "outdated": 1, "reasons": {"AMIDrift": 1}}
    assert (result.exit_code, entry["state"], entry["nodes"]) == (3, "blocked", nodes)
    assert entry["findings"][0]["facts"] == {
        "nodes": ["node-web-001"],
        "pods": ["default/api-1"],
        "pdbs": ["default/api"],
    }
    assert run_on(server, "--fail-on", "failing").exit_code == 0

    patch(server, "PodDisruptionBudget", "api/status", {"status": {"disruptionsAllowed": 1}})
    karpenter.settle()
    assert run_on(server, "--fail-on", "incomplete").exit_code == 0


def test_a_bad_image_fails_and_the_rollback_stalls_as_foretold_until_the_advice_is_followed(server, karpenter):
    karpenter.broken_images.add(NEW)
    deploy(server, NEW)
    karpenter.settle()
    result = run_on(server, "--wait", "--format", "json")
    assert (result.exit_code, codes(only_class(result))[:2]) == (3, ["node-not-ready", "rollback-will-stall"])

    deploy(server, OLD)
    karpenter.settle()
    entry = only_class(run_on(server, "--format", "json"))
    assert (entry["state"], codes(entry)) == ("blocked", ["budget-used-up"])
    for name in entry["findings"][0]["facts"]["nodeClaims"]:
        server.request("DELETE", f"{PATHS['NodeClaim']}/{name}")
    karpenter.settle()
    assert only_class(run_on(server, "--format", "json"))["state"] == "complete"


def test_the_table_names_what_holds_the_nodes_however_small_the_pages(server, monkeypatch):
    monkeypatch.setattr(api, "PAGE_SIZE", 1)
    create(server, *HELD, node_class(name="spare"))
    assert run_on(server).stdout == (
        """\
Roll-out in admin

Class    State    Current  Ready  Outdated
general  blocked  1        1      2
spare    empty    0        0      0

general: blocked
warning: the PodDisruptionBudget default/api allows no eviction of
  default/api-1, default/api-2, which holds 2 nodes (node-1, node-2). Add a
  healthy replica, or loosen it. [pdb-blocks]
Drift: AMIDrift on 2 nodes.

Pool  To replace  Held  At a time  May start now
web   2           2     2          2

Classes: 1 blocked, 1 empty.
An empty class has no node, so nothing is proved of its images.
Compared the cluster with its live classes; no stack was read.
"""
    )


def test_pods_are_not_read_once_no_old_node_remains(server, monkeypatch):
    create(server, node_class(), pool(), machine(1, NEW))
    monkeypatch.setattr(KubernetesCluster, "running_pods", lambda _: pytest.fail("read the pods"))
    assert run_on(server, "--fail-on", "incomplete").exit_code == 0


def test_only_the_events_that_block_a_claim_are_read(server):
    no_room, now = "Not all pods would schedule, default/api-1 => exceeds limits", datetime.now(UTC)
    other = blocked_event(2, no_room, seen=now) | {"reason": "Unconsolidatable"}
    create(server, node_class(), pool(), machines((1, 2)), blocked_event(1, no_room, seen=now), other)
    (finding,) = only_class(run_on(server, "--format", "json"))["findings"]
    assert (finding["code"], finding["facts"]["nodeClaims"]) == ("disruption-blocked", ["claim-1"])


def test_the_api_server_tells_when_a_spec_was_edited(server):
    create(server, node_class(), pool())
    deploy(server, OLD)
    snapshot = read_cluster(ClusterLink("admin", server.kubeconfig))
    assert snapshot.pools[0].changed is None
    assert abs(snapshot.taken_at - snapshot.classes[0].changed).total_seconds() < 60


def test_naming_the_family_of_an_alias_replaces_no_node_but_another_family_does(server):
    live = node_class(amiSelectorTerms=[{"alias": "al2023@latest"}]) | {"status": {}}
    del live["spec"]["amiFamily"]
    create(server, live, node_pool("web", "general", 1))
    controller = Karpenter(server, lambda _: [image(OLD)])
    controller.settle()
    for family, claim in (("AL2023", "web-001"), ("Custom", "web-002")):
        patch(server, "EC2NodeClass", "general", {"spec": {"amiFamily": family, "amiSelectorTerms": [{"id": OLD}]}})
        controller.settle()
        assert [each["metadata"]["name"] for each in server.request("GET", PATHS["NodeClaim"])["items"]] == [claim]


def test_a_misspelt_class_or_a_cluster_without_classes_passes_no_gate(server):
    result = run_on(server, "--fail-on", "incomplete")
    assert (result.exit_code, "[no-live-classes]" in result.stderr) == (3, True)
    create(server, node_class())
    result = run_on(server, "genral", "--fail-on", "incomplete")
    assert (result.exit_code, "Did you mean 'general'?" in " ".join(result.stdout.split())) == (3, True)


def test_the_role_in_the_manual_is_enough_and_none_of_it_can_go(server):
    create(server, *HELD)
    rules = documented_rules("nodeclass-rollout")
    grant(server, rules)
    assert codes(only_class(run_on(server, "--format", "json", context="limited"))) == ["pdb-blocks"]

    rights = [(rule["apiGroups"][0], resource) for rule in rules for resource in rule["resources"]]
    assert ({verb for rule in rules for verb in rule["verbs"]}, len(rights)) == ({"list"}, 7)
    for group, resource in rights:
        fewer = [{"apiGroups": [g], "resources": [r], "verbs": ["list"]} for g, r in rights if r != resource]
        patch(server, "ClusterRole", "nodeclass", {"rules": fewer})
        wait_for_access(server, allowed=False, group=group, resource=resource)
        result = run_on(server, "--fail-on", "incomplete", context="limited")
        said = " ".join(result.output.split())
        assert result.exit_code == 3
        assert all(words in said for words in (f"may not list {resource}", "unknown", "[cluster-denied]")), said


def test_a_snapshot_gives_the_same_answer_and_holds_no_secret(server, tmp_path):
    secret = node_class(name="secret", userData="token=hunter2", tags={"key": "hunter2"})
    secret["metadata"]["annotations"] = {"kubectl.kubernetes.io/last-applied-configuration": "hunter2"}
    secret["status"]["conditions"].append(condition("ValidationSucceeded", message="near hunter2"))
    starting = machine(3, NEW, stage="launched")
    starting[0]["status"]["conditions"][1]["message"] = "hunter2"
    leaky = pod(0, containers=[{"name": "main", "image": "app", "env": [{"name": "KEY", "value": "hunter2"}]}])
    create(server, *HELD, secret, starting, leaky)

    live = run_on(server, "--save", tmp_path / "prod.json", "--format", "json")
    assert "hunter2" not in (tmp_path / "prod.json").read_text()
    saved = run_rollout("--snapshot", tmp_path / "prod.json", "--format", "json", "--fail-on", "incomplete")
    assert (saved.exit_code, json.loads(saved.stdout)) == (3, json.loads(live.stdout) | {"snapshot": True})
