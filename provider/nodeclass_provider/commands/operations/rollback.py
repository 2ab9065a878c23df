"""`nodeclass rollback`. It runs no program, so that nothing else that is broken can stand in its way."""

from __future__ import annotations

from collections.abc import Sequence

from nodeclass_provider.commands.operations.environments import Workplace
from nodeclass_provider.commands.operations.writing import Job
from nodeclass_provider.lifecycle.environment import Environment
from nodeclass_provider.lifecycle.reading import Reading
from nodeclass_provider.lifecycle.rollback import plan_rollback


async def rollback(here: Workplace, stack: Environment, names: Sequence[str], to: str | None, *, render: bool) -> Job:
    reading = await Reading.of(stack, here.now, ask_program=False)
    return Job(stack, await plan_rollback(reading, names, to, renders=render), reading)
