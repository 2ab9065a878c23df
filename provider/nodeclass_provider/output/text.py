"""Makes text from outside, such as image names, fit to print."""

from __future__ import annotations

import unicodedata
from collections.abc import Iterable

from nodeclass_provider.output.document import Cell, Line, Link

INDENT = "  "

# Persian, Indic scripts and emoji need these, and they cannot move the cursor or reorder a line.
_JOINERS = "\u200c\u200d"


def harmless(text: str) -> str:
    """Return the text on one line, with control and other invisible characters spelled out, as in `\\x1b`."""
    if not text.isprintable():
        text = "".join(map(_visible, text))
    return " ".join(text.split())


def _visible(character: str) -> str:
    if character in "\t\r\n" or unicodedata.category(character) == "Zs":
        return " "
    if character.isprintable() or character in _JOINERS:
        return character
    return character.encode("unicode_escape").decode()


def spelled_out(cell: Cell) -> str:
    """Return a cell's text, with a link's address in brackets after it."""
    if not isinstance(cell, Link):
        return cell
    return cell.url if cell.text in ("", cell.url) else f"{cell.text} ({cell.url})"


def label_of(line: Line) -> str:
    return "" if line.level == "plain" else f"{line.level}:"


def parts_of(line: Line) -> list[str]:
    """Return the line's label and text, split at its line breaks and made harmless.

    Print all parts but the first indented, so that a line break in the text cannot pose as a new message.
    """
    parts = f"{label_of(line)} {spelled_out(line.text)}".split("\n")
    return [text for text in map(harmless, parts) if text]


def render_log(lines: Iterable[Line]) -> str:
    """Return the lines unwrapped and without colour, since a log is searched line by line."""
    return "".join(f"\n{INDENT}".join(parts) + "\n" for parts in map(parts_of, lines) if parts)
