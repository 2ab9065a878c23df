import random
from datetime import timedelta

import pytest

from nodeclass_provider.cluster.budgets import allowance, allowed_disruptions
from nodeclass_provider.cluster.disruption import impact
from nodeclass_provider.cluster.schedule import go_duration, parse_schedule
from nodeclass_provider.commands.rollout_report import impact_blocks
from nodeclass_provider.stored.snapshot import Budget, Pool
from tests.support.karpenter_objects import NOW, cluster_with, condition, machine, machines, pool


def is_active(schedule, duration="1h"):
    return allowed_disruptions([Budget(nodes="7", schedule=schedule, duration=duration)], 10, NOW) == 7


@pytest.mark.parametrize(
    ("schedule", "active"),
    [
        ("0 12 * * *", True),
        ("0 11 * * *", False),
        ("1 11 ? NOV Fri", True),
        ("0 2/5 * * *", True),
        ("0 12 1 * fri", True),
        ("0 12 */1 * mon", False),
        ("0 12 */5 * mon", True),
        ("0 0 30 2 *", True),
        ("0 0 29 2 *", False),
        ("@hourly", True),
        ("@weekly", False),
    ],
)
def test_schedules_at_noon_on_friday_6_november(schedule, active):
    assert is_active(schedule) == active


@pytest.mark.parametrize("text", ["0 0 * * 7", "0 0 * * fri-mon", "0 0 0 * * *", "*/0 * * * *", "0 0 L * *", "@dailyx"])
def test_schedules_that_karpenter_cannot_read(text):
    assert parse_schedule(text) is None


@pytest.mark.parametrize(
    ("budgets", "total", "shown"),
    [
        (["30%"], 5, "2 to 3"),
        (["10%"], 10, "1 to 2"),
        (["10%"], 9, "1"),
        (["50%"], 8, "4 to 8"),
        (["50%", "5"], 8, "4 to 5"),
        (["100%"], 3, "3"),
        (["2"], 5, "2"),
        (["0"], 5, "0"),
    ],
)
def test_a_percentage_grows_with_the_replacements(budgets, total, shown):
    snapshot = cluster_with(pool(*({"nodes": each} for each in budgets)), machines(range(total)))
    _, table, *_ = impact_blocks(impact(snapshot, "general", {}, every_node=True), "prod")
    assert table.rows[0][3] == shown


def test_go_durations():
    assert [go_duration(text) for text in ("1h30m0s", "1.5h", "Never", "9" * 30 + "h")] == [
        *[timedelta(minutes=90)] * 2,
        *[None] * 2,
    ]


def test_no_budget_and_no_reason_set_no_limit():
    assert allowed_disruptions([], 5, NOW) is None
    assert allowed_disruptions([Budget(nodes="0", reasons=())], 5, NOW) is None


def test_a_drained_node_leaves_the_count_and_a_tainted_one_uses_the_budget():
    drained, tainted = machine(20, deleting=True), machine(21)
    drained[0]["status"]["conditions"].append(condition("InstanceTerminating"))
    tainted[1]["spec"] = {"taints": [{"key": "karpenter.sh/disrupted", "effect": "NoSchedule"}]}
    seen = cluster_with(pool(), machines(range(9)), drained, tainted)
    budget = allowance(seen.pools[0], seen.claims, NOW)
    assert (budget.total, budget.allowed, budget.used, budget.may_start) == (10, 1, 1, 0)


def test_a_pool_reopens_at_the_first_minute_that_allows_something():
    rng, reopened = random.Random(1), 0
    for _ in range(60):
        budgets = [
            Budget(
                nodes="0",
                schedule=f"{rng.choice((0, 30))} {rng.randint(6, 20)} * * *",
                duration=f"{rng.randint(1, 7)}h",
            )
            for _ in range(3)
        ]
        steps = (NOW + timedelta(minutes=30 * step) for step in range(96))
        first_open = next(moment for moment in steps if allowed_disruptions(budgets, 1, moment) != 0)
        reopens = allowance(Pool(name="web", budgets=budgets), [], NOW).reopens
        assert (reopens or NOW) == first_open
        reopened += reopens is not None
    assert reopened > 20
