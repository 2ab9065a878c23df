"""`nodeclass review` and `nodeclass status`."""

from __future__ import annotations

from datetime import UTC, datetime
from pathlib import Path

import click

from nodeclass_provider.adapters.pulumi.project import Project
from nodeclass_provider.cli.options import exit_if_held, fail_on_option, format_option, print_report, progress
from nodeclass_provider.cli.stacks import cwd_option, open_engine
from nodeclass_provider.model.findings import raise_if_any
from nodeclass_provider.operations.review import review_pins, review_preview
from nodeclass_provider.operations.status import read_fleet
from nodeclass_provider.reports.output import Format
from nodeclass_provider.reports.review import review_report
from nodeclass_provider.reports.status import CONDITIONS, status_report


@click.command()
@click.option("-s", "--stack", metavar="NAME", help="The stack to preview. With --base, the only one to compare.")
@click.option("--base", metavar="REF", help="Compare pins with those at this git ref. Needs no credentials.")
@fail_on_option("change", "replacement", "downgrade", "owner-change")
@format_option
@cwd_option
def review(stack: str | None, base: str | None, fail_on: frozenset[str], output_format: Format, cwd: Path) -> None:
    """Show what the next update does to images and nodes."""
    if base is None and not stack:
        raise click.UsageError("Give --stack, or --base to compare pins in git.")
    project = Project.find(cwd)
    if base is not None:
        title, changes = f"Node images: pins against {base}", review_pins(project, base, [stack] if stack else [])
    else:
        with progress(f"Previewing {stack}"):
            title, changes = f"Node images: {stack}", review_preview(open_engine(project), str(stack))
    print_report(review_report(title, changes, datetime.now(UTC), pins_only=base is not None), output_format)
    exit_if_held({condition for change in changes for condition in change.conditions}, fail_on)


@click.command()
@click.option("-s", "--stack", "stacks", multiple=True, metavar="NAME", help="Only this stack. Repeatable.")
@fail_on_option(*CONDITIONS)
@format_option
@cwd_option
def status(stacks: tuple[str, ...], fail_on: frozenset[str], output_format: Format, cwd: Path) -> None:
    """Show every stack's deployed, pinned and available images."""
    engine = open_engine(Project.find(cwd))
    with progress("Reading stacks") as update:
        fleet = read_fleet(engine, stacks, lambda done, total: update(f"Reading stacks: {done} of {total}"))
    now = datetime.now(UTC)
    print_report(status_report(fleet, now), output_format)
    raise_if_any(problem for stack in fleet for problem in stack.all_problems)
    exit_if_held({held for stack in fleet for found in stack.classes for held in found.conditions(now)}, fail_on)
