"""Reads a class's files, and the manifest that was written for it, from this disk."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path

from nodeclass_provider.adapters.files.manifests import read_manifest
from nodeclass_provider.adapters.files.text import locate, read_text
from nodeclass_provider.adapters.files.yaml_reader import load_documents
from nodeclass_provider.findings import NodeClassError
from nodeclass_provider.manifest.class_state import ClassState
from nodeclass_provider.manifest.reading import state_of_manifest


@dataclass(frozen=True)
class LocalFiles:
    """Implements the files protocol on this disk."""

    folder: Path = Path()
    """Where a relative path starts."""

    def text(self, path: str, *, field: str) -> str:
        return read_text(locate(path, self.folder), field=field)

    def documents(self, path: str, *, field: str) -> list[object]:
        return load_documents(self.text(path, field=field), source=path, field=field)


def state_of_file(path: Path, *, place: str) -> ClassState | None:
    """Return the class that a file holds, which is unknown if the file cannot be read, or None if there is no file."""
    try:
        manifest = read_manifest(path)
    except NodeClassError:
        return ClassState(None, place=place)
    return state_of_manifest(manifest, place=place) if manifest else None
