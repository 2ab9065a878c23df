"""Writes the pins that a command has planned, and with `--render` their manifests. Every refusal comes first."""

from __future__ import annotations

import os
import shlex
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Protocol, runtime_checkable

from nodeclass_provider.adapters.files import manifests
from nodeclass_provider.adapters.files.manifests import Manifest
from nodeclass_provider.adapters.files.owner_files import is_retained, read_owner
from nodeclass_provider.adapters.files.writer import FileChange
from nodeclass_provider.commands.operations.environments import Workplace
from nodeclass_provider.findings import Finding, NodeClassError, gather_all
from nodeclass_provider.lifecycle.environment import Environment
from nodeclass_provider.lifecycle.manifests import with_images
from nodeclass_provider.lifecycle.pin import PinMove, PinPlan, Written
from nodeclass_provider.lifecycle.reading import Reading
from nodeclass_provider.lifecycle.render import with_new_pin
from nodeclass_provider.manifest.render import render_yaml
from nodeclass_provider.stored.owners import same_stack


@runtime_checkable
class WritesManifests(Environment, Protocol):
    """An environment whose manifest files are ours to write."""

    def locate(self, path: str) -> Path: ...

    def relative(self, path: Path) -> str: ...

    async def owner(self) -> str: ...

    async def manifest_folders(self) -> list[Path]: ...

    async def written_files(self) -> dict[str, Manifest]: ...

    async def why_kept(self, manifest: Path) -> str | None: ...

    async def strays(self) -> list[Finding]: ...


@dataclass(frozen=True)
class Job:
    stack: Environment
    plan: PinPlan
    reading: Reading | None = None
    """Needed to render."""


async def write(
    here: Workplace,
    jobs: Sequence[Job],
    *,
    render: bool,
    dry_run: bool,
    pins: bool = True,
    inputs: Sequence[Path] | None = None,
) -> list[Written]:
    """Write the jobs' pins and manifests, all or none. Without `pins`, those are written already.

    `inputs` are the files that the plans rest on, if that is not all that the command has read.
    """
    wanted = [await _manifests(job) if render else {} for job in jobs]
    refuse_shared_files([(job.stack.name, files.values()) for job, files in zip(jobs, wanted, strict=True)])
    changes: list[FileChange] = []
    changed = []
    for files in wanted:
        found = {path: manifests.check(file) for path, file in files.items()}
        changed.append([path for path in files if found[path] != "current"])
        changes += [change for path in files for change in manifests.changes_to_write(files[path], found[path])]
    # The pins come last. After a kill, the same command then finds them still to be moved, and finishes.
    pinning = [job for job in jobs if pins and job.plan.changes]
    changes += [FileChange(*await job.stack.with_pins(job.plan.changes)) for job in pinning]
    undo = here.writer.write(changes, dry_run=dry_run, inputs=inputs)
    if not dry_run:
        try:
            await gather_all(job.stack.check_pins(job.plan.changes) for job in pinning)
        except NodeClassError:
            here.writer.write(undo, inputs=inputs)
            raise
        for files in wanted:
            for file in files.values():
                manifests.keep_private(file)
    return [
        Written(
            job.stack.name,
            job.stack.pins_file,
            job.stack.deploy_command,
            replace(job.plan, notices=[*job.plan.notices, *(_not_rendered(job) if render else ())]),
            [_as_seen_from_here(job.stack, path) for path in paths],
            await job.stack.deploy_branch(),
            _option_of(job.stack),
            render,
        )
        for job, paths in zip(jobs, changed, strict=True)
    ]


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


def _option_of(environment: Environment) -> str:
    return shlex.join(shlex.split(environment.pin_command("-"))[2:-1])


def _as_seen_from_here(environment: Environment, path: str) -> str:
    """A path in the settings starts at the project, which for a fleet's environment is not where the user is."""
    if isinstance(environment, WritesManifests) and _option_of(environment).startswith("--env"):
        return os.path.relpath(environment.locate(path))
    return path


async def _manifests(job: Job) -> dict[str, Manifest]:
    reading, stack = job.reading, job.stack
    if not (reading and isinstance(stack, WritesManifests)):
        return {}
    files = {}
    for move in job.plan.moves:
        if path := reading.declared.classes[move.name].record.delivery.file:
            with reading.concerning(move.name):
                if reading.asked_program:
                    file = with_new_pin(reading, move, path)
                    files[path] = Manifest(stack.locate(path), str(file.text), file.owner, file.private, file.retain)
                else:
                    files[path] = await _with_other_images(stack, move, path)
    return files


async def _with_other_images(stack: WritesManifests, move: PinMove, path: str) -> Manifest:
    file = stack.locate(path)
    held, owner = manifests.read_manifest(file), read_owner(file)
    if not (held and owner and same_stack(owner, f"{await stack.owner()}/")):
        raise NodeClassError.of(
            "--render",
            f"{path} is {'not marked as written by this stack' if held else 'not there'}, "
            "and without the program only the images in a manifest can change",
            "Restore it and its owner file from git. Or run this without --render, and then `nodeclass render`.",
            code="render-needs-program",
        )
    assert move.settings and move.images
    return Manifest(file, render_yaml(with_images(held, move.settings, move.images)), owner, retain=is_retained(file))


def _not_rendered(job: Job) -> Iterator[Finding]:
    classes, moved = job.reading.declared.classes if job.reading else {}, {move.name for move in job.plan.moves}
    for name, found in classes.items():
        if found.record.delivery.file and moved & set(found.record.follows):
            message = "its manifest follows only once the program has run: run `nodeclass render`."
            yield Finding.warning("", message, code="render-needs-program", place=name)
        elif name in moved and found.record.object_name and not found.record.delivery.file:
            yield Finding.warning(
                "", "is delivered without a file, so nothing was rendered.", code="no-file", place=name
            )
