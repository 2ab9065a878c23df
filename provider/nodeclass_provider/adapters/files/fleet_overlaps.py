"""Finds environments of a fleet file that lead to one stack, one workspace or one file of pins.

A pin that is written for one of them would reach the other too, past its wave's soak and hold. It also finds a
file of pins that its workspace would not load.
"""

from __future__ import annotations

import os
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator
from pathlib import Path

from nodeclass_provider.adapters.files.fleet_file import FleetFile, is_auto_loaded
from nodeclass_provider.findings import Finding
from nodeclass_provider.settings.fleet import EnvironmentEntry

StackFile = Callable[[Path, str], Path | None]
"""Gives the config file of a stack in a project's folder, or None if that project cannot be opened."""


def identity_of(file: FleetFile, name: str) -> tuple[Path, str]:
    """Return the folder and the stack or workspace that an entry leads to. It is the environment's `identity`."""
    entry = file.fleet.environments[name]
    if entry.pulumi:
        return _real(file, entry.pulumi), (entry.stack or name).rpartition("/")[2]
    return _real(file, entry.terraform or ""), entry.workspace or "default"


def overlaps_in(file: FleetFile, stack_file: StackFile) -> dict[str, Finding]:
    """Return, by environment, what it shares with another, or that its pins are in the wrong folder."""
    overlaps: dict[str, Finding] = {}
    for names, shared, hint in (*_same_targets(file), *_same_pins(file, stack_file)):
        message = f"{' and '.join(names)} {shared}"
        problem = Finding(f"environments.{names[-1]}", message, hint, code="conflicting-settings")
        for name in names:
            overlaps.setdefault(name, problem)
    for name, problem in _misplaced_pins(file):
        overlaps.setdefault(name, problem)
    return overlaps


def _misplaced_pins(file: FleetFile) -> Iterator[tuple[str, Finding]]:
    """Yield each environment whose pins file is named for Terraform to load, and is outside its root module."""
    for name, entry in file.fleet.environments.items():
        if not (entry.terraform and entry.pins_file and is_auto_loaded(entry.pins_file)):
            continue
        path = file.locate(entry.pins_file)
        if _real(file, path.parent) != _real(file, entry.terraform):
            message = f"{entry.pins_file} is outside {entry.terraform}, so a plan there would not load it"
            hint = (
                f"Paths start at the fleet file: write {Path(entry.terraform, path.name)}, and move the file there. "
                "For a file that you pass with -var-file, choose a name such as prod.pins.tfvars.json."
            )
            yield name, Finding(f"environments.{name}.pinsFile", message, hint, code="pins-file-invalid")


def _same_targets(file: FleetFile) -> Iterator[tuple[list[str], str, str]]:
    names_by_target: dict[Hashable, list[str]] = defaultdict(list)
    for name, entry in file.fleet.environments.items():
        # A script of the user's own may choose another backend for the same folder.
        script = entry.command if Path(entry.command or "tofu").stem not in ("tofu", "terraform") else None
        names_by_target[identity_of(file, name), bool(entry.pulumi), script].append(name)
    for names in names_by_target.values():
        if len(names) > 1:
            folder, target = identity_of(file, names[0])
            kind = "stack" if file.fleet.environments[names[0]].pulumi else "workspace"
            yield names, f"lead to the same {kind}, {target} in {folder}", f"Keep one entry for each {kind}."


def _same_pins(file: FleetFile, stack_file: StackFile) -> Iterator[tuple[list[str], str, str]]:
    written: list[Path] = []
    readers: dict[Path, list[str]] = defaultdict(list)
    for name, entry in file.fleet.environments.items():
        pins: Path | None = None
        if entry.pulumi:
            pins = stack_file(file.locate(entry.pulumi), entry.stack or name)
        elif entry.pins_file:
            pins = file.locate(entry.pins_file)
        if pins:
            written.append(_real(file, pins))
        for path in {_real(file, each) for each in (pins, *_other_variables(file, entry)) if each}:
            readers[path].append(name)
    for path in written:
        if len(readers[path]) > 1:
            hint = "Give each environment a file of pins that no other one reads."
            yield readers[path], f"would take their pins from the same file, {path}", hint


def _other_variables(file: FleetFile, entry: EnvironmentEntry) -> Iterator[Path]:
    """Yield the files beside its own `pinsFile` from which a workspace would take pins."""
    yield from map(file.locate, entry.var_files)
    if not entry.terraform or (entry.pins_file and not is_auto_loaded(entry.pins_file)):
        return
    # Terraform loads these by itself, in every workspace of the folder. Only -var-file overrides them.
    for other in file.fleet.environments.values():
        if other.pins_file and is_auto_loaded(other.pins_file):
            path = file.locate(other.pins_file)
            if _real(file, path.parent) == _real(file, entry.terraform):
                yield path


def _real(file: FleetFile, path: str | Path) -> Path:
    return Path(os.path.realpath(file.locate(str(path))))
