"""Keeps `pin` and `promote` from moving a class to a release that AWS has withdrawn."""

from __future__ import annotations

import asyncio
from collections.abc import Collection
from dataclasses import replace

from nodeclass_provider.findings import Finding, raise_if_any
from nodeclass_provider.lifecycle.pin import PinMove, PinPlan
from nodeclass_provider.packages.source import PackageSource
from nodeclass_provider.packages.withdrawals import doubt_about, standings

WITHDRAWN_RELEASE = "withdrawn-release"


async def without_withdrawn(
    plan: PinPlan, source: PackageSource, allow: Collection[str], *, leave: bool = False
) -> PinPlan:
    """With `leave`, a class that is refused stays as it is, and the others move."""
    found = await asyncio.gather(
        *(standings(move.images.images.values() if move.images else (), source) for move in plan.moves)
    )
    moves: list[PinMove] = []
    refusals: list[Finding] = []
    notices: list[Finding] = []
    for move, releases in zip(plan.moves, found, strict=True):
        if move.settings and WITHDRAWN_RELEASE in move.settings.waive:
            moves.append(move)
            continue
        if move.changes_images:
            notices += [doubt_about(release, s) for release, s in releases.items() if s.doubt and s.is_asked]
        if not (release := next((release for release, standing in releases.items() if standing.withdrawn), None)):
            moves.append(move)
            continue
        problem = Finding("", f"AWS withdrew the release {release}", code=WITHDRAWN_RELEASE, facts={"release": release})
        problem = replace(problem, place=move.name)
        # Pinning what already runs replaces no node, and may be the first step of an incident.
        if move.changes_images and WITHDRAWN_RELEASE not in allow:
            lift = f"To take it anyway, add --allow {WITHDRAWN_RELEASE}, or --force."
            hint = f"Add it to exclude, or take another release. {lift}"
            refusals.append(replace(problem, hint=hint))
        elif any(notice.code == WITHDRAWN_RELEASE for notice in move.notices):
            moves.append(move)
        else:
            warning = replace(problem, hint="Move to another.").as_warning()
            moves.append(replace(move, notices=[*move.notices, warning]))
    raise_if_any(() if leave else refusals)
    left = [problem.as_warning("left as it is: ") for problem in refusals]
    return replace(plan, moves=moves, notices=[*plan.notices, *left, *dict.fromkeys(notices)])
