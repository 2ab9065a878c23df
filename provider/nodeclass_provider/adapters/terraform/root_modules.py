"""Finds the root modules that use the nodeclass provider, from their text alone."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from nodeclass_provider.adapters.files.fleet_file import DEFAULT_PINS_FILE, is_auto_loaded
from nodeclass_provider.adapters.terraform.pins_file import read_pins
from nodeclass_provider.findings import NodeClassError

CONFIGURATION_SUFFIXES = (".tf", ".tofu", ".tf.json", ".tofu.json")

# Strings are matched too, so that the `//` of a URL starts no comment.
_STRING_OR_COMMENT = re.compile(r'("(?:[^"\\\n]|\\.)*")|(?:#|//)[^\n]*|/\*.*?\*/', re.DOTALL)
_USES_US = re.compile(r'pulumi-nodeclass|\bprovider"?[\s:{]+"nodeclass"|\b(?:data|resource)"?[\s:{]+"nodeclass_')
_LOCAL_SOURCE = re.compile(r'\bsource"?\s*[=:]\s*"(\.\.?/[^"]*)"')
_ONLY_IN_ROOTS = re.compile(r'\b(?:provider|backend)\s+"|\bcloud\s*\{|"(?:provider|backend|cloud)"\s*:\s*[{\[]')


@dataclass(frozen=True)
class Workspace:
    """One workspace of a root module, with the files that seem to be its own."""

    folder: Path
    name: str = "default"
    pins_file: Path | None = None
    """None stands for the default."""
    var_files: tuple[Path, ...] = ()


def root_modules(files: Iterable[Path]) -> list[Path]:
    """Return the folders of these configuration files that use us, and that no other one calls as a module."""
    texts: dict[Path, str] = {}
    for file in files:
        with suppress(OSError):  # Such as an editor's lock, which is a link to nothing.
            text = _STRING_OR_COMMENT.sub(lambda found: found[1] or "", file.read_text(errors="replace"))
            texts[file.parent] = f"{texts.get(file.parent, '')}\n{text}"
    calls = {
        folder: {Path(os.path.normpath(folder / source)) for source in _LOCAL_SOURCE.findall(text)}
        for folder, text in texts.items()
    }
    called = {module for modules in calls.values() for module in modules}
    return [
        folder
        for folder, text in texts.items()
        if folder not in called
        and (_ONLY_IN_ROOTS.search(text) or (folder / ".terraform.lock.hcl").exists())
        and any(_USES_US.search(texts.get(module, "")) for module in _with_called_modules(folder, calls))
    ]


def _with_called_modules(folder: Path, calls: Mapping[Path, set[Path]]) -> list[Path]:
    found = [folder]
    # The loop adds each module's calls to the list that it walks.
    for module in found:
        found += calls.get(module, set()).difference(found)
    return found


def workspaces_in(folder: Path) -> list[Workspace]:
    """Return the workspaces that a root module's local state shows, or else its default one."""
    names = sorted(path.name for path in folder.glob("terraform.tfstate.d/*") if path.is_dir())
    pins_files = list(_pins_files(folder))
    if not names:
        # A second file of pins would hide the first, or be hidden by it.
        has_own = len(pins_files) == 1 and pins_files[0].name != DEFAULT_PINS_FILE
        return [Workspace(folder, pins_file=pins_files[0] if has_own else None)]
    if (folder / "terraform.tfstate").exists():
        names.insert(0, "default")
    workspaces = []
    for name in names:
        own = [path for path in (folder / f"{name}.tfvars", folder / f"{name}.tfvars.json") if path.is_file()]
        workspaces.append(Workspace(folder, name, folder / f"{name}.pins.tfvars.json", tuple(own)))
    return workspaces


def unused_variables_files(folder: Path, workspaces: Iterable[Workspace]) -> list[Path]:
    """Return the variables files in a root module that neither Terraform nor one of these workspaces would load."""
    used = {path for each in workspaces for path in (each.pins_file, *each.var_files)}
    found = sorted([*folder.glob("*.tfvars"), *folder.glob("*.tfvars.json")])
    return [
        path for path in found if path not in used and not is_auto_loaded(f"{path.name.removesuffix('.json')}.json")
    ]


def _pins_files(folder: Path) -> Iterator[Path]:
    for path in sorted(folder.glob("*.tfvars.json")):
        with suppress(NodeClassError):
            if read_pins(path) is not None:
                yield path
