"""`nodeclass render`."""

from __future__ import annotations

import sys
from collections.abc import Sequence
from pathlib import Path

import click

from nodeclass_provider.commands.operations import render as rendering
from nodeclass_provider.commands.operations.environments import CommandContext
from nodeclass_provider.commands.options import (
    EXIT_CONDITION_HELD,
    cwd_option,
    dry_run_option,
    format_option,
    print_notices,
    print_report,
)
from nodeclass_provider.commands.reports.render import render_report
from nodeclass_provider.commands.running import run_in, stack_options
from nodeclass_provider.lifecycle.render import Rendered
from nodeclass_provider.output import Format


@click.command()
@stack_options(several=True)
@click.option("--check", is_flag=True, help=f"Write nothing, and exit {EXIT_CONDITION_HELD} if a file would change.")
@dry_run_option
@format_option
@cwd_option
def render(
    stacks: Sequence[str], envs: Sequence[str], check: bool, dry_run: bool, output_format: Format, cwd: Path
) -> None:
    """It changes no state.

    With no --stack or --env: every stack of this project, or outside a project the whole fleet.
    """

    async def work(here: CommandContext) -> list[Rendered]:
        chosen = here.chosen(stacks, here.meant(stacks, envs)) or await here.all_stacks()
        return await rendering.render(here, chosen, check=check, dry_run=dry_run)

    results = run_in(cwd, "Rendering", work)
    print_notices(notice for result in results for notice in result.notices)
    print_report(render_report(results, wrote=not (check or dry_run)), output_format)
    if check and any(result.changed for result in results):
        sys.exit(EXIT_CONDITION_HELD)
