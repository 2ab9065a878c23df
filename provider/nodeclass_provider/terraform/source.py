"""What the plugin asks of a data source."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Protocol

from nodeclass_provider.findings import Finding
from nodeclass_provider.images.selection import Scope, Selection
from nodeclass_provider.lifecycle.environment import Side
from nodeclass_provider.stored.class_record import ClassRecord
from nodeclass_provider.stored.pins import Pin

_REPAIR = (
    "run `nodeclass pin --env NAME`. Without a fleet file, plan with pin and require_pin unset, "
    "and copy the pin attribute of the result into your variables"
)


@dataclass(frozen=True)
class Answer:
    attributes: Mapping[str, Any]
    notices: Sequence[Finding]
    side: Side


class Source(Protocol):
    """One `data` block, made from its attributes that are set. Mistakes leave as `NodeClassError`."""

    attributes: Mapping[str, Any]

    def __init__(self, attributes: Mapping[str, Any]) -> None: ...

    def check(self) -> None:
        """All that can be judged without AWS."""

    def record(self) -> ClassRecord:
        """Without settings where they are wrong."""

    async def read(self, scope: Scope) -> Answer: ...

    def place(self, field: str) -> str:
        """Where a field of stack config is in this block: an attribute and any path below it, or "" for nowhere."""

    def in_own_words(self, finding: Finding) -> Finding:
        """A finding of the core, without what this block must not show, and with any hint that is particular to it."""


def with_pin(scope: Scope, attributes: Mapping[str, Any]) -> Scope:
    pin, required = attributes.get("pin"), attributes.get("require_pin", False)
    return replace(scope, pin=pin, require_pin=required, repair=_REPAIR, pins_required_by="require_pin is set")


def pin_made(selection: Selection) -> dict[str, Any]:
    """The `pin` result. One that was given reads back as it is."""
    return {} if selection.pinned else {"pin": Pin.of(selection.images, selection.settings.selectors).to_plain()}
