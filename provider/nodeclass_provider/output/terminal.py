"""A report for a terminal or a log."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import groupby, zip_longest

from nodeclass_provider.output.document import Cell, Document, Element, Folded, Line, Link, Section, Table
from nodeclass_provider.output.text import display_width, harmless, wrap

_GAP = "  "
# A column of prose any narrower than this reads worse than a stacked record.
_NARROWEST_WRAPPED_COLUMN = 12
_STYLES = {"title": "1", "header": "2", "note": "36", "warning": "33", "danger": "1;31"}


def render_terminal(document: Document, *, width: int, colour: bool) -> str:
    page = _Page(width, colour)
    paragraphs = [page.title(document.title)]
    for section in document.sections:
        paragraphs += page.section(section)
    paragraphs.insert(1 if document.summary_first else len(paragraphs), page.lines(document.summary))
    return "\n".join("".join(line + "\n" for line in paragraph) for paragraph in paragraphs if paragraph)


def render_lines(lines: Sequence[Line], *, width: int, colour: bool) -> str:
    return "".join(line + "\n" for line in _Page(width, colour).lines(lines))


def _spelled_out(cell: Cell) -> str:
    if not isinstance(cell, Link):
        return cell
    return cell.url if cell.text in ("", cell.url) else f"{cell.text} ({cell.url})"


def _unfolded(block: Element) -> Sequence[Table | Line]:
    if not isinstance(block, Folded):
        return [block]
    return [block.brief] if block.brief else block.blocks


class _Page:
    def __init__(self, width: int, colour: bool) -> None:
        self._width, self._colour = width, colour

    def title(self, text: str) -> list[str]:
        return [self._paint(line, "title") for line in wrap(harmless(text), self._width)]

    def section(self, section: Section) -> list[list[str]]:
        paragraphs: list[list[str]] = []
        blocks = (each for block in section.blocks for each in _unfolded(block))
        for is_table, run in groupby(blocks, key=lambda block: isinstance(block, Table)):
            if is_table:
                paragraphs += [self._table(block) for block in run if isinstance(block, Table) and block.rows]
            else:
                paragraphs.append(self.lines([block for block in run if isinstance(block, Line)]))
        first, *rest = paragraphs or [[]]
        return [self.title(section.title) + first, *rest]

    def lines(self, lines: Sequence[Line]) -> list[str]:
        return [printed for line in lines for printed in self._line(line)]

    def _line(self, line: Line) -> list[str]:
        label = "" if line.level == "plain" else f"{line.level}:"
        printed: list[str] = []
        # Whatever follows the first line is indented, so a line break in the text cannot pose as a new message.
        for part in f"{label} {_spelled_out(line.text)}".split("\n"):
            text = harmless(part)
            if text and not printed:
                printed.append(wrap(text, self._width, keeps_commands=True)[0])
                text = text[len(printed[0]) :]
            printed += [_GAP + piece for piece in wrap(text, self._width - len(_GAP), keeps_commands=True)]
        if label:
            printed[0] = self._paint(label, line.level) + printed[0].removeprefix(label)
        return printed

    def _table(self, table: Table) -> list[str]:
        header = [harmless(name) for name in table.columns]
        rows = [[harmless(_spelled_out(cell)) for cell in row] for row in table.rows]
        widths = _fit([header, *rows], self._width)
        if widths is None:
            return _spaced([self._record(header, row) for row in rows])
        return [self._paint(line, "header") for line in _row(header, widths)] + _spaced([_row(r, widths) for r in rows])

    def _record(self, header: Sequence[str], row: Sequence[str]) -> list[str]:
        lines = self.title(f"{header[0]}: {row[0]}" if header[0] else row[0])
        label_width = max(map(display_width, header[1:]), default=0)
        indent = " " * (label_width + 2 * len(_GAP))
        for name, text in zip(header[1:], row[1:], strict=True):
            pieces = wrap(text, self._width - len(indent))
            label = _GAP + self._paint(name, "header")
            if any(len(indent) + display_width(piece) > self._width for piece in pieces):
                # A long id or URL may still fit on a line of its own.
                lines += [label] if name else []
                lines += [2 * _GAP + piece for piece in wrap(text, self._width - 2 * len(_GAP))]
            elif pieces:
                lines.append(label + " " * (label_width - display_width(name)) + _GAP + pieces[0])
                lines += [indent + piece for piece in pieces[1:]]
        return lines

    def _paint(self, text: str, style: str) -> str:
        return f"\x1b[{_STYLES[style]}m{text}\x1b[0m" if self._colour and text else text


def _fit(rows: Sequence[Sequence[str]], width: int) -> list[int] | None:
    """Column widths that break no word, or None where there are none."""
    columns = list(zip(*rows, strict=True))
    room = width - len(_GAP) * (len(columns) - 1)
    full = [max(map(display_width, column)) for column in columns]
    widths = [
        max([min(most, _NARROWEST_WRAPPED_COLUMN), *(display_width(word) for cell in column for word in cell.split())])
        for column, most in zip(columns, full, strict=True)
    ]
    if sum(widths) > room:
        return None
    # The columns that lack least are served first, so that as few as possible wrap.
    for index in sorted(range(len(columns)), key=lambda index: full[index] - widths[index]):
        widths[index] = min(full[index], widths[index] + room - sum(widths))
    return widths


def _row(cells: Sequence[str], widths: Sequence[int]) -> list[str]:
    lines = []
    for pieces in zip_longest(*map(wrap, cells, widths), fillvalue=""):
        padded = (piece + " " * (width - display_width(piece)) for piece, width in zip(pieces, widths, strict=True))
        lines.append(_GAP.join(padded).rstrip())
    return lines


def _spaced(rows: Sequence[list[str]]) -> list[str]:
    """Blank lines tell the rows apart once any of them takes several lines."""
    separator = [""] if any(len(row) > 1 for row in rows) else []
    return [line for row in rows for line in (*separator, *row)][len(separator) :]
