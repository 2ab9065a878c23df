"""`nodeclass pin` and `nodeclass unpin`."""

from __future__ import annotations

from collections.abc import Collection, Sequence

from nodeclass_provider.adapters.pulumi.stack import PulumiStack
from nodeclass_provider.core.lifecycle.pinning import plan_pin, plan_unpin
from nodeclass_provider.core.lifecycle.reading import Reading
from nodeclass_provider.model.findings import NodeClassError, suggest
from nodeclass_provider.operations.environments import Workplace
from nodeclass_provider.operations.writing import Job


async def pin(
    here: Workplace, stack: PulumiStack, names: Sequence[str], release: str | None, allow: Collection[str]
) -> Job:
    reading = await Reading.of(stack, here.now, ask_program=True)
    return Job(stack, await plan_pin(reading, names, release, allow), reading)


async def unpin(here: Workplace, stack: PulumiStack, names: Sequence[str]) -> Job:
    pins, settings = await stack.pins(), await stack.settings_or_none()
    if not (pins or stack.config.file.exists()):
        hint = suggest(stack.name, here.project.configured_stacks())
        raise NodeClassError.of("--stack", f"{stack.config.file} does not exist", hint, code="no-such-stack")
    return Job(stack, plan_unpin(stack.name, pins, names, require_pins=bool(settings and settings.require_pins)))
