"""A NodePool's disruption budgets: how many of its nodes Karpenter may start to replace for drift."""

from __future__ import annotations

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
    """Budgets are per pool, so these count its nodes of every class."""

    total: int
    used: int
    broken: tuple[NodeClaim, ...]
    """Not Ready, and not on their way out: they use the budget until someone acts."""
    allowed: int | None
    """None where no budget applies now."""
    reopens: datetime | None
    """Where scheduled budgets are all that makes `allowed` zero: when they end."""
    allowed_when_open: int | None

    @property
    def may_start(self) -> int:
        return max(0, (self.total if self.allowed is None else self.allowed) - self.used)

    def is_used_up_by(self, count: int) -> bool:
        return self.allowed_when_open is not None and 0 < self.allowed_when_open <= count


def allowance(pool: Pool, claims: Iterable[NodeClaim], now: datetime) -> Allowance:
    counted = [c for c in claims if c.pool == pool.name and c.node and c.node.initialized and not c.terminating]
    leaving = sum(claim.deleting or claim.chosen for claim in counted)
    broken = tuple(claim for claim in counted if not (claim.is_ready or claim.deleting or claim.chosen))
    total = len(counted)
    allowed = allowed_disruptions(pool.budgets, total, now)
    reopens = _reopening(pool.budgets, now) if allowed == 0 else None
    when_open = allowed_disruptions(pool.budgets, total, reopens) if reopens else allowed
    return Allowance(total, leaving + len(broken), broken, allowed, reopens, when_open)


def allowed_disruptions(budgets: Sequence[Budget], total: int, now: datetime) -> int | None:
    """None for no limit."""
    if unreadable(budgets):
        return 0
    return min((_count(b, total) for b in budgets if _covers_drift(b) and _active_until(b, now)), default=None)


def unreadable(budgets: Sequence[Budget]) -> Budget | None:
    """One such budget stops every disruption in its pool, whichever reasons it names."""
    for budget in budgets:
        scheduled = budget.schedule is not None or budget.duration is not None
        if (scheduled and not parse_schedule(budget.schedule or "")) or not re.fullmatch(r"[0-9]+%?", budget.nodes):
            return budget
    return None


def closing(budgets: Sequence[Budget], now: datetime) -> list[Budget]:
    """Those that allow no drift now, however large the pool."""
    return [b for b in budgets if _covers_drift(b) and _count(b, 1) == 0 and _active_until(b, now)]


def _covers_drift(budget: Budget) -> bool:
    return budget.reasons is None or "Drifted" in budget.reasons


def _count(budget: Budget, total: int) -> int:
    number = int(budget.nodes.removesuffix("%"))
    return -(-number * total // 100) if budget.nodes.endswith("%") else number


def _active_until(budget: Budget, now: datetime) -> datetime | None:
    schedule = parse_schedule(budget.schedule or "")
    # Karpenter takes a schedule that never fires, such as 30 February, for one that is always active.
    if schedule is None or not schedule.ever_fires:
        return now + _HORIZON
    return schedule.window_end(go_duration(budget.duration) or timedelta(0), now)


def _reopening(budgets: Sequence[Budget], now: datetime) -> datetime | None:
    if unreadable(budgets):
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
