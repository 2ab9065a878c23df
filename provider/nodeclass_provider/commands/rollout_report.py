"""The report of `nodeclass rollout`, and the part of a review that tells which nodes go."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from typing import get_args

from nodeclass_provider.cluster.disruption import Disruption, PoolDisruption
from nodeclass_provider.cluster.states import Rollout, State
from nodeclass_provider.findings import Finding
from nodeclass_provider.output import Document, Line, Section, Table
from nodeclass_provider.settings.scalars import show_time
from nodeclass_provider.stored.snapshot import ClusterSnapshot
from nodeclass_provider.text import count

_STATES: tuple[State, ...] = get_args(State)
# A large cluster can have hundreds of PDBs. JSON has every finding.
_MOST_OF_A_KIND = 5


def rollout_report(
    snapshot: ClusterSnapshot, rollouts: Sequence[Rollout], *, stack: str | None, from_snapshot: bool
) -> Document:
    rows = [[r.name, r.state, f"{r.current:,}", f"{r.ready:,}", f"{r.outdated:,}"] for r in rollouts]
    sections = [Section(blocks=[Table(["Class", "State", "Current", "Ready", "Outdated"], rows)])]
    for rollout in sorted(rollouts, key=lambda each: _STATES.index(each.state)):
        pools = rollout.pools if rollout.state != "unsynced" else ()
        if rollout.findings or any(pool.nodes for pool in pools):
            blocks: list[Table | Line] = [*_finding_lines(rollout.findings)]
            if rollout.reasons:
                blocks.append(Line(f"Drift: {show_reasons(rollout.reasons)}."))
            blocks.append(_pool_table(pools))
            sections.append(Section(f"{rollout.name}: {rollout.state}", blocks))
    states = Counter(rollout.state for rollout in rollouts)
    tally = ", ".join(f"{states[state]:,} {state}" for state in _STATES if states[state])
    source = f"a snapshot of {show_time(snapshot.taken_at)}" if from_snapshot else "the cluster"
    compared = f"what {stack} deployed" if stack else "its live classes; no stack was read"
    summary = [Line(f"Classes: {tally}."), Line(f"Compared {source} with {compared}.")]
    if states["empty"]:
        summary.insert(1, Line("An empty class has no node, so nothing is proved of its images."))
    data = {
        "context": snapshot.context,
        "stack": stack,
        "readAt": snapshot.taken_at,
        "snapshot": from_snapshot,
        "classes": [_rollout_data(rollout) for rollout in rollouts],
    }
    return Document(f"Roll-out in {snapshot.context}", sections, data, summary)


def show_reasons(reasons: Mapping[str, int]) -> str:
    """Return the counts of Karpenter's reasons as words, such as "AMIDrift on 2 nodes, SubnetDrift on 1 node"."""
    return ", ".join(f"{reason} on {count(number, 'node')}" for reason, number in reasons.items())


def progress_line(rollout: Rollout) -> str:
    """Return one line on a roll-out. It holds no time, so it changes only when the roll-out does."""
    line = f"{rollout.name}: {rollout.state}, {rollout.ready:,} ready on its images, {rollout.outdated:,} outdated"
    if rollout.reasons:
        line += f" ({', '.join(sorted(rollout.reasons))})"
    if starting := rollout.current - rollout.ready:
        line += f", {starting:,} not ready"
    return f"{line}: {rollout.findings[0].message}" if rollout.findings else line


def impact_blocks(impact: Disruption, context: str) -> list[Table | Line]:
    """Show which nodes a change would replace, for a review."""
    if not impact.nodes:
        return [Line(f"No node that runs in {context} now is affected."), *_finding_lines(impact.findings)]
    headline = Line(f"This replaces {count(impact.nodes, 'node')} in {context}.")
    return [headline, _pool_table(impact.pools), *_finding_lines(impact.findings)]


def impact_data(impact: Disruption) -> dict[str, object]:
    return {
        "nodes": impact.nodes,
        "pools": [_pool_data(pool) for pool in impact.pools if pool.nodes],
        "findings": [finding.to_plain() for finding in impact.findings],
    }


def _pool_table(pools: Iterable[PoolDisruption]) -> Table:
    rows = [
        [
            pool.name or "none",
            f"{pool.nodes:,}",
            f"{pool.held:,}",
            _at_a_time(pool),
            "unknown" if pool.may_start is None else f"{pool.may_start:,}",
        ]
        for pool in pools
        if pool.nodes
    ]
    return Table(["Pool", "To replace", "Held", "At a time", "May start now"], rows)


def _at_a_time(pool: PoolDisruption) -> str:
    if pool.budget is None:
        return "unknown"
    at_first, at_most = pool.budget.allowed_when_open, pool.budget.at_most
    if at_first is None or at_most is None:
        return "no limit"
    return f"{at_first:,} to {at_most:,}" if at_most > at_first else f"{at_first:,}"


def _finding_lines(findings: Sequence[Finding]) -> list[Line]:
    totals, seen = Counter(finding.code for finding in findings), Counter[str]()
    lines = []
    for finding in findings:
        seen[finding.code] += 1
        if seen[finding.code] == _MOST_OF_A_KIND + 1:
            others = totals[finding.code] - _MOST_OF_A_KIND
            lines.append(Line(f"{others:,} more of the kind [{finding.code}]. --format json has them all."))
        elif seen[finding.code] > _MOST_OF_A_KIND:
            continue
        elif finding.is_error:
            lines.append(Line(f"{finding.message}. {finding.hint} [{finding.code}]", "danger"))
        else:
            lines.append(Line.of(finding))
    return lines


def _rollout_data(rollout: Rollout) -> dict[str, object]:
    return {
        "name": rollout.name,
        "objectName": rollout.object_name,
        "state": rollout.state,
        "nodes": {"current": rollout.current, "outdated": rollout.outdated, "reasons": dict(rollout.reasons)},
        "readyNodes": rollout.ready,
        "pools": [_pool_data(pool) for pool in rollout.pools],
        "findings": [finding.to_plain() for finding in rollout.findings],
    }


def _pool_data(pool: PoolDisruption) -> dict[str, object]:
    budget = pool.budget
    return {
        "name": pool.name,
        "mayStart": pool.may_start,
        "nodes": pool.nodes,
        "held": pool.held,
        "budget": budget
        and {
            "total": budget.total,
            "allowed": budget.allowed,
            "atMost": budget.at_most,
            "used": budget.used,
            "reopens": budget.reopens and budget.reopens.isoformat(),
        },
    }
