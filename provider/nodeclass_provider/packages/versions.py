"""Orders versions as RPM does. Epochs are ignored, as no source gives them."""

from __future__ import annotations

import re

_SEGMENT = re.compile(r"[0-9]+|[A-Za-z]+|[~^]")
_RANKS = {"~": 0, "": 1, "^": 2}  # `~` sorts before the end of a version, and `^` just after it.
_LETTERS, _DIGITS = 3, 4


def split(text: str) -> tuple[str, str]:
    """Split `VERSION-RELEASE` into its two parts. The release may be empty."""
    version, _, release = text.partition("-")
    return version, release


def segments(version: str) -> list[str]:
    """Split a version into its runs of digits and of letters, `~` and `^`."""
    return _SEGMENT.findall(version)


def compare_versions(left: str, right: str) -> int:
    """Compare two versions, or two RPM releases, and return -1, 0 or 1."""
    one, other = ([_key(segment) for segment in (*segments(text), "")] for text in (left, right))
    return (one > other) - (one < other)


def compare_builds(left: str, right: str) -> int:
    """Compare two of `VERSION-RELEASE`, and return -1, 0 or 1."""
    (left_version, left_release), (right_version, right_release) = split(left), split(right)
    return compare_versions(left_version, right_version) or compare_versions(left_release, right_release)


def _key(segment: str) -> tuple[int, int, str]:
    return (_DIGITS, int(segment), "") if segment.isdigit() else (_RANKS.get(segment, _LETTERS), 0, segment)
