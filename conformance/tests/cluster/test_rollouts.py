"""Roll-outs that go well, that are held up, and that fail."""

import pytest

from nodeclass_sandbox.cluster.objects import holds, reason_of
from tests.support.project import NETWORK, selecting

KEEP = "karpenter.sh/do-not-disrupt"


def start(story, nodes, budget):
    """Takes over a class with one pool, and returns the name of both."""
    name = story.add_pool(story.add_class(), nodes, budget=budget)
    story.take_over()
    return name


def pin_new_release(story):
    """Returns the image that the nodes are to get."""
    release, image = story.aws.new_release(story.cluster.version)
    story.project.nodeclass("pin", "--stack", "staging", "--release", release)
    return image


def promote(story, *, code):
    """Tries a promotion to a stack that has no pin yet, and returns the command's result."""
    story.write_stack("prod", {name: selecting("al2023@latest", spec=NETWORK) for name in story.classes})
    ran = story.project.nodeclass("promote", "--from", "staging", "--to", "prod", code=code)
    assert bool(story.project.pins("prod")) == (code == 0)
    return ran


def facts(report):
    """Returns the facts of a report's findings, by code."""
    return {each["code"]: each["facts"] for each in report["findings"]}


def test_an_upgrade_completes_with_no_more_nodes_in_flight_than_we_said(story):
    # 30% of 5 nodes is 2, rounded up. With two replacements there are 7, of which it is 3.
    name = start(story, 5, "30%")
    old, image = set(story.claims()), pin_new_release(story)
    (said,) = story.review()[name]["impact"]["pools"]
    in_flight = []
    story.cluster.listeners.append(lambda kind: kind == "NodeClaim" and in_flight.append(len(story.in_flight())))

    story.controller.stalled_images.add(image)
    story.controller.kubelets.slow_pools.add(name)
    story.deploy()
    story.wait_for("the drift", lambda: all(holds(story.claims()[each], "Drifted") for each in old))
    story.wait_until_idle()
    assert (said["nodes"], said["mayStart"]) == (len(old), len(story.in_flight()))
    report = story.rollout()[name]
    assert (report["state"], report["nodes"]["reasons"]) == ("progressing", {"AMIDrift": 5})
    assert report["pools"][0]["mayStart"] == 0
    story.save_objects("upgrading")

    story.controller.stalled_images.remove(image)
    if story.controller.is_real:  # The stand-in drains no node: an old one is gone once its successor is there.
        story.wait_for("the replacements", lambda: sum(holds(c, "Initialized") for c in story.claims().values()) > 7)
        story.wait_until_idle()
        assert len(story.in_flight()) == said["budget"]["atMost"]
    story.controller.kubelets.slow_pools.remove(name)

    assert story.follow()[name]["state"] == "complete"
    story.wait_for("the last old claim to go", lambda: old.isdisjoint(story.claims()))
    assert set(story.images().values()) == {image}
    assert max(in_flight) <= said["budget"]["atMost"]
    promote(story, code=0)


def hold_by_pdb(story, pool, pod):
    """Holds a pod's node, as the next two do. Returns the facts that name the cause, and a function that ends it."""
    story.cluster.patch("Pod", pod["metadata"]["name"], {"metadata": {"labels": {"guarded": pool}}})
    spec = {"minAvailable": 1, "selector": {"matchLabels": {"guarded": pool}}}
    story.cluster.apply(
        {"apiVersion": "policy/v1", "kind": "PodDisruptionBudget", "metadata": {"name": pool}, "spec": spec}
    )
    story.wait_for(
        "the PDB's status",
        lambda: story.own("PodDisruptionBudget").get(pool, {}).get("status", {}).get("currentHealthy"),
    )
    return {"pdbs": [f"default/{pool}"]}, lambda: story.cluster.delete("PodDisruptionBudget", pool)


def hold_by_pod(story, _pool, pod):
    name = pod["metadata"]["name"]
    story.cluster.patch("Pod", name, annotated("true"))
    return {"pods": [f"default/{name}"]}, lambda: story.cluster.patch("Pod", name, annotated(None))


