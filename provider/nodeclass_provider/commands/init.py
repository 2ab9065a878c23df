"""`nodeclass init`."""

from __future__ import annotations

import os
import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

import click

from nodeclass_provider.adapters.files.fleet_file import FILE_NAME, VARIABLE, find_fleet_path, parse_fleet
from nodeclass_provider.adapters.files.text import read_text, write_atomically
from nodeclass_provider.adapters.files.yaml_scalars import write_inline
from nodeclass_provider.adapters.pulumi.config import NAMESPACE
from nodeclass_provider.adapters.pulumi.project import PROJECT_FILES, Project
from nodeclass_provider.adapters.terraform.root_modules import (
    CONFIGURATION_SUFFIXES,
    Workspace,
    root_modules,
    unused_variables_files,
    workspaces_in,
)
from nodeclass_provider.commands.documentation import Documentation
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

_Entry = tuple[str, dict[str, object]]
"""An environment's name, and its keys in the fleet file."""

_WAVES = """
# `nodeclass promote --waves` pins in each wave what the whole wave before has run for its soak.
# waves:
#   - {environments: [staging], soak: 2d}
#   - {environments: ["prod-*"]}
"""


_JSON_KEYS = {
    "file": "The fleet file's path.",
    "environments": "The names of its environments.",
}


@click.command()
@Documentation(json_keys=_JSON_KEYS)
@dry_run_option
@format_option
@cwd_option
def init(dry_run: bool, output_format: Format, cwd: Path) -> None:
    """Run it at the repository's root. It writes nodeclass.yaml with an environment for each Pulumi stack and Terraform
    workspace that uses pulumi-nodeclass. Waves and blocks need that file.

    \f
    It never overwrites a file. [Settings](settings.md#the-fleet-file) has the file's keys.
    """
    path, fleet, notices = _write_fleet_file(cwd, dry_run=dry_run)
    print_notices(notices)
    print_report(init_report(os.path.relpath(path), fleet, dry_run=dry_run), output_format)


def _write_fleet_file(folder: Path, *, dry_run: bool) -> tuple[Path, Fleet, list[Finding]]:
    """Write a fleet file of the stacks and root modules under a folder. Return its path, its fleet and any notices."""
    folder = folder.resolve()
    if os.path.lexists(path := find_fleet_path(folder) or folder / FILE_NAME):
        hint = f"Edit it. If it is not a fleet file, run this in a folder above it, or name another file in {VARIABLE}."
        raise NodeClassError.of("", f"{path} exists already", hint, code="fleet-file-exists")
    stacks: list[tuple[Project, str]] = []
    others: list[str] = []
    unread: list[OSError] = []
    files = list(_files(folder, unread.append))
    for project in map(Project.find, dict.fromkeys(file.parent for file in files if file.name in PROJECT_FILES)):
        own = [(project, stack) for stack in project.configured_stacks()]
        if _uses_nodeclass(project):
            stacks += own
        else:
            others.append(project.root.relative_to(folder).as_posix())
    roots = root_modules(file for file in files if file.name.endswith(CONFIGURATION_SUFFIXES))
    workspaces = [workspace for root in roots for workspace in workspaces_in(root)]
    if not (stacks or workspaces):
        message = (
            f"no Pulumi project with a stack file, and no Terraform root module, under {folder} uses pulumi-nodeclass"
        )
        hint = f"Run this at the repository's root. Or write {FILE_NAME} by hand, starting with `format: 1`."
        raise NodeClassError.of("", message, hint, code="no-project")

    text = _fleet_text([*_stack_entries(folder, stacks), *_workspace_entries(folder, workspaces)])
    fleet = parse_fleet(text, path).fleet
    if not dry_run:
        write_atomically(path, text.encode())
    notices = []
    if others:
        message = f"these projects do not use pulumi-nodeclass, and were left out: {', '.join(others)}."
        notices.append(Finding.note("", message, code="not-in-fleet"))
    if unread:
        names = ", ".join(os.path.relpath(error.filename, folder) for error in unread)
        message = (
            f"these folders cannot be read, and were left out: {names}. Add their stacks by hand, if they have any."
        )
        notices.append(Finding.warning("", message, code="not-in-fleet"))
    if unused := [file for root in roots for file in unused_variables_files(root, workspaces)]:
        names = ", ".join(os.path.relpath(file, folder) for file in unused)
        message = (
            f"no environment uses these variables files: {names}. List each under its environment's varFiles, "
            "and add an environment for each workspace that only a remote backend knows."
        )
        notices.append(Finding.warning("", message, code="not-in-fleet"))
    return path, fleet, notices


