"""Text from outside, such as image names, made safe to print, measured and wrapped."""

from __future__ import annotations

import re
import unicodedata

# Persian, Indic scripts and emoji need these, and they cannot move the cursor or reorder a line.
_JOINERS = "\u200c\u200d"


def harmless(text: str) -> str:
    """One line, with control, direction and other invisible characters spelled out, as in `\\x1b`."""
    if not text.isprintable():
        text = "".join(map(_visible, text))
    return " ".join(text.split())


def _visible(character: str) -> str:
    if character in "\t\r\n" or unicodedata.category(character) == "Zs":
        return " "
    if character.isprintable() or character in _JOINERS:
        return character
    return character.encode("unicode_escape").decode()


def display_width(text: str) -> int:
    return len(text) if text.isascii() else sum(map(_cells, text))


def _cells(character: str) -> int:
    if unicodedata.category(character) in ("Mn", "Me", "Cf"):
        return 0
    return 2 if unicodedata.east_asian_width(character) in "WF" else 1


def wrap(text: str, width: int, *, keeps_commands: bool = False) -> list[str]:
    """Break at spaces only, so that an id or a URL can always be copied. A longer word overflows.

    With `keeps_commands`, what stands in backticks is one word: half of a command may run, and do something else.
    """
    lines: list[str] = []
    used = 0
    for word in re.findall(r"(?:`[^`]*`|\S)+", text) if keeps_commands else text.split():
        size = display_width(word)
        if lines and used + 1 + size <= width:
            lines[-1] += " " + word
            used += 1 + size
        else:
            lines.append(word)
            used = size
    return lines
