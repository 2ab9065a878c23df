"""Renders a report as Markdown that fits a pull request comment."""

from __future__ import annotations

import html
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Literal
from urllib.parse import quote

from nodeclass_provider.output.document import Cell, Document, Element, Folded, Line, Link, Section, Table, Timeline
from nodeclass_provider.output.mermaid import render_timeline
from nodeclass_provider.output.text import harmless

# GitHub takes 65,536 for a comment. The rest is for a workflow's own marker and footer.
MAX_CHARACTERS = 65_000

_ROOM_FOR_OMISSIONS = 600
_ROOM_FOR_TITLES = 300


@dataclass(frozen=True)
class _Piece:
    """The smallest part that can be left out of a comment. A table's first row carries its header."""

    kind: Literal["heading", "row", "line"]
    text: str


def render_markdown(document: Document) -> str:
    head = [*_heading("##", document.title), *map(_line, document.summary)]
    sections = [(section.title, pieces) for section in document.sections if (pieces := _section(section))]
    whole = _joined([*head, *(piece for _, pieces in sections for piece in pieces)])
    return whole if len(whole) <= MAX_CHARACTERS else _joined(_shortened(head, sections))


def _joined(pieces: Iterable[_Piece]) -> str:
    return "".join(piece.text for piece in pieces).removeprefix("\n")


def _shortened(head: list[_Piece], sections: Sequence[tuple[str, list[_Piece]]]) -> list[_Piece]:
    """Keep as many whole sections as fit, and say what is left out. Only a section too big for any comment is cut."""
    room = MAX_CHARACTERS - _ROOM_FOR_OMISSIONS
    kept: list[_Piece] = []
    cut: list[_Piece] = []
    dropped = [title for title, _ in sections]
    # The summary comes first, so it is cut only if it overflows a comment by itself.
    for index, pieces in enumerate([head, *(pieces for _, pieces in sections)]):
        fitting = _leading(pieces, room)
        is_too_big_for_any_comment = _size(pieces) > MAX_CHARACTERS - _ROOM_FOR_OMISSIONS - _size(head)
        if len(fitting) < len(pieces) and not (is_too_big_for_any_comment and fitting):
            cut = [] if index else pieces
            break
        kept += fitting
        room -= _size(fitting)
        dropped = dropped[1:] if index else dropped
        if cut := pieces[len(fitting) :]:
            break
    return [*kept, _omissions(cut, dropped)]


def _leading(pieces: Sequence[_Piece], room: int) -> list[_Piece]:
    """Return as many of the first pieces as fit the room."""
    fitting = []
    for piece in pieces:
        room -= len(piece.text)
        if room < 0:
            break
        fitting.append(piece)
    return fitting


def _omissions(cut: Sequence[_Piece], dropped: Sequence[str]) -> _Piece:
    """Return the closing line, which says what was left out."""
    rows = sum(piece.kind == "row" for piece in cut)
    counts = {"row": rows, "line": len(cut) - rows, "section": len(dropped)}
    what = " and ".join(f"{count:,} {noun}{'s' * (count != 1)}" for noun, count in counts.items() if count)
    titles = _leading([_Piece("heading", f"{inline(title)}, ") for title in dropped if title], _ROOM_FOR_TITLES)
    if titles:
        others = len(dropped) - len(titles)
        names = "".join(title.text for title in titles).removesuffix(", ")
        what += f" ({names} and {others:,} more)" if others else f" ({names})"
    return _Piece("line", f"\n**Left out to fit a comment:** {what}. `--format table` or `json` prints everything.\n")


def _section(section: Section) -> list[_Piece]:
    return [*_heading("###", section.title), *_blocks(section.blocks)]


def _blocks(blocks: Iterable[Element]) -> Iterator[_Piece]:
    for block in blocks:
        if isinstance(block, Folded):
            # In one piece, so that a cut never leaves it open.
            inner = "".join(piece.text for piece in _blocks(block.blocks))
            yield _Piece("line", f"\n<details><summary>{html.escape(block.title)}</summary>\n{inner}\n</details>\n")
        elif isinstance(block, Timeline):
            yield _Piece("line", render_timeline(block))
        else:
            yield from _table(block) if isinstance(block, Table) else [_line(block)]


def _heading(marker: str, title: str) -> list[_Piece]:
    return [_Piece("heading", f"\n{marker} {text}\n")] if (text := inline(title)) else []


def _line(line: Line) -> _Piece:
    text = paragraph(line.text) if line.level == "plain" else f"**{line.level.title()}:** {inline(line.text)}".rstrip()
    return _Piece("line", f"\n{text}\n" if text else "")


def _table(table: Table) -> list[_Piece]:
    header = "\n" + _row(table.columns) + "|" + " --- |" * len(table.columns) + "\n"
    return [_Piece("row", ("" if index else header) + _row(row)) for index, row in enumerate(table.rows)]


def _row(cells: Iterable[Cell]) -> str:
    return "| " + " | ".join(inline(cell, in_table=True) for cell in cells) + " |\n"


def _size(pieces: Iterable[_Piece]) -> int:
    return sum(len(piece.text) for piece in pieces)


# GitHub finds these after it has parsed the Markdown, so a backslash does not stop them. A code span does.
_ACTED_ON_BY_GITHUB = re.compile(
    r"""
      (?<![a-z0-9])@[a-z0-9]            # mention
    | @[\w-]*\.[\w-]                    # e-mail address
    | \#[0-9] | (?<![a-z0-9])gh-[0-9]   # issue
    | :// | www\. | mailto: | xmpp:     # address
    | :(?![0-9]{2}:)[\w+-]+:            # emoji, but not a time of day
    | \$                                # formula
    """,
    re.IGNORECASE | re.VERBOSE,
)
# An underscore within a word, as in x86_64, starts no emphasis.
_MARKUP = re.compile(r"[\\`*\[\]<|~]|^#|&(?=#?\w+;)|(?<![^\W_])_|_(?![^\W_])")
_BLOCK_MARKER = re.compile(r"^([0-9]+(?=[.)](?: |$))|(?=[-+>]))")


def inline(cell: Cell, *, in_table: bool = False) -> str:
    """Escape text, so that neither Markdown nor GitHub reads anything into it."""
    if not isinstance(cell, Link):
        return " ".join(_word(word, in_table) for word in harmless(cell).split())
    url = harmless(cell.url)
    if not url.startswith(("https://", "http://")):
        return inline(f"{cell.text} ({url})", in_table=in_table)
    target = re.sub(r"&(?=#?\w+;)", "&amp;", quote(url, safe="%/:?#=&@+,;!~"))
    return f"[{inline(harmless(cell.text) or url, in_table=in_table)}]({target})"


def paragraph(cell: Cell) -> str:
    """Escape text as `inline` does, and also a leading `-`, `>` or `1.`, which would open a block."""
    return _BLOCK_MARKER.sub(r"\1\\", inline(cell))


def _word(word: str, in_table: bool) -> str:
    if not _ACTED_ON_BY_GITHUB.search(word):
        return _MARKUP.sub(r"\\\g<0>", word)
    code = word.rstrip(".,;")
    punctuation = word[len(code) :]
    fence = "`" * (max(map(len, re.findall("`+", code)), default=0) + 1)
    padding = " " if len(fence) > 1 else ""
    # A table is split into cells before code spans are seen.
    code = code.replace("|", "\\|") if in_table else code
    return f"{fence}{padding}{code}{padding}{fence}{punctuation}"
