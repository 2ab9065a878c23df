"""The parts of a report, however it is printed. All its text is plain: no renderer reads markup in it."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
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
    """A paragraph, whose level is also printed as a word unless it is `plain`, so that it shows without colour."""

    text: Cell
    level: Level = "plain"

    @classmethod
    def of(cls, finding: Finding) -> Line:
        return cls(str(finding), "danger" if finding.severity == "error" else finding.severity)


@dataclass(frozen=True)
class Folded:
    """Markdown shows these blocks on a click. A terminal shows `brief` in their place, if there is one."""

    title: str
    blocks: Sequence[Table | Line]
    brief: Line | None = None


@dataclass(frozen=True)
class Bar:
    """A span of time in one row of a timeline."""

    row: str
    label: str
    start: datetime
    end: datetime
    level: Level = "plain"


@dataclass(frozen=True)
class Timeline:
    """Markdown draws this with Mermaid. Other formats leave it out, so a table must hold the same facts."""

    bars: Sequence[Bar]


Element = Table | Line | Folded | Timeline


@dataclass(frozen=True)
class Section:
    title: str = ""
    blocks: Sequence[Element] = ()


@dataclass(frozen=True)
class Document:
    title: str
    sections: Sequence[Section]
    data: Mapping[str, object]
    """The JSON form holds this and nothing else of the document."""
    summary: Sequence[Line] = ()
    """It is printed where a reader looks first: last on a terminal, and first in Markdown."""
    summary_first: bool = False
    """Whether the summary comes first on a terminal too, for a report that is also read as a log."""
    records: Table | None = None
    """The CSV form holds this and nothing else. Only a command that sets it offers that format."""
