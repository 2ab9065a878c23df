"""`nodeclass status`."""

from __future__ import annotations

from collections.abc import Sequence
from datetime import UTC, datetime
from pathlib import Path

import click

from nodeclass_provider.cli.options import (
    exit_if_held,
    fail_on_option,
    format_option,
    print_notices,
    print_report,
)
from nodeclass_provider.cli.running import cwd_option, envs_option, run_in, stacks_option
from nodeclass_provider.core.lifecycle import status as statuses
from nodeclass_provider.model.findings import raise_if_any
from nodeclass_provider.operations import status as reading_status
from nodeclass_provider.operations.environments import Workplace
from nodeclass_provider.reports.output import Format
from nodeclass_provider.reports.status import status_report


@click.command()
@stacks_option
@envs_option
@fail_on_option(*statuses.CONDITIONS)
@format_option
@cwd_option
def status(
    stacks: Sequence[str], envs: Sequence[str], fail_on: frozenset[str], output_format: Format, cwd: Path
) -> None:
    """Show every stack's deployed, pinned and available images."""

    async def work(here: Workplace) -> list[statuses.StackStatus]:
        return await reading_status.status(here, here.chosen(stacks, envs) or await here.all_stacks())

    fleet = run_in(cwd, "Reading stacks", work)
    now = datetime.now(UTC)
    print_report(status_report(fleet, now), output_format)
    print_notices(notice for stack in fleet for notice in stack.all_notices)
    raise_if_any(problem for stack in fleet for problem in stack.all_problems)
    exit_if_held({held for stack in fleet for found in stack.classes for held in found.conditions(now)}, fail_on)
