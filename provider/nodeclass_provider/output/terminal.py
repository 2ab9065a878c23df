"""Renders a report for a terminal or a log, with rich. Import it only where it is used, as rich is slow to load.

rich measures, wraps and lays out the text. Left to itself it would cut a long id to fit, so we choose the columns'
widths, and print a table that cannot fit as one record for each row.
"""

from __future__ import annotations

import re
from collections.abc import Sequence
from itertools import groupby

from rich.cells import cell_len
from rich.color import ColorSystem
from rich.console import Console
from rich.style import Style
from rich.table import Column
from rich.table import Table as RichTable
from rich.text import Text

from nodeclass_provider.output.document import Document, Element, Folded, Line, Section, Table, Timeline
from nodeclass_provider.output.text import INDENT, harmless, label_of, parts_of, spelled_out

_GAP = 2
# A column of prose any narrower than this reads worse than a record.
_NARROWEST_WRAPPED_COLUMN = 12
_STYLES = {"title": "bold", "header": "dim", "note": "cyan", "warning": "yellow", "danger": "bold red"}
# rich breaks at every kind of space. This private character stands in for one, and `harmless` leaves none in a text.
_UNBREAKABLE_SPACE = "\ue000"


def render_terminal(document: Document, *, width: int, colour: bool) -> str:
    renderer = _Renderer(width, colour)
    paragraphs = [renderer.title(document.title)]
    for section in document.sections:
        paragraphs += renderer.section(section)
    paragraphs.insert(1 if document.summary_first else len(paragraphs), renderer.lines(document.summary))
    return "\n".join(_joined(paragraph) for paragraph in paragraphs if paragraph)


def render_lines(lines: Sequence[Line], *, width: int, colour: bool) -> str:
    return _joined(_Renderer(width, colour).lines(lines))


class _Renderer:
    """Turns each part of a report into the lines to print."""

    def __init__(self, width: int, colour: bool) -> None:
        self._width = width
        self._colour = colour
        self._console = Console(width=width, legacy_windows=False)

    def title(self, text: str) -> list[str]:
        return [self._paint(line, "title") for line in self._wrap(harmless(text), self._width)]

    def section(self, section: Section) -> list[list[str]]:
        """Return the section's paragraphs: each table is one, and so is each run of lines."""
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
        """Wrap a line, and indent all of it that follows its first row."""
        parts = [_with_unbreakable_commands(part) for part in parts_of(line)]
        if not parts:
            return []
        first = self._wrap(parts[0], self._width)[0]
        parts[0] = parts[0].removeprefix(first).lstrip()
        label = label_of(line)
        printed = [self._paint(label, line.level) + first.removeprefix(label)]
        printed += [INDENT + piece for part in parts for piece in self._wrap(part, self._width - len(INDENT))]
        return [each.replace(_UNBREAKABLE_SPACE, " ") for each in printed]

    def _table(self, table: Table) -> list[str]:
        header = [harmless(name) for name in table.columns]
        rows = [[harmless(spelled_out(cell)) for cell in row] for row in table.rows]
        widths = _column_widths([header, *rows], self._width)
        if widths is None:
            return _spaced([self._record(header, row) for row in rows])
        heading = [self._paint(line, "header") for line in self._row(header, widths)]
        return heading + _spaced([self._row(row, widths) for row in rows])

    def _row(self, cells: Sequence[str], widths: Sequence[int]) -> list[str]:
        """Set the cells side by side, each wrapped to its width."""
        # Every word fits, so only a trailing space is ever cropped. rich's default would put an ellipsis for it.
        columns = [Column(width=width, overflow="crop") for width in widths]
        grid = RichTable(*columns, box=None, show_header=False, padding=(0, _GAP, 0, 0))
        grid.add_row(*map(Text, cells))
        room = self._console.options.update_width(sum(widths) + _GAP * len(widths))
        lines = ["".join(piece.text for piece in line).rstrip() for line in self._console.render_lines(grid, room)]
        return [line for line in lines if line]

    def _record(self, header: Sequence[str], row: Sequence[str]) -> list[str]:
        """Show one row as a title, with the name and text of each further cell under it."""
        lines = self.title(f"{header[0]}: {row[0]}" if header[0] else row[0])
        name_width = max(map(cell_len, header[1:]), default=0)
        text_width = self._width - len(INDENT) - name_width - _GAP
        for name, text in zip(header[1:], row[1:], strict=True):
            if not text:
                continue
            label = INDENT + self._paint(name, "header")
            if _longest_word(text) <= text_width:
                first, *rest = self._row([name, text], [name_width, text_width])
                lines += [label + first.removeprefix(name), *(INDENT + line for line in rest)]
                continue
            # A long id or URL may still fit on a line of its own.
            if name:
                lines.append(label)
            lines += [2 * INDENT + piece for piece in self._wrap(text, self._width - 2 * len(INDENT))]
        return lines

    def _wrap(self, text: str, width: int) -> list[str]:
        """Break the text at spaces only, so that an id or a URL can always be copied. A longer word overflows."""
        # As an argument of `wrap`, "ignore" would switch wrapping off altogether.
        lines = Text(text, overflow="ignore").wrap(self._console, max(width, 1))
        return [line.plain.rstrip() for line in lines if line.plain]

    def _paint(self, text: str, style: str) -> str:
        if not (self._colour and text):
            return text
        return Style.parse(_STYLES[style]).render(text, color_system=ColorSystem.STANDARD)


def _joined(lines: Sequence[str]) -> str:
    return "".join(line + "\n" for line in lines)


def _unfolded(block: Element) -> Sequence[Table | Line]:
    if isinstance(block, Timeline):
        return []
    if not isinstance(block, Folded):
        return [block]
    return [block.brief] if block.brief else block.blocks


def _with_unbreakable_commands(text: str) -> str:
    """Make one word of whatever stands in backticks. Half of a command may run, and do something else."""
    return re.sub(r"`[^`]*`", lambda command: command[0].replace(" ", _UNBREAKABLE_SPACE), text)


def _longest_word(text: str) -> int:
    return max(map(cell_len, text.split()), default=0)


def _column_widths(rows: Sequence[Sequence[str]], width: int) -> list[int] | None:
    """Return widths for the columns that break no word, or None if the table cannot fit."""
    columns = list(zip(*rows, strict=True))
    room = width - _GAP * (len(columns) - 1)
    unwrapped = [max(map(cell_len, column)) for column in columns]
    widths = [
        max(min(most, _NARROWEST_WRAPPED_COLUMN), *map(_longest_word, column))
        for column, most in zip(columns, unwrapped, strict=True)
    ]
    if sum(widths) > room:
        return None
    # The columns that lack least are served first, so that as few as possible wrap.
    for index in sorted(range(len(columns)), key=lambda index: unwrapped[index] - widths[index]):
        widths[index] = min(unwrapped[index], widths[index] + room - sum(widths))
    return widths


def _spaced(rows: Sequence[list[str]]) -> list[str]:
    """Join the rows' lines. Once any row takes several lines, blank lines tell the rows apart."""
    needs_blank_lines = any(len(row) > 1 for row in rows)
    lines: list[str] = []
    for row in rows:
        if lines and needs_blank_lines:
            lines.append("")
        lines += row
    return lines
