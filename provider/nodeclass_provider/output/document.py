"""A report, apart from how it is printed. All its text is plain: no renderer reads markup in it."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

from nodeclass_provider.findings import Finding

Level = Literal["plain", "note", "warning", "danger"]


@dataclass(frozen=True)
class Link:
    text: str
    url: str


Cell = str | Link


@dataclass(frozen=True)
class Table:
    """A table with no rows is not printed. A narrow terminal shows each row as a record under its first cell."""

    columns: Sequence[str]
    rows: Sequence[Sequence[Cell]]

    def __post_init__(self) -> None:
        if any(len(row) != len(self.columns) for row in self.rows):
            raise ValueError(f"every row needs one cell for each of {list(self.columns)}")


@dataclass(frozen=True)
class Line:
    """A paragraph. Any level but `plain` is also said in a word, so that it shows without colour."""

    text: Cell
    level: Level = "plain"

    @classmethod
    def of(cls, finding: Finding) -> Line:
        return cls(str(finding), "danger" if finding.severity == "error" else finding.severity)


@dataclass(frozen=True)
class Folded:
    """Detail that Markdown shows on a click. A terminal shows it at once, or else its `brief`."""

    title: str
    blocks: Sequence[Table | Line]
    brief: Line | None = None


Element = Table | Line | Folded


@dataclass(frozen=True)
class Section:
    title: str = ""
    blocks: Sequence[Element] = ()


@dataclass(frozen=True)
class Document:
    title: str
    sections: Sequence[Section]
    data: Mapping[str, object]
    """The same facts for programs: all that the JSON form holds."""
    summary: Sequence[Line] = ()
    """Printed where a reader looks first: last on a terminal, first in Markdown."""
    summary_first: bool = False
    """On a terminal too, for a report that is also read as a log."""
