"""Reads and writes values as the engine sends them.

The SDK's own reading makes a whole argument secret for one secret leaf, which would hide the images, and turns `110`
into `110.0`, which would change a manifest's bytes.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from google.protobuf.struct_pb2 import ListValue, Struct

from pulumi_nodeclass._sdk import UNKNOWN_ON_THE_WIRE

_SIGNATURE = "4dabf18193072939515e22adb298388d"
_SECRET = "1b47061264138c4ac30d75fd1eb44270"
_OUTPUT = "d0e6a833031e9bbcd3f4e8bde6ca49a4"
_RESOURCE = "5cf8f73096256a8f31e491e813e4eb8e"
_ASSETS = ("c44067f5952c0a294b673a41bacd8c17", "0def7320c3a5731c473e5ecbe6d01bc7")


@dataclass(frozen=True)
class Marked:
    """A value that is secret, or unknown, or that other resources have made."""

    value: Any = None
    is_known: bool = True
    is_secret: bool = False
    made_by: tuple[str, ...] = ()


class Asset:
    """Stands for an asset or archive. No setting takes one, and the error names it by this class."""


def read(value: Any) -> Any:
    """Return a value as plain data with `Marked` parts. A resource becomes its URN."""
    if isinstance(value, ListValue):
        return [read(item) for item in value.items()]
    if not isinstance(value, Struct):
        if isinstance(value, float) and value.is_integer():
            return int(value)
        return Marked(is_known=False) if value == UNKNOWN_ON_THE_WIRE else value
    # Protobuf keeps no order, and a stack's config is sorted too.
    fields = {key: read(item) for key, item in sorted(value.items())}
    signature = fields.get(_SIGNATURE)
    if signature == _SECRET:
        return Marked(fields["value"], is_secret=True)
    if signature == _OUTPUT:
        marks = "value" in fields, bool(fields.get("secret")), tuple(fields.get("dependencies", ()))
        return fields["value"] if marks == (True, False, ()) else Marked(fields.get("value"), *marks)
    if signature == _RESOURCE:
        return fields["urn"]
    return Asset() if signature in _ASSETS else fields


def unmarked(value: Any, replacement: Callable[[Marked, Any], Any]) -> Any:
    """Replace each `Marked` part with what `replacement` returns for the mark and its content."""
    if isinstance(value, Marked):
        return replacement(value, unmarked(value.value, replacement))
    if isinstance(value, dict):
        return {key: unmarked(item, replacement) for key, item in value.items()}
    return [unmarked(item, replacement) for item in value] if isinstance(value, list) else value


def plain(value: Any) -> Any:
    """Return a value as the dynamic host gives it: with secrets opened, and a placeholder for what is unknown."""
    return unmarked(value, lambda mark, held: held if mark.is_known else UNKNOWN_ON_THE_WIRE)


def marks_in(value: Any) -> list[Marked]:
    found: list[Marked] = []
    unmarked(value, lambda mark, _: found.append(mark))
    return found


def secret_keys(values: Mapping[str, Any]) -> set[str]:
    return {key for key, value in values.items() if any(mark.is_secret for mark in marks_in(value))}


def written(values: Mapping[str, Any], secret: Iterable[str] = ()) -> Struct:
    sealed = {key: {_SIGNATURE: _SECRET, "value": values[key]} for key in secret if key in values}
    struct = Struct()
    struct.update({key: value for key, value in {**values, **sealed}.items() if value is not None})
    return struct
