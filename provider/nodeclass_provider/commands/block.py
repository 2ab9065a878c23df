"""`nodeclass block` and `unblock`."""

from __future__ import annotations

import os
from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import UTC, datetime
from functools import partial
from pathlib import Path

import click

from nodeclass_provider.adapters.files.fleet_edits import edit_blocks
from nodeclass_provider.adapters.files.fleet_file import VARIABLE, FleetFile, find_fleet_paths
from nodeclass_provider.adapters.pulumi.project import Project, short_name
from nodeclass_provider.adapters.pulumi.session import Incident
from nodeclass_provider.commands import completion
from nodeclass_provider.commands.block_from_pins import plan_from_pins
from nodeclass_provider.commands.context import CommandContext, for_each_environment, run_in
from nodeclass_provider.commands.documentation import Documentation
from nodeclass_provider.commands.options import (
    cwd_option,
    dry_run_option,
    failed_fetches,
    format_option,
    incident_options,
    not_empty,
    parsed_by,
    print_notices,
    print_report,
    render_option,
)
from nodeclass_provider.commands.pin_report import (
    FLEET_KEYS,
    PIN_KEYS,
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
from nodeclass_provider.lifecycle.environment import Environment
from nodeclass_provider.lifecycle.pin import PinPlan
from nodeclass_provider.lifecycle.recorded_catalogue import IMAGES_UNCHECKED
from nodeclass_provider.manifest.class_state import ClassState
from nodeclass_provider.output import Document, Format, Line, Section, Table
from nodeclass_provider.packages.advisories import RETURNS_CONDITION
from nodeclass_provider.settings.blocks import Block
from nodeclass_provider.settings.exclusions import parse_exclusion
from nodeclass_provider.settings.families import parse_any_release
from nodeclass_provider.settings.validation import validate
from nodeclass_provider.text import some

_subject_argument = partial(click.argument, "subject", metavar="RELEASE|ID|NAME", callback=parsed_by(parse_exclusion))


_BLOCK_KEYS = {
    "block": "The entry in the fleet file.",
    "added": "False if the file already had it.",
}
_UNBLOCK_KEYS = {
    "removed": "The entries that were removed from the fleet file.",
    "environments": "Always empty.",
}


@click.command()
@Documentation(json_keys=PIN_KEYS | FLEET_KEYS | _BLOCK_KEYS)
@_subject_argument()
@click.option(
    "--reason", required=True, metavar="TEXT", callback=not_empty, help="Why. Every message about the block shows it."
)
@click.option(
    "--variant", "variants", multiple=True, metavar="NAME", help="Only this variant of a release. Repeatable."
)
@click.option("--owner", metavar="ACCOUNT", help="Only this account's image of that name, and its copies.")
@click.option("--no-rollback", is_flag=True, help="Add the block, and change no pin.")
@render_option
@incident_options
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
    allow: Collection[str],
    no_fetch: bool,
    dry_run: bool,
    output_format: Format,
    cwd: Path,
) -> None:
    """It adds the block to the fleet file, and pins earlier images in each class that runs or pins the blocked ones. It
    works even if the programs are broken. Commit and push, and then deploy what it lists.

    \b
    Example:
      nodeclass block v20261101 --reason "Pods lose DNS"

    \f
    Only `unblock` lifts a [block](settings.md#a-block): no pin, `waive` or `--force` does. Blocking an AMI id covers
    that image and its copies, and not the release's other images.

    A floating class stays floating if its selectors now give the earlier images, and otherwise gets a pin. An
    environment that cannot be read, or a class with no earlier images, gives exit 1, and the others are still rolled
    back. Run the same command again to finish.

    A stack that the fleet file does not list obeys the block, but is not rolled back. Argo CD and Flux know nothing of
    blocks, so make `render --check` or `review --base REF --fail-on blocked` a required check.
    """
    entry = {"release" if parse_any_release(subject) else "image": subject, "reason": reason, "owner": owner}
    try:
        wanted = validate(Block, entry | {"variants": sorted(set(variants)) or None})
    except NodeClassError as error:
        raise click.UsageError(str(error)) from None
    if no_rollback and render:
        raise click.UsageError("--no-rollback changes no pin, so there is nothing to --render.")
    result = run_in(
        cwd,
        f"Blocking {wanted.label}",
        lambda context: _block_everywhere(
            context, wanted, allow, moves_pins=not no_rollback, render=render, dry_run=dry_run
        ),
        incident=Incident(fetches=not no_fetch),
    )
    notices = [notice for plan in result.results for notice in placed(plan.target.name, plan.all_notices)]
    print_notices([*_advisories_said_once(notices), *result.notices])
    print_report(block_report(result, datetime.now(UTC), dry_run=dry_run), output_format)
    raise_if_any([*result.problems, *failed_fetches()])


