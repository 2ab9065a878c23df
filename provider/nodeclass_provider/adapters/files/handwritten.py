"""Finds the classes that users wrote by hand in the folder where a stack is about to write its manifests."""

from __future__ import annotations

import os
import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from pathlib import Path

from nodeclass_provider.adapters.files.manifest_inputs import texts_on_disk
from nodeclass_provider.adapters.files.owner_files import read_owner
from nodeclass_provider.adapters.files.text import is_present
from nodeclass_provider.adapters.files.writer import FileChange
from nodeclass_provider.adapters.files.yaml_reader import load_documents
from nodeclass_provider.findings import NodeClassError
from nodeclass_provider.manifest.header import HEADER
from nodeclass_provider.settings.from_file import objects_in
from nodeclass_provider.settings.plain_manifests import CLASS_KIND
from nodeclass_provider.settings.validation import dig

# In the first column, YAML takes this for the start of a document wherever it stands.
_DOCUMENT_START = re.compile(r"^(?=---(?:\s|$))", re.MULTILINE)
_KUSTOMIZATIONS = ("kustomization.yaml", "kustomization.yml", "Kustomization")


@dataclass(frozen=True)
class Handwritten:
    """The hand-written classes of one folder."""

    texts: Mapping[str, str]
    """Each class's document with its comments, by the object's name."""
    changes: list[FileChange]
    """These take the classes out of the folder, and keep every other object in it."""


def find_handwritten(folder: Path, names: Collection[str]) -> Handwritten:
    """Find these classes in a folder, or raise an error if a rendered manifest could not take one's place."""
    texts: dict[str, str] = {}
    changes: list[FileChange] = []
    for relative, read in texts_on_disk([folder] if folder.is_dir() else [], folder).items():
        path, text = folder / relative, read() or ""
        if CLASS_KIND not in text or HEADER in text or read_owner(path):
            continue
        found, rest = _split(text, path, names)
        if twice := found.keys() & texts.keys():
            raise _refusal(path, f"another file there has the class {min(twice)} too", "Keep one of them.")
        if found:
            texts |= found
            changes += _taking_out(path, found.keys(), rest, [folder / f"{name}.yaml" for name in names])
    return Handwritten(texts, changes)


def _split(text: str, path: Path, names: Collection[str]) -> tuple[dict[str, str], str]:
    """Return the documents of these classes by name, and the text of the file's other documents."""
    source = os.path.relpath(path)
    load_documents(text, source=source)  # So that an error has its line in the whole file.
    found: dict[str, str] = {}
    rest = comments = ""
    last = None
    for part in _DOCUMENT_START.split(text):
        if not (documents := load_documents(part, source=source)):
            comments += part
            continue
        classes = [item for item in objects_in(documents) if item.get("kind") == CLASS_KIND]
        last = next((name for item in classes if (name := str(dig(item, "metadata", "name"))) in names), None)
        if last is None:
            rest += comments + part
        elif documents != classes or last in found:
            raise _refusal(path, f"the class {last} is in a list, or there twice", "Give it one document of its own.")
        else:
            found[last] = comments + part
        comments = ""
    if last is None:
        return found, rest + comments
    return found | {last: found[last] + comments}, rest


def _taking_out(path: Path, names: Collection[str], rest: str, rendered: Collection[Path]) -> list[FileChange]:
    """Return the changes that leave only `rest` of a file, under another name if a manifest needs its own."""
    keeps_its_name = not rest and len(names) == 1 and path in rendered and path.stem in names
    folders = {path.parent, *(each.parent for each in rendered)}
    if not keeps_its_name and any(is_present(folder / name) for folder in folders for name in _KUSTOMIZATIONS):
        hint = f"Move each class to a file of its own in manifestDir, such as {min(names)}.yaml, and list that there."
        raise _refusal(path, "a kustomization lists the files, and would miss the rendered one", hint)
    if not rest:
        return [FileChange(path, None)]
    if path not in rendered:
        return [FileChange(path, rest.encode())]
    if is_present(others := path.with_name(f"{path.stem}-others.yaml")):
        raise _refusal(path, f"its other objects would move to {others.name}, which exists", "Rename that file.")
    return [FileChange(others, rest.encode()), FileChange(path, None)]


def _refusal(path: Path, why: str, hint: str) -> NodeClassError:
    message = f"{os.path.relpath(path)} cannot be taken over: {why}"
    return NodeClassError.of("", message, hint, code="manifest-foreign", facts={"path": str(path)})
