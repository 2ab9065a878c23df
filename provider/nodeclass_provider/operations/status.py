"""`nodeclass status`. One stack that cannot be read hides no other."""

from __future__ import annotations

import asyncio
from collections.abc import Sequence
from dataclasses import replace

from nodeclass_provider.core.lifecycle.reading import Reading
from nodeclass_provider.core.lifecycle.status import StackStatus, read_status
from nodeclass_provider.model.environment import Environment
from nodeclass_provider.model.findings import NodeClassError
from nodeclass_provider.operations.environments import Workplace
from nodeclass_provider.operations.writing import WritesManifests


async def status(here: Workplace, stacks: Sequence[Environment]) -> list[StackStatus]:
    return list(await asyncio.gather(*(_status(here, stack) for stack in stacks)))


async def _status(here: Workplace, stack: Environment) -> StackStatus:
    try:
        found = await read_status(await Reading.of(stack, here.now, ask_program=False))
        strays = await stack.strays() if isinstance(stack, WritesManifests) else []
        return replace(found, notices=[*found.notices, *strays])
    except NodeClassError as error:
        return StackStatus(stack.name, [], error.problems)
