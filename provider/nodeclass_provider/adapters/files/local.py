"""The files protocol on this disk."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path

from nodeclass_provider.adapters.files.text import locate, read_text
from nodeclass_provider.adapters.files.yaml_reader import load_documents


@dataclass(frozen=True)
class LocalFiles:
    folder: Path = Path()
    """Where a relative path starts."""

    def text(self, path: str, *, field: str) -> str:
        return read_text(locate(path, self.folder), field=field)

    def documents(self, path: str, *, field: str) -> list[object]:
        return load_documents(self.text(path, field=field), source=path, field=field)
