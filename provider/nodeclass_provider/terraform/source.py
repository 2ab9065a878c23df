"""What the plugin asks of a data source."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Protocol

from nodeclass_provider.core.images.selection import Scope
from nodeclass_provider.model.findings import Notice


@dataclass(frozen=True)
class Answer:
    attributes: Mapping[str, Any]
    notices: Sequence[Notice]


class Source(Protocol):
    """One `data` block, made from its attributes that are set. Mistakes leave as `NodeClassError`."""

    def __init__(self, attributes: Mapping[str, Any]) -> None: ...

    def check(self) -> None:
        """All that can be judged without AWS."""

    async def read(self, scope: Scope) -> Answer: ...

    def place(self, field: str) -> str:
        """Where a field of stack config is in this block: an attribute and any path below it, or "" for nowhere."""

    def reword(self, text: str) -> str:
        """A message of the core, with the names that this block gives to settings."""
