"""`nodeclass rollback`."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import click

from nodeclass_provider.commands.context import CommandContext
from nodeclass_provider.commands.options import (
    not_empty,
    render_option,
    stack_options,
)
from nodeclass_provider.commands.writing import change_pins, pin_options
from nodeclass_provider.lifecycle.environment import Environment
from nodeclass_provider.lifecycle.pin import PinPlan
from nodeclass_provider.lifecycle.rollback import plan_rollback


@click.command()
@stack_options(several=True)
@click.option(
    "--to", metavar="RELEASE|ID", callback=not_empty, help="Go back to this earlier deployment, not the last."
)
@render_option
@pin_options
def rollback(stacks: Sequence[str], to: str | None, names: Sequence[str], **options: Any) -> None:
    """It works while the program does not.

    With no CLASS, the classes whose images the last update changed.
    """
    change_pins(
        "Roll back",
        stacks,
        lambda context, stack: _plan_rollback(context, stack, names, to, render=options["render"]),
        **options,
    )


async def _plan_rollback(
    context: CommandContext, stack: Environment, names: Sequence[str], to: str | None, *, render: bool
) -> PinPlan:
    data = await stack.read("config")
    return await plan_rollback(data, names, to, renders=render)
