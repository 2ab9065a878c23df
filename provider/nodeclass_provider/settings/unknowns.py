"""Settings that have no value yet, such as a role that the same run creates."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from typing import Any

from nodeclass_provider.settings.validation import UNKNOWN, Location


def marked(value: Any, unknown: Collection[Location], at: Location = ()) -> Any:
    """A copy with `UNKNOWN` in those places, where None would drop what a lower layer gives."""
    if at in unknown:
        return UNKNOWN
    if isinstance(value, Mapping):
        return {key: marked(item, unknown, (*at, key)) for key, item in value.items()}
    if isinstance(value, list):
        return [marked(item, unknown, (*at, index)) for index, item in enumerate(value)]
    return value


def known_part(value: Any) -> Any:
    if isinstance(value, Mapping):
        return {key: known_part(item) for key, item in value.items() if item is not UNKNOWN}
    if isinstance(value, list):
        return [known_part(item) for item in value if item is not UNKNOWN]
    return value
