"""`nodeclass block` and `unblock`."""

from __future__ import annotations

import asyncio
import os
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import UTC, datetime
from functools import partial
from pathlib import Path

import click

from nodeclass_provider.adapters.files.fleet_edits import edit_blocks
from nodeclass_provider.adapters.files.fleet_file import VARIABLE, FleetFile, find_fleet_paths
from nodeclass_provider.adapters.pulumi.project import Project, short_name
from nodeclass_provider.commands import completion
from nodeclass_provider.commands.context import CommandContext, run_in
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
from nodeclass_provider.commands.pin_report import (
    changed_files,
    dry_run_line,
    failed_environments,
    fleet_data,
    fleet_move_blocks,
    next_steps,
    pins_data,
)
from nodeclass_provider.commands.writing import write
from nodeclass_provider.findings import Finding, NodeClassError, placed, raise_if_any, suggest
from nodeclass_provider.lifecycle.block import BlockResult, plan_block, with_other_names
from nodeclass_provider.lifecycle.pin import PinPlan
from nodeclass_provider.manifest.class_state import ClassState
from nodeclass_provider.output import Document, Format, Line, Section, Table
from nodeclass_provider.settings.blocks import Block
from nodeclass_provider.settings.exclusions import parse_exclusion
from nodeclass_provider.settings.families import parse_any_release
from nodeclass_provider.settings.validation import validate

_subject_argument = partial(click.argument, "subject", metavar="RELEASE|ID|NAME", callback=parsed_by(parse_exclusion))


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
        lambda here: _block_everywhere(here, wanted, moves_pins=not no_rollback, render=render, dry_run=dry_run),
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
        return _remove_blocks(here, subject, dry_run=dry_run)

    print_report(unblock_report(*run_in(cwd, f"Unblocking {subject}", work), dry_run=dry_run), output_format)


async def _block_everywhere(
    here: CommandContext, wanted: Block, *, moves_pins: bool, render: bool, dry_run: bool
) -> BlockResult:
    file = here.need_fleet()
    added = _add(here, wanted, dry_run)
    names = list(file.fleet.environments)
    if wanted.image and (named := with_other_names(wanted, await _deployed(here, names))) != wanted:
        wanted = named
        added |= _add(here, wanted, dry_run)
    problems: list[Finding] = []

    async def mend(name: str) -> PinPlan | None:
        try:
            target = await here.environment(name).read("config")
            plan = await plan_block(target, wanted, here.packages, moves_pins=moves_pins, renders=render)
            problems.extend(placed(name, plan.problems))
            inputs = [file.path, *target.info.inputs]
            # A manifest that cannot be written must not cost the pin.
            (written,) = await write(here, [replace(plan, problems=())], render=False, dry_run=dry_run, inputs=inputs)
        except NodeClassError as error:
            problems.extend(placed(name, error.problems))
            return None
        for change in plan.changes if render else ():
            try:
                (done,) = await write(
                    here, [PinPlan(target, [change])], render=True, dry_run=dry_run, pins=False, inputs=inputs
                )
            except NodeClassError as error:
                problems.extend(placed(name, error.problems))
            else:
                notices, paths = [*written.notices, *done.notices], [*written.manifests, *done.manifests]
                written = replace(written, notices=notices, manifests=paths, is_rendered=True)
        return written

    results = [each for each in await asyncio.gather(*map(mend, names)) if each]
    in_order = sorted(problems, key=lambda problem: problem.place)
    # The reason of an earlier run stands.
    entry = next(each for each in reversed(here.need_fleet().fleet.blocked) if each.label == wanted.label)
    return BlockResult(entry, os.path.relpath(file.path), added, results, in_order, _out_of_reach(file))


def _add(here: CommandContext, new: Block, dry_run: bool) -> bool:
    def with_it(blocks: Sequence[Block]) -> list[Block]:
        same = [each for each in blocks if (each.subject, each.variants) == (new.subject, new.variants)]
        # The block of an id got its owner from state, and is not the narrower for it.
        as_wide = [each for each in same if each.owner in (None, new.owner) or each.same_as]
        if any(set(new.same_as) <= set(each.same_as) for each in as_wide):
            return list(blocks)
        return [*(each for each in blocks if each not in same or not new.same_as), new]

    changed = edit_blocks(here.need_fleet().path, with_it, dry_run=dry_run)
    here.read_fleet_again()
    here.assume_blocks(with_it(here.need_fleet().fleet.blocked))
    return changed