@click.command()
@Documentation(json_keys=_UNBLOCK_KEYS)
@_subject_argument(shell_complete=completion.offering(completion.blocks))
@dry_run_option
@format_option
@cwd_option
def unblock(subject: str, dry_run: bool, output_format: Format, cwd: Path) -> None:
    """No pin changes, but a floating class may take the release again at its next deployment. To return a pinned class
    to it, use `pin --release` or `promote --allow rolled-back`.

    \b
    Example:
      nodeclass unblock v20261101
    """

    async def work(context: CommandContext) -> tuple[Document, list[Finding]]:
        file, removed = _remove_blocks(context, subject, dry_run=dry_run)
        notices = _blocked_elsewhere(context, {subject, *(word for each in removed for word in each.words)})
        return unblock_report(file, removed, notices, dry_run=dry_run), notices

    report, notices = run_in(cwd, f"Unblocking {subject}", work)
    print_notices(notices)
    print_report(report, output_format)


def _advisories_said_once(notices: Sequence[Finding]) -> list[Finding]:
    """Merge the warnings of the classes that go back to the same advisories. JSON keeps one for each class."""
    returning = [notice for notice in notices if notice.code == RETURNS_CONDITION]
    merged = {
        notice.message: replace(notice, place=some(each.place for each in returning if each.message == notice.message))
        for notice in returning
    }
    return [*(notice for notice in notices if notice.code != RETURNS_CONDITION), *merged.values()]


async def _block_everywhere(
    context: CommandContext, wanted: Block, allow: Collection[str], *, moves_pins: bool, render: bool, dry_run: bool
) -> BlockResult:
    """Add the block to the fleet file, and then move each environment off the image."""
    file = context.require_fleet()
    added = _add_block(context, wanted, dry_run)
    names = list(file.fleet.environments)
    if wanted.image and (named := with_other_names(wanted, await _deployed(context, names))) != wanted:
        wanted = named
        added |= _add_block(context, wanted, dry_run)
    problems: list[Finding] = []

    async def move_off_image(environment: Environment) -> PinPlan:
        try:
            target = replace(await environment.read("config"), skips_aws=IMAGES_UNCHECKED in allow)
        except NodeClassError as error:
            plan = await plan_from_pins(environment, error, wanted, context.packages, moves_pins=moves_pins)
            target = plan.target
        else:
            plan = await plan_block(target, wanted, context.packages, moves_pins=moves_pins, renders=render)
        problems.extend(placed(target.name, plan.problems))
        inputs = [file.path, *target.info.inputs]
        # The pins are written on their own: a manifest that cannot be written must not cost a pin.
        (written,) = await write(context, [replace(plan, problems=())], render=False, dry_run=dry_run, inputs=inputs)
        if not render:
            return written
        for change in plan.changes:
            try:
                (rendered,) = await write(
                    context, [PinPlan(target, [change])], render=True, dry_run=dry_run, pins=False, inputs=inputs
                )
            except NodeClassError as error:
                problems.extend(placed(target.name, error.problems))
                continue
            notices = [*written.notices, *rendered.notices]
            manifests = [*written.manifests, *rendered.manifests]
            written = replace(written, notices=notices, manifests=manifests, is_rendered=True)
        return written

    moved = await for_each_environment(context, names, move_off_image)
    in_order = sorted([*problems, *moved.problems], key=lambda problem: problem.place)
    # The reason of an earlier run stands.
    entry = next(each for each in reversed(context.require_fleet().fleet.blocked) if each.label == wanted.label)
    return BlockResult(entry, os.path.relpath(file.path), added, moved.succeeded, in_order, _unreached_warnings(file))


def _add_block(context: CommandContext, new: Block, dry_run: bool) -> bool:
    """Add a block to the fleet file unless one there covers it, and return whether the file changes."""

    def with_new_block(blocks: Sequence[Block]) -> list[Block]:
        same = [each for each in blocks if (each.subject, each.variants) == (new.subject, new.variants)]
        # The block of an id got its owner from state, and is not the narrower for it.
        as_wide = [each for each in same if each.owner in (None, new.owner) or each.same_as]
        if any(set(new.same_as) <= set(each.same_as) for each in as_wide):
            return list(blocks)
        return [*(each for each in blocks if each not in same or not new.same_as), new]

    changed = edit_blocks(context.require_fleet().path, with_new_block, dry_run=dry_run)
    context.read_fleet_again()
    context.assume_blocks(with_new_block(context.require_fleet().fleet.blocked))
    return changed


async def _deployed(context: CommandContext, names: Sequence[str]) -> list[ClassState]:
    """Return the deployed classes of the environments that can be read. The others fail later, when pins move."""
    read = await for_each_environment(context, names, lambda environment: environment.read("deployed"))
    return [deployed for data in read.succeeded for deployed in data.deployed.values()]


