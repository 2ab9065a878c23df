from datetime import timedelta

from nodeclass_provider.lifecycle.promotion_rules import Promotion, PromotionSource
from nodeclass_provider.lifecycle.waves import options_of, plan_advance, until
from nodeclass_provider.settings.fleet import Wave
from nodeclass_provider.settings.validation import validate
from tests.lifecycle.stacks import LATEST, A, B, C, two_stacks
from tests.support.environment import MemoryEnvironment, Withdrawals, run
from tests.support.karpenter_objects import cluster_with, node_class
from tests.support.project import selecting

SOAK = timedelta(days=2)


def fleet(**prod):
    """A wave of two, in two regions, and an environment of the next wave."""
    west, east = two_stacks(region="eu-west-1")
    east.name = "east"
    target = MemoryEnvironment("prod", west.aws, west.clock, prod or {"general": LATEST})
    for stack in (west, east, target):
        stack.deploy(A)
    return west, east, target


def waits(found, name="general"):
    assert not found.problems
    return [problem.code for problem in found.waits.get(name, ())]


def test_a_wave_waits_for_the_last_of_the_wave_before_and_says_until_when():
    west, east, prod = fleet()
    west.deploy(B)
    prod.clock.wait(days=3)
    found = prod.advance(west, east, soak=SOAK)
    assert (waits(found), until(found.waits["general"]), found.changes) == (["never-ran"], None, [])

    east.deploy(B)
    due = prod.clock.now + SOAK
    found = prod.advance(west, east, soak=SOAK)
    assert (waits(found), until(found.waits["general"]), prod.pinned()) == (["not-soaked"], due, A)

    prod.clock.now = due
    assert waits(prod.advance(west, east, soak=SOAK)) == []
    assert prod.pinned() == B
    assert prod.advance(west, east, soak=SOAK).changes == []


def test_a_wave_takes_what_all_have_soaked_though_one_has_moved_on():
    west, east, prod = fleet()
    west.deploy(B)
    east.deploy(B)
    prod.clock.wait(days=3)
    west.deploy(C)
    assert waits(prod.advance(west, east, soak=SOAK)) == ["not-soaked", "never-ran"]
    assert prod.pinned() == B


def test_one_rollback_in_the_wave_before_holds_the_release():
    west, east, prod = fleet()
    west.deploy(B)
    east.deploy(B)
    prod.clock.wait(days=3)
    east.rollback()
    assert waits(prod.advance(west, east, soak=SOAK)) == ["source-rolled-back"]
    assert prod.pinned() == A


def test_a_cluster_that_shows_no_node_holds_it_unless_the_wave_allows_that():
    west, _, prod = fleet()
    west.deploy(B)
    live = node_class(list(run(west.deployed())["general"].current.ids.values()))
    cluster = cluster_with(live | {"spec": west.live["general"]["spec"]}, now=west.clock.now)

    assert waits(prod.advance(west, cluster=cluster)) == ["no-ready-node"]
    prod.advance(west, cluster=cluster, allow=["no-ready-node"])
    assert prod.pinned() == B


def test_the_targets_minimum_age_holds_and_a_class_of_its_own_is_left():
    west, _, prod = fleet(general=selecting("al2023@latest", minimumAge="14d"), own=LATEST)
    west.deploy(C)
    found = prod.advance(west)
    assert waits(found) == ["too-young"]
    assert timedelta(days=3) < until(found.waits["general"]) - prod.clock.now < timedelta(days=4)
    assert (prod.pinned(), prod.pinned("own")) == (A, A)


def test_a_release_that_has_not_reached_the_region_is_waited_for():
    west, east, _ = fleet()
    west.aws.publish("al2023", "v20261125", 1)
    west.deploy("v20261125")
    assert waits(east.advance(west)) == ["not-published"]


def test_an_environment_that_has_deployed_nothing_proves_nothing():
    west, _, prod = fleet()
    west.deploy(B)
    assert waits(prod.advance(west, two_stacks()[0])) == ["not-deployed"]


def test_a_withdrawn_release_is_waited_out_and_a_floating_class_is_pinned_meanwhile():
    west, _, prod = fleet()
    west.deploy(B)
    prod.config["pins"].clear()
    prod.packages = Withdrawals([B])
    assert (waits(prod.advance(west)), prod.pinned()) == (["withdrawn-release"], A)
    found = prod.advance(west, allow=["withdrawn-release"])
    assert ([notice.code for notice in found.all_notices], prod.pinned()) == (["withdrawn-release"], B)


def renamed(stack, **settings):
    stack.config |= {"classes": {"workers": LATEST | settings}, "pins": {}}
    stack._resources.clear()
    stack.live.clear()
    stack._state = None
    stack.deploy(B)


def test_a_class_whose_key_was_renamed_in_the_wave_before_is_matched_by_its_object():
    west, east, prod = fleet()
    renamed(west, metadata={"name": "general"})
    assert (waits(prod.advance(west)), prod.pinned()) == ([], B)
    east.promote_from(west)
    assert east.pinned() == B
    west.deploy(C)
    west.rollback()
    assert waits(prod.advance(west)) == ["source-rolled-back"]


def test_a_class_that_may_have_been_renamed_with_its_object_is_named_as_unmatched():
    west, _, prod = fleet()
    renamed(west)
    (wait,) = prod.advance(west).waits["general"]
    assert wait.message == "is unmatched: the wave before has no general, and prod has no workers"
    assert prod.pinned() == A


def test_an_allowance_for_one_class_lifts_nothing_for_another():
    classes = {"general": LATEST, "gpu": LATEST}
    staging, prod = two_stacks(classes)
    prod.deploy(A)
    staging.deploy(B)
    ids = list(run(staging.deployed())["general"].current.ids.values())
    live = [node_class(ids, name) | {"spec": staging.live[name]["spec"]} for name in classes]
    source = PromotionSource.of(run(staging.read("deployed")), cluster_with(*live, now=staging.clock.now))
    wave = validate(Wave, {"environments": "prod", "allow": [{"code": "no-ready-node", "classes": ["gpu"]}]})

    found = run(plan_advance(Promotion(prod.data("config"), [source], options_of(wave, wave), prod.packages)))
    assert (list(found.pins), waits(found, "general")) == (["gpu"], ["no-ready-node"])
