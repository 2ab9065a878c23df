"""Writes a manifest as YAML that kubectl reads back as exactly the same object."""

from __future__ import annotations

import pickle
import re
from collections.abc import Mapping
from functools import lru_cache
from typing import Any

import yaml

from nodeclass_provider.manifest.header import HEADER

# Go reads more plain words as numbers and booleans than PyYAML does: 1e3, 0o17, 012345678901, y.
_GO_MIGHT_CONVERT = re.compile(r"[-+.0-9][-+.:_0-9a-fA-FxXoO]*|[yYnN]|=|<<")
# YAML folds these line breaks, or drops them, in every style but double quotes.
_NEEDS_ESCAPES = re.compile("[\x85\u2028\u2029]")

# PyYAML is slow, so the commonest texts are written here, exactly as it writes them.
_WORDS = re.compile(r"[A-Za-z/][-\w./@=]*(?: [-\w./@=]+)*", re.ASCII)
_KEYWORDS = frozenset(("y", "n", "yes", "no", "true", "false", "on", "off", "null"))
_PRINTABLE_LINES = re.compile(r"[!-~][ -~\n]*")
_LINE_START = re.compile(r"^(?=.)", re.MULTILINE)
# PyYAML gives a key of more than about 120 characters a line of its own.
_LONGEST_SIMPLE_KEY = 100
_END_OF_DOCUMENT = "...\n"


class _Dumper(yaml.SafeDumper):
    def ignore_aliases(self, data: Any) -> bool:
        return True

    def increase_indent(self, flow: bool = False, indentless: bool = False) -> None:
        super().increase_indent(flow, indentless=False)


def _represent_text(dumper: _Dumper, text: str) -> yaml.Node:
    style = None
    if _NEEDS_ESCAPES.search(text) or _GO_MIGHT_CONVERT.fullmatch(text):
        style = '"'
    elif "\n" in text:
        style = "|"
    return dumper.represent_scalar("tag:yaml.org,2002:str", text, style)


_Dumper.add_representer(str, _represent_text)


def render_yaml(manifest: Mapping[str, Any]) -> str:
    """Return the text of a manifest's file, with our header line."""
    if not manifest:
        return HEADER + dump({})
    text = _entries(manifest)
    # PyYAML marks the end of a document whose last text ends in an empty line.
    return HEADER + text + (_END_OF_DOCUMENT if text.endswith("\n\n") else "")


def dump(value: object) -> str:
    """Return a value as PyYAML writes it in our style. `render_yaml` gives the same bytes in less time."""
    return yaml.dump(value, Dumper=_Dumper, sort_keys=False, allow_unicode=True, width=1 << 20)


def _entries(mapping: Mapping[Any, Any]) -> str:
    return "".join([_entry(key, value) for key, value in mapping.items()])


def _entry(key: object, value: Any) -> str:
    """Return the lines of one key and its value, not indented."""
    if _needs_no_quotes(key) and len(str(key)) <= _LONGEST_SIMPLE_KEY:
        if _needs_no_quotes(value):
            return f"{key}: {value}\n"
        if _is_filled_map(value):
            return f"{key}:\n{_indented(_entries(value))}"
        if type(value) is list and value and all(map(_is_filled_map, value)):
            items = ["- " + _indented(_entries(item)).removeprefix("  ") for item in value]
            return f"{key}:\n{_indented(''.join(items))}"
        if _is_simple_block(value):
            return f"{key}: |\n{_indented(value)}" if value.endswith("\n") else f"{key}: |-\n{_indented(value)}\n"
    return _dumped_entry(pickle.dumps({key: value}))


@lru_cache(maxsize=1024)
def _dumped_entry(pickled: bytes) -> str:
    """Return an entry as PyYAML writes it, once for all the classes that share it.

    A pickle can be hashed, and it tells 1 from 1.0 and from True.
    """
    text = dump(pickle.loads(pickled))
    return text.removesuffix(_END_OF_DOCUMENT) if text.endswith(f"\n{_END_OF_DOCUMENT}") else text


def _needs_no_quotes(value: object) -> bool:
    return type(value) is str and bool(_WORDS.fullmatch(value)) and value.lower() not in _KEYWORDS


def _is_filled_map(value: object) -> bool:
    return type(value) is dict and bool(value)


def _is_simple_block(value: object) -> bool:
    """Return whether a value is text of several lines that a literal block holds with no escape or indent hint."""
    if type(value) is not str or "\n" not in value or " \n" in value or value.endswith((" ", "\n\n")):
        return False
    return bool(_PRINTABLE_LINES.fullmatch(value))


def _indented(text: str) -> str:
    return _LINE_START.sub("  ", text)
