"""Our budget arithmetic, schedules and pod blockers against Karpenter's own."""

from collections import Counter
from datetime import timedelta
from random import Random

from conformance.go import karpenter
from nodeclass_provider.cluster.budgets import allowance, allowed_disruptions
from nodeclass_provider.cluster.workloads import pod_holds
from nodeclass_provider.stored.snapshot import Budget, Pool
from tests.support.karpenter_objects import DO_NOT_DISRUPT, NOW, condition, pdb, pod, stamp

CASES = 10_000
NO_LIMIT = 2**31 - 1
FIELDS = (
    (0, 59, ()),
    (0, 23, ()),
    (1, 31, ()),
    (1, 12, ("jan", "FEB", "Nov", "dec")),
    (0, 6, ("sun", "Mon", "FRI", "sat")),
)
SHORTHANDS = ("@hourly", "@daily", "@midnight", "@weekly", "@monthly", "@yearly", "@annually", "@dailyx")
ODD_SCHEDULES = ("0 0 30 2 *", "0 0 29 2 *", "0 0 31 4,6 *", "0 0 31 2 mon", "0 0 0 * * *", " 0\t9  * * * ")
ODD_PARTS = ("*-3", "+3", "03", "1-", "-1", "1-2-3", "1/2/3", "*/0", "L", "1#2", "?/2", "*/1", "2,", "*,2", "1/99")
DURATIONS = ("0m", "1m", "30m", "1h", "1h30m", "8h0s", "24h", "63h", "400h")


def some_part(random, low, high, names):
    def value():
        if names and random.random() < 0.3:
            return random.choice(names)
        return str(high + 1 if random.random() < 0.01 else random.randint(low, high))

    start = random.randint(low, high)
    span, step = f"{start}-{random.randint(start, high)}", random.randint(1, 9)
    usual = ["*", "*", "*", "*", "?", value(), span, f"*/{step}", f"{value()}/{step}", f"{span}/{step}"]
    return random.choice([*ODD_PARTS, f"{value()}-{value()}"] if random.random() < 0.02 else usual)


def some_budget(random):
    budget = {"nodes": random.choice(["0", "0%", str(random.randint(1, 30)), f"{random.randint(1, 100)}%"])}
    if random.random() < 0.3:
        budget["reasons"] = random.sample(["Drifted", "Empty", "Underutilized"], random.randint(0, 3))
    if random.random() < 0.8:
        fields = (",".join(some_part(random, *field) for _ in range(random.choice((1, 1, 1, 2)))) for field in FIELDS)
        schedule = random.choice(SHORTHANDS + ODD_SCHEDULES) if random.random() < 0.1 else " ".join(fields)
        budget |= {"schedule": schedule, "duration": random.choice(DURATIONS)}
    return budget


def some_time(random):
    """Mostly on the hour or a second beside it, where windows begin and end."""
    seconds = random.choice((0, 0, -1, 1, random.randrange(3600)))
    return NOW + timedelta(hours=random.randrange(24 * 800), seconds=seconds)


def test_budgets_allow_what_karpenter_allows(judged):
    random = Random(1)
    cases = [
        (
            [some_budget(random) for _ in range(random.choice((0, 1, 1, 1, 2, 3)))],
            random.randint(0, 300),
            some_time(random),
        )
        for _ in range(CASES)
    ]
    answers = karpenter().ask("budget", [{"budgets": b, "nodes": nodes, "now": stamp(now)} for b, nodes, now in cases])
    for (budgets, nodes, now), theirs in zip(cases, answers, strict=True):
        ours = allowed_disruptions([Budget(**each) for each in budgets], nodes, now)
        assert (NO_LIMIT if ours is None else ours) == theirs, (budgets, nodes, now)
    kinds = Counter(answer if answer in (0, NO_LIMIT) else "some" for answer in answers)
    assert min(kinds[kind] for kind in (0, NO_LIMIT, "some")) > CASES // 10
    judged("Karpenter: budgets and schedules", karpenter().version, CASES)


