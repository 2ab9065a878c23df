# mypy: disable-error-code="import-untyped", allow-subclassing-any
"""Encodes and decodes the values of Terraform's plugin protocol that the `tf` library does not handle."""

from __future__ import annotations

import json
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from msgpack import ExtType
from tf.gen import tfplugin_pb2
from tf.schema import Attribute
from tf.types import Unknown


class Dynamic:
    """The attribute type `any`. Such a value travels as a pair: its type, as JSON in bytes, and itself."""

    def tf_type(self) -> bytes:
        return b'"dynamic"'

    def encode(self, value: Any) -> Any:
        return value if value is Unknown else [json.dumps(_type_of(value)).encode(), value]


class Nested(Attribute):
    """An object whose parts are attributes, so that one of them can be sensitive while a plan shows the others."""

    def __init__(self, name: str, parts: Sequence[Attribute], description: str, **kind: bool) -> None:
        super().__init__(name, _PassThrough(), description, **kind)
        self.parts = parts

    def to_pb(self) -> Any:
        attribute, kind = super().to_pb(), tfplugin_pb2.Schema.Object
        attribute.nested_type.CopyFrom(kind(attributes=[part.to_pb() for part in self.parts], nesting=kind.SINGLE))
        return attribute


class _PassThrough:
    def tf_type(self) -> bytes:
        return b""

    def encode(self, value: Any) -> Any:
        return value

    decode = encode

    def semantically_equal(self, one: object, other: object) -> bool:
        return one == other


def has_unknown(value: object) -> bool:
    """Return whether any part of a value is known only after apply."""
    # `tf` does not recognise an unknown that has refinements, such as a known prefix, and hands it on raw.
    if value is Unknown or isinstance(value, ExtType):
        return True
    if isinstance(value, dict):
        return any(map(has_unknown, value.values()))
    return isinstance(value, list) and any(map(has_unknown, value))


def known_attributes(config: Mapping[str, Any]) -> dict[str, Any]:
    """Return the attributes that are set and wholly known, as plain values."""
    plain = {name: _unwrapped(value) for name, value in config.items() if not has_unknown(value)}
    return {name: value for name, value in plain.items() if value is not None}


def partly_known(config: Mapping[str, Any], marker: object) -> dict[str, Any]:
    """Return the attributes that are set, as plain values with `marker` for each part that is unknown."""
    plain = {name: _unwrapped(value) for name, value in config.items()}
    return {name: swapped(value, has_unknown, marker) for name, value in plain.items() if value is not None}


def swapped(value: Any, is_old: Callable[[object], bool], new: object) -> Any:
    """Return a copy of nested maps and lists, with `new` for each other value of which `is_old` holds."""
    if isinstance(value, dict):
        return {key: swapped(item, is_old, new) for key, item in value.items()}
    if isinstance(value, list):
        return [swapped(item, is_old, new) for item in value]
    return new if is_old(value) else value


def _unwrapped(value: Any) -> Any:
    match value:
        case [bytes(kind), inner]:
            return _plain(json.loads(kind), inner)
    return value


def _plain(kind: Any, value: Any) -> Any:
    match kind, value:
        case "number", str():
            # A number that no float holds exactly, such as 1.3, is sent as its digits.
            return int(value) if value.lstrip("-").isdigit() else float(value)
        case ["object", kinds, *_], dict():
            return {key: _plain(kinds[key], item) for key, item in value.items()}
        case ["map", item_kind], dict():
            return {key: _plain(item_kind, item) for key, item in value.items()}
        case ["tuple", kinds], list():
            return [_plain(item_kind, item) for item_kind, item in zip(kinds, value, strict=True)]
        case ["list" | "set", item_kind], list():
            return [_plain(item_kind, item) for item in value]
    return value


def _type_of(value: object) -> Any:
    """Return a value's Terraform type. Objects and tuples are used, as `tofu output` prints them as valid literals."""
    match value:
        case dict():
            return ["object", {key: _type_of(item) for key, item in value.items()}]
        case list():
            return ["tuple", [_type_of(item) for item in value]]
        case bool():
            return "bool"
        case int() | float():
            return "number"
    return "dynamic" if value is Unknown else "string"
