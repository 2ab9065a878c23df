"""`nodeclass review`."""

from __future__ import annotations

from collections.abc import Sequence
from datetime import UTC, datetime
from pathlib import Path

import click

from nodeclass_provider.adapters.pulumi.project import Project
from nodeclass_provider.cli.link import link_options
from nodeclass_provider.cli.options import (
    exit_if_held,
    fail_on_option,
    format_option,
    print_report,
)
from nodeclass_provider.cli.running import cwd_option, run_in
from nodeclass_provider.core.lifecycle import changes
from nodeclass_provider.model.cluster import ClusterLink
from nodeclass_provider.model.findings import gather_all
from nodeclass_provider.operations.review import review_files, review_stack
from nodeclass_provider.reports.output import Format
from nodeclass_provider.reports.review import review_report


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
