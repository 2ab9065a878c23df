"""Random lives of three environments, held against a diary that the test keeps for itself.

LIFE_CYCLE_RUNS=10000 runs it at length. LIFE_CYCLE_FIRST is the first seed, to split such a run or repeat one life.
"""

import os
import random
from collections import Counter
from contextlib import suppress
from datetime import timedelta

from nodeclass_provider.codes import LIFTABLE
from nodeclass_provider.findings import NodeClassError
from nodeclass_provider.lifecycle.gates import gates_held
from nodeclass_provider.lifecycle.review import review
from tests.support.catalogue import MemoryCatalogue
from tests.support.environment import Clock, MemoryEnvironment, run
from tests.support.project import selecting

RUNS = int(os.environ.get("LIFE_CYCLE_RUNS", "80"))
FIRST = int(os.environ.get("LIFE_CYCLE_FIRST", "0"))
STEPS = 28
OBJECTS = ("a", "b")


def release_of(manifest):
    return manifest["metadata"]["annotations"]["pulumi-nodeclass/release"]


class Life:
    def __init__(self, seed, seen):
        self.random, self.seen, self.diary = random.Random(seed), seen, []
        self.aws, self.clock, self.releases = MemoryCatalogue(), Clock(), []
        classes = {
            name: selecting("al2023@latest", architectures=["amd64"], metadata={"name": name}) for name in OBJECTS
        }
        self.stacks = [MemoryEnvironment(name, self.aws, self.clock, classes) for name in ("staging", "canary", "prod")]
        self.blocked = set()
        self.fled = {(stack, name): set() for stack in self.stacks for name in OBJECTS}
        """What each object has gone back from, until it runs it again."""
        self.recorded = {key: [] for key in self.fled}
        self.publish(None)
        for stack in self.stacks:
            self.up(stack)

    def step(self):
        actions = {self.up: 6, self.publish: 4, self.interrupted_up: 2, self.rollback: 3, self.promote: 3, self.pin: 2}
        actions |= {self.pin_release: 1, self.exclude: 0.5, self.rename: 0.5, self.change_role: 0.5, self.unpin: 1}
        actions |= {self.wave: 4, self.block: 1.2, self.unblock: 0.3, self.force: 1}
        (action,), stack = self.random.choices(list(actions), list(actions.values())), self.random.choice(self.stacks)
        self.diary.append(f"{action.__name__} {stack.name}")
        try:
            action(stack)
            self.seen[action.__name__] += 1
        except NodeClassError as error:
            self.seen.update(error.codes)
        deployed = {found.object_name: found.current.release for found in run(stack.deployed()).values()}
        assert deployed == {name: release_of(manifest) for name, manifest in stack.live.items()}

    def key_of(self, stack, name):
        return next(key for key, settings in stack.config["classes"].items() if settings["metadata"]["name"] == name)

    def publish(self, _stack):
        if len(self.releases) < 9:  # History keeps ten.
            self.releases.append(f"v202610{len(self.releases) + 10}")
            self.aws.publish("al2023", self.releases[-1], 40 - len(self.releases))

    def up(self, stack, delivers=lambda key: True, records=lambda key: True):
        reading, before = stack.data("program"), dict(stack.live)
        changes = {change.name: change for change in run(review(reading, None))}
        stack.up(delivers=delivers, records=records, declared=reading.declared)
        for name in OBJECTS:
            key, now = self.key_of(stack, name), stack.live[name]
            if name in before and "replacement" not in gates_held(changes[key]):
                assert now["spec"] == before[name]["spec"], "a gate passed, and nodes drifted"
            if name in before and "downgrade" not in gates_held(changes[key]):
                assert release_of(now) >= release_of(before[name])
            assert not (delivers(key) and release_of(now) in self.blocked), "a blocked release was delivered"
            pins = [pin for pinned, pin in stack.config["pins"].items() if pinned.startswith(name)]
            if delivers(key) and pins:
                assert release_of(now) == stack.config["pins"][key]["release"], "a pin was lost"
            if delivers(key) and records(key):
                self.recorded[stack, name].append(release_of(now))
                self.fled[stack, name] |= {each for each in self.recorded[stack, name][-2:] if each > release_of(now)}
            self.fled[stack, name] -= {release_of(now)}

    def interrupted_up(self, stack):
        fate = {key: self.random.randrange(3) for key in stack.config["classes"]}
        self.up(stack, lambda key: fate[key] > 0, lambda key: fate[key] > 1)

    def pinning(self, stack, command, *, by_name=False):
        before = dict(stack.config["pins"])
        try:
            plan = command()
        except NodeClassError:
            assert stack.config["pins"] == before
            raise
        assert before.keys() <= stack.config["pins"].keys()
        moves = [move for move in plan.changes if move.changes_images]
        for move in moves:
            assert move.images.release not in (*self.blocked, *stack.config["defaults"].get("exclude", ()))
            assert by_name or move.images.release not in self.fled[stack, move.planned.object_name]
        return moves

    def pin(self, stack):
        self.pinning(stack, stack.pin)

    def pin_release(self, stack):
        self.pinning(stack, lambda: stack.pin(release=self.random.choice(self.releases)), by_name=True)

    def rollback(self, stack):
        names = self.random.choice([(), (self.key_of(stack, "a"),)])
        for move in self.pinning(stack, lambda: stack.rollback(*names)):
            name = move.planned.object_name
            assert move.images.release in self.recorded[stack, name]
            assert move.images.release != release_of(stack.live[name])

    def promote(self, stack):
        source = self.random.choice(self.others(stack))
        soak = self.random.choice([timedelta(0), timedelta(minutes=4)])
        for move in self.pinning(stack, lambda: stack.promote_from(source, min_soak=soak, only_soaked=bool(soak))):
            name, release = move.planned.object_name, move.images.release
            assert release in (*self.recorded[source, name], release_of(source.live[name]))
            assert release not in (*self.fled[source, name], *source.config["defaults"].get("exclude", ()))
            assert release > move.before.release

    def others(self, stack):
        return [other for other in self.stacks if other is not stack]

    def force(self, stack):
        source = self.random.choice(self.others(stack))
        self.pinning(stack, lambda: stack.promote_from(source, allow=LIFTABLE), by_name=True)

    def wave(self, stack):
        sources, soak = self.others(stack), timedelta(minutes=self.random.choice([0, 4]))
        for move in self.pinning(stack, lambda: stack.advance(*sources, soak=soak)):
            name, release = move.planned.object_name, move.images.release
            self.seen["a wave moved"] += 1
            assert release > move.before.release
            assert move.soak >= soak
            for source in (each for each in sources if move.name in run(each.deployed())):
                assert release in (*self.recorded[source, name], release_of(source.live[name]))
                assert release not in self.fled[source, name]

    def block(self, chosen):
        release = release_of(chosen.live["a"])
        self.blocked.add(release)
        withdrawn = self.random.sample(self.releases, self.random.randrange(2))
        for stack in self.stacks:
            before = dict(stack.config["pins"])
            mending = stack.block(release=release, withdrawn=withdrawn)
            stranded = {problem.place for problem in mending.problems}
            moved = {move.name: move for move in mending.changes}
            self.seen.update(["a block moved a pin"] * len(mending.pins) + ["stranded"] * len(stranded))
            for name in OBJECTS:
                key = self.key_of(stack, name)
                if release not in (release_of(stack.live[name]), before.get(key, {}).get("release")):
                    assert key not in {*moved, *stranded}, "a class that the block spares was touched"
                elif key not in stranded:
                    assert moved[key].images.release not in self.blocked
                if key in mending.pins:
                    assert stack.pinned(key) in (*self.recorded[stack, name], release_of(stack.live[name]))
            assert not stack.block(release=release, withdrawn=withdrawn).pins, "running it again moved more"

    def unblock(self, _stack):
        self.blocked.clear()
        for stack in self.stacks:
            stack.blocks = []

    def unpin(self, stack):
        stack.config["pins"].clear()

    def exclude(self, stack):
        stack.config["defaults"].setdefault("exclude", []).append(self.random.choice(self.releases))

    def change_role(self, stack):
        stack.config["defaults"]["spec"]["role"] += "x"

    def rename(self, stack):
        """Half of those who rename a class forget its pin."""
        old, config = self.key_of(stack, "b"), stack.config
        config["classes"][f"{old}x"] = config["classes"].pop(old)
        with suppress(KeyError):
            if self.random.random() < 0.5:
                config["pins"][f"{old}x"] = config["pins"].pop(old)


def test_every_life_keeps_the_promises():
    seen = Counter()
    for seed in range(FIRST, FIRST + RUNS):
        life = Life(seed, seen)
        try:
            for _ in range(STEPS):
                life.step()
        except (AssertionError, KeyError) as error:
            raise AssertionError(f"seed {seed}: {life.diary}") from error
    # Or the lives were too tame to prove anything.
    assert {
        "rollback",
        "a wave moved",
        "a block moved a pin",
        "stranded",
        "blocked",
        "promote",
        "interrupted_up",
        "rename",
        "rolled-back",
        "excluded",
        "pin-left-behind",
    } <= seen.keys()