async def _deployed(here: CommandContext, names: Sequence[str]) -> list[ClassState]:
    async def of(name: str) -> list[ClassState]:
        with suppress(NodeClassError):  # Mending it says why.
            return list((await here.environment(name).read("deployed")).deployed.values())
        return []

    return [found for each in await asyncio.gather(*map(of, names)) for found in each]


def _out_of_reach(file: FleetFile) -> list[Finding]:
    """Programs that would not see the block, and stacks that see it but were not mended."""
    notices, listed = list[Finding](), dict[Path, set[str]]()
    for name, entry in file.fleet.environments.items():
        folder = file.locate(entry.pulumi or entry.terraform or "")
        if entry.pulumi:
            listed.setdefault(folder, set()).add(short_name(entry.stack or name))
        with suppress(NodeClassError):
            if folder.is_dir() and file.path not in find_fleet_paths(folder):
                message = f"{folder} does not lead to this fleet file, so its updates see no block. Set {VARIABLE}."
                notices.append(Finding.warning("", message, code="block-unseen", place=name))
    for folder, stacks in listed.items():
        with suppress(NodeClassError):
            if others := [each for each in Project.find(folder).configured_stacks() if each not in stacks]:
                message = f"{folder} has stacks that are no environments, and were not mended: {', '.join(others)}."
                notices.append(Finding.warning("", message, code="not-in-fleet", facts={"stacks": others}))
    if not file.fleet.environments:
        notices.append(
            Finding.warning("", f"{file.path} lists no environments, so no pin was moved.", code="not-in-fleet")
        )
    return notices


def _remove_blocks(here: CommandContext, subject: str, *, dry_run: bool) -> tuple[str, list[Block]]:
    """The file, and the entries that go."""
    path, gone = here.need_fleet().path, list[Block]()

    def without_it(blocks: Sequence[Block]) -> list[Block]:
        gone.extend(each for each in blocks if subject in each.words)
        if not gone:
            hint = suggest(subject, [each.subject for each in blocks]) or "Nothing is."
            raise NodeClassError.of("", f"{subject} is not blocked in {path}", hint, code="not-blocked")
        return [each for each in blocks if each not in gone]

    edit_blocks(path, without_it, dry_run=dry_run)
    return os.path.relpath(path), gone


def block_report(found: BlockResult, now: datetime, *, dry_run: bool) -> Document:
    affected = [result for result in found.results if result.changes]
    changed = [*([found.file] if found.added else ()), *changed_files(affected)]
    summary = [] if found.added else [Line(f"{found.block.label} was blocked already.")]
    if found.results and not (found.problems or any(r.changes or r.notices for r in found.results)):
        summary.append(Line(f"No environment runs or pins {found.block.label}. Check that it is spelt right.", "note"))
    summary += next_steps(changed, affected, dry_run)
    if troubled := failed_environments(found.problems):
        summary.append(
            Line(f"Not mended in full: {', '.join(troubled)}. See the errors, and run this again.", "danger")
        )
    data = pins_data(found.results, now, dry_run=dry_run) | fleet_data(affected, found.problems)
    data |= {"block": found.block.to_plain(), "added": found.added, "files": changed}
    data["findings"] += [finding.to_plain() for finding in (*found.problems, *found.notices)]
    blocks = [Line(f"Reason: {found.block.reason or '-'}"), *fleet_move_blocks(affected, expected="downgrade")]
    return Document(f"Block {found.block.label}", [Section("", blocks)], data, summary)


def unblock_report(file: str, gone: Sequence[Block], *, dry_run: bool) -> Document:
    summary = [
        Line(f"Wrote {file}. No pin moved. Next: commit."),
        Line("A class that floats may take it again at its next update."),
    ]
    return Document(
        f"Unblock {gone[0].subject}",
        [Section("", [Table(["Block", "Reason"], [[block.label, block.reason or "-"] for block in gone])])],
        {"dryRun": dry_run, "removed": [block.to_plain() for block in gone], "environments": []},
        [dry_run_line([file])] if dry_run else summary,
    )
