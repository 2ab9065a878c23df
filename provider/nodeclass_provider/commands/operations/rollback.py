"""`nodeclass rollback`. It runs no program, so that nothing else that is broken can stand in its way."""

from __future__ import annotations

from collections.abc import Sequence

from nodeclass_provider.commands.operations.environments import CommandContext
from nodeclass_provider.lifecycle.environment import Environment
from nodeclass_provider.lifecycle.pin import PinPlan
from nodeclass_provider.lifecycle.rollback import plan_rollback


async def rollback(
    here: CommandContext, stack: Environment, names: Sequence[str], to: str | None, *, render: bool
) -> PinPlan:
    reading = await stack.read("config")
    return await plan_rollback(reading, names, to, renders=render)
