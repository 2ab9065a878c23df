"""Reads a stack's config, which Pulumi hands over as a flat map of strings."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator, Mapping
from dataclasses import replace
from difflib import get_close_matches
from typing import Any

from nodeclass_provider.findings import Finding, NodeClassError, raise_if_any
from nodeclass_provider.settings.classes import StackSettings
from nodeclass_provider.settings.validation import Location, keys_of, validate

NAMESPACE = "nodeclass:"
_STRUCTURED = ("defaults", "classes", "pins")


def read_stack_settings(config: Mapping[str, str], project: str = "") -> StackSettings:
    raise_if_any(_near_misses(config, project))
    ours = {key.removeprefix(NAMESPACE): value for key, value in config.items() if key.startswith(NAMESPACE)}
    raw = {key: decoded(value) if key in _STRUCTURED else value for key, value in ours.items() if value != ""}
    try:
        return validate(StackSettings, {key: value for key, value in raw.items() if value is not None})
    except NodeClassError as error:
        raise NodeClassError(*(replace(p, field=NAMESPACE + p.field) for p in error.problems)) from None


def _near_misses(config: Mapping[str, str], project: str) -> Iterator[Finding]:
    """Yield a finding for each of our keys under a misspelt namespace.

    Pulumi takes any namespace, so such a slip would silently drop a setting, and the files or pins with it.
    """
    ours = {key.lower() for key in keys_of(StackSettings)}
    for key in config:
        namespace, _, name = key.partition(":")
        spelt = re.sub("[^a-z]", "", namespace.lower()).removeprefix("pulumi")
        is_anothers = f"{namespace}:" != NAMESPACE and namespace != project
        if is_anothers and name.lower() in ours and get_close_matches(spelt, [NAMESPACE[:-1]], cutoff=0.85):
            yield Finding(key, "is not read", f"Did you mean '{NAMESPACE}{name}'?", code="namespace-typo")


def as_received(written: Mapping[str, Any]) -> tuple[dict[str, str], dict[str, dict[Location, object]]]:
    """Return a file's config as a program would get it but without secrets, and their ciphertexts by key and place."""
    sealed: dict[str, dict[Location, object]] = {}

    def opened(value: Any, key: str, at: Location) -> Any:
        if isinstance(value, dict) and value.keys() == {"secure"}:
            sealed.setdefault(key, {})[at] = value["secure"]
            return None
        if isinstance(value, dict):
            return {step: opened(item, key, (*at, step)) for step, item in value.items()}
        if isinstance(value, list):
            return [opened(item, key, (*at, index)) for index, item in enumerate(value)]
        return value

    values = {key: opened(value, key, ()) for key, value in written.items()}
    flat = {
        key: value if isinstance(value, str) else json.dumps(value)
        for key, value in values.items()
        if value is not None
    }
    return flat, sealed


def decoded(text: str) -> Any:
    """Return a config value parsed as JSON, or as it is if it is no JSON."""
    try:
        return json.loads(text)
    except ValueError:
        return text


def misspellings_of(key: str, config: Mapping[str, str], project: str) -> Iterator[Finding]:
    """Name the keys that were probably meant as this one, which a command would otherwise take for unset."""
    known = [NAMESPACE + name for name in keys_of(StackSettings)]
    for other in config:
        if other not in known and not other.startswith(f"{project}:") and _is_near(other, key):
            yield Finding(other, "is not read", f"Did you mean {key!r}?", code="unknown-key")


def _is_near(key: str, other: str) -> bool:
    parts = zip(key.lower().partition(":")[::2], other.lower().partition(":")[::2], strict=True)
    return all(get_close_matches(mine, [theirs], cutoff=0.8) for mine, theirs in parts)
