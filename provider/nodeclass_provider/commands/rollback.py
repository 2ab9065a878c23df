"""`nodeclass rollback`."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from dataclasses import replace
from typing import Any

import click

from nodeclass_provider.adapters.pulumi.session import Incident
from nodeclass_provider.commands.options import (
    incident_options,
    not_empty,
    render_option,
    stack_options,
)
from nodeclass_provider.commands.writing import change_pins, pin_options
from nodeclass_provider.lifecycle.environment import Environment
from nodeclass_provider.lifecycle.pin import PinPlan
from nodeclass_provider.lifecycle.recorded_catalogue import IMAGES_UNCHECKED
from nodeclass_provider.lifecycle.rollback import plan_rollback


@click.command()
@stack_options(several=True)
@click.option(
    "--to", metavar="RELEASE|ID", callback=not_empty, help="Go back to this earlier deployment, not the last."
)
@render_option
@incident_options
@pin_options
def rollback(
    stacks: Sequence[str], to: str | None, names: Sequence[str], allow: Collection[str], no_fetch: bool, **options: Any
) -> None:
    """It works while the program does not.

    With no CLASS, the classes whose images the last update changed.
    """
    change_pins(
        "Roll back",
        stacks,
        lambda _context, stack: _plan_rollback(stack, names, to, allow, render=options["render"]),
        incident=Incident(fetches=not no_fetch),
        **options,
    )


async def _plan_rollback(
    stack: Environment, names: Sequence[str], to: str | None, allow: Collection[str], *, render: bool
) -> PinPlan:
    data = replace(await stack.read("config"), skips_aws=IMAGES_UNCHECKED in allow)
    return await plan_rollback(data, names, to, renders=render)