def hold_by_node(story, _pool, pod):
    name = pod["spec"]["nodeName"]
    story.cluster.patch("Node", name, annotated("true"))
    return {}, lambda: story.cluster.patch("Node", name, annotated(None))


def annotated(value):
    return {"metadata": {"annotations": {KEEP: value}}}


HOLDS = {"pdb-blocks": hold_by_pdb, "pod-do-not-disrupt": hold_by_pod, "node-do-not-disrupt": hold_by_node}


@pytest.mark.parametrize("code", HOLDS)
def test_a_hold_keeps_the_node_that_we_name_and_no_other(story, code):
    name = start(story, 2, "2")
    old, pod = story.claims(), min(story.own("Pod").items())[1]
    node = pod["spec"]["nodeName"]
    (held,) = (each for each, claim in old.items() if claim["status"]["nodeName"] == node)
    cause, release = HOLDS[code](story, name, pod)
    named = (cause | {"nodes": [node]}).items()
    image = pin_new_release(story)
    foreseen = story.review()[name]["impact"]
    assert named <= facts(foreseen)[code].items()

    story.deploy()
    story.wait_for("the free node to go", lambda: len(old.keys() & story.claims().keys()) < 2)
    story.wait_until_idle()
    assert (old.keys() & story.claims().keys(), story.in_flight()) == ({held}, set())
    assert reason_of(story.claims()[held], "Drifted") == "AMIDrift"
    report = story.rollout()[name]
    assert (report["state"], list(facts(report))) == ("blocked", [code])
    assert named <= facts(report)[code].items()
    story.save_objects(code)

    release()
    story.follow()
    story.wait_for("the held claim to go", lambda: held not in story.claims())
    assert set(story.images().values()) == {image}


def test_a_zero_budget_keeps_the_pool_that_we_name_but_no_image_out_of_it(story):
    name = story.add_class()
    closed, opened = story.add_pool(name, budget="0"), story.add_pool(name, suffix="-open", budget="1")
    story.take_over()
    (held,), (free,) = story.claims(closed), story.claims(opened)
    image = pin_new_release(story)
    assert facts(story.review()[name]["impact"])["budget-zero"]["pool"] == closed

    story.deploy()
    story.wait_for("the free node to go", lambda: free not in story.claims())
    story.wait_until_idle()
    assert (reason_of(story.claims()[held], "Drifted"), story.in_flight()) == ("AMIDrift", set())
    report = story.rollout()[name]
    assert report["state"] == "blocked"
    assert {code: each["pool"] for code, each in facts(report).items()} == {
        "budget-zero": closed,
        "image-not-held-back": closed,
    }
    story.save_objects("budget-zero")

    story.add_pool(name, 2, budget="0")
    story.wait_for_nodes()
    assert {story.images()[each] for each in story.claims(closed) if each != held} == {image}
    story.set_budget(closed, "1")
    story.follow()
    story.wait_for("the held claim to go", lambda: held not in story.claims())


@pytest.mark.beyond_the_stand_in("It simulates no scheduling, and writes no event.")
def test_a_pool_whose_limit_leaves_no_room_is_named_from_karpenters_event(story):
    name = start(story, 1, "1")
    (held,) = story.claims()
    story.cluster.patch("NodePool", name, {"spec": {"limits": {"cpu": "1"}}})
    pin_new_release(story)
    story.deploy()
    story.wait_for(
        "the event", lambda: any("exceed limits" in each.get("message", "") for each in story.own("Event").values())
    )
    report = story.rollout()[name]
    assert (report["state"], list(story.claims()), story.in_flight()) == ("blocked", [held], set())
    assert facts(report) == {"disruption-blocked": {"nodeClaims": [held], "reason": "PodsDoNotFit"}}
    story.save_objects("no-room")


