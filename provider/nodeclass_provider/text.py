"""Names and counts in a roll-out's findings."""

from __future__ import annotations

from collections.abc import Iterable

_NAMES_SHOWN = 3


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"


def some(names: Iterable[str]) -> str:
    """The first few. A finding's facts hold them all."""
    distinct = list(dict.fromkeys(names))
    others = len(distinct) - _NAMES_SHOWN
    return ", ".join(distinct[:_NAMES_SHOWN]) + (f" and {others:,} more" if others > 0 else "")
