"""`nodeclass promote --waves`. One environment's trouble holds the waves after it, and nothing else."""

from __future__ import annotations

import asyncio
from collections.abc import Sequence
from dataclasses import replace
from itertools import chain

from nodeclass_provider.cluster.link import ClusterLink
from nodeclass_provider.commands.operations.environments import CommandContext
from nodeclass_provider.commands.operations.promote import read_source
from nodeclass_provider.commands.operations.writing import write
from nodeclass_provider.findings import Finding, NodeClassError, or_error, placed
from nodeclass_provider.lifecycle.environment import EnvironmentData
from nodeclass_provider.lifecycle.pin import WITHDRAWN_RELEASE, PinPlan, without_withdrawn
from nodeclass_provider.lifecycle.promote import PromotionOptions, PromotionSource
from nodeclass_provider.lifecycle.waves import (
    WaveResult,
    idle_settings,
    members_of,
    pin_floating,
    plan_advance,
    plan_wait,
    rules_of,
)


async def promote_waves(
    here: CommandContext, only: int | None, link: ClusterLink, *, render: bool, dry_run: bool
) -> tuple[list[WaveResult], list[PinPlan], list[Finding], list[Finding]]:
    file = here.need_fleet()
    try:
        members = members_of(file.fleet)
    except NodeClassError as error:
        raise file.error(error.problems) from None
    here.refuse_overlaps(file.fleet.environments)
    notices = [problem.as_warning() for problem in file.error(idle_settings(file.fleet)).problems]
    if only is not None and not 2 <= only <= len(members):
        message, hint = f"no promotion leads to wave {only}", f"Give a number from 2 to {len(members)}."
        raise NodeClassError.of("--wave", message, hint, code="waves-invalid")
    problems: list[Finding] = []

    async def source(name: str, *, with_cluster: bool) -> PromotionSource | None:
        try:
            environment = here.environment(name)
            return (
                await read_source(environment, link)
                if with_cluster
                else PromotionSource.of(await environment.read("deployed"))
            )
        except NodeClassError as error:
            problems.extend(placed(name, error.problems))
            return None

    async def advance(
        name: str, sources: Sequence[PromotionSource], rules: PromotionOptions, earlier: Sequence[PromotionSource]
    ) -> list[PinPlan]:
        plan = await or_error(_advance(here, name, sources, rules, earlier))
        problems.extend(placed(name, plan.problems))
        return [] if isinstance(plan, NodeClassError) else [replace(plan, problems=())]

    async def hold(name: str) -> list[PinPlan]:
        """Only pin what floats. Nothing is asked of a wave on hold, so its trouble fails no run."""
        plan = await or_error(_advance(here, name, [], PromotionOptions(), []))
        lead = "a class that floats here may take new images in spite of the hold: "
        notices.extend(placed(name, [problem.as_warning(lead) for problem in plan.problems]))
        return [] if isinstance(plan, NodeClassError) else [replace(plan, problems=(), waits={})]

    async def wave(index: int) -> WaveResult:
        before, this = file.fleet.waves[index - 1 : index + 1]
        result = WaveResult(index + 1, members[index], before.soak)
        if this.hold:
            plans = await asyncio.gather(*map(hold, members[index]))
            return replace(result, plans=list(chain(*plans)), held=f"on hold: {this.hold}", is_on_hold=True)
        names = [name for each in members[:index] for name in each]
        read = await asyncio.gather(*(source(name, with_cluster=name in members[index - 1]) for name in names))
        if unread := [name for name, found in zip(names, read, strict=True) if not found]:
            return replace(result, held=f"{', '.join(unread)} could not be read")
        sources = [found for found in read if found and found.name in members[index - 1]]
        earlier = [found for found in read if found and found.name not in members[index - 1]]
        rules = rules_of(before, this)
        plans = await asyncio.gather(*(advance(name, sources, rules, earlier) for name in members[index]))
        unlinked = [each.name for each in sources if not each.witness]
        return replace(result, plans=list(chain(*plans)), unlinked=unlinked)

    waves = await asyncio.gather(*(wave(index) for index in range(1, len(members)) if only in (None, index + 1)))
    results: list[PinPlan] = []
    for plan in (plan for each in waves for plan in each.plans if plan.pins):
        try:
            results += await write(here, [plan], render=render, dry_run=dry_run)
        except NodeClassError as error:
            problems += placed(plan.target.name, error.problems)
    return list(waves), results, sorted(dict.fromkeys(problems), key=lambda problem: problem.place), notices


async def _advance(
    here: CommandContext,
    name: str,
    sources: Sequence[PromotionSource],
    rules: PromotionOptions,
    earlier: Sequence[PromotionSource],
) -> PinPlan:
    """Config and state tell whether anything is due. Only then is the program asked, and it has the last word."""
    environment = here.environment(name)
    holds = here.holds_on(environment)

    async def plan_for(target: EnvironmentData) -> PinPlan:
        due = await (plan_wait(target, holds) if holds else plan_advance(sources, target, rules, earlier))
        plan = await without_withdrawn(due, here.packages, rules.allow, leave=True)
        withdrawn = {
            change.name: [Finding("", f"AWS withdrew {change.images.label}", code=WITHDRAWN_RELEASE)]
            for change in due.changes
            if change.images and change.name not in plan.pins
        }
        notices = [notice for notice in plan.notices if notice.place not in withdrawn]
        return await pin_floating(replace(plan, notices=notices, waits={**plan.waits, **withdrawn}), withdrawn)

    # Config shows nothing of an environment whose classes are in code, and were never deployed.
    target = await environment.read("config")
    if (target.declared.classes or target.declared.problems) and not (plan := await plan_for(target)).pins:
        return plan
    return await plan_for(await environment.read("program"))
