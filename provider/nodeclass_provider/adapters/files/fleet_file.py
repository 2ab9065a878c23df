"""Finds and reads `nodeclass.yaml`. A file that cannot be read whole stops the run, as it may hold a block."""

from __future__ import annotations

import os
import re
import stat
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from nodeclass_provider.adapters.files.fleet_keys import is_fleet_text
from nodeclass_provider.adapters.files.text import BOM, MAX_FILE_BYTES, locate, read_as_saved
from nodeclass_provider.adapters.files.yaml_scalars import PULUMI_BOOLEANS
from nodeclass_provider.adapters.files.yaml_tree import YamlNode, parse
from nodeclass_provider.findings import Finding, NodeClassError
from nodeclass_provider.settings.blocks import Block
from nodeclass_provider.settings.fleet import FLEET_FORMAT, Fleet
from nodeclass_provider.settings.validation import keys_of, validate

FILE_NAME = "nodeclass.yaml"
VARIABLE = "NODECLASS_FLEET"
DEFAULT_PINS_FILE = "nodeclass.auto.tfvars.json"

_SIMILAR_NAME = re.compile(r"[._ ]?node[-_ ]?class(es)?(\.(ya?ml|json|txt))+ ?", re.IGNORECASE)


@dataclass(frozen=True)
class FleetFile:
    path: Path
    fleet: Fleet
    root: YamlNode

    def locate(self, path: str) -> Path:
        return Path(os.path.normpath(locate(path, self.path.parent)))

    def error(self, problems: Iterable[Finding]) -> NodeClassError:
        """Return an error in which each finding names the line of its field."""
        return _with_lines(self.path, self.root, problems)


def blocks_for(folder: Path) -> tuple[Block, ...]:
    """Return the blocks that hold in this folder, which are those of all its fleet files."""
    return tuple(dict.fromkeys(block for path in find_fleet_paths(folder) for block in read_fleet(path).fleet.blocked))


def find_fleet(folder: Path) -> FleetFile | None:
    return read_fleet(path) if (path := find_fleet_path(folder)) else None


def find_fleet_path(folder: Path) -> Path | None:
    """Return the file whose environments a command uses: the named one, or the nearest in this repository."""
    found = find_fleet_paths(folder)
    if named := _named_path():
        return named
    for each in _upwards(folder):
        if each / FILE_NAME in found:
            return each / FILE_NAME
        if _is_repository(each):
            break
    return None


def find_fleet_paths(folder: Path) -> list[Path]:
    """Return those of `fleet_paths` that hold a fleet file, or what may be a damaged one."""
    named = _named_path()
    if named and not named.is_file():
        hint = "Give the fleet file's whole path. Without it, nothing that it blocks would be held back."
        message = f"names {named}, which {'is not a file' if named.exists() else 'does not exist'}"
        raise NodeClassError.of(VARIABLE, message, hint, code="fleet-file-missing", facts={"path": str(named)})
    found = [path for path in fleet_paths(folder) if path == named or _may_be_ours(path)]
    for each in _upwards(folder):
        _refuse_similar_names(each, found)
    return found


def fleet_paths(folder: Path) -> list[Path]:
    """Return every path where a fleet file is looked for, present or not: the named one, then the nearest first."""
    paths = [each / FILE_NAME for each in _upwards(folder)]
    if named := _named_path():
        paths.insert(0, named)
    return list(dict.fromkeys(paths))


def fleet_in(text: str, path: Path) -> FleetFile | None:
    """Parse a fleet file, or return None for another tool's file. One that may be ours and is invalid raises."""
    text = text.removeprefix(BOM)
    return None if is_fleet_text(text) is False else parse_fleet(text, path)


def _may_be_ours(path: Path) -> bool:
    """Return whether a file is there that is not another tool's. One with no keys may be ours, cut short."""
    return os.path.lexists(path) and is_fleet_text(read_as_saved(path, field="").removeprefix(BOM)) is not False


def _named_path() -> Path | None:
    named = os.environ.get(VARIABLE, "").strip()
    return locate(named).resolve() if named else None


def _upwards(folder: Path) -> list[Path]:
    """List the folder and those above it, up to the root of the outermost repository.

    So a submodule obeys the repository that holds it. A copy with no `.git`, as in a container, has the same blocks.
    """
    start = folder.resolve()
    folders: list[Path] = []
    for each in (start, *start.parents):
        if each != start and each.exists() and each.stat().st_mode & stat.S_ISVTX:
            break  # Such as /tmp, where anybody could leave one.
        folders.append(each)
        if _is_linked_work_tree(each):
            break  # The checkout around it is another branch of the same repository.
    roots = [index for index, each in enumerate(folders) if _is_repository(each)]
    return folders[: roots[-1] + 1] if roots else folders


