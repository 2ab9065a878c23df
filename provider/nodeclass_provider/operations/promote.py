"""`nodeclass promote`."""

from __future__ import annotations

import asyncio
from collections.abc import Awaitable, Sequence

from nodeclass_provider.core.lifecycle.live import witness
from nodeclass_provider.core.lifecycle.promotion import Rules, Source, plan_promotion
from nodeclass_provider.core.lifecycle.reading import Reading
from nodeclass_provider.core.lifecycle.withdrawn import without_withdrawn
from nodeclass_provider.model.cluster import ClusterLink
from nodeclass_provider.model.environment import Environment
from nodeclass_provider.operations.environments import Workplace, picture_of
from nodeclass_provider.operations.writing import Job


async def read_source(stack: Environment, link: ClusterLink) -> Source:
    cluster = await picture_of(stack, link, workloads=False)
    return await Source.of(stack, None if cluster is None else witness(cluster))


async def promote(
    here: Workplace, source: Awaitable[Source], stack: Environment, names: Sequence[str], rules: Rules
) -> Job:
    proved, reading = await asyncio.gather(source, Reading.of(stack, here.now, ask_program=True))
    plan = await plan_promotion(proved, reading, names, rules)
    return Job(stack, await without_withdrawn(plan, here.packages, rules.allow, leave=rules.only_soaked), reading)
