"""`nodeclass pin` and `unpin`."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from typing import Any

import click

from nodeclass_provider.commands.context import CommandContext
from nodeclass_provider.commands.documentation import Documentation
from nodeclass_provider.commands.options import (
    choices_option,
    not_empty,
    render_option,
    stack_options,
)
from nodeclass_provider.commands.pin_report import PIN_KEYS
from nodeclass_provider.commands.writing import change_pins, pin_options
from nodeclass_provider.lifecycle.environment import Environment
from nodeclass_provider.lifecycle.pin import PinPlan, plan_pin, plan_unpin

_PIN_REFUSALS = ("rolled-back", "withdrawn-release", "downgrade")


@click.command()
@Documentation(json_keys=PIN_KEYS)
@stack_options(several=True)
@click.option(
    "--release", metavar="RELEASE", callback=not_empty, help="Pin this release of the alias, such as v20261101."
)
@choices_option("--allow", "CODE", _PIN_REFUSALS, "Go ahead despite this refusal")
@click.option("--force", is_flag=True, help="The same as --allow with every code.")
@render_option
@pin_options
def pin(
    stacks: Sequence[str], release: str | None, allow: frozenset[str], force: bool, names: Sequence[str], **options: Any
) -> None:
    """A pinned class keeps its images until the pin changes. Pins are written to the stack's config file, to be
    committed. With no CLASS, every class of the stack is pinned.

    \b
    Example:
      nodeclass pin --stack prod general --release v20261101

    \f
    Given several stacks, it changes all of them or none. If it is killed, run it again to finish. No other line of a
    config file changes. [Settings](settings.md#a-pin) has the format of a pin.
    """
    change_pins(
        "Pin",
        stacks,
        lambda context, stack: _plan_pin(context, stack, names, release, _PIN_REFUSALS if force else allow),
        **options,
    )


@click.command()
@Documentation(json_keys=PIN_KEYS)
@stack_options(several=True)
@pin_options
def unpin(stacks: Sequence[str], names: Sequence[str], **options: Any) -> None:
    """A class without a pin floats: each deployment may give it newer images. With no CLASS, every pin of the stack is
    removed.

    \b
    Example:
      nodeclass unpin --stack staging general
    """
    change_pins("Unpin", stacks, lambda _context, stack: _plan_unpin(stack, names), **options)


async def _plan_pin(
    context: CommandContext, stack: Environment, names: Sequence[str], release: str | None, allow: Collection[str]
) -> PinPlan:
    return await plan_pin(await stack.read("program"), names, release, context.packages, allow)


async def _plan_unpin(stack: Environment, names: Sequence[str]) -> PinPlan:
    return plan_unpin(await stack.read("pins"), names)
