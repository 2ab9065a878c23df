"""`nodeclass promote --waves`. One environment's trouble holds the waves after it, and nothing else."""

from __future__ import annotations

import asyncio
from collections.abc import Sequence
from dataclasses import replace

from nodeclass_provider.cluster.link import ClusterLink
from nodeclass_provider.commands.operations.environments import Workplace
from nodeclass_provider.commands.operations.promote import read_source
from nodeclass_provider.commands.operations.writing import Job, write
from nodeclass_provider.findings import Finding, NodeClassError, placed
from nodeclass_provider.lifecycle.pin import PinPlan, Written
from nodeclass_provider.lifecycle.promote import Rules, Source
from nodeclass_provider.lifecycle.reading import Reading
from nodeclass_provider.lifecycle.waves import (
    Advance,
    WaveOutcome,
    idle_settings,
    members_of,
    pin_floating,
    plan_advance,
    plan_wait,
    rules_of,
)
from nodeclass_provider.lifecycle.withdrawn import WITHDRAWN_RELEASE, without_withdrawn


async def promote_waves(
    here: Workplace, only: int | None, link: ClusterLink, *, render: bool, dry_run: bool
) -> tuple[list[WaveOutcome], list[Written], list[Finding], list[Finding]]:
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
    jobs, problems = dict[str, Job](), list[Finding]()

    async def source(name: str, *, with_cluster: bool) -> Source | None:
        try:
            environment = here.environment(name)
            return await (read_source(environment, link) if with_cluster else Source.of(environment))
        except NodeClassError as error:
            problems.extend(placed(name, error.problems))
            return None

    async def advance(name: str, sources: Sequence[Source], rules: Rules, earlier: Sequence[Source]) -> Advance:
        try:
            found, job = await _advance(here, name, sources, rules, earlier)
            jobs[name] = job
        except NodeClassError as error:
            found = Advance(problems=error.problems)
        problems.extend(placed(name, found.problems))
        return found

    async def hold(name: str) -> Advance:
        """Only pin what floats. Nothing is asked of a wave on hold, so its trouble fails no run."""
        try:
            found, jobs[name] = await _advance(here, name, [], Rules(), [])
        except NodeClassError as error:
            found = Advance(problems=error.problems)
        lead = "a class that floats here may take new images in spite of the hold: "
        warnings = [problem.as_warning(lead) for problem in found.problems]
        return Advance(PinPlan(found.plan.moves, [*found.plan.notices, *warnings]))

    async def wave(index: int) -> WaveOutcome:
        before, this = file.fleet.waves[index - 1 : index + 1]
        outcome = WaveOutcome(index + 1, dict.fromkeys(members[index], Advance()), before.soak)
        if this.hold:
            held = dict(zip(members[index], await asyncio.gather(*map(hold, members[index])), strict=True))
            return replace(outcome, environments=held, held=f"on hold: {this.hold}", is_on_hold=True)
        names = [name for each in members[:index] for name in each]
        read = await asyncio.gather(*(source(name, with_cluster=name in members[index - 1]) for name in names))
        if unread := [name for name, found in zip(names, read, strict=True) if not found]:
            return replace(outcome, held=f"{', '.join(unread)} could not be read")
        sources = [found for found in read if found and found.name in members[index - 1]]
        earlier = [found for found in read if found and found.name not in members[index - 1]]
        rules = rules_of(before, this)
        found = await asyncio.gather(*(advance(name, sources, rules, earlier) for name in members[index]))
        unlinked = [each.name for each in sources if not each.witness]
        return replace(outcome, environments=dict(zip(members[index], found, strict=True)), unlinked=unlinked)

    waves = await asyncio.gather(*(wave(index) for index in range(1, len(members)) if only in (None, index + 1)))
    results: list[Written] = []
    for name in (name for each in members for name in each if name in jobs and jobs[name].plan.changes):
        try:
            results += await write(here, [jobs[name]], render=render, dry_run=dry_run)
        except NodeClassError as error:
            problems += placed(name, error.problems)
    return list(waves), results, sorted(dict.fromkeys(problems), key=lambda problem: problem.place), notices


async def _advance(
    here: Workplace, name: str, sources: Sequence[Source], rules: Rules, earlier: Sequence[Source]
) -> tuple[Advance, Job]:
    """Config and state tell whether anything is due. Only then is the program asked, and it has the last word."""
    environment = here.environment(name)
    holds = here.holds_on(environment)
    for ask_program in (False, True):
        reading = await Reading.of(environment, here.now, ask_program=ask_program)
        if not (ask_program or reading.declared.classes or reading.declared.problems):
            continue  # Its classes are in code, and were never deployed.
        found = await (plan_wait(reading, holds) if holds else plan_advance(sources, reading, rules, earlier))
        plan = await without_withdrawn(found.plan, here.packages, rules.allow, leave=True)
        withdrawn = {
            move.name: [Finding("", f"AWS withdrew {move.images.label}", code=WITHDRAWN_RELEASE)]
            for move in found.plan.moves
            if move.images and move.name not in plan.changes
        }
        plan = replace(plan, notices=[notice for notice in plan.notices if notice.place not in withdrawn])
        found = await pin_floating(replace(found, plan=plan, waits={**found.waits, **withdrawn}), reading, withdrawn)
        if not found.plan.changes:
            break
    return found, Job(environment, found.plan, reading)
