"""`nodeclass review`, `status` and `render`."""

from __future__ import annotations

import sys
from collections.abc import Sequence
from datetime import UTC, datetime
from pathlib import Path

import click

from nodeclass_provider.adapters.pulumi.project import Project
from nodeclass_provider.cli.link import link_options
from nodeclass_provider.cli.options import (
    EXIT_CONDITION_HELD,
    dry_run_option,
    exit_if_held,
    fail_on_option,
    format_option,
    print_notices,
    print_report,
)
from nodeclass_provider.cli.running import cwd_option, run_in
from nodeclass_provider.core.lifecycle import changes
from nodeclass_provider.core.lifecycle import status as statuses
from nodeclass_provider.core.lifecycle.rendering import Rendered
from nodeclass_provider.model.cluster import ClusterLink
from nodeclass_provider.model.findings import gather_all, raise_if_any
from nodeclass_provider.operations import render as rendering
from nodeclass_provider.operations import status as reading_status
from nodeclass_provider.operations.environments import Workplace
from nodeclass_provider.operations.review import review_files, review_stack
from nodeclass_provider.reports.output import Format
from nodeclass_provider.reports.render import render_report
from nodeclass_provider.reports.review import review_report
from nodeclass_provider.reports.status import status_report

_stacks_option = click.option(
    "-s", "--stack", "stacks", multiple=True, metavar="NAME", help="Only this stack. Repeatable."
)


@click.command()
@click.option(
    "-s",
    "--stack",
    "stacks",
    multiple=True,
    metavar="NAME",
    help="The stack to preview. With --base, the one to compare. Repeatable.",
)
@click.option("--base", metavar="REF", help="Compare the files with those at this git ref. Needs no credentials.")
@link_options()
@fail_on_option(*changes.CONDITIONS)
@format_option
@cwd_option
def review(
    stacks: Sequence[str],
    base: str | None,
    link: ClusterLink,
    fail_on: frozenset[str],
    output_format: Format,
    cwd: Path,
) -> None:
    """Show what the next update does to images and nodes."""
    if base is None and not stacks:
        raise click.UsageError("Give --stack, or --base to compare files in git.")
    if link and (base is not None or len(set(stacks)) > 1):
        raise click.UsageError("--context and --snapshot go with one --stack, and without --base.")
    if base is not None:
        title, reviews = f"Node images: against {base}", [review_files(Project.find(cwd), base, stacks)]
    else:
        title = f"Node images: {', '.join(dict.fromkeys(stacks))}"
        reviews = run_in(
            cwd, title, lambda here: gather_all(review_stack(here, each, link) for each in here.stacks(stacks))
        )
    print_report(review_report(title, reviews, datetime.now(UTC)), output_format)
    exit_if_held({held for found in reviews for change in found.changes for held in change.conditions}, fail_on)


@click.command()
@_stacks_option
@fail_on_option(*statuses.CONDITIONS)
@format_option
@cwd_option
def status(stacks: Sequence[str], fail_on: frozenset[str], output_format: Format, cwd: Path) -> None:
    """Show every stack's deployed, pinned and available images."""
    fleet = run_in(cwd, "Reading stacks", lambda here: reading_status.status(here, stacks))
    now = datetime.now(UTC)
    print_report(status_report(fleet, now), output_format)
    print_notices(notice for stack in fleet for notice in stack.all_notices)
    raise_if_any(problem for stack in fleet for problem in stack.all_problems)
    exit_if_held({held for stack in fleet for found in stack.classes for held in found.conditions(now)}, fail_on)


@click.command()
@_stacks_option
@click.option("--check", is_flag=True, help=f"Write nothing, and exit {EXIT_CONDITION_HELD} if a file would change.")
@dry_run_option
@format_option
@cwd_option
def render(stacks: Sequence[str], check: bool, dry_run: bool, output_format: Format, cwd: Path) -> None:
    """Write the manifests that an update would, and change no state."""

    async def work(here: Workplace) -> list[Rendered]:
        return await rendering.render(
            here, here.stacks(stacks) or await here.all_stacks(), check=check, dry_run=dry_run
        )

    results = run_in(cwd, "Rendering", work)
    print_notices(notice for result in results for notice in result.notices)
    print_report(render_report(results, wrote=not (check or dry_run)), output_format)
    if check and any(result.changed for result in results):
        sys.exit(EXIT_CONDITION_HELD)
