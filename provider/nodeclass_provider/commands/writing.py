"""Writes the pins that a command has planned, and with `--render` their manifests."""

from __future__ import annotations

import os
from collections.abc import Awaitable, Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

import click

from nodeclass_provider.adapters.files import manifests
from nodeclass_provider.adapters.files.manifests import Manifest
from nodeclass_provider.adapters.files.owner_files import is_retained, read_body, read_owner
from nodeclass_provider.adapters.files.text import locate
from nodeclass_provider.adapters.files.writer import FileChange
from nodeclass_provider.adapters.pulumi.session import Incident
from nodeclass_provider.commands.context import CommandContext, run_in
from nodeclass_provider.commands.options import (
    Command,
    cwd_option,
    dry_run_option,
    failed_fetches,
    format_option,
    print_notices,
    print_report,
)
from nodeclass_provider.commands.pin_report import pins_report
from nodeclass_provider.findings import Finding, NodeClassError, gather_all, placed, raise_if_any
from nodeclass_provider.lifecycle.environment import DeclaredFile, Environment, ManifestFiles
from nodeclass_provider.lifecycle.history import direction
from nodeclass_provider.lifecycle.package_changes import returning_advisories
from nodeclass_provider.lifecycle.pin import PinChange, PinPlan
from nodeclass_provider.lifecycle.render import with_new_pin
from nodeclass_provider.manifest.reading import with_images
from nodeclass_provider.manifest.render import render_yaml
from nodeclass_provider.output import Document, Format
from nodeclass_provider.stored.owners import same_stack


async def write(
    context: CommandContext,
    plans: Sequence[PinPlan],
    *,
    render: bool,
    dry_run: bool,
    pins: bool = True,
    inputs: Sequence[Path] | None = None,
) -> list[PinPlan]:
    """Write the plans' pins and manifests, all or none, and return the plans with the manifests that change.

    Without `pins`, those are written already. `inputs` are the files that the plans rest on, if that is not all that
    the command has read.
    """
    wanted = [_manifests(plan) if render else {} for plan in plans]
    refuse_shared_files([(plan.target.name, files.values()) for plan, files in zip(plans, wanted, strict=True)])
    changes: list[FileChange] = []
    written = []
    for plan, files in zip(plans, wanted, strict=True):
        found = {path: manifests.check(file) for path, file in files.items()}
        changes += [change for path in files for change in manifests.changes_to_write(files[path], found[path])]
        # A path in the settings starts at the project, which for a fleet's environment is not where the user is.
        is_elsewhere = plan.target.info.option == "--env"
        paths = [
            os.path.relpath(files[path].path) if is_elsewhere else path for path in files if found[path] != "current"
        ]
        notices = list(plan.notices)
        if render:
            notices += _not_rendered(plan)
        written.append(replace(plan, manifests=paths, notices=notices, is_rendered=render))
    # The pins come last. After a kill, the same command then finds them still to be moved, and finishes.
    edits = [await plan.target.environment.edit_pins(plan.pins) for plan in plans if pins and plan.pins]
    changes += [FileChange(edit.path, edit.content) for edit in edits]
    undo = context.writer.write(changes, dry_run=dry_run, inputs=inputs)
    if dry_run:
        return await _with_advisories(context, written) if pins else written
    try:
        await gather_all(edit.verify() for edit in edits if edit.verify)
    except NodeClassError:
        context.writer.write(undo, inputs=inputs)
        raise
    for files in wanted:
        for file in files.values():
            manifests.keep_private(file)
    return await _with_advisories(context, written) if pins else written


async def _with_advisories(context: CommandContext, plans: Sequence[PinPlan]) -> list[PinPlan]:
    """Add a warning for each class that goes back to an advisory. No feed delays the pins, which come first."""

    async def warnings(change: PinChange) -> list[Finding]:
        old, new = change.deployed or change.before, change.images
        if not (old and new) or direction(old, new) in ("unchanged", "upgrade"):
            return []
        found = await returning_advisories(old, new, context.packages)
        return [replace(each, place=change.name) if each.severity == "warning" else each for each in found]

    async def with_warnings(plan: PinPlan) -> PinPlan:
        found = await gather_all(map(warnings, plan.changes))
        return replace(plan, notices=[*plan.notices, *(notice for each in found for notice in each)])

    return await gather_all(map(with_warnings, plans))


def refuse_shared_files(wanted: Iterable[tuple[str, Iterable[Manifest]]]) -> None:
    """Raise if two stacks would write one manifest. Until one has, no owner file can tell."""
    writers: dict[str, str] = {}
    for stack, files in wanted:
        for file in files:
            if (first := writers.setdefault(manifests.file_key(file.path), stack)) != stack:
                raise NodeClassError.of(
                    "nodeclass:manifestDir",
                    f"{first} and {stack} would both write {os.path.relpath(file.path)}",
                    "Nothing was written. Give each stack a folder of its own.",
                    code="manifest-two-owners",
                    facts={"path": str(file.path), "stack": first},
                )


