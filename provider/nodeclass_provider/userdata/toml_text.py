"""Read TOML, and write it with bytes that no library upgrade can change."""

from __future__ import annotations

import re
import tomllib
from collections.abc import Iterator
from datetime import date, time
from typing import Any

from nodeclass_provider.findings import NodeClassError
from nodeclass_provider.userdata.limits import line_at
from nodeclass_provider.userdata.request import FIELD

Table = dict[str, Any]

_ESCAPES = {code: f"\\u{code:04X}" for code in (*range(0x20), 0x7F)} | str.maketrans(
    {"\\": "\\\\", '"': '\\"', "\n": "\\n", "\t": "\\t"}
)
_PASTED = {
    "\N{NO-BREAK SPACE}": "That is a no-break space. Replace each with a plain space.",
    "\N{LEFT DOUBLE QUOTATION MARK}": "That is a curly quote. Retype the quotes as straight ones.",
    "`": "That looks like a Markdown code fence. Remove the lines with ```.",
}


def read(text: str) -> Table:
    """Parse TOML, or raise an error that gives the line without quoting it."""
    try:
        return tomllib.loads(text)
    except (ValueError, RecursionError) as error:
        # The parser's own words may quote the text.
        place = re.search(r"\(at line (\d+), column (\d+)\)$", str(error))
        where = f"{place[1]}, column {place[2]}" if place else f"{line_at(text, len(text.rstrip()))}, where it ends"
        rest = text.split("\n")[int(place[1]) - 1][int(place[2]) - 1 :] if place else ""
        raise NodeClassError.of(
            FIELD,
            f"malformed TOML at line {where}",
            _PASTED.get(rest[:1], "Look for a string without its quotes, or a key or table that is given twice."),
            code="malformed-toml",
            facts={"line": int(place[1])} if place else {},
        ) from None


def write(document: Table) -> str:
    """Return the document as TOML, with its keys in their order."""
    return "\n".join(_sections(document, ()))


def update(text: str, changes: Table) -> str:
    """Return `text` with `changes` applied: appended where TOML allows that, or else all written anew."""
    document = read(text)
    wanted = write(_overlay(document, changes))
    if wanted == write(document):
        return text
    appended = text.removesuffix("\n") + "\n\n" + write(changes) if text.strip() else write(changes)
    try:
        return appended if write(tomllib.loads(appended)) == wanted else wanted
    except tomllib.TOMLDecodeError:
        return wanted


def _overlay(base: Table, changes: Table) -> Table:
    return base | {
        key: _overlay(base.get(key, {}), value) if isinstance(value, dict) else value for key, value in changes.items()
    }


def _sections(table: Table, path: tuple[str, ...]) -> Iterator[str]:
    # Plain values must come before any header, so a table that precedes one stays in its place by being inline.
    items = list(table.items())
    inline = max((n for n, (_, value) in enumerate(items, 1) if not isinstance(value, dict)), default=0)
    if inline or (path and not items):
        header = f"[{'.'.join(map(_key, path))}]\n" if path else ""
        yield header + "".join(f"{_key(key)} = {_value(value)}\n" for key, value in items[:inline])
    for key, value in items[inline:]:
        yield from _sections(value, (*path, key))


def _key(key: str) -> str:
    return key if re.fullmatch(r"[A-Za-z0-9_-]+", key) else _value(key)


def _value(value: object) -> str:
    match value:
        case str():
            return f'"{value.translate(_ESCAPES)}"'
        case bool():
            return "true" if value else "false"
        case list():
            return f"[{', '.join(map(_value, value))}]"
        case dict():
            return "{" + ", ".join(f"{_key(key)} = {_value(item)}" for key, item in value.items()) + "}"
        case date() | time():
            return value.isoformat()
        case _:
            return repr(value)
