"""Adds and removes the fleet file's blocks. Every other line stays as it is."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from pathlib import Path

from nodeclass_provider.adapters.files.editing import locked
from nodeclass_provider.adapters.files.fleet_file import parse_fleet
from nodeclass_provider.adapters.files.text import BOM, read_as_saved, refuse_read_only, write_atomically
from nodeclass_provider.adapters.files.yaml_scalars import write_inline
from nodeclass_provider.adapters.files.yaml_splice import Layout, line_end_of, splice
from nodeclass_provider.adapters.files.yaml_tree import YamlNode
from nodeclass_provider.findings import NodeClassError
from nodeclass_provider.settings.blocks import Block

_KEY = "blocked"


def edit_blocks(path: Path, change: Callable[[Sequence[Block]], Sequence[Block]], *, dry_run: bool) -> bool:
    """Apply `change` to the file's blocks, and return whether they differ afterwards.

    `change` is called under the lock. It may drop blocks, and add some at the end.
    """
    with locked(path):
        saved = read_as_saved(path, field="")
        # YAML takes a lone CR for a line end too. Lines are edited by their LF.
        has_only_cr = "\r" in saved and "\n" not in saved
        text = re.sub(r"\r(?!\n)", "\n", saved.removeprefix(BOM))
        text += "" if text.endswith("\n") else line_end_of(text)
        file = parse_fleet(text, path)
        if (wanted := tuple(change(file.fleet.blocked))) == file.fleet.blocked:
            return False
        edited = _edited(text, file.root, file.fleet.blocked, wanted, path)
        try:
            is_right = parse_fleet(edited, path).fleet == file.fleet.model_copy(update={_KEY: wanted})
        except NodeClassError:
            is_right = False
        if not is_right:
            message = f"{path} is laid out so that its blocks cannot be changed without changing something else"
            hint = f"Nothing was written. Put `{_KEY}:` on a line of its own, with a `- ` line for each and no anchors."
            raise NodeClassError.of("", message, hint, code="fleet-file-uneditable", facts={"path": str(path)})
        refuse_read_only(path)
        if has_only_cr:
            edited = edited.replace("\n", "\r")
        if not dry_run:
            bom = BOM if saved.startswith(BOM) else ""
            write_atomically(path, (bom + edited).encode())
        return True


def _edited(text: str, root: YamlNode, old: Sequence[Block], wanted: Sequence[Block], path: Path) -> str:
    newline = line_end_of(text)

    def lines(blocks: Sequence[Block], indent: str) -> str:
        return "".join(f"{indent}- {write_inline(_plain(block))}{newline}" for block in blocks)

    if root.is_flow:
        return splice(text, root, root.value() | {_KEY: list(map(_plain, wanted))}, Layout(1, 1), source=str(path))
    margin = text[_line_start(text, root.start) : root.start]
    if _KEY not in root.entries:
        end = _line_end(text, root.end)
        return f"{text[:end]}{margin}{_KEY}:{newline}{lines(wanted, f'{margin}  ')}{text[end:]}"
    value = root.entries[_KEY][1]
    if value.is_flow or not value.items:
        end = _line_end(text, value.end)
        head = text[: value.start].rstrip(" ") + text[value.end : end]
        return head + lines(wanted, f"{margin}  ") + text[end:]

    dashes = [found.start() for found in re.finditer(r"(?m)^ *-(?=\s)", text)]
    starts = [max((dash for dash in dashes if dash < item.start), default=0) for item in value.items]
    end = _line_end(text, value.end)
    indent = text[starts[0] : text.index("-", starts[0])]
    text = text[:end] + lines([block for block in wanted if block not in old], indent) + text[end:]
    for start, item, block in reversed(list(zip(starts, value.items, old, strict=True))):
        if block not in wanted:
            text = text[:start] + text[_line_end(text, item.end) :]
    return text


def _plain(block: Block) -> dict[str, object]:
    return {key: value for key, value in block.to_plain().items() if value}


def _line_start(text: str, index: int) -> int:
    return text.rfind("\n", 0, index) + 1


def _line_end(text: str, end: int) -> int:
    """Return the index just past the line on which a value ends."""
    return text.index("\n", end - 1) + 1
