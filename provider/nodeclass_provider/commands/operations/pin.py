"""`nodeclass pin` and `nodeclass unpin`."""

from __future__ import annotations

from collections.abc import Collection, Sequence

from nodeclass_provider.commands.operations.environments import Workplace
from nodeclass_provider.commands.operations.writing import Job
from nodeclass_provider.lifecycle.environment import Environment
from nodeclass_provider.lifecycle.pin import plan_pin, plan_unpin
from nodeclass_provider.lifecycle.reading import Reading
from nodeclass_provider.lifecycle.withdrawn import without_withdrawn


async def pin(
    here: Workplace, stack: Environment, names: Sequence[str], release: str | None, allow: Collection[str]
) -> Job:
    reading = await Reading.of(stack, here.now, ask_program=True)
    plan = await plan_pin(reading, names, release, allow)
    return Job(stack, await without_withdrawn(plan, here.packages, allow), reading)


async def unpin(stack: Environment, names: Sequence[str]) -> Job:
    require_pins = await stack.requires_pins()
    return Job(stack, plan_unpin(stack.name, await stack.pins(), names, require_pins=require_pins))
