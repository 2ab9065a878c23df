"""The Markdown that the pages share."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence


def blocks(*parts: str) -> str:
    """Join headings, paragraphs and tables with blank lines, and leave out the empty ones."""
    return "\n\n".join(part.strip("\n") for part in parts if part.strip()) + "\n"


def table(headings: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    """Return a table, or no text if there are no rows."""
    lines = [f"| {' | '.join(map(_cell, row))} |" for row in rows]
    if not lines:
        return ""
    return "\n".join([f"| {' | '.join(headings)} |", "|---" * len(headings) + "|", *lines])


def _cell(text: str) -> str:
    return " ".join(text.split()).replace("|", "\\|")


def code(*words: object) -> str:
    """Return the words as code, with commas between them."""
    return ", ".join(f"`{word}`" for word in words)


def fenced(language: str, text: str) -> str:
    return f"```{language}\n{text.rstrip()}\n```"


def contents(page: str) -> str:
    """Return a line of links to a page's sections."""
    titles = re.findall(r"(?m)^## (.*)", page)
    return " · ".join(f"[{title}](#{re.sub(r'[^a-z0-9_ -]', '', title.lower()).replace(' ', '-')})" for title in titles)
