"""Works out from a NodePool's disruption budgets how many nodes Karpenter may start to replace for drift."""

from __future__ import annotations

import math
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta

from nodeclass_provider.cluster.schedule import go_duration, parse_schedule
from nodeclass_provider.stored.snapshot import Budget, NodeClaim, Pool

# Windows that follow each other for longer than this are taken never to end.
_HORIZON = timedelta(days=400)
_MOST_WINDOWS = 8 * 24 * 60


@dataclass(frozen=True)
class Allowance:
    """What a pool's budgets allow now. Budgets are per pool, so the numbers count its nodes of every class."""

    total: int
    used: int
    broken: tuple[NodeClaim, ...]
    """The nodes that are not Ready and are not being removed. They use the budget until someone acts."""
    allowed: int | None
    """How many nodes may be disrupted at a time, or None if no budget applies now."""
    reopens: datetime | None
    """When `allowed` stops being zero, if only scheduled budgets make it so."""
    allowed_when_open: int | None
    """What `allowed` will be at `reopens`, or else what it is now."""
    at_most: int | None
    """What `allowed_when_open` can grow to. A percentage counts the replacements too, while the old nodes drain."""

    @property
    def may_start(self) -> int:
        return max(0, (self.total if self.allowed is None else self.allowed) - self.used)

    def is_used_up_by(self, count: int) -> bool:
        """Return whether this many nodes would fill a budget that is not zero."""
        return self.allowed_when_open is not None and 0 < self.allowed_when_open <= count


def allowance(pool: Pool, claims: Iterable[NodeClaim], now: datetime) -> Allowance:
    """Return what a pool's budgets allow now, and how much of that its nodes use."""
    counted = [c for c in claims if c.pool == pool.name and c.node and c.node.initialized and not c.terminating]
    leaving = sum(claim.deleting or claim.chosen for claim in counted)
    broken = tuple(claim for claim in counted if not (claim.is_ready or claim.deleting or claim.chosen))
    total = len(counted)
    allowed = allowed_disruptions(pool.budgets, total, now)
    reopens = _reopening(pool.budgets, now) if allowed == 0 else None
    when_open = allowed_disruptions(pool.budgets, total, reopens) if reopens else allowed
    at_most = _with_replacements(pool.budgets, total, reopens or now)
    return Allowance(total, leaving + len(broken), broken, allowed, reopens, when_open, at_most)


def _with_replacements(budgets: Sequence[Budget], total: int, now: datetime) -> int | None:
    """Return how many of `total` nodes can be in flight at once, if each has one replacement that has initialized."""
    in_flight = allowed_disruptions(budgets, total, now)
    while in_flight and in_flight < total:
        allowed = allowed_disruptions(budgets, total + in_flight, now) or 0
        if allowed == in_flight:
            break
        in_flight = min(allowed, total)
    return in_flight


def allowed_disruptions(budgets: Sequence[Budget], total: int, now: datetime) -> int | None:
    """Return how many of `total` nodes may be disrupted for drift now, or None if there is no limit."""
    if unreadable_budget(budgets):
        return 0
    return min((_count(b, total) for b in budgets if _covers_drift(b) and _active_until(b, now)), default=None)


def unreadable_budget(budgets: Sequence[Budget]) -> Budget | None:
    """Return a budget that Karpenter cannot read. It stops every disruption in its pool, for any reason."""
    for budget in budgets:
        scheduled = budget.schedule is not None or budget.duration is not None
        if (scheduled and not parse_schedule(budget.schedule or "")) or not re.fullmatch(r"[0-9]+%?", budget.nodes):
            return budget
    return None


def active_zero_budgets(budgets: Sequence[Budget], now: datetime) -> list[Budget]:
    """Return the budgets that allow no disruption for drift now, however large the pool is."""
    return [b for b in budgets if _covers_drift(b) and _count(b, 1) == 0 and _active_until(b, now)]


def _covers_drift(budget: Budget) -> bool:
    return budget.reasons is None or "Drifted" in budget.reasons


def _count(budget: Budget, total: int) -> int:
    """Return how many nodes a budget allows. Karpenter rounds a percentage up."""
    number = int(budget.nodes.removesuffix("%"))
    return math.ceil(number * total / 100) if budget.nodes.endswith("%") else number


def _active_until(budget: Budget, now: datetime) -> datetime | None:
    """Return when a budget's current window ends, or None if it is not active now."""
    schedule = parse_schedule(budget.schedule or "")
    # Karpenter takes a schedule that never fires, such as 30 February, for one that is always active.
    if schedule is None or not schedule.ever_fires:
        return now + _HORIZON
    return schedule.window_end(go_duration(budget.duration) or timedelta(0), now)


def _reopening(budgets: Sequence[Budget], now: datetime) -> datetime | None:
    """Return when the zero budgets that are active now have all ended, or None if they never do."""
    if unreadable_budget(budgets):
        return None
    zero = [budget for budget in budgets if _covers_drift(budget) and _count(budget, 1) == 0]
    moment = now
    for _ in range(_MOST_WINDOWS):
        ends = [end for budget in zero if (end := _active_until(budget, moment))]
        if not ends:
            return moment if moment > now else None
        if (moment := max(ends)) >= now + _HORIZON:
            break
    return None
