"""Completes the values of options in the shell. It reads only files, and an unreadable file offers nothing."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from pathlib import Path

import click

from nodeclass_provider.adapters.files.fleet_file import find_fleet
from nodeclass_provider.adapters.pulumi.project import Project
from nodeclass_provider.findings import NodeClassError

Names = Callable[[Path], Iterable[str]]
Completer = Callable[[click.Context, click.Parameter, str], list[str]]


def stacks(folder: Path) -> Iterable[str]:
    return Project.find(folder).configured_stacks()


def environments(folder: Path) -> Iterable[str]:
    return file.fleet.environments if (file := find_fleet(folder)) else ()


def blocks(folder: Path) -> Iterable[str]:
    return [block.subject for block in file.fleet.blocked] if (file := find_fleet(folder)) else ()


def offering(*sources: Names) -> Completer:
    """Return a completer that offers the names from all these sources."""

    def complete(context: click.Context, _parameter: click.Parameter, typed: str) -> list[str]:
        names: list[str] = []
        for source in sources:
            try:
                names += source(context.params.get("cwd") or Path())
            except NodeClassError:
                continue
        return [name for name in dict.fromkeys(names) if name.startswith(typed)]

    return complete
