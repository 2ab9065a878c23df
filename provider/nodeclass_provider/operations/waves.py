"""`nodeclass promote --waves`. One environment's trouble holds the wave after it, and nothing else."""

from __future__ import annotations

import asyncio
from collections.abc import Sequence
from dataclasses import replace

from nodeclass_provider.core.lifecycle.pinning import Written
from nodeclass_provider.core.lifecycle.promotion import Rules, Source
from nodeclass_provider.core.lifecycle.reading import Reading
from nodeclass_provider.core.lifecycle.waves import Advance, WaveOutcome, members_of, plan_advance, rules_of
from nodeclass_provider.core.lifecycle.withdrawn import WITHDRAWN_RELEASE, without_withdrawn
from nodeclass_provider.model.cluster import ClusterLink
from nodeclass_provider.model.findings import NodeClassError, Problem, placed
from nodeclass_provider.operations.environments import Workplace
from nodeclass_provider.operations.promote import read_source
from nodeclass_provider.operations.writing import Job, write


async def promote_waves(
    here: Workplace, only: int | None, link: ClusterLink, *, render: bool, dry_run: bool
) -> tuple[list[WaveOutcome], list[Written], list[Problem]]:
    file = here.need_fleet()
    try:
        members = members_of(file.fleet)
    except NodeClassError as error:
        raise file.error(error.problems) from None
    if only is not None and not 2 <= only <= len(members):
        message, hint = f"no promotion leads to wave {only}", f"Give a number from 2 to {len(members)}."
        raise NodeClassError.of("--wave", message, hint, code="waves-invalid")
    jobs, problems = dict[str, Job](), list[Problem]()

    async def source(name: str) -> Source | None:
        try:
            return await read_source(here.environment(name), link)
        except NodeClassError as error:
            problems.extend(placed(name, error.problems))
            return None

    async def advance(name: str, sources: Sequence[Source], rules: Rules) -> Advance:
        try:
            found, job = await _advance(here, name, sources, rules)
            jobs[name] = job
        except NodeClassError as error:
            found = Advance(problems=error.problems)
        problems.extend(placed(name, found.problems))
        return found

    async def wave(index: int) -> WaveOutcome:
        before, this = file.fleet.waves[index - 1 : index + 1]
        outcome = WaveOutcome(index + 1, dict.fromkeys(members[index], Advance()), before.soak)
        if this.hold:
            return replace(outcome, held=f"on hold: {this.hold}", is_on_hold=True)
        read = await asyncio.gather(*map(source, members[index - 1]))
        if unread := [name for name, found in zip(members[index - 1], read, strict=True) if not found]:
            return replace(outcome, held=f"{', '.join(unread)} could not be read")
        sources = [found for found in read if found]
        found = await asyncio.gather(*(advance(name, sources, rules_of(before, this)) for name in members[index]))
        unlinked = [each.name for each in sources if not each.witness]
        return replace(outcome, environments=dict(zip(members[index], found, strict=True)), unlinked=unlinked)

    waves = await asyncio.gather(*(wave(index) for index in range(1, len(members)) if only in (None, index + 1)))
    results: list[Written] = []
    for name in (name for each in members for name in each if name in jobs and jobs[name].plan.changes):
        try:
            results += await write([jobs[name]], render=render, dry_run=dry_run)
        except NodeClassError as error:
            problems += placed(name, error.problems)
    return list(waves), results, sorted(problems, key=lambda problem: problem.place)


async def _advance(here: Workplace, name: str, sources: Sequence[Source], rules: Rules) -> tuple[Advance, Job]:
    """Config and state tell whether anything is due. Only then is the program asked, and it has the last word."""
    environment = here.environment(name)
    for ask_program in (False, True):
        reading = await Reading.of(environment, here.now, ask_program=ask_program)
        if not (ask_program or reading.declared.classes or reading.declared.problems):
            continue  # Its classes are in code, and were never deployed.
        found = await plan_advance(sources, reading, rules)
        plan = await without_withdrawn(found.plan, here.packages, rules.allow, leave=True)
        withdrawn = {
            move.name: [Problem("", f"AWS withdrew {move.images.label}", code=WITHDRAWN_RELEASE)]
            for move in found.plan.moves
            if move.images and move.name not in plan.changes
        }
        plan = replace(plan, notices=[notice for notice in plan.notices if notice.place not in withdrawn])
        found = replace(found, plan=plan, waits={**found.waits, **withdrawn})
        if not plan.changes:
            break
    return found, Job(environment, found.plan, reading)
