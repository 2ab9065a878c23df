"""HTML tables as grids, with merged cells expanded. A cell that was not closed has no text, as it may be cut short."""

from __future__ import annotations

from dataclasses import dataclass, field
from html.parser import HTMLParser

Row = list[str | None]

_WIDEST_SPAN = 32
_TEXT_MARKUP = ("a", "b", "code", "em", "i", "strong", "span")


@dataclass
class _Cell:
    columns: int
    rows: int
    parts: list[str] = field(default_factory=list)
    text: str | None = None


def read_tables(html: str) -> list[list[Row]]:
    parser = _Tables()
    try:
        parser.feed(html)
    except AssertionError:  # How html.parser refuses a malformed `<![`
        return []
    return [_grid(rows) for rows in parser.tables]


class _Tables(HTMLParser):
    def __init__(self) -> None:
        super().__init__()
        self.tables: list[list[list[_Cell]]] = []
        self._is_in_table = False
        self._open: _Cell | None = None

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        if tag in _TEXT_MARKUP:
            return
        self._open = None
        if tag == "table":
            self._is_in_table = True
            self.tables.append([])
        elif tag == "tr" and self._is_in_table:
            self.tables[-1].append([])
        elif tag in ("td", "th") and self._is_in_table and self.tables[-1]:
            spans = dict(attrs)
            self._open = _Cell(_span(spans.get("colspan", "1")), _span(spans.get("rowspan", "1")))
            self.tables[-1][-1].append(self._open)

    def handle_data(self, data: str) -> None:
        if self._open:
            self._open.parts.append(data)

    def handle_endtag(self, tag: str) -> None:
        if tag in _TEXT_MARKUP:
            return
        if tag in ("td", "th") and self._open:
            self._open.text = " ".join("".join(self._open.parts).split())
        self._open = None
        self._is_in_table = self._is_in_table and tag != "table"


def _span(text: str | None) -> int:
    """One that cannot be read makes its row too wide to be believed."""
    digits = (text or "").strip()
    is_number = digits.isascii() and digits.isdigit() and len(digits) <= 2
    return int(digits) if is_number and 0 < int(digits) < _WIDEST_SPAN else _WIDEST_SPAN


def _grid(rows: list[list[_Cell]]) -> list[Row]:
    grid: list[Row] = []
    above: dict[tuple[int, int], str | None] = {}
    for index, cells in enumerate(filter(None, rows)):
        row: Row = []
        for cell in (*cells[:_WIDEST_SPAN], None):
            while (index, len(row)) in above:
                row.append(above.pop((index, len(row))))
            for _ in range(cell.columns if cell and len(row) <= _WIDEST_SPAN else 0):
                assert cell
                above |= {(index + down, len(row)): cell.text for down in range(1, cell.rows)}
                row.append(cell.text)
        grid.append(row)
    return grid
