"""`nodeclass promote`."""

from __future__ import annotations

import asyncio
from collections.abc import Awaitable, Sequence
from dataclasses import replace

from nodeclass_provider.cluster.link import ClusterLink
from nodeclass_provider.commands.operations.cluster import picture_of
from nodeclass_provider.commands.operations.environments import Workplace
from nodeclass_provider.commands.operations.writing import Job
from nodeclass_provider.findings import Finding, NodeClassError
from nodeclass_provider.lifecycle.environment import Environment
from nodeclass_provider.lifecycle.live import witness
from nodeclass_provider.lifecycle.pin import PinPlan
from nodeclass_provider.lifecycle.promote import Rules, Source, plan_promotion, with_way_out
from nodeclass_provider.lifecycle.reading import Reading
from nodeclass_provider.lifecycle.withdrawn import without_withdrawn


async def read_source(stack: Environment, link: ClusterLink) -> Source:
    cluster = await picture_of(stack, link, workloads=False)
    return await Source.of(stack, None if cluster is None else witness(cluster))


async def promote(
    here: Workplace, source: Awaitable[Source], stack: Environment, names: Sequence[str], rules: Rules
) -> Job:
    proved, reading = await asyncio.gather(source, Reading.of(stack, here.now, ask_program=True))
    objections = here.holds_on(stack)
    earlier, unread = await _read_earlier_waves(here, stack, proved)
    objections += unread
    if refusals := [with_way_out(problem) for problem in objections if problem.code not in rules.allow]:
        if not rules.only_soaked:
            raise NodeClassError(*refusals)
        return Job(stack, PinPlan([], [problem.as_warning("left as it is: ") for problem in refusals]), reading)
    plan = await plan_promotion(proved, reading, names, rules, earlier)
    allowed = [replace(problem, hint="").as_warning("allowed: ") for problem in objections]
    plan = replace(plan, notices=[*plan.notices, *allowed])
    return Job(stack, await without_withdrawn(plan, here.packages, rules.allow, leave=rules.only_soaked), reading)


async def _read_earlier_waves(
    here: Workplace, target: Environment, source: Source
) -> tuple[list[Source], list[Finding]]:
    """Read the environments of the waves before the target's. Return them, and why others could not be read."""
    sources, unread = list[Source](), list[Finding]()

    async def read(name: str) -> None:
        try:
            sources.append(await Source.of(here.environment(name)))
        except NodeClassError as error:
            cause = error.problems[0]
            message = f"whether {name}, of an earlier wave, has rolled back is unknown: {cause.message}"
            unread.append(Finding("", message, cause.hint, code="history-unknown"))

    await asyncio.gather(*(read(name) for name in here.earlier_than(target) if name != source.name))
    return sorted(sources, key=lambda each: each.name), sorted(unread, key=str)