def _is_repository(folder: Path) -> bool:
    return os.path.lexists(folder / ".git")


def _is_linked_work_tree(folder: Path) -> bool:
    """Return whether `git worktree add` made this folder. Its `.git` is a file, as a submodule's is."""
    if not os.path.isfile(folder / ".git"):  # noqa: PTH113 (never raises)
        return False
    git_folder = read_as_saved(folder / ".git", field="").removeprefix("gitdir:").strip()
    return Path(git_folder).parent.name == "worktrees"


def _refuse_similar_names(folder: Path, found: Sequence[Path]) -> None:
    """Stop at a fleet file that nothing reads because its name is slightly off, as its blocks would not hold."""
    try:
        names = sorted(os.listdir(folder))  # noqa: PTH208 (only the names are needed)
    except OSError:
        names = ["nodeclass.yml", f".{FILE_NAME}"]  # A folder that cannot be listed may still let its files be read.
    for name in names:
        if name == FILE_NAME or not _SIMILAR_NAME.fullmatch(name):
            continue
        path = folder / name
        if not os.path.isfile(path) or any(map(path.samefile, found)):  # noqa: PTH113 (never raises)
            continue
        if is_fleet_text(_ascii_of(path)):
            message = f"{path} looks like a fleet file, but only {FILE_NAME} is read, so its blocks would not hold"
            hint = f"Rename it to {FILE_NAME}, or move what it holds into that file, or name it in {VARIABLE}."
            raise NodeClassError.of("", message, hint, code="fleet-file-missing", facts={"path": str(path)})


def _ascii_of(path: Path) -> str:
    """Read enough of a file to tell its keys, in any encoding. Another tool's file need not be UTF-8."""
    try:
        with path.open("rb") as file:
            return file.read(MAX_FILE_BYTES).decode("ascii", errors="ignore").replace("\0", "")
    except OSError as error:
        message = f"cannot read {path}, which may be a fleet file: {error.strerror}"
        hint = "Check its permissions, or rename it."
        raise NodeClassError.of("", message, hint, code="file-unreadable", facts={"path": str(path)}) from None


def read_fleet(path: Path) -> FleetFile:
    return parse_fleet(read_as_saved(path, field="").removeprefix(BOM), path)


def parse_fleet(text: str, path: Path) -> FleetFile:
    roots = parse(text, booleans=PULUMI_BOOLEANS, source=str(path))
    root, *others = [each for each in roots if each.value() is not None] or [YamlNode("mapping", 0, 0, 1)]
    if others:
        second = Finding("", "a second YAML document", "Remove the `---` above it.", code="yaml-invalid")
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
        return FleetFile(path, _with_default_pins_files(validate(Fleet, raw)), root)
    except NodeClassError as error:
        raise _with_lines(path, root, error.problems) from None


def is_auto_loaded(variables_file: str) -> bool:
    """Return whether Terraform loads a JSON variables file of this name by itself, if it is in the root module."""
    return f"/{variables_file}".endswith((".auto.tfvars.json", "/terraform.tfvars.json"))


def _with_default_pins_files(fleet: Fleet) -> Fleet:
    """Give the default `pinsFile` to each default workspace that names none and has its folder to itself.

    Every workspace of a folder loads that file, so environments that share a folder must name their own.
    """
    entries = dict(fleet.environments)
    uses = Counter(os.path.normpath(entry.terraform) for entry in entries.values() if entry.terraform)
    for name, entry in fleet.environments.items():
        if not entry.terraform or entry.pins_file or entry.workspace not in (None, "default"):
            continue
        if uses[os.path.normpath(entry.terraform)] == 1:
            entries[name] = entry.model_copy(update={"pins_file": f"{entry.terraform}/{DEFAULT_PINS_FILE}"})
    return fleet.model_copy(update={"environments": entries})


def _with_lines(path: Path, root: YamlNode, problems: Iterable[Finding]) -> NodeClassError:
    located = []
    for problem in problems:
        line = _line_of(root, problem.field)
        facts = {**problem.facts, "path": str(path), "line": line}
        located.append(replace(problem, place=f"{path}, line {line}", facts=facts))
    return NodeClassError(*located)


def _line_of(node: YamlNode, field: str) -> int:
    """Return the line of the deepest part of a field's path that the file has."""
    node, field = node.resolved, field.removeprefix(".")
    if (index := re.match(r"\[([0-9]+)\]", field)) and int(index[1]) < len(node.items):
        return _line_of(node.items[int(index[1])], field[index.end() :])
    for name in sorted(node.entries, key=len, reverse=True):
        if field == name:
            return node.entries[name][0].line
        if field.startswith((f"{name}.", f"{name}[")):
            return _line_of(node.entries[name][1], field[len(name) :])
    return node.line
