"""`nodeclass init`, `block` and `unblock`."""

from __future__ import annotations

import os
from collections.abc import Sequence
from datetime import UTC, datetime
from functools import partial
from pathlib import Path

import click

from nodeclass_provider.commands import completion
from nodeclass_provider.commands.operations import block as blocking
from nodeclass_provider.commands.operations import init as starting
from nodeclass_provider.commands.operations.environments import CommandContext
from nodeclass_provider.commands.options import (
    cwd_option,
    dry_run_option,
    format_option,
    not_empty,
    parsed_by,
    print_notices,
    print_report,
    render_option,
)
from nodeclass_provider.commands.reports.fleet import block_report, init_report, unblock_report
from nodeclass_provider.commands.running import run_in
from nodeclass_provider.findings import NodeClassError, placed, raise_if_any
from nodeclass_provider.output import Format
from nodeclass_provider.settings.blocks import Block
from nodeclass_provider.settings.exclusions import parse_exclusion
from nodeclass_provider.settings.families import parse_any_release
from nodeclass_provider.settings.validation import validate

_subject_argument = partial(click.argument, "subject", metavar="RELEASE|ID|NAME", callback=parsed_by(parse_exclusion))


@click.command()
@dry_run_option
@format_option
@cwd_option
def init(dry_run: bool, output_format: Format, cwd: Path) -> None:
    path, fleet, notices = starting.init(cwd, dry_run=dry_run)
    print_notices(notices)
    print_report(init_report(os.path.relpath(path), fleet, dry_run=dry_run), output_format)


@click.command()
@_subject_argument()
@click.option("--reason", required=True, metavar="TEXT", callback=not_empty, help="Shown to whoever meets the block.")
@click.option(
    "--variant", "variants", multiple=True, metavar="NAME", help="Only this variant of a release. Repeatable."
)
@click.option("--owner", metavar="ACCOUNT", help="Only this account's image of that name, and its copies.")
@click.option("--no-rollback", is_flag=True, help="Add the block, and move no pin.")
@render_option
@dry_run_option
@format_option
@cwd_option
def block(
    subject: str,
    reason: str,
    variants: Sequence[str],
    owner: str | None,
    no_rollback: bool,
    render: bool,
    dry_run: bool,
    output_format: Format,
    cwd: Path,
) -> None:
    """It runs no program and deploys nothing. Run it again to finish what it could not."""
    entry = {"release" if parse_any_release(subject) else "image": subject, "reason": reason, "owner": owner}
    try:
        wanted = validate(Block, entry | {"variants": sorted(set(variants)) or None})
    except NodeClassError as error:
        raise click.UsageError(str(error)) from None
    if no_rollback and render:
        raise click.UsageError("--no-rollback moves no image, so there is nothing to --render.")
    found = run_in(
        cwd,
        f"Blocking {wanted.label}",
        lambda here: blocking.block(here, wanted, moves_pins=not no_rollback, render=render, dry_run=dry_run),
    )
    print_notices([*(n for r in found.results for n in placed(r.target.name, r.all_notices)), *found.notices])
    print_report(block_report(found, datetime.now(UTC), dry_run=dry_run), output_format)
    raise_if_any(found.problems)


@click.command()
@_subject_argument(shell_complete=completion.offering(completion.blocks))
@dry_run_option
@format_option
@cwd_option
def unblock(subject: str, dry_run: bool, output_format: Format, cwd: Path) -> None:

    async def work(here: CommandContext) -> tuple[str, list[Block]]:
        return blocking.unblock(here, subject, dry_run=dry_run)

    print_report(unblock_report(*run_in(cwd, f"Unblocking {subject}", work), dry_run=dry_run), output_format)