def _unreached_warnings(file: FleetFile) -> list[Finding]:
    """Warn of programs that would not see the block, and of stacks that see it but whose pins did not move."""
    notices: list[Finding] = []
    listed: dict[Path, set[str]] = {}
    for name, entry in file.fleet.environments.items():
        folder = file.locate(entry.pulumi or entry.terraform or "")
        if entry.pulumi:
            listed.setdefault(folder, set()).add(short_name(entry.stack or name))
        with suppress(NodeClassError):
            if folder.is_dir() and file.path not in find_fleet_paths(folder):
                message = (
                    f"deployments from {folder} do not find this fleet file, and ignore the block. Set {VARIABLE}."
                )
                notices.append(Finding.warning("", message, code="block-unseen", place=name))
    for folder, stacks in listed.items():
        with suppress(NodeClassError):
            if others := [each for each in Project.find(folder).configured_stacks() if each not in stacks]:
                message = (
                    f"{folder} has stacks that the fleet file lacks, which were not rolled back: {', '.join(others)}."
                )
                notices.append(Finding.warning("", message, code="not-in-fleet", facts={"stacks": others}))
    if not file.fleet.environments:
        notices.append(
            Finding.warning("", f"{file.path} lists no environments, so nothing was rolled back.", code="not-in-fleet")
        )
    return notices


def _remove_blocks(context: CommandContext, subject: str, *, dry_run: bool) -> tuple[str, list[Block]]:
    """Remove every entry for this release or image. Return the file's path and those entries."""
    path = context.require_fleet().path
    removed: list[Block] = []

    def without_subject(blocks: Sequence[Block]) -> list[Block]:
        removed.extend(each for each in blocks if subject in each.words)
        if not removed:
            hint = suggest(subject, [each.subject for each in blocks]) or "That file has no blocks."
            raise NodeClassError.of("", f"{subject} is not blocked in {path}", hint, code="not-blocked")
        return [each for each in blocks if each not in removed]

    edit_blocks(path, without_subject, dry_run=dry_run)
    return os.path.relpath(path), removed


def _blocked_elsewhere(context: CommandContext, words: set[str]) -> list[Finding]:
    """Warn of each other fleet file that blocks one of these words, in this folder or in an environment's."""
    own = context.require_fleet()
    folders = [own.locate(entry.pulumi or entry.terraform or "") for entry in own.fleet.environments.values()]
    notices = []
    others: dict[Path, FleetFile] = {}
    for folder in (context.folder, *folders):
        try:
            others |= {file.path.resolve(): file for file in context.fleets_of(folder)}
        except NodeClassError as error:
            lead = "whether another fleet file blocks it is unknown: "
            notices += [problem.as_warning(lead) for problem in error.problems]
    others.pop(own.path.resolve(), None)
    for path, file in others.items():
        for entry in file.fleet.blocked:
            if words.intersection(entry.words):
                message = f"{os.path.relpath(path)} still blocks {entry.label}. Remove it from that file too."
                notices.append(Finding.warning("", message, code="blocked", facts={"path": str(path)}))
    return list(dict.fromkeys(notices))


def block_report(result: BlockResult, now: datetime, *, dry_run: bool) -> Document:
    affected = [plan for plan in result.results if plan.changes]
    changed = changed_files(affected)
    summary = []
    if result.added:
        changed.insert(0, result.file)
    else:
        summary.append(Line(f"{result.block.label} was already blocked."))
    if result.results and not (result.problems or any(plan.changes or plan.notices for plan in result.results)):
        summary.append(Line(f"No environment runs or pins {result.block.label}. Check the spelling.", "note"))
    summary += next_steps(changed, affected, dry_run)
    if failed := failed_environments(result.problems):
        summary.append(Line(f"Not finished in: {', '.join(failed)}. See the errors, and run this again.", "danger"))
    data = pins_data(result.results, now, dry_run=dry_run) | fleet_data(affected, result.problems)
    data |= {"block": result.block.to_plain(), "added": result.added, "files": changed}
    data["findings"] += [finding.to_plain() for finding in (*result.problems, *result.notices)]
    blocks = [Line(f"Reason: {result.block.reason or '-'}"), *fleet_move_blocks(affected, expected="downgrade")]
    return Document(f"Block {result.block.label}", [Section("", blocks)], data, summary)


def unblock_report(file: str, removed: Sequence[Block], notices: Sequence[Finding], *, dry_run: bool) -> Document:
    summary = [Line(f"Wrote {file}. No pin changed. Next: commit.")]
    if not notices:
        summary.append(Line("A floating class may take it again at its next deployment."))
    data = {
        "dryRun": dry_run,
        "removed": [block.to_plain() for block in removed],
        "environments": [],
        "findings": [notice.to_plain() for notice in notices],
    }
    return Document(
        f"Unblock {removed[0].subject}",
        [Section("", [Table(["Block", "Reason"], [[block.label, block.reason or "-"] for block in removed])])],
        data,
        [dry_run_line([file])] if dry_run else summary,
    )
