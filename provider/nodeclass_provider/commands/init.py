"""`nodeclass init`."""

from __future__ import annotations

import os
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

import click

from nodeclass_provider.adapters.files.fleet_file import FILE_NAME, VARIABLE, find_fleet_path, parse_fleet
from nodeclass_provider.adapters.files.text import read_text, write_atomically
from nodeclass_provider.adapters.files.yaml_scalars import write_inline
from nodeclass_provider.adapters.pulumi.config import NAMESPACE
from nodeclass_provider.adapters.pulumi.project import PROJECT_FILES, Project
from nodeclass_provider.commands.options import (
    cwd_option,
    dry_run_option,
    format_option,
    print_notices,
    print_report,
)
from nodeclass_provider.commands.pin_report import dry_run_line
from nodeclass_provider.findings import Finding, NodeClassError
from nodeclass_provider.output import Document, Format, Line, Section, Table
from nodeclass_provider.settings.fleet import FLEET_FORMAT, Fleet

_NOT_SEARCHED = {"node_modules", "venv", "site-packages", "__pycache__"}

_WAVES = """
# `nodeclass promote --waves` pins in each wave what the whole wave before has run for its soak.
# waves:
#   - {environments: [staging], soak: 2d}
#   - {environments: ["prod-*"]}
"""


@click.command()
@dry_run_option
@format_option
@cwd_option
def init(dry_run: bool, output_format: Format, cwd: Path) -> None:
    path, fleet, notices = _write_fleet_file(cwd, dry_run=dry_run)
    print_notices(notices)
    print_report(init_report(os.path.relpath(path), fleet, dry_run=dry_run), output_format)


def _write_fleet_file(folder: Path, *, dry_run: bool) -> tuple[Path, Fleet, list[Finding]]:
    """Write a fleet file that lists the stacks under a folder. Return its path, its fleet and what was left out."""
    folder = folder.resolve()
    if os.path.lexists(path := find_fleet_path(folder) or folder / FILE_NAME):
        hint = f"Edit it. If it is no fleet file, run this in a folder above it, or name another file in {VARIABLE}."
        raise NodeClassError.of("", f"{path} exists already", hint, code="fleet-file-exists")
    stacks: list[tuple[Project, str]] = []
    others: list[str] = []
    unread: list[OSError] = []
    for project in _projects(folder, unread.append):
        own = [(project, stack) for stack in project.configured_stacks()]
        if _uses_nodeclass(project):
            stacks += own
        else:
            others.append(project.root.relative_to(folder).as_posix())
    if not stacks:
        message = f"no Pulumi project under {folder} has a stack file and uses pulumi-nodeclass"
        hint = f"Run this at the repository's root. Or write {FILE_NAME} by hand, starting with `format: 1`."
        raise NodeClassError.of("", message, hint, code="no-project")

    text = _fleet_text(folder, stacks)
    fleet = parse_fleet(text, path).fleet
    if not dry_run:
        write_atomically(path, text.encode())
    notices = []
    if others:
        message = f"left out, as nothing in them names nodeclass: {', '.join(others)}."
        notices.append(Finding.note("", message, code="not-in-fleet"))
    if unread:
        names = ", ".join(os.path.relpath(error.filename, folder) for error in unread)
        message = f"left out, as they cannot be searched: {names}. Add their stacks by hand, if they have any."
        notices.append(Finding.warning("", message, code="not-in-fleet"))
    return path, fleet, notices


def _fleet_text(folder: Path, stacks: Sequence[tuple[Project, str]]) -> str:
    """Return the new file. A stack's name that several projects have gets its project's name in front."""
    counts = Counter(stack for _, stack in stacks)
    taken: Counter[str] = Counter()
    text = f"format: {FLEET_FORMAT}\n\n# `context: NAME` links an environment to its cluster.\nenvironments:\n"
    for project, stack in stacks:
        name = stack if counts[stack] == 1 else f"{project.name}-{stack}"
        taken[name] += 1
        if taken[name] > 1:
            name += f"-{taken[name]}"
        entry = {"pulumi": project.root.relative_to(folder).as_posix(), "stack": stack}
        text += f"  {write_inline(name)}: {write_inline(entry)}\n"
    return text + _WAVES


def _projects(folder: Path, on_error: Callable[[OSError], None]) -> Iterator[Project]:
    """Yield the Pulumi projects under a folder, leaving out hidden folders, dependencies and other repositories."""
    for current, folders, files in os.walk(folder, onerror=on_error):
        folders[:] = sorted(
            name
            for name in folders
            if not (name.startswith(".") or name in _NOT_SEARCHED or Path(current, name, ".git").exists())
        )
        if set(files) & set(PROJECT_FILES):
            yield Project.find(Path(current))


def _uses_nodeclass(project: Project) -> bool:
    """Tell whether the project's config names us, or its program imports or requires us."""
    config = [project.file, *map(project.stack_file, project.configured_stacks())]
    code = [file for pattern in ("*.py", "requirements*.txt", "*.toml") for file in project.program_dir.glob(pattern)]
    return any(NAMESPACE in read_text(file, field="") for file in config) or any(
        word in file.read_bytes() for file in code for word in (b"pulumi_nodeclass", b"pulumi-nodeclass")
    )


def init_report(file: str, fleet: Fleet, *, dry_run: bool) -> Document:
    rows = [[name, str(entry.pulumi), str(entry.stack)] for name, entry in fleet.environments.items()]
    summary = [
        Line(f"Wrote {file}."),
        Line("Next: run `nodeclass status --all`, put the environments in waves, and commit."),
    ]
    return Document(
        "A fleet file",
        [Section("", [Table(["Environment", "Project", "Stack"], rows)])],
        {"dryRun": dry_run, "file": file, "environments": list(fleet.environments)},
        [dry_run_line([file])] if dry_run else summary,
    )
