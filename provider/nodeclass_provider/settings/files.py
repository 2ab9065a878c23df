"""The files that a class's settings name."""

from __future__ import annotations

from typing import Protocol


class Files(Protocol):
    """`path` is as the user wrote it. `field` is the setting that names it, under which a failure is raised."""

    def text(self, path: str, *, field: str) -> str:
        """With LF line ends and no byte order mark."""
        ...

    def documents(self, path: str, *, field: str) -> list[object]:
        """Each YAML document that is not empty, as kubectl would read it."""
        ...
