"""`nodeclass review`."""

from __future__ import annotations

from collections.abc import Sequence
from datetime import UTC, datetime
from pathlib import Path

import click

from nodeclass_provider.cluster.link import ClusterLink
from nodeclass_provider.commands.link import link_options
from nodeclass_provider.commands.operations.environments import CommandContext
from nodeclass_provider.commands.operations.review import review_against, review_saved_plan, review_stacks
from nodeclass_provider.commands.options import (
    cwd_option,
    exit_if_held,
    fail_on_option,
    file_option,
    format_option,
    print_report,
)
from nodeclass_provider.commands.reports.review import review_report
from nodeclass_provider.commands.running import run_in, stack_options
from nodeclass_provider.lifecycle import changes
from nodeclass_provider.lifecycle.gates import GATES, gates_held
from nodeclass_provider.output import Format


@click.command()
@stack_options(several=True)
@click.option("--base", metavar="REF", help="Compare the files with those at this git ref. Needs no credentials.")
@file_option(
    "--plan",
    "plan_file",
    dash=True,
    help="Review a Terraform plan, from the output of `show -json` (- for stdin). Needs no credentials.",
)
@link_options()
@fail_on_option(*GATES)
@format_option
@cwd_option
def review(
    stacks: Sequence[str],
    envs: Sequence[str],
    base: str | None,
    plan_file: Path | None,
    link: ClusterLink,
    fail_on: frozenset[str],
    output_format: Format,
    cwd: Path,
) -> None:
    if plan_file and (stacks or envs or base is not None):
        raise click.UsageError("--plan goes without --stack, --env and --base.")
    if base is None and not (stacks or envs or plan_file):
        raise click.UsageError("Give --stack or --env, --base to compare files in git, or --plan for Terraform.")

    async def work(here: CommandContext) -> tuple[str, list[changes.Review]]:
        if plan_file:
            return "the plan" if str(plan_file) == "-" else plan_file.name, [
                await review_saved_plan(here, plan_file, link)
            ]
        chosen = here.chosen(stacks, envs) if base is None else []
        if link and len(chosen) != 1:
            raise click.UsageError("--context and --snapshot go with one --stack or --env, and without --base.")
        if base is not None:
            return f"against {base}", await review_against(here, base, stacks, envs)
        return ", ".join(each.info.name for each in chosen), await review_stacks(here, chosen, link)

    subject, reviews = run_in(cwd, "Reviewing", work)
    print_report(review_report(f"Node images: {subject}", reviews, datetime.now(UTC)), output_format)
    exit_if_held({held for found in reviews for change in found.changes for held in gates_held(change)}, fail_on)
