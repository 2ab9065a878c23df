"""Parses AWS's release notes for AL2 and AL2023: the changelog's entries, and the HTML tables of packages in them.

Only the tables of an image that is asked for are parsed. They list about a dozen packages, from v20231106 on, and go
by exact names, so a renamed copy is unknown. Notes that are well formed and wrong are believed.
"""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from html.parser import HTMLParser

from nodeclass_provider.packages.source import PACKAGE_NAME, VERSION, Contents, Withdrawal, common_name

_HEADING = re.compile(r"(?im)^#{1,6} ([^\n]{0,200}?AMI Release (v[0-9]{8})(?![0-9])[^\n]{0,200})")
_WITHDRAWN_MARK = re.compile(r"(?i)recalled|abandoned|withdrawn")
_NAME = re.compile(
    r"amazon-eks-(?:node-al2023-(?P<cpu>x86_64|arm64)-(?P<variant>[a-z]+)(?:-[0-9]{3})?|(?P<al2>arm64-|gpu-|)node)"
    r"-(?P<minor>1\.[0-9]{2})-(?P<release>v[0-9]{8})"
)
_AL2_COLUMNS = {"": "AL2_x86_64", "arm64-": "AL2_ARM_64", "gpu-": "AL2_x86_64_GPU"}
_EMPTY = "\N{EM DASH}"
# Packages that only some AMI types have, with the ends of those types' names.
_ACCELERATORS = {"nvidia|cuda": "NVIDIA|GPU", "neuron": "NEURON|GPU", "^efa$": "NVIDIA|NEURON|GPU"}
_LARGEST_PART = 32 * 1024  # That of one Kubernetes version has about 5 kB.


Grid = list[list[str]]
_WIDEST_SPAN = 32
_IGNORED_TAGS = ("a", "b", "code", "em", "i", "strong", "span", "tbody", "thead")
_TAG_LETTERS = {"table": "T", "tr": "R", "th": "H", "td": "D"}
# A capital opens and a small letter closes. AWS ends the header row with nothing, or with a second `<tr>`.
_VALID_OUTLINE = re.compile(r"[?]*(?:TR(?:Hh)+[rR]?(?:R(?:Dd)+r)*t[?]*)*")


@dataclass(frozen=True)
class ReleaseEntry:
    """One release's section of the changelog."""

    release: str
    titles: Sequence[str]
    """More than one if the changelog has the release twice."""
    body: str

    @property
    def withdrawal(self) -> Withdrawal:
        """Whether the entry's heading marks the release as withdrawn."""
        if any(map(_WITHDRAWN_MARK.search, self.titles)):
            return Withdrawal(withdrawn=True)
        if any(re.sub(rf"(?i)AMI Release|{self.release}|[\s#]", "", title) for title in self.titles):
            return Withdrawal(unknown_because=f"the notes have a mark on {self.release} that we do not know")
        return Withdrawal()

    def contents(self, name: str) -> Contents:
        """Return the packages of the image with this name, which are unknown if its table cannot be read."""
        found = []
        if image := _NAME.fullmatch(name):
            parts = re.split(r"(?i)</?(?:details|summary)\b", self.body)
            wanted = f"-{image['minor']}-{image['release']}"
            found = [
                contents
                for part in parts
                if wanted in part and len(part) <= _LARGEST_PART
                for contents in _read_part(read_tables(part), image)
            ]
        if not found or any(other != found[0] for other in found):
            return Contents.unknown(
                f"the notes of {self.release} have no readable table for {name}", release=self.release
            )
        return found[0]


def release_in_notes(name: str) -> str | None:
    """Return the release of an image that is named exactly like those in the notes, and otherwise None."""
    return image["release"] if (image := _NAME.fullmatch(name)) else None


def read_changelog(text: str) -> dict[str, ReleaseEntry]:
    """Split the changelog into its entries, by release."""
    headings = list(_HEADING.finditer(text))
    ends = [*(heading.start() for heading in headings[1:]), len(text)]
    parts: dict[str, list[tuple[str, str]]] = {}
    for heading, end in zip(headings, ends, strict=False):
        parts.setdefault(heading[2].lower(), []).append((heading[1], text[heading.end() : end]))
    return {
        release: ReleaseEntry(release, [title for title, _ in found], "".join(body for _, body in found))
        for release, found in parts.items()
    }


def _column(image: re.Match[str]) -> str:
    """Return the heading of an image's column in a table of packages."""
    if image["al2"] is not None:
        return _AL2_COLUMNS[image["al2"]]
    return f"AL2023_{'ARM_64' if image['cpu'] == 'arm64' else 'x86_64'}_{image['variant'].upper()}"


