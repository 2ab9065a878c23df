"""Formats counts and lists of names for messages."""

from __future__ import annotations

from collections.abc import Iterable

_NAMES_SHOWN = 3


def count(number: int, noun: str) -> str:
    """Return a number with its noun, such as "1 node" or "1,200 nodes"."""
    return f"{number:,} {noun}{'s' * (number != 1)}"


def some(names: Iterable[str]) -> str:
    """Join the first few distinct names, and say how many more there are."""
    distinct = list(dict.fromkeys(names))
    others = len(distinct) - _NAMES_SHOWN
    return ", ".join(distinct[:_NAMES_SHOWN]) + (f" and {others:,} more" if others > 0 else "")


def and_joined(parts: Iterable[str]) -> str:
    """Join the parts of a sentence, as in "a", "a and b" or "a, b, and c"."""
    *first, last = parts
    if len(first) > 1:
        return f"{', '.join(first)}, and {last}"
    return " and ".join([*first, last])
