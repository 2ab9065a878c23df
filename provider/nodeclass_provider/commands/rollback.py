"""`nodeclass rollback`."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from dataclasses import replace
from typing import Any

import click

from nodeclass_provider.adapters.pulumi.session import Incident
from nodeclass_provider.commands.documentation import Documentation
from nodeclass_provider.commands.options import (
    incident_options,
    not_empty,
    render_option,
    stack_options,
)
from nodeclass_provider.commands.pin_report import PIN_KEYS
from nodeclass_provider.commands.writing import change_pins, pin_options
from nodeclass_provider.lifecycle.environment import Environment
from nodeclass_provider.lifecycle.pin import PinPlan
from nodeclass_provider.lifecycle.recorded_catalogue import IMAGES_UNCHECKED
from nodeclass_provider.lifecycle.rollback import plan_rollback


@click.command()
@Documentation(json_keys=PIN_KEYS)
@stack_options(several=True)
@click.option(
    "--to",
    metavar="RELEASE|ID",
    callback=not_empty,
    help="Go back to this earlier release or image. Default: the one before.",
)
@render_option
@incident_options
@pin_options
def rollback(
    stacks: Sequence[str], to: str | None, names: Sequence[str], allow: Collection[str], no_fetch: bool, **options: Any
) -> None:
    """With no CLASS, it undoes the image changes of the last deployment. It works even if the Pulumi program is broken.
    To take a release out of every stack, use `nodeclass block`.

    \b
    Example:
      nodeclass rollback --stack prod

    \f
    It skips images that are blocked, excluded or were rolled back before. Running it twice gives the same pin until
    that pin is deployed, and then it goes further back. A class that cannot go back gives exit 1, and the others are
    still pinned. A floating class gets a pin. After `unpin` it takes the newest images again, even those that it was
    rolled back from, unless they are excluded or blocked.

    It runs no program, so a class in code is read as it was last deployed. `--render` therefore changes only a
    manifest's images and our annotations, and cannot cross a change of `emit` or of the family.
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
