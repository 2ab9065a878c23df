"""`nodeclass status`."""

from __future__ import annotations

from collections.abc import Sequence
from datetime import UTC, datetime
from pathlib import Path

import click

from nodeclass_provider.commands.operations import status as reading_status
from nodeclass_provider.commands.operations.environments import CommandContext
from nodeclass_provider.commands.options import (
    cwd_option,
    exit_if_held,
    fail_on_option,
    format_option,
    print_notices,
    print_report,
)
from nodeclass_provider.commands.packages import package_option, who_runs
from nodeclass_provider.commands.reports.status import status_report
from nodeclass_provider.commands.running import run_in, stack_options
from nodeclass_provider.findings import raise_if_any
from nodeclass_provider.lifecycle import status as statuses
from nodeclass_provider.output import Format
from nodeclass_provider.packages.queries import Query


@click.command()
@stack_options(several=True)
@click.option("--all", "everything", is_flag=True, help="Every environment of the fleet file, from within a project.")
@click.option("--history", is_flag=True, help="List each class's earlier deployments too.")
@package_option
@fail_on_option(*statuses.CONDITIONS, "package")
@format_option
@cwd_option
def status(
    stacks: Sequence[str],
    envs: Sequence[str],
    everything: bool,
    history: bool,
    packages: Sequence[Query],
    fail_on: frozenset[str],
    output_format: Format,
    cwd: Path,
) -> None:
    """Outside a project, or with --all or --env, it shows the fleet: its environments by their classes."""
    if everything and (stacks or envs):
        raise click.UsageError("--all goes without --stack and --env.")
    if "package" in fail_on and not packages:
        raise click.UsageError("--fail-on package goes with --package.")

    if history and packages:
        raise click.UsageError("--history goes without --package.")
    envs = ["*"] if everything else envs

    async def work(here: CommandContext) -> tuple[list[statuses.StackStatus], bool]:
        is_fleet = bool(here.meant(stacks, envs))
        return await reading_status.status(here, await here.to_look_at(stacks, envs), clusters=is_fleet), is_fleet

    if packages:
        who_runs(cwd, stacks, envs, packages, fail_on, output_format)
        return
    fleet, is_fleet = run_in(cwd, "Reading stacks", work, only_looks=True)
    now = datetime.now(UTC)
    print_report(status_report(fleet, now, as_fleet=is_fleet, history=history), output_format)
    print_notices(notice for stack in fleet for notice in stack.all_notices)
    raise_if_any(problem for stack in fleet for problem in stack.all_problems)
    exit_if_held({held for stack in fleet for found in stack.classes for held in found.conditions(now)}, fail_on)
