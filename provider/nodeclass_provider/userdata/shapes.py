"""Compare settings with the types that a Go program decodes them into."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from nodeclass_provider.findings import guess

ANY_KEY = "*"
Shape = type | list["Shape"] | Mapping[str, "Shape"]
"""`str`, `int`, `bool` or `object`; `[shape]` for a list; `{key: shape}` for a struct; `{ANY_KEY: shape}` for a map."""

_YAML_MERGE = "<<"
_WORDS = {str: "a string", int: "a whole number", float: "a fraction", bool: "true or false", list: "a list"}


@dataclass(frozen=True)
class WrongType:
    key: str
    found: str
    wanted: str


@dataclass(frozen=True)
class UnknownKey:
    key: str
    hint: str


def mismatches(value: object, shape: Shape, at: str, *, any_case: bool = False) -> Iterator[WrongType | UnknownKey]:
    """Yield each key that is unknown or of the wrong type. No value is included, as it may be secret."""
    if value is None or shape is object:
        return
    if isinstance(shape, list) and isinstance(value, list):
        for index, item in enumerate(value):
            yield from mismatches(item, shape[0], f"{at}[{index}]", any_case=any_case)
    elif isinstance(shape, Mapping) and isinstance(value, dict):
        known = {name.lower() if any_case else name: inner for name, inner in shape.items()}
        for key, item in value.items():
            if key == _YAML_MERGE:
                continue
            below = f"{at}.{key}" if at else key
            if inner := known.get(key.lower() if any_case else key, known.get(ANY_KEY)):
                yield from mismatches(item, inner, below, any_case=any_case)
            else:
                yield UnknownKey(below, guess(key, shape))
    elif type(value) is not shape:
        yield WrongType(at, _words(type(value)), _words(shape if isinstance(shape, type) else type(shape)))


def _words(kind: type) -> str:
    return _WORDS.get(kind, "a map" if issubclass(kind, Mapping) else "a date")
