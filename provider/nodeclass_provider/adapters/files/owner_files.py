"""Reads and writes the hidden file beside a manifest that names the resource which writes it. It is a stored format.

The manifest itself names no stack, so it is the same wherever it was made. The first line has the version and the
owner's mark. In version 3, YAML follows: `retain`, and under a deploy branch what `stored.owner_facts` describes.
"""

from __future__ import annotations

import json
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from nodeclass_provider.adapters.files.text import is_present, read_text, refuse_conflict_markers
from nodeclass_provider.adapters.files.yaml_reader import load_documents
from nodeclass_provider.findings import NodeClassError
from nodeclass_provider.stored.owners import has_organisation, same_stack

# Version 1 has a mark without an organisation, and version 2 a mark with one. Version 3 has further lines.
_NEWEST_VERSION = 3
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
    found = _LINE.fullmatch(line if re.match(r"pulumi-nodeclass-owner/[12] ", line) else line.splitlines()[0])
    if found and int(found["version"]) > _NEWEST_VERSION:
        message = f"{source} has format {found['version']}, but this release reads only up to {_NEWEST_VERSION}"
        raise NodeClassError.of("", message, "Upgrade pulumi-nodeclass.", code="format-too-new", facts={"path": source})
    if not found or not _MARK.fullmatch(found["mark"]):
        raise _damaged(source, "names no owner")
    return found["mark"]


def read_owner(manifest: Path) -> str | None:
    file = owner_file(manifest)
    return parse_owner(read_text(file, field=""), source=str(file)) if is_present(file) else None


def parse_body(text: str, *, source: str) -> dict[str, Any]:
    """Return what an owner file holds after its first line. Before version 3, that is nothing."""
    first, _, rest = text.strip().partition("\n")
    if not (rest and parse_owner(text, source=source)):
        return {}
    try:
        documents = load_documents(f"#{first}\n{rest}", source=source)
    except NodeClassError as error:
        raise _damaged(source, f"cannot be read ({error.problems[0].message})") from None
    if len(documents) > 1 or not isinstance(body := next(iter(documents), {}), dict):
        raise _damaged(source, "has no map after its first line")
    return body


def read_body(manifest: Path) -> dict[str, Any]:
    file = owner_file(manifest)
    return parse_body(read_text(file, field=""), source=str(file)) if is_present(file) else {}


def is_retained(manifest: Path) -> bool:
    """Return whether the manifest is to stay when its resource leaves the program."""
    return read_body(manifest).get("retain") is True


def owner_text(owner: str, *, retain: bool = False, facts: Mapping[str, Any] | None = None) -> str:
    """Return an owner file's text, in the oldest version that can hold it."""
    lines = ["retain: true"] if retain else []
    for key, value in (facts or {}).items():
        if not value:
            lines.append(f"{key}: {json.dumps(value)}")
        elif isinstance(value, list):
            lines.append(f"{key}:")
            for first, *others in map(_entries, value):
                lines += [f"  - {first}", *(f"    {line}" for line in others)]
        else:
            lines += [f"{key}:", *(f"  {line}" for line in _entries(value))]
    version = 3 if lines else 2 if has_organisation(owner) else 1
    return "".join(f"{line}\n" for line in (f"pulumi-nodeclass-owner/{version} {owner}", *lines))


def _entries(section: Mapping[str, Any]) -> list[str]:
    """Return a map as YAML with a line for each key and each image, which makes a short diff."""
    lines = []
    for key, value in section.items():
        if key == "images":
            lines += ["images:", *(f"  {json.dumps(slot)}: {_one_line(image)}" for slot, image in value.items())]
        else:
            lines.append(f"{key}: {_one_line(value)}")
    return lines


def _one_line(value: object) -> str:
    return json.dumps(value, ensure_ascii=False, sort_keys=True)


def agrees(body: Mapping[str, Any], facts: Mapping[str, Any]) -> bool:
    """Return whether an owner file is up to date beside a manifest that is.

    One without facts is, so that an upgrade changes no file. The recorded settings only stand in for config that
    cannot be read, so an edit of config that leaves the manifest alone asks for no new owner file.
    """

    def essentials(of: Mapping[str, Any]) -> object:
        try:
            ids = {slot: image["id"] for slot, image in of["rendered"]["images"].items()}
            return {**of["class"], "settings": None}, ids
        except (AttributeError, KeyError, TypeError):
            return None

    return "rendered" not in body or essentials(body) == essentials(facts)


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


def _damaged(source: str, what: str) -> NodeClassError:
    hint = (
        "Restore it from git: in a merge conflict, take the deploy branch's, with its manifest. "
        "Or delete both files, and run this again before you commit."
    )
    return NodeClassError.of("", f"{source} {what}", hint, code="owner-file-damaged", facts={"path": source})
