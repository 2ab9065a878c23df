"""Reads a program's source without running it, to tell whether it only builds the classes in config."""

from __future__ import annotations

import ast
import os
import re
import tomllib
from contextlib import suppress
from pathlib import Path
from typing import Literal

from nodeclass_provider.adapters.git import Tree
from nodeclass_provider.adapters.pulumi.project import Project
from nodeclass_provider.findings import NodeClassError
from nodeclass_provider.settings.validation import dig

ProgramKind = Literal["config", "code", "missing"]

# Changes to the settings of these tools in pyproject.toml are known to be harmless.
_HARMLESS_TOOLS = ("black", "coverage", "isort", "mypy", "pyright", "pytest", "ruff")

# What even a program that only calls from_config() depends on.
DEPENDENCY_FILES = (
    *("requirements.txt", "constraints.txt", "pyproject.toml", "setup.py", "setup.cfg", ".python-version"),
    *("uv.lock", "uv.toml", "poetry.lock", "pdm.lock", "pylock.toml", "Pipfile", "Pipfile.lock"),
)

_FROM_CONFIG = re.compile(
    r"import pulumi(_nodeclass)?|from pulumi_nodeclass import from_config|from __future__ import annotations"
    r"|(\w+ = )?(pulumi_nodeclass\.)?from_config\(\)"
)

_INCLUDE = re.compile(r"(?:-[rc]|--requirement|--constraint)[ =]*(?P<path>\S+)")


def program_kind(project: Project, tree: Tree) -> ProgramKind:
    """Return "config" if the program provably only builds the classes in config, and otherwise "code" or "missing"."""
    settings = project.settings
    runtime = settings.get("runtime")
    if runtime == "yaml":
        resources = settings.get("resources")
        is_elsewhere = "main" in settings or "Main.yaml" in tree.names(project.root)
        is_plain = isinstance(resources, dict) and list(resources.values()) == [{"type": "nodeclass:NodeClasses"}]
        return "config" if is_plain and not is_elsewhere and "variables" not in settings else "code"
    if "python" not in (runtime, dig(runtime, "name")):
        return "code"
    main = Path(os.path.normpath(project.root / str(settings.get("main") or "")))
    try:
        text = tree.text(main if main.suffix == ".py" else main / "__main__.py")
    except NodeClassError:
        return "code"
    if text is None:
        return "code" if "main" in settings else "missing"
    return "config" if _only_builds_config(text) else "code"


def read_dependencies(tree: Tree, program_dir: Path, root: Path) -> dict[Path, object]:
    """Read the files under `root` that say which packages the program gets, nearest to the program first."""
    folders = [each for each in (program_dir, *program_dir.parents) if each.is_relative_to(root)]
    waiting = []
    for folder in folders:
        waiting += [folder / name for name in sorted(tree.names(folder)) if name in DEPENDENCY_FILES]
    found: dict[Path, object] = {}
    while waiting:
        path = waiting.pop(0)
        if path in found or not path.is_relative_to(root):
            continue
        try:
            found[path] = content = without_comments(path, tree.text(path) or "")
        except NodeClassError:
            continue  # ChangedFiles counts any change of a file that is not compared here.
        for line in content if isinstance(content, list) else ():
            if include := _INCLUDE.fullmatch(line):
                waiting.append(Path(os.path.normpath(path.parent / include["path"])))
    return found


def without_comments(path: Path, text: str) -> object:
    """Return what counts in a Python file or a list of dependencies. That is the whole text if it cannot be parsed."""
    if path.suffix == ".py":
        module = _parse_python(text)
        with suppress(RecursionError):
            return ast.dump(module) if module else text
        return text
    if path.suffix in (".toml", ".lock"):
        try:
            table = tomllib.loads(text)
        except tomllib.TOMLDecodeError:
            return text
        if isinstance(tools := table.setdefault("tool", {}), dict):
            table["tool"] = {name: each for name, each in tools.items() if name not in _HARMLESS_TOOLS}
        return table
    lines = (re.sub(r"(^|\s)#.*", "", line).strip() for line in text.splitlines())
    return [line for line in lines if line]


def _only_builds_config(source: str) -> bool:
    """Return whether a Python program calls `from_config()` with no arguments, and does nothing else."""
    if not (module := _parse_python(source)):
        return False
    body = module.body[1:] if ast.get_docstring(module) else module.body
    if not all(isinstance(each, ast.Import | ast.ImportFrom | ast.Assign | ast.Expr) for each in body):
        return False
    try:
        statements = [ast.unparse(each) for each in body]
    except RecursionError:
        return False
    return all(map(_FROM_CONFIG.fullmatch, statements)) and any(each.endswith("()") for each in statements)


def _parse_python(source: str) -> ast.Module | None:
    try:
        return ast.parse(source.encode())  # As bytes, so that a coding line counts as it does when Python runs it.
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return None
