"""Reads a stack's config, which Pulumi hands over as a flat map of strings."""

from __future__ import annotations

import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import reduce
from operator import getitem
from typing import Any

from nodeclass_provider.model.findings import NodeClassError, Problem
from nodeclass_provider.model.settings import StackSettings
from nodeclass_provider.model.validation import validate

NAMESPACE = "nodeclass:"
_STRUCTURED = ("defaults", "classes", "pins")


def read_stack_settings(config: Mapping[str, str]) -> StackSettings:
    ours = {key.removeprefix(NAMESPACE): value for key, value in config.items() if key.startswith(NAMESPACE)}
    raw = {key: decoded(value) if key in _STRUCTURED else value for key, value in ours.items() if value != ""}
    try:
        return validate(StackSettings, {key: value for key, value in raw.items() if value is not None})
    except NodeClassError as error:
        raise NodeClassError(*(Problem(NAMESPACE + p.field, p.message, p.hint) for p in error.problems)) from None


def values_at(config: Mapping[str, str], paths: Iterable[Sequence[str | int]]) -> Iterator[str]:
    """A path starts with a config key. One that leads nowhere is passed over."""
    for key, *steps in paths:
        with suppress(LookupError, TypeError):
            text = config[str(key)]
            yield str(reduce(getitem, steps, decoded(text)) if steps else text)


def decoded(text: str) -> Any:
    try:
        return json.loads(text)
    except ValueError:
        return text
