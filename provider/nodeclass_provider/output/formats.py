"""Renders a report as a table, as Markdown, as JSON or as CSV."""

from __future__ import annotations

import csv
import io
import json
from collections.abc import Mapping
from datetime import date
from typing import Literal, assert_never

from nodeclass_provider.output.document import Cell, Document
from nodeclass_provider.output.markdown import render_markdown
from nodeclass_provider.output.text import harmless, spelled_out

Format = Literal["table", "markdown", "json", "csv"]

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
        case "csv":
            return _as_csv(document)
        case _:
            assert_never(format)


def _as_csv(document: Document) -> str:
    if document.records is None:
        raise ValueError(f"the report {document.title!r} has no CSV form")
    output = io.StringIO()
    rows = [document.records.columns, *document.records.rows]
    csv.writer(output, lineterminator="\n").writerows([_csv_cell(cell) for cell in row] for row in rows)
    return output.getvalue()


def _csv_cell(cell: Cell) -> str:
    """Return a cell's text on one line. A leading quote stops a spreadsheet from running it as a formula."""
    text = harmless(spelled_out(cell))
    return f"'{text}" if text.startswith(("=", "+", "-", "@")) and not text[1:].isdecimal() else text


def _as_json(value: object) -> object:
    if isinstance(value, date):
        return value.isoformat()
    if isinstance(value, Mapping):
        return dict(value)
    raise TypeError(f"a report's data cannot hold a {type(value).__name__}")
