"""Finds and reads `nodeclass.yaml`. A file that cannot be read whole stops the run, as it may hold a block."""

from __future__ import annotations

import os
import re
import stat
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from nodeclass_provider.adapters.files.text import BOM, locate, read_as_saved
from nodeclass_provider.adapters.files.yaml_scalars import PULUMI_BOOLEANS
from nodeclass_provider.adapters.files.yaml_tree import Node, parse
from nodeclass_provider.model.blocks import Block
from nodeclass_provider.model.findings import NodeClassError, Problem
from nodeclass_provider.model.fleet import FLEET_FORMAT, Fleet
from nodeclass_provider.model.validation import keys_of, validate

FILE_NAME = "nodeclass.yaml"
VARIABLE = "NODECLASS_FLEET"

_OUR_KEY = re.compile(rf"""(?:^|[{{,])\s*["']?(?:{"|".join(keys_of(Fleet))})["']?\s*:""", re.MULTILINE)
_OF_KUBERNETES = re.compile(r"""(?:^|[{,])\s*["']?apiVersion["']?\s*:""", re.MULTILINE)
_ANY_KEY = re.compile(r"^[^#\n]*\w:", re.MULTILINE)


@dataclass(frozen=True)
class FleetFile:
    path: Path
    fleet: Fleet
    root: Node

    def locate(self, path: str) -> Path:
        return Path(os.path.normpath(locate(path, self.path.parent)))

    def error(self, problems: Iterable[Problem]) -> NodeClassError:
        """Each with the line of its field."""
        return _with_lines(self.path, self.root, problems)


def blocks_for(folder: Path) -> tuple[Block, ...]:
    """For the `Scope` of a program or a plan that runs in this folder."""
    return found.fleet.blocked if (found := find_fleet(folder)) else ()


def find_fleet(folder: Path) -> FleetFile | None:
    return read_fleet(path) if (path := find_fleet_path(folder)) else None


def find_fleet_path(folder: Path) -> Path | None:
    if named := os.environ.get(VARIABLE, "").strip():
        if not (path := locate(named).resolve()).is_file():
            hint = "Give the fleet file's whole path. Without it, nothing that it blocks would be held back."
            message = f"names {path}, which {'is not a file' if path.exists() else 'does not exist'}"
            raise NodeClassError.of(VARIABLE, message, hint, code="fleet-file-missing", facts={"path": str(path)})
        return path
    return next((path for each in _upwards(folder) if _is_ours(path := each / FILE_NAME)), None)


def _upwards(folder: Path) -> Iterator[Path]:
    """To the repository's root. A copy that has no `.git`, as in a container, has the same blocks."""
    start = folder.resolve()
    for each in (start, *start.parents):
        if each != start and each.exists() and each.stat().st_mode & stat.S_ISVTX:
            return  # Such as /tmp, where anybody could leave one.
        yield each
        if os.path.lexists(each / ".git"):
            return


def _is_ours(path: Path) -> bool:
    """Many projects have an EC2NodeClass or a chart's values under this name. An empty file is ours, cut short."""
    if not os.path.lexists(path):
        return False
    text = read_as_saved(path, field="").removeprefix(BOM)
    return not _OF_KUBERNETES.search(text) and bool(_OUR_KEY.search(text) or not _ANY_KEY.search(text))


def read_fleet(path: Path) -> FleetFile:
    return parse_fleet(read_as_saved(path, field="").removeprefix(BOM), path)


def parse_fleet(text: str, path: Path) -> FleetFile:
    roots = parse(text, booleans=PULUMI_BOOLEANS, source=str(path))
    root, *others = [each for each in roots if each.value() is not None] or [Node("mapping", 0, 0, 1)]
    if others:
        second = Problem("", "a second YAML document", "Remove the `---` above it.", code="yaml-invalid")
        raise _with_lines(path, others[0], [second])
    raw = root.value()
    try:
        if isinstance(raw, dict):
            if type(version := raw.get("format")) is int and version > FLEET_FORMAT:
                message = f"is {version}, and this release reads up to {FLEET_FORMAT}"
                raise NodeClassError.of("format", message, "Upgrade pulumi-nodeclass.", code="format-too-new")
            if version is None:
                hint = f"Start the file with `format: {FLEET_FORMAT}`, or restore it from git."
                raise NodeClassError.of("format", "is missing", hint, code="missing-setting")
            # A key with nothing under it is what removing the last entry by hand leaves.
            raw = {key: value for key, value in raw.items() if value is not None or key not in keys_of(Fleet)}
        return FleetFile(path, validate(Fleet, raw), root)
    except NodeClassError as error:
        raise _with_lines(path, root, error.problems) from None


def _with_lines(path: Path, root: Node, problems: Iterable[Problem]) -> NodeClassError:
    return NodeClassError(
        *(
            replace(p, place=f"{path}, line {line}", facts={**p.facts, "path": str(path), "line": line})
            for p in problems
            for line in [_line_of(root, p.field)]
        )
    )


def _line_of(node: Node, field: str) -> int:
    """Of the deepest part of that path that is written."""
    node, field = node.resolved, field.removeprefix(".")
    if (index := re.match(r"\[([0-9]+)\]", field)) and int(index[1]) < len(node.items):
        return _line_of(node.items[int(index[1])], field[index.end() :])
    for name in sorted(node.entries, key=len, reverse=True):
        if field == name:
            return node.entries[name][0].line
        if field.startswith((f"{name}.", f"{name}[")):
            return _line_of(node.entries[name][1], field[len(name) :])
    return node.line