def _fleet_text(entries: Sequence[_Entry]) -> str:
    """Return the new file. A name that is taken gets a number."""
    taken: set[str] = set()
    text = f"format: {FLEET_FORMAT}\n\n# `context: NAME` links an environment to its cluster.\nenvironments:\n"
    for wanted, entry in entries:
        name, number = wanted, 1
        while name in taken:
            number += 1
            name = f"{wanted}-{number}"
        taken.add(name)
        text += f"  {write_inline(name)}: {write_inline(entry)}\n"
    return text + _WAVES


def _stack_entries(folder: Path, stacks: Sequence[tuple[Project, str]]) -> Iterator[_Entry]:
    """Yield each stack's entry. A stack's name that several projects have gets its project's name in front."""
    counts = Counter(stack for _, stack in stacks)
    for project, stack in stacks:
        name = stack if counts[stack] == 1 else f"{project.name}-{stack}"
        yield name, {"pulumi": project.root.relative_to(folder).as_posix(), "stack": stack}


def _workspace_entries(folder: Path, workspaces: Sequence[Workspace]) -> Iterator[_Entry]:
    """Yield each workspace's entry, under the shortest end of its path that no other one has."""

    def relative(path: Path) -> str:
        return path.relative_to(folder).as_posix()

    paths = [each.folder.parts if each.name == "default" else (*each.folder.parts, each.name) for each in workspaces]
    for workspace, parts in zip(workspaces, paths, strict=True):
        length = 1
        while any(other != parts and other[-length:] == parts[-length:] for other in paths):
            length += 1
        name = re.sub(r"[^A-Za-z0-9_.]+", "-", "-".join(parts[-length:])).strip("-.") or "root"
        entry: dict[str, object] = {"terraform": relative(workspace.folder)}
        if workspace.name != "default":
            entry["workspace"] = workspace.name
        if workspace.var_files:
            entry["varFiles"] = [relative(path) for path in workspace.var_files]
        if workspace.pins_file:
            entry["pinsFile"] = relative(workspace.pins_file)
        yield name, entry


def _files(folder: Path, on_error: Callable[[OSError], None]) -> Iterator[Path]:
    """Yield the files under a folder, leaving out hidden folders, dependencies and other repositories."""
    for current, folders, files in os.walk(folder, onerror=on_error):
        folders[:] = sorted(
            name
            for name in folders
            if not (name.startswith(".") or name in _NOT_SEARCHED or Path(current, name, ".git").exists())
        )
        yield from (Path(current, name) for name in sorted(files))


def _uses_nodeclass(project: Project) -> bool:
    """Tell whether the project's config names us, or its program imports or requires us."""
    config = [project.file, *map(project.stack_file, project.configured_stacks())]
    code = [file for pattern in ("*.py", "requirements*.txt", "*.toml") for file in project.program_dir.glob(pattern)]
    return any(NAMESPACE in read_text(file, field="") for file in config) or any(
        word in file.read_bytes() for file in code for word in (b"pulumi_nodeclass", b"pulumi-nodeclass")
    )


def init_report(file: str, fleet: Fleet, *, dry_run: bool) -> Document:
    rows = [
        [name, entry.pulumi or str(entry.terraform), entry.stack or entry.workspace or "default"]
        for name, entry in fleet.environments.items()
    ]
    summary = [
        Line(f"Wrote {file}."),
        Line("Next: run `nodeclass status --all`, put the environments in waves, and commit."),
    ]
    return Document(
        "Fleet file",
        [Section("", [Table(["Environment", "Folder", "Stack or workspace"], rows)])],
        {"dryRun": dry_run, "file": file, "environments": list(fleet.environments)},
        [dry_run_line([file])] if dry_run else summary,
    )
