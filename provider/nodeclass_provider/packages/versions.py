"""RPM's ordering of versions, without epochs, which no source gives."""

from __future__ import annotations

import re

_SEGMENT = re.compile(r"[0-9]+|[A-Za-z]+|[~^]")
_RANKS = {"~": 0, "": 1, "^": 2}  # `~` sorts before the end of a version, and `^` just after it.
_LETTERS, _DIGITS = 3, 4


def split(text: str) -> tuple[str, str]:
    """The version and the release, which may be empty."""
    version, _, release = text.partition("-")
    return version, release


def segments(version: str) -> list[str]:
    return _SEGMENT.findall(version)


def compare_versions(left: str, right: str) -> int:
    """Of two versions or two releases: -1, 0 or 1."""
    one, other = ([_key(segment) for segment in (*segments(text), "")] for text in (left, right))
    return (one > other) - (one < other)


def _key(segment: str) -> tuple[int, int, str]:
    return (_DIGITS, int(segment), "") if segment.isdigit() else (_RANKS.get(segment, _LETTERS), 0, segment)
