"""Normalises a spec's values, so that two are equal here exactly when Karpenter gives them the same hash.

Karpenter hashes Go structs, after the API server has dropped nulls and filled in defaults. It skips a field that holds
its zero value, and nearly every field is a pointer, a map or a list, whose zero is "missing". So `false`, `""`, `{}`
and `[]` all count. `make conformance` checks these rules against Karpenter's code.
"""

from __future__ import annotations

import json
import re
from collections import Counter
from collections.abc import Callable, Mapping
from fractions import Fraction
from typing import Any

METADATA_DEFAULTS = {
    "httpEndpoint": "enabled",
    "httpProtocolIPv6": "disabled",
    "httpPutResponseHopLimit": 1,
    "httpTokens": "required",
}
_VOLUME_SIZE = re.compile(r"([0-9]{1,9})([GT])(i?)")
_NANOSECONDS = {"ns": 1, "us": 10**3, "µs": 10**3, "μs": 10**3, "ms": 10**6, "s": 10**9, "m": 6 * 10**10}
_NANOSECONDS["h"] = 60 * _NANOSECONDS["m"]
_SPAN = re.compile(rf"([0-9]{{1,20}}(?:\.[0-9]{{0,20}})?|\.[0-9]{{1,20}})({'|'.join(_NANOSECONDS)})")
_DURATION = re.compile(rf"\+?(?:0|(?:{_SPAN.pattern})+)")


def hashed_form(field: str, value: Any) -> str:
    """Return a field's value in normal form. For `kubelet`, this is the form up to Karpenter 1.14."""
    return _text(_RULES.get(field, _same)(_without_nulls(value)))


def kubelet_text(kubelet: Any) -> str:
    """Return the kubelet settings as Karpenter hashes them from 1.15.

    They are hashed as JSON, so order and spelling count, but `{}` is the same as none.
    """
    return _text(_each(_same, kubelet) or {})


def selector_form(terms: Any) -> str:
    """Return selector terms in normal form. They are not hashed but ORed, so order and repeats do not count."""
    return _text(sorted(set(map(_text, _without_nulls(terms)))) if isinstance(terms, list) else terms)


def _metadata_options(options: Any) -> Any:
    return METADATA_DEFAULTS | options if isinstance(options, dict) else options


def _block_devices(mappings: Any) -> Any:
    return _unordered([_block_device(mapping) for mapping in mappings] if isinstance(mappings, list) else mappings)


def _block_device(mapping: Any) -> Any:
    # The one optional flag that is not a pointer.
    return _fields(mapping, rootVolume=lambda root: root or None, ebs=lambda ebs: _fields(ebs, volumeSize=_volume_size))


def _volume_size(size: Any) -> Any:
    """Normalise a size to G or Gi. Karpenter prints a quantity in its largest unit, and keeps it binary or decimal."""
    if not (match := _VOLUME_SIZE.fullmatch(str(size))):
        return size
    number, unit, binary = match.groups()
    giga_per_tera = 1024 if binary else 1000
    return f"{int(number) * (giga_per_tera if unit == 'T' else 1)}G{binary}"


def _kubelet(kubelet: Any) -> Any:
    return _fields(kubelet, clusterDNS=_unordered, evictionSoftGracePeriod=lambda periods: _each(_duration, periods))


def _duration(text: Any) -> Any:
    if not isinstance(text, str) or not _DURATION.fullmatch(text):
        return text
    return sum(int(Fraction(number) * _NANOSECONDS[unit]) for number, unit in _SPAN.findall(text))


def _unordered(items: Any) -> Any:
    """Normalise a list whose order does not count.

    A list's hash is the exclusive or of its items', so equal items cancel in pairs.
    """
    if not isinstance(items, list):
        return items
    return sorted(text for text, count in Counter(map(_text, items)).items() if count % 2)


_RULES: Mapping[str, Callable[[Any], Any]] = {
    "blockDeviceMappings": _block_devices,
    "kubelet": _kubelet,
    "metadataOptions": _metadata_options,
    "networkInterfaces": _unordered,
}


def _same(value: Any) -> Any:
    return value


def _fields(value: Any, **rules: Callable[[Any], Any]) -> Any:
    if not isinstance(value, Mapping):
        return value
    return _each(_same, {key: rules.get(key, _same)(item) for key, item in value.items()})


def _each(rule: Callable[[Any], Any], value: Any) -> Any:
    if not isinstance(value, Mapping):
        return value
    return {key: rule(item) for key, item in value.items() if item is not None}


def _without_nulls(value: Any) -> Any:
    if isinstance(value, list | tuple):
        return [_without_nulls(item) for item in value]
    return _each(_without_nulls, value)


def _text(value: Any) -> str:
    """Return a value as JSON with sorted keys.

    It also takes what only YAML or Pulumi give: a key that is a number, a date, or 110.0 for 110.
    """
    if isinstance(value, Mapping):
        return "{" + ",".join(sorted(f"{json.dumps(str(key))}:{_text(item)}" for key, item in value.items())) + "}"
    if isinstance(value, list | tuple):
        return "[" + ",".join(map(_text, value)) + "]"
    return json.dumps(int(value) if isinstance(value, float) and value.is_integer() else value, default=str)
