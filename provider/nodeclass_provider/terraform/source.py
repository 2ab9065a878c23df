"""What the plugin asks of a data source."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, Protocol

from nodeclass_provider.findings import Finding
from nodeclass_provider.images.selection import Selection
from nodeclass_provider.manifest.evaluate import ClassDefinition, Evaluation
from nodeclass_provider.stored.class_record import ClassRecord
from nodeclass_provider.stored.pins import Pin


class DataSource(Protocol):
    """One `data` block, made from its attributes that are set. Mistakes leave as `NodeClassError`."""

    attributes: Mapping[str, Any]

    def __init__(self, attributes: Mapping[str, Any]) -> None: ...

    def check(self) -> None:
        """All that can be judged without AWS."""

    def record(self) -> ClassRecord:
        """Without settings where they are wrong."""

    def definition(self) -> ClassDefinition:
        """Return the class, or raise what is wrong with its settings."""

    def results(self, evaluation: Evaluation) -> dict[str, Any]:
        """Return the block's computed attributes, but for its record."""

    def place(self, field: str) -> str:
        """Where a field of stack config is in this block: an attribute and any path below it, or "" for nowhere."""

    def in_own_words(self, finding: Finding) -> Finding:
        """A finding of the core, without what this block must not show, and with any hint that is particular to it."""


def pin_made(selection: Selection) -> dict[str, Any]:
    """The `pin` result. One that was given reads back as it is."""
    return {} if selection.pinned else {"pin": Pin.of(selection.images, selection.settings.selectors).to_plain()}
