"""Seeded random catalogues under seeded random faults: the fault-free answer or a clear error, in bounded time."""

import random
from collections import Counter

from nodeclass_provider.adapters.aws.connection import RetryPolicy
from nodeclass_provider.findings import NodeClassError
from nodeclass_sandbox import ACCOUNT, BUILDER_ACCOUNT
from nodeclass_sandbox.faults import KINDS
from tests.adapters.aws.runs import connect, finish, run, select_each
from tests.support.catalogue import settings_for

CATALOGUES, TRIALS = 10, 5
RETRY_POLICY = RetryPolicy(attempts=2, connect_seconds=0.25, read_seconds=0.25)
ACTIONS = (None, "GetParameters", "GetParameters", "DescribeImages", "DescribeImages", "GetCallerIdentity")
FAULT_PHRASES = ("access denied", "throttled", "AWS failed", "have expired", "timed out", "cannot reach")
# A cluster; parameters and images for a release, for its predecessor and for three steps back; one search; each
# doubled by an empty page. A denied batch adds a call for each of its ten names.
LONGEST_CHAIN = 2 * (1 + 2 * 5 + 1) + 10
DEADLINE = LONGEST_CHAIN * RETRY_POLICY.attempts * (RETRY_POLICY.connect_seconds + RETRY_POLICY.read_seconds)


def random_classes(dice, sandbox):
    sandbox.reset(seed=False)
    sandbox.add_cluster("prod", "1.33")
    for number, age in enumerate((30, 12, 6, 1)):
        recommend = number == 0 or dice.random() < 0.8
        sandbox.publish_release(
            "al2023", f"v2026100{number + 1}", age_days=age, kubernetes=["1.33"], recommend=recommend
        )
    images = [
        sandbox.add_image(
            f"{dice.choice(['web', 'db'])}-{number}",
            architecture=dice.choice(["x86_64", "arm64"]),
            owner=dice.choice([ACCOUNT, ACCOUNT, BUILDER_ACCOUNT]),
            public=True,
            age_days=dice.choice([1, 10, 20, 20]),
            deprecated_in_days=dice.choice([None, None, None, -1]),
            state=dice.choice(["available"] * 8 + ["pending", "disabled"]),
            tags={"tier": dice.choice("ab")},
        )
        for number in range(20)
    ]
    for number in range(6):
        sandbox.put_parameter(f"/ami/{number}", dice.choice(images), labels=["prod"])
        sandbox.put_parameter(f"/ami/{number}", dice.choice(images))

    def term():
        parameter = {"ssmParameter": f"/ami/{dice.randrange(7)}{dice.choice(['', ':prod', ':2'])}"}
        searches = [{"name": "web-*"}, {"name": "db-*", "owner": BUILDER_ACCOUNT}, {"tags": {"tier": "a"}}]
        return dice.choice([parameter, parameter, {"id": dice.choice(images)}, dice.choice(searches)])

    aliases = [
        settings_for("al2023@latest", minimumAge=dice.choice(["0", "3d", "7d"]), **more)
        for more in ({}, {"variant": "nvidia"}, {"emit": "alias"})
    ]
    return aliases + [settings_for(*(term() for _ in range(dice.randint(1, 3)))) for _ in range(10)]


def inject_faults(dice, sandbox):
    kinds = dice.sample(KINDS, dice.randint(1, 3))
    for kind in kinds:
        if kind == "deny":
            sandbox.inject(kind, name=f"/ami/{dice.randrange(6)}")
        elif kind in ("empty-pages", "shuffle"):
            sandbox.inject(kind)
        else:
            sandbox.inject(kind, action=dice.choice(ACTIONS), times=dice.choice([1, 1, 1, 3, None]))
    return kinds


def answer(result):
    return result.problems if isinstance(result, NodeClassError) else (result.images, result.choice, result.notices)


def test_a_fault_never_changes_an_answer(sandbox):
    seen, survived = Counter(), set()
    for seed in range(CATALOGUES):
        dice = random.Random(seed)
        classes = random_classes(dice, sandbox)
        clean = run(*classes, cluster_name="prod")
        for trial in range(TRIALS):
            kinds = inject_faults(dice, sandbox)
            results = finish(select_each(classes, connect(RETRY_POLICY), cluster_name="prod"), DEADLINE)
            sandbox.clear_faults()
            for expected, result in zip(clean, results, strict=True):
                if answer(result) == answer(expected):
                    if not isinstance(result, NodeClassError):
                        seen["the same images"] += 1
                        survived.update(kinds)
                    continue
                where = f"seed {seed}, trial {trial}, {kinds}: {result}"
                assert isinstance(result, NodeClassError), where
                # A fault must not pass for a finding, such as an absent image.
                new = set(result.problems) - set(getattr(expected, "problems", ()))
                assert new, where
                assert all(any(phrase in each.message for phrase in FAULT_PHRASES) for each in new), where
                seen["a clear error"] += 1
    assert min(seen["the same images"], seen["a clear error"]) > CATALOGUES * TRIALS, seen
    assert survived == set(KINDS)