def test_an_image_that_never_joins_is_not_promoted_and_our_advice_completes_the_rollback(story):
    name = start(story, 2, "1")
    before, image = story.images(), pin_new_release(story)
    story.controller.stalled_images.add(image)
    story.deploy()
    story.wait_for("a launch", lambda: image in story.images().values())
    (stuck,) = story.claims().keys() - before.keys()
    impatient = "--node-timeout", "1s"
    report = story.follow(*impatient, code=3)[name]
    assert (report["state"], facts(report)["node-not-initialized"]["nodeClaims"]) == ("failing", [stuck])
    story.save_objects("never-joins")
    assert "no-ready-node" in promote(story, code=1).codes

    story.project.nodeclass("rollback", "--stack", "staging")
    story.deploy()
    story.wait_until_idle()
    assert story.images() == before | {stuck: image}
    assert facts(story.rollout(*impatient)[name])["claim-stranded"]["nodeClaims"] == [stuck]

    story.cluster.delete("NodeClaim", stuck)
    assert story.follow()[name]["state"] == "complete"
    story.wait_for("the old node to be released", lambda: stuck not in story.claims() and not story.in_flight())
    assert before.items() <= story.images().items()
    assert set(story.images().values()) == set(before.values())


def test_an_image_whose_nodes_break_is_not_promoted_and_our_advice_completes_the_rollback(story):
    name = start(story, 2, "1")
    before, image = story.images(), pin_new_release(story)
    story.controller.broken_images.add(image)
    # The first old node drains until its replacement has broken, so that no second one starts in between.
    story.controller.kubelets.slow_pools.add(name)
    story.deploy()
    assert "node-not-ready" in facts(story.follow(code=3)[name])
    story.controller.kubelets.slow_pools.remove(name)
    story.wait_for("the first old node to go", lambda: not before.keys() <= story.claims().keys())
    story.wait_until_idle()
    broken = sorted(story.claims().keys() - before.keys())
    report = story.rollout()[name]
    assert report["state"] == "failing"
    assert facts(report)["node-not-ready"]["nodeClaims"] == facts(report)["rollback-will-stall"]["nodeClaims"] == broken
    story.save_objects("nodes-break")
    assert "failing" in promote(story, code=1).codes

    story.project.nodeclass("rollback", "--stack", "staging")
    story.deploy()
    story.wait_for("the drift", lambda: all(holds(story.claims()[each], "Drifted") for each in broken))
    story.wait_until_idle()
    assert (set(broken) <= story.claims().keys(), story.in_flight()) == (True, set())
    report = story.rollout()[name]
    assert (report["state"], facts(report)["budget-used-up"]["nodeClaims"]) == ("blocked", broken)
    story.save_objects("rollback-stalls")

    for each in broken:
        story.cluster.delete("NodeClaim", each)
    assert story.follow()[name]["state"] == "complete"
    story.wait_for_nodes()
    assert set(story.images().values()) == set(before.values())


def test_a_drift_loop_is_named_and_the_budget_that_we_advise_stops_it(story):
    name = story.add_class()
    story.controller.classes_with_extra_group.add(name)
    story.add_pool(name)
    story.wait_for_nodes()
    (first,) = story.claims()
    story.set_budget(name, "1")
    story.wait_for("a replacement", lambda: first not in story.claims())
    link = "--context", "admin", name
    report = story.project.report("rollout", *link, "--wait", "--timeout", "280s", code=3)[name]
    assert (report["state"], facts(report)["drift-loop"]["reason"]) == ("failing", "SecurityGroupDrift")

    story.set_budget(name, "0")
    story.wait_until_idle()
    story.wait_for("the last replacement", lambda: len(story.claims()) == 1 and not story.in_flight())
    (last,) = story.claims()
    story.wait_until_idle()
    assert {each: reason_of(claim, "Drifted") for each, claim in story.claims().items()} == {last: "SecurityGroupDrift"}
    assert facts(story.project.report("rollout", *link)[name])["drift-loop"]["nodeClaims"] == [last]
    story.save_objects("drift-loop")
