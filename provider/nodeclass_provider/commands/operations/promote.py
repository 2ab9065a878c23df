"""`nodeclass promote`."""

from __future__ import annotations

import asyncio
from collections.abc import Awaitable, Sequence
from dataclasses import replace

from nodeclass_provider.cluster.link import ClusterLink
from nodeclass_provider.commands.operations.cluster import snapshot_of
from nodeclass_provider.commands.operations.environments import CommandContext
from nodeclass_provider.findings import Finding, NodeClassError
from nodeclass_provider.lifecycle.environment import Environment
from nodeclass_provider.lifecycle.live import witness
from nodeclass_provider.lifecycle.pin import PinPlan, without_withdrawn
from nodeclass_provider.lifecycle.promote import PromotionOptions, PromotionSource, plan_promotion, with_way_out


async def read_source(stack: Environment, link: ClusterLink) -> PromotionSource:
    cluster = await snapshot_of(stack, link, workloads=False)
    return PromotionSource.of(await stack.read("deployed"), None if cluster is None else witness(cluster))


async def promote(
    here: CommandContext,
    source: Awaitable[PromotionSource],
    stack: Environment,
    names: Sequence[str],
    rules: PromotionOptions,
) -> PinPlan:
    proved, reading = await asyncio.gather(source, stack.read("program"))
    objections = here.holds_on(stack)
    earlier, unread = await _read_earlier_waves(here, stack, proved)
    objections += unread
    if refusals := [with_way_out(problem) for problem in objections if problem.code not in rules.allow]:
        if not rules.only_soaked:
            raise NodeClassError(*refusals)
        return PinPlan(reading, notices=[problem.as_warning("left as it is: ") for problem in refusals])
    plan = await plan_promotion(proved, reading, names, rules, earlier)
    allowed = [replace(problem, hint="").as_warning("allowed: ") for problem in objections]
    plan = replace(plan, notices=[*plan.notices, *allowed])
    return await without_withdrawn(plan, here.packages, rules.allow, leave=rules.only_soaked)


async def _read_earlier_waves(
    here: CommandContext, target: Environment, source: PromotionSource
) -> tuple[list[PromotionSource], list[Finding]]:
    """Read the environments of the waves before the target's. Return them, and why others could not be read."""
    sources, unread = list[PromotionSource](), list[Finding]()

    async def read(name: str) -> None:
        try:
            sources.append(PromotionSource.of(await here.environment(name).read("deployed")))
        except NodeClassError as error:
            cause = error.problems[0]
            message = f"whether {name}, of an earlier wave, has rolled back is unknown: {cause.message}"
            unread.append(Finding("", message, cause.hint, code="history-unknown"))

    await asyncio.gather(*(read(name) for name in here.earlier_than(target) if name != source.name))
    return sorted(sources, key=lambda each: each.name), sorted(unread, key=str)
