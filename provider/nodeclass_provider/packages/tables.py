"""HTML tables as grids, with merged cells expanded.

It is stricter than a browser. Where text is missing, one table may run on into the rows of another, and the only sign
is a flaw at the seam. So one flaw spoils all.
"""

from __future__ import annotations

import re
from dataclasses import dataclass
from html.parser import HTMLParser

Grid = list[list[str]]

_WIDEST_SPAN = 32
_MEANINGLESS = ("a", "b", "code", "em", "i", "strong", "span", "tbody", "thead")
_SIGNS = {"table": "T", "tr": "R", "th": "H", "td": "D"}
# A capital opens and a small letter closes. AWS ends the header row with nothing, or with a second `<tr>`.
_SOUND = re.compile(r"[?]*(?:TR(?:Hh)+[rR]?(?:R(?:Dd)+r)*t[?]*)*")


@dataclass
class _Cell:
    columns: int
    rows: int
    text: str = ""


def read_tables(html: str) -> list[Grid]:
    """Each has a header, and rows as wide as that. There are none if any is damaged."""
    parser = _Tables()
    try:
        parser.feed(html)
    except AssertionError:  # How html.parser refuses a malformed `<![`
        return []
    if not _SOUND.fullmatch("".join(parser.signs)):
        return []
    grids = [_grid([row for row in rows if row]) for rows in parser.tables]
    return grids if all(grids) else []


class _Tables(HTMLParser):
    def __init__(self) -> None:
        super().__init__()
        self.signs = ["?"]
        self.tables: list[list[list[_Cell]]] = []

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        if tag not in _MEANINGLESS:
            self.signs.append(_SIGNS.get(tag, "?"))
        if tag == "table":
            self.tables.append([[]])
        elif tag == "tr" and self.tables:
            self.tables[-1].append([])
        elif tag in ("td", "th") and self.tables:
            spans = dict(attrs)
            self.tables[-1][-1].append(_Cell(_span(spans.get("colspan", "1")), _span(spans.get("rowspan", "1"))))

    def handle_endtag(self, tag: str) -> None:
        if tag not in _MEANINGLESS:
            self.signs.append(_SIGNS.get(tag, "?").lower())

    def handle_data(self, data: str) -> None:
        if self.signs[-1] in "DH" and self.tables:
            self.tables[-1][-1][-1].text += data
        elif data.strip():
            self.signs.append("?")

    def handle_comment(self, data: str) -> None:
        self.signs.append("?")


def _span(text: str | None) -> int:
    """0 for one that cannot be read."""
    return int(text) if text and re.fullmatch(r" *[0-9]{1,2} *", text) and int(text) <= _WIDEST_SPAN else 0


def _grid(rows: list[list[_Cell]]) -> Grid:
    grid: Grid = []
    above: dict[tuple[int, int], str] = {}
    for index, cells in enumerate(rows):
        row: list[str] = []
        for cell in (*cells, None):
            while (index, len(row)) in above:
                row.append(above.pop((index, len(row))))
            if cell is None:
                break
            if not (cell.columns and cell.rows) or len(row) > _WIDEST_SPAN:
                return []
            for text in [" ".join(cell.text.split())] * cell.columns:
                above |= {(index + down, len(row)): text for down in range(1, cell.rows)}
                row.append(text)
        grid.append(row)
    return grid if len({len(row) for row in grid}) == 1 else []