def as_manifest(files: ManifestFiles, path: str, file: DeclaredFile) -> Manifest:
    manifest = Manifest(locate(path, files.root), str(file.text), file.owner, file.private, file.retain)
    if file.facts and files.read_earlier:
        read_earlier = partial(files.read_earlier, manifest.path, file.owner, file.facts)
        return replace(manifest, facts=file.facts, read_earlier=read_earlier)
    return manifest


def _manifests(plan: PinPlan) -> dict[str, Manifest]:
    """Return the manifests of the plan's classes as they are with the new pins, by path."""
    target, wanted = plan.target, {}
    if not target.files:
        return {}
    for change in plan.changes:
        if path := target.declared.classes[change.name].record.delivery.file:
            with target.concerning(change.name):
                if target.depth == "program":
                    wanted[path] = as_manifest(target.files, path, with_new_pin(target, change, path))
                else:
                    wanted[path] = _with_other_images(target.files, change, path)
    return wanted


def _with_other_images(files: ManifestFiles, move: PinChange, path: str) -> Manifest:
    """Return the manifest on disk with only its images replaced, which needs no program."""
    file = locate(path, files.root)
    held, owner = manifests.read_manifest(file), read_owner(file)
    if not (held and owner and same_stack(owner, f"{files.owner}/")):
        raise NodeClassError.of(
            "--render",
            f"{path} is {'not marked as written by this stack' if held else 'not there'}, "
            "and without the program only the images in a manifest can change",
            "Restore it and its owner file from git. Or run this without --render, and then render this stack.",
            code="render-needs-program",
        )
    assert move.settings and move.images
    # Only the program can describe the class, so an owner file that does not stays as it is.
    record = read_body(file).get("class")
    declared = DeclaredFile(owner, None, retain=is_retained(file), facts={"class": record} if record else None)
    text = render_yaml(with_images(held, move.settings, move.images))
    return as_manifest(files, path, declared.with_images(text, move.images))


def _not_rendered(plan: PinPlan) -> Iterator[Finding]:
    """Warn of the classes whose manifests `--render` cannot write."""
    classes, moved = plan.target.declared.classes, {move.name for move in plan.changes}
    for name, found in classes.items():
        if found.record.delivery.file and moved & set(found.record.follows):
            message = f"its manifest follows only once the program has run: run `{plan.target.info.command('render')}`."
            yield Finding.warning("", message, code="render-needs-program", place=name)
        elif name in moved and found.record.object_name and not found.record.delivery.file:
            yield Finding.warning(
                "", "is delivered without a file, so nothing was rendered.", code="no-file", place=name
            )


def pin_options(command: Command) -> Command:
    """Add the arguments and options that every command which moves pins takes."""
    names = click.argument("names", nargs=-1, metavar="[CLASS]...")
    return names(dry_run_option(format_option(cwd_option(command))))


def change_pins(
    verb: str,
    names: Sequence[str],
    plan: Callable[[CommandContext, Environment], Awaitable[PinPlan]],
    *,
    dry_run: bool,
    output_format: Format,
    cwd: Path,
    render: bool = False,
    envs: Sequence[str] = (),
    by_name: bool = False,
    incident: Incident | None = None,
) -> None:
    """Run a command that moves pins: plan every environment, then write them all or none, and print the report.

    `names` are stacks, or with `by_name` the words of `--to`, which may also name environments of the fleet.
    """
    if not (names or envs):
        raise click.UsageError("Give --stack or --env.")
    title = f"{verb} {', '.join(dict.fromkeys([*names, *envs]))}"
    chosen: list[Environment] = []

    def with_stack_name(stack: str, findings: Iterable[Finding]) -> list[Finding]:
        return placed(stack if len(chosen) > 1 else "", findings)

    async def plan_one(context: CommandContext, stack: Environment) -> PinPlan:
        try:
            return await plan(context, stack)
        except NodeClassError as error:
            raise NodeClassError(*with_stack_name(stack.info.name, error.problems)) from None

    async def work(context: CommandContext) -> tuple[list[PinPlan], Document]:
        chosen.extend(context.named(names) if by_name else context.selected(names, envs))
        plans = await gather_all(plan_one(context, stack) for stack in chosen)
        results = await write(context, plans, render=render, dry_run=dry_run)
        return results, pins_report(title, results, context.now, dry_run=dry_run)

    results, report = run_in(cwd, title, work, incident=incident)
    print_notices(notice for result in results for notice in with_stack_name(result.target.name, result.all_notices))
    print_report(report, output_format)
    problems = [problem for result in results for problem in with_stack_name(result.target.name, result.problems)]
    raise_if_any([*problems, *failed_fetches()])
