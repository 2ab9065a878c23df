"""`nodeclass adopt`."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import get_args

import click

from nodeclass_provider.adapters.pulumi.stack import PulumiStack
from nodeclass_provider.cluster.link import ClusterLink
from nodeclass_provider.commands.link import link_options
from nodeclass_provider.commands.operations import adopt as adopting
from nodeclass_provider.commands.operations.environments import CommandContext
from nodeclass_provider.commands.options import (
    choices_option,
    cwd_option,
    dry_run_option,
    format_option,
    print_notices,
    print_report,
)
from nodeclass_provider.commands.reports.adoption import adoption_report
from nodeclass_provider.commands.running import run_in, stack_options
from nodeclass_provider.findings import placed
from nodeclass_provider.lifecycle.adopt import ALREADY_DRIFTED, AdoptResult
from nodeclass_provider.output import Format
from nodeclass_provider.settings.waivers import CheckName


@click.command()
@click.argument("names", nargs=-1, metavar="[CLASS]...")
@stack_options(several=False)
@link_options(snapshots=False)
@choices_option("--allow", "CODE", [ALREADY_DRIFTED], "Lift this refusal")
@choices_option("--waive", "CHECK", get_args(CheckName), "Put this in the classes' waive")
@dry_run_option
@format_option
@cwd_option
def adopt(
    names: Sequence[str],
    stack: str | None,
    env: str | None,
    link: ClusterLink,
    allow: frozenset[str],
    waive: frozenset[str],
    dry_run: bool,
    output_format: Format,
    cwd: Path,
) -> None:
    """With no CLASS, every EC2NodeClass that the stack does not have yet. Writes classes/CLASS.yaml, the class's config
    and a pin of what runs, or else nothing. The cluster is only read.
    """
    if not (stack or env):
        raise click.UsageError("Give --stack or --env.")

    async def work(here: CommandContext) -> AdoptResult:
        if not isinstance(target := here.one(stack, env), PulumiStack):
            raise click.UsageError(f"{target.info.name} is no Pulumi stack, and adopt writes a stack's config.")
        return await adopting.adopt(here, target, names, link, waive=sorted(waive), allow=allow, dry_run=dry_run)

    outcome = run_in(cwd, f"Adopt into {stack or env}", work)
    print_notices(notice for each in outcome.adoptions for notice in placed(each.name, each.notices))
    print_report(adoption_report(outcome, dry_run=dry_run), output_format)