def test_a_window_ends_at_the_second_that_we_name(judged):
    random, cases = Random(2), []
    while len(cases) < 600:
        budgets, now = [some_budget(random) | {"nodes": "0"} for _ in range(2)], some_time(random)
        if reopens := allowance(Pool(name="web", budgets=budgets), [], now).reopens:
            moments = (now + (reopens - now) * random.random(), reopens - timedelta(seconds=1), reopens)
            cases += [{"budgets": budgets, "nodes": 10, "now": stamp(moment)} for moment in moments]
    assert karpenter().ask("budget", cases) == [0, 0, NO_LIMIT] * 200
    judged("Karpenter: budgets and schedules", karpenter().version, len(cases))


def some_pod(random):
    toleration = {
        "key": random.choice(["", "karpenter.sh/disrupted", "other"]),
        "operator": random.choice(["Exists", "Equal", ""]),
        "value": random.choice(["", "", "x"]),
        "effect": random.choice(["", "NoSchedule", "NoExecute"]),
    }
    status = {
        "phase": random.choice(["Running"] * 7 + ["Pending", "Succeeded", "Failed"]),
        "conditions": [condition("Ready", random.choice(["True", "False", "Unknown"]))],
    }
    if random.random() < 0.8:
        status["startTime"] = stamp(NOW - timedelta(minutes=random.choice((0, 59, 60, 89, 90))))
    found = pod(1, random.choice(["api", "job"]), status=status, tolerations=[toleration] * (random.random() < 0.4))
    metadata = found["metadata"]
    metadata["labels"] |= random.choice([{}, {"tier": "a"}, {"tier": "b"}])
    if random.random() < 0.3:
        values = ["true", "True", "false", "", "0", "0s", "1h", "+1h", "-1h", "1.5h", "1h30m", "1d", "90", ".5m", "1h "]
        metadata["annotations"] = {DO_NOT_DISRUPT: random.choice(values)}
    if random.random() < 0.1:
        metadata["deletionTimestamp"] = stamp(NOW)
    if random.random() < 0.2:
        version, kind = random.choice([("v1", "Node"), ("apps/v1", "DaemonSet"), ("example.com/v1", "Node")])
        metadata["ownerReferences"] = [{"apiVersion": version, "kind": kind, "name": "owner", "uid": "1"}]
    return found


def some_pdb(random, number):
    operator = random.choice(["In", "NotIn", "Exists", "DoesNotExist"])
    expression = {"key": "tier", "operator": operator, **({"values": ["a"]} if operator.endswith("In") else {})}
    labels = {"matchLabels": {"app": "api", **random.choice([{}, {"tier": "a"}])}}
    return pdb(
        f"pdb-{number}",
        random.choice((0, 0, 1)),
        namespace=random.choice(["default"] * 5 + ["other"]),
        selector=random.choice(
            [None, {}, labels, {"matchExpressions": [expression]}, labels | {"matchExpressions": [expression]}]
        ),
        unhealthyPodEvictionPolicy=random.choice([None, "AlwaysAllow", "IfHealthyBudget"]),
    )


def test_a_pod_holds_its_node_where_karpenter_says_so(judged):
    random = Random(3)
    cases = [
        {"pod": some_pod(random), "pdbs": [some_pdb(random, n) for n in range(random.randint(0, 4))], "now": stamp(NOW)}
        for _ in range(CASES)
    ]
    answers = karpenter().ask("hold", cases)
    for case, theirs in zip(cases, answers, strict=True):
        holds = pod_holds([case["pod"]], case["pdbs"], {"node-1"}, NOW).get("node-1")
        assert (holds[0].kind if holds else "none") == theirs, case
    assert min(answers.count(kind) for kind in ("none", "pod", "pdb", "pdbs")) > CASES // 50
    judged("Karpenter: pods that hold a node", karpenter().version, CASES)