def _read_part(tables: list[Grid], image: re.Match[str]) -> Iterator[Contents]:
    """Yield the image's packages from each table that has its column.

    One Kubernetes version has a table of names, and then a table of packages for AL2, for AL2023, or each.
    """
    if not _is_whole(tables, f"-{image['minor']}-{image['release']}"):
        return
    (_, *names), *others = tables
    column = _column(image)
    if not (row := next((row for row in names if (n := _NAME.fullmatch(row[0])) and _column(n) == column), None)):
        return
    kubelet = re.fullmatch(rf"({re.escape(image['minor'])}\.[0-9]{{1,4}})-{image['release'][1:]}", "".join(row[1:2]))
    for table in others:
        # Until February 2024 there was AL2 alone, with one column for its three images.
        is_shared = table[0] == ["Package", "Version"] and image["al2"] is not None
        if table[0][0] == "Package" and (is_shared or table[0].count(column) == 1):
            versions, absent = _read_column(table, column, is_shared=is_shared)
            yield Contents({**versions, "kubelet": kubelet[1] if kubelet else None}, absent)


def _is_whole(tables: list[Grid], ending: str) -> bool:
    """Return whether the tables of one Kubernetes version are complete.

    Names of another version, or a package twice, mean that text is missing, and that some rows are another's.
    """
    if [table[0][0].lower() == "ami names" for table in tables] != [True] + [False] * (len(tables) - 1):
        return False
    names, *others = ([row[0] for row in table[1:]] for table in tables)
    return all(name.endswith(ending) for name in names) and all(
        len(set(packages)) == len(packages) and all(name[:1].isalpha() for name in packages) for packages in others
    )


def _read_column(table: Grid, column: str, *, is_shared: bool) -> tuple[dict[str, str | None], frozenset[str]]:
    """Return the versions in a column, and the packages that its image is known not to have."""
    header, *rows = table
    index = 1 if is_shared else header.index(column)
    cells: dict[str, set[str]] = {}
    for row in rows:
        if PACKAGE_NAME.fullmatch(name := row[0]):
            cell = _EMPTY if is_shared and _is_for_other_hardware(name, column) else row[index]
            cells.setdefault(common_name(name), set()).add(cell)
    versions: dict[str, str | None] = {}
    absent = set()
    for name, values in cells.items():
        # The kernel has a row for each series, of which a column fills one.
        value, *others = values - {_EMPTY} or {_EMPTY}
        if value != _EMPTY:
            versions[name] = value if value and not others and value[0].isdigit() and VERSION.fullmatch(value) else None
        elif _is_for_other_hardware(name, column):
            absent.add(name)
    return versions, frozenset(absent)


def _is_for_other_hardware(package: str, column: str) -> bool:
    """Return whether a package is for other hardware. Only then does an empty cell show that it is absent."""
    return any(re.search(words, package) and not re.search(types, column) for words, types in _ACCELERATORS.items())


@dataclass
class _Cell:
    columns: int
    rows: int
    text: str = ""


def read_tables(html: str) -> list[Grid]:
    """Parse HTML tables into rows of equal width, header first. If any table is damaged, return none."""
    parser = _TableParser()
    try:
        parser.feed(html)
    except AssertionError:  # How html.parser refuses a malformed `<![`
        return []
    if not _VALID_OUTLINE.fullmatch("".join(parser.outline)):
        return []
    grids = [_grid([row for row in rows if row]) for rows in parser.tables]
    return grids if all(grids) else []


class _TableParser(HTMLParser):
    """Collects the cells of HTML tables, and an outline of the tags by which damage is detected."""

    def __init__(self) -> None:
        super().__init__()
        self.outline = ["?"]
        self.tables: list[list[list[_Cell]]] = []

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        if tag not in _IGNORED_TAGS:
            self.outline.append(_TAG_LETTERS.get(tag, "?"))
        if tag == "table":
            self.tables.append([[]])
        elif tag == "tr" and self.tables:
            self.tables[-1].append([])
        elif tag in ("td", "th") and self.tables:
            spans = dict(attrs)
            self.tables[-1][-1].append(_Cell(_span(spans.get("colspan", "1")), _span(spans.get("rowspan", "1"))))

    def handle_endtag(self, tag: str) -> None:
        if tag not in _IGNORED_TAGS:
            self.outline.append(_TAG_LETTERS.get(tag, "?").lower())

    def handle_data(self, data: str) -> None:
        if self.outline[-1] in "DH" and self.tables:
            self.tables[-1][-1][-1].text += data
        elif data.strip():
            self.outline.append("?")

    def handle_comment(self, data: str) -> None:
        self.outline.append("?")


def _span(text: str | None) -> int:
    """Parse a `colspan` or a `rowspan`, or return 0 if it is invalid."""
    return int(text) if text and re.fullmatch(r" *[0-9]{1,2} *", text) and int(text) <= _WIDEST_SPAN else 0


def _grid(rows: list[list[_Cell]]) -> Grid:
    """Expand spanning cells into a rectangle of texts, or return an empty list if they do not form one."""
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
