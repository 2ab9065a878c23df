"""Reads unquoted YAML scalars as the Go readers in kubectl and Pulumi do, and writes ones that they cannot mistake.

PyYAML's own rules differ from theirs: it reads `1:30` as 90 and `1e3` as a string.
"""

from __future__ import annotations

import math
import re
from collections.abc import Mapping

Booleans = Mapping[str, bool]


def _spellings(**words: bool) -> dict[str, bool]:
    return {form: value for word, value in words.items() for form in (word, word.title(), word.upper())}


PULUMI_BOOLEANS: Booleans = _spellings(true=True, false=False)
KUBECTL_BOOLEANS: Booleans = {**PULUMI_BOOLEANS, **_spellings(y=True, yes=True, on=True, n=False, no=False, off=False)}

_NULLS = frozenset({"", "~", "null", "Null", "NULL"})
_LEADING_ZERO = re.compile(r"[-+]?0[0-9]+")
_INTEGER = re.compile(r"[-+]?(0x[0-9a-f]{1,16}|0o[0-7]{1,22}|0b[01]{1,64}|[0-9]{1,20})", re.IGNORECASE)
_FLOAT = re.compile(r"[-+]?(\.[0-9]+|[0-9]+(\.[0-9]*)?)([eE][-+]?[0-9]+)?")
_SAFE_UNQUOTED = re.compile(r"[A-Za-z][A-Za-z0-9._/-]*")


def read_plain(text: str, booleans: Booleans) -> object:
    """Return the value of an unquoted scalar.

    Dates, digits with a leading zero (account ids) and numbers that JSON cannot hold stay as they were typed.
    """
    if text in _NULLS:
        return None
    if text in booleans:
        return booleans[text]
    digits = text.replace("_", "")
    if text[0] not in "+-.0123456789" or _LEADING_ZERO.fullmatch(digits):
        return text
    if _INTEGER.fullmatch(digits):
        return int(digits, 0)
    if _FLOAT.fullmatch(digits) and math.isfinite(number := float(digits)):
        return number
    return text


def write_inline(value: object) -> str:
    """Return `value` as one line of YAML, which is valid in block and flow context alike."""
    match value:
        case None:
            return "null"
        case bool():
            return "true" if value else "false"
        case int() | float():
            return repr(value)
        case str():
            is_safe = _SAFE_UNQUOTED.fullmatch(value) and value not in KUBECTL_BOOLEANS and value not in _NULLS
            return value if is_safe else f'"{"".join(map(_escape, value))}"'
        case Mapping():
            return "{" + ", ".join(f"{write_inline(key)}: {write_inline(item)}" for key, item in value.items()) + "}"
        case list() | tuple():
            return "[" + ", ".join(map(write_inline, value)) + "]"
    raise TypeError(f"cannot write a {type(value).__name__} as YAML")


def _escape(character: str) -> str:
    if character in '"\\':
        return "\\" + character
    if character == "\n":
        return "\\n"
    if character.isprintable():
        return character
    code = ord(character)
    return f"\\u{code:04x}" if code <= 0xFFFF else f"\\U{code:08x}"
