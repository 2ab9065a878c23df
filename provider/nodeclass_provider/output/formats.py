"""Renders a report as a table, as Markdown or as JSON."""

from __future__ import annotations

import json
from collections.abc import Mapping
from datetime import date
from typing import Literal, assert_never

from nodeclass_provider.output.document import Document
from nodeclass_provider.output.markdown import render_markdown

Format = Literal["table", "markdown", "json"]

JSON_VERSION = 1


def render(document: Document, format: Format, *, width: int = 80, colour: bool = False) -> str:
    """Return the whole report, with its final line end. `width` and `colour` apply to the table form only."""
    match format:
        case "table":
            from nodeclass_provider.output.terminal import render_terminal

            return render_terminal(document, width=width, colour=colour)
        case "markdown":
            return render_markdown(document)
        case "json":
            return json.dumps({"version": JSON_VERSION, **document.data}, indent=2, default=_as_json) + "\n"
        case _:
            assert_never(format)


def _as_json(value: object) -> object:
    if isinstance(value, date):
        return value.isoformat()
    if isinstance(value, Mapping):
        return dict(value)
    raise TypeError(f"a report's data cannot hold a {type(value).__name__}")
