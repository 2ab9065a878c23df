"""`nodeclass pin` and `nodeclass unpin`."""

from __future__ import annotations

from collections.abc import Collection, Sequence

from nodeclass_provider.commands.operations.environments import CommandContext
from nodeclass_provider.lifecycle.environment import Environment
from nodeclass_provider.lifecycle.pin import PinPlan, plan_pin, plan_unpin, without_withdrawn


async def pin(
    here: CommandContext, stack: Environment, names: Sequence[str], release: str | None, allow: Collection[str]
) -> PinPlan:
    reading = await stack.read("program")
    plan = await plan_pin(reading, names, release, allow)
    return await without_withdrawn(plan, here.packages, allow)


async def unpin(stack: Environment, names: Sequence[str]) -> PinPlan:
    return plan_unpin(await stack.read("pins"), names)
