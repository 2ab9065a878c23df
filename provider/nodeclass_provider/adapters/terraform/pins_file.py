"""Reads and edits a workspace's pins: the variable `pins` in a JSON variables file. Other variables are kept."""

from __future__ import annotations

import os
import subprocess
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from nodeclass_provider.adapters.files.editing import as_json, load_json
from nodeclass_provider.adapters.files.text import BOM, is_present, read_as_saved
from nodeclass_provider.adapters.git import Repository
from nodeclass_provider.findings import NodeClassError

_CODE = "pins-file-invalid"
_NEW_FILE = '{\n  "pins": {}\n}\n'


def read_pins(path: Path) -> dict[str, object] | None:
    """Return the pins in a file, or None if the file does not exist yet."""
    _check_name(path)
    return _content(read_as_saved(path, field="pinsFile"), path)["pins"] if is_present(path) else None


def committed_pins(path: Path) -> list[tuple[str, dict[str, object]]]:
    """Return each commit of this branch that changed the file, newest first, with its pins. Outside git, none."""
    found = []
    with suppress(NodeClassError), Repository(path.parent, field="pinsFile") as repository:
        name = repository.relative(path.resolve())
        command = ["git", "log", "--first-parent", "--no-show-signature", "--format=%H", "--", f":(literal){name}"]
        log = subprocess.run(command, cwd=repository.root, capture_output=True, text=True, check=False)
        for commit in log.stdout.split():
            text = repository.read(f"{commit}:{name}")[2].decode(errors="replace")
            with suppress(NodeClassError):  # That commit may have deleted the file, or damaged it.
                found.append((commit, _content(text, path)["pins"]))
    return found


def text_with_pins(path: Path, changes: Mapping[str, object | None], elsewhere: Mapping[str, object]) -> str:
    """Return the file's text with these changes, where None removes a pin.

    A new file starts with the pins from `elsewhere`, as its variable will hide theirs.
    """
    _check_name(path)
    exists = is_present(path)
    # Terraform takes no byte order mark, so none is written back.
    text = read_as_saved(path, field="pinsFile").removeprefix(BOM) if exists else _NEW_FILE
    content = _content(text, path)
    pins = {**(content["pins"] if exists else elsewhere), **changes}
    return as_json(text, content | {"pins": {name: pin for name, pin in pins.items() if pin is not None}})


def _content(text: str, path: Path) -> dict[str, Any]:
    """Parse the file, and raise if it has no `pins`: were a truncated file taken as empty, every class would float."""
    content = load_json(text.removeprefix(BOM), os.path.relpath(path), code=_CODE)
    if not (isinstance(content, dict) and isinstance(content.get("pins"), dict)):
        message = f"{os.path.relpath(path)} {'has no map under the key pins' if text.strip() else 'is empty'}"
        hint = 'Restore it from git. A file without pins is {"pins": {}}.'
        raise NodeClassError.of("pinsFile", message, hint, code=_CODE, facts={"path": str(path)})
    # To the configuration, a null is no pin.
    return content | {"pins": {name: pin for name, pin in content["pins"].items() if pin is not None}}


def _check_name(path: Path) -> None:
    if path.suffix != ".json":
        message = f"{path.name} does not end in .json, so Terraform would not read it as JSON"
        hint = "Name it such as prod.pins.tfvars.json. List a file of pins in HCL under varFiles: they are copied in."
        raise NodeClassError.of("pinsFile", message, hint, code=_CODE, facts={"path": str(path)})
