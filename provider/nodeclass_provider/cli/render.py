"""`nodeclass render`."""

from __future__ import annotations

import sys
from collections.abc import Sequence
from pathlib import Path

import click

from nodeclass_provider.cli.options import (
    EXIT_CONDITION_HELD,
    dry_run_option,
    format_option,
    print_notices,
    print_report,
)
from nodeclass_provider.cli.running import cwd_option, envs_option, run_in, stacks_option
from nodeclass_provider.core.lifecycle.rendering import Rendered
from nodeclass_provider.operations import render as rendering
from nodeclass_provider.operations.environments import Workplace
from nodeclass_provider.reports.output import Format
from nodeclass_provider.reports.render import render_report


@click.command()
@stacks_option
@envs_option
@click.option("--check", is_flag=True, help=f"Write nothing, and exit {EXIT_CONDITION_HELD} if a file would change.")
@dry_run_option
@format_option
@cwd_option
def render(
    stacks: Sequence[str], envs: Sequence[str], check: bool, dry_run: bool, output_format: Format, cwd: Path
) -> None:
    """Write the manifests that an update would, and change no state."""

    async def work(here: Workplace) -> list[Rendered]:
        return await rendering.render(
            here, here.chosen(stacks, envs) or await here.all_stacks(), check=check, dry_run=dry_run
        )

    results = run_in(cwd, "Rendering", work)
    print_notices(notice for result in results for notice in result.notices)
    print_report(render_report(results, wrote=not (check or dry_run)), output_format)
    if check and any(result.changed for result in results):
        sys.exit(EXIT_CONDITION_HELD)
