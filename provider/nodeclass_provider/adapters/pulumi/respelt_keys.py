"""Finds the keys in a stack's file that reach the program under another name.

Pulumi reads an unquoted key as a YAML value, and prints that value the way Go does. Only the file shows what was typed.
"""

from __future__ import annotations

import re
from collections.abc import Iterator
from contextlib import suppress
from datetime import date
from decimal import Decimal
from pathlib import Path

from nodeclass_provider.adapters.files.text import is_present, read_text
from nodeclass_provider.adapters.files.yaml_scalars import PULUMI_BOOLEANS, read_plain
from nodeclass_provider.adapters.files.yaml_tree import YamlNode, parse
from nodeclass_provider.findings import Finding

# Most files have no such key, and are then not parsed at all.
_SUSPECT = re.compile(r"[\s{\[,]([-+.0-9~][-+.\w]*|True|TRUE|False|FALSE|null|Null|NULL)\s*:(?!\d)")
_LEADING_ZERO = re.compile(r"[-+]?0[0-9_]+")
_DATE = re.compile(r"([0-9]{4})-([0-9]{1,2})-([0-9]{1,2})")
_NOT_FINITE = {
    sign + spelling: name
    for sign, name in (("", "+Inf"), ("+", "+Inf"), ("-", "-Inf"))
    for spelling in (".inf", ".Inf", ".INF")
} | dict.fromkeys((".nan", ".NaN", ".NAN"), "NaN")


def respelt_keys(stack_file: Path) -> list[Finding]:
    """Return a finding for each such key under `nodeclass:`, at any depth. A missing or JSON file has none."""
    if stack_file.suffix == ".json" or not is_present(stack_file):
        return []
    if not _SUSPECT.search(text := read_text(stack_file, field="")):
        return []
    return [
        _problem(field, key, stack_file)
        for root in parse(text, booleans=PULUMI_BOOLEANS, source=stack_file.name)[:1]
        for section, config in _entries(root)
        if section.text == "config"
        for setting, value in _entries(config)
        if setting.text.startswith("nodeclass:")
        for field, key in _keys(value, setting.text)
        if key.is_plain and as_pulumi_reads(key.text) != key.text
    ]


def as_pulumi_reads(key: str) -> str:
    """Return what an unquoted key becomes."""
    if found := _DATE.fullmatch(key):
        with suppress(ValueError):
            return f"{date(*map(int, found.groups()))} 00:00:00 +0000 UTC"
    value = read_plain(key, PULUMI_BOOLEANS)
    if _LEADING_ZERO.fullmatch(key):
        digits = key.replace("_", "")
        value = float(digits) if set(digits) & set("89") else int(digits, 8)
    elif type(value) is int and not -(2**63) <= value < 2**64:
        value = float(value)
    match value:
        case None:
            return "<nil>"
        case bool() | int():
            return str(value).lower()
        case float():
            return _go_float(value)
    return _NOT_FINITE.get(key, key)


def _go_float(value: float) -> str:
    shortest = Decimal(repr(value)).normalize()
    if -4 <= (exponent := shortest.adjusted()) < 6:
        return f"{shortest:f}"
    return f"{shortest.scaleb(-exponent):f}e{exponent:+03d}"


def _entries(node: YamlNode) -> Iterator[tuple[YamlNode, YamlNode]]:
    for source in node.resolved.merged_in():
        yield from _entries(source)
    for key, value in node.resolved.entries.values():
        yield key.resolved, value


def _keys(node: YamlNode, field: str) -> Iterator[tuple[str, YamlNode]]:
    for index, item in enumerate(node.resolved.items):
        yield from _keys(item, f"{field}[{index}]")
    for key, value in _entries(node):
        yield f"{field}.{key.text}", key
        yield from _keys(value, f"{field}.{key.text}")


def _problem(field: str, key: YamlNode, file: Path) -> Finding:
    read = as_pulumi_reads(key.text)
    return Finding(
        field,
        f"{file.name}, line {key.line}: Pulumi reads the key {key.text} as {read}",
        f'Put it in quotes: "{key.text}". If this is deployed already, "{read}" keeps it as it is.',
        code="key-needs-quotes",
        facts={"path": str(file), "line": key.line, "typed": key.text, "read": read},
    )
