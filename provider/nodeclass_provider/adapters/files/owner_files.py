"""Reads and writes the hidden file beside a manifest that names the resource which writes it. It is a stored format.

The manifest itself names no stack, so it is the same wherever it was made.
"""

from __future__ import annotations

import re
from pathlib import Path

from nodeclass_provider.adapters.files.text import is_present, read_text, refuse_conflict_markers
from nodeclass_provider.findings import NodeClassError
from nodeclass_provider.stored.owners import has_organisation, same_stack

# Version 1 has a mark without an organisation, and version 2 a mark with one. Version 3 has further lines.
_NEWEST_VERSION = 3
_RETAINED = "retain: true"
_LINE = re.compile(r"pulumi-nodeclass-owner/(?P<version>[0-9]{1,9}) (?P<mark>.*)", re.DOTALL)
_MARK = re.compile(r"[^/\n]+(/[^/\n]+){2,3}")
_FILE_NAME = re.compile(r"\.(?P<manifest>.+)\.owner")


def owner_file(manifest: Path) -> Path:
    return manifest.with_name(f".{manifest.name}.owner")


def manifest_of(file: Path) -> Path | None:
    """Return the manifest that an owner file belongs to, or None for any other file."""
    return file.with_name(found["manifest"]) if (found := _FILE_NAME.fullmatch(file.name)) else None


def parse_owner(text: str, *, source: str) -> str | None:
    """Return the mark in an owner file's text, or None if the text is blank."""
    if not (line := text.removeprefix("\ufeff").strip()):
        return None
    refuse_conflict_markers(text, source=source, field="")
    found = _LINE.fullmatch(line.partition("\n")[0] if line.startswith("pulumi-nodeclass-owner/3 ") else line)
    if found and int(found["version"]) > _NEWEST_VERSION:
        message = f"{source} has format {found['version']}, but this release reads only up to {_NEWEST_VERSION}"
        raise NodeClassError.of("", message, "Upgrade pulumi-nodeclass.", code="format-too-new", facts={"path": source})
    if not found or not _MARK.fullmatch(found["mark"]):
        hint = "Restore it from git, or delete it."
        raise NodeClassError.of("", f"{source} names no owner", hint, code="owner-file-damaged", facts={"path": source})
    return found["mark"]


def read_owner(manifest: Path) -> str | None:
    file = owner_file(manifest)
    return parse_owner(read_text(file, field=""), source=str(file)) if is_present(file) else None


def is_retained(manifest: Path) -> bool:
    """Return whether the manifest is to stay when its resource leaves the program."""
    file = owner_file(manifest)
    return is_present(file) and _RETAINED in read_text(file, field="").splitlines()


def owner_text(owner: str, *, retain: bool = False) -> str:
    if retain:
        return f"pulumi-nodeclass-owner/3 {owner}\n{_RETAINED}\n"
    return f"pulumi-nodeclass-owner/{2 if has_organisation(owner) else 1} {owner}\n"


def owned_by(folder: Path, stack: str) -> dict[Path, str]:
    """Return the mark of each manifest in `folder` that names `stack`, a `stack_name`. The manifest may be missing."""
    owned = {}
    for manifest in filter(None, map(manifest_of, sorted(folder.glob(".*.owner")))):
        try:
            mark = read_owner(manifest)
        except NodeClassError:
            continue  # It may be anybody's. The stack that writes its manifest reports it.
        if mark and same_stack(mark, f"{stack}/"):
            owned[manifest] = mark
    return owned
