"""Reads a stack's config, which Pulumi hands over as a flat map of strings."""

from __future__ import annotations

import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import reduce
from operator import getitem
from typing import Any

from nodeclass_provider.model.findings import NodeClassError, Problem, raise_if_any
from nodeclass_provider.model.settings import StackSettings
from nodeclass_provider.model.validation import validate

NAMESPACE = "nodeclass:"
_STRUCTURED = ("defaults", "classes", "pins")
# Each would lead pulumi-aws to an account that we would not find.
_NOT_FOLLOWED = {
    "aws:assumeRoleWithWebIdentity": "AWS_ROLE_ARN and AWS_WEB_IDENTITY_TOKEN_FILE",
    "aws:sharedConfigFiles": "AWS_CONFIG_FILE",
    "aws:sharedCredentialsFiles": "AWS_SHARED_CREDENTIALS_FILE",
}
ACCESS_KEYS = ("aws:profile", "aws:assumeRole", "aws:assumeRoles")


def read_stack_settings(config: Mapping[str, str]) -> StackSettings:
    ours = {key.removeprefix(NAMESPACE): value for key, value in config.items() if key.startswith(NAMESPACE)}
    raw = {key: _decoded(value) if key in _STRUCTURED else value for key, value in ours.items() if value != ""}
    try:
        return validate(StackSettings, {key: value for key, value in raw.items() if value is not None})
    except NodeClassError as error:
        raise NodeClassError(*(Problem(NAMESPACE + p.field, p.message, p.hint) for p in error.problems)) from None


def read_stack_access(config: Mapping[str, str]) -> dict[str, Any]:
    """The `aws:` settings, in the shape of `Access`."""
    raise_if_any(
        Problem(key, "is set, and image look-ups cannot follow it", f"Set {variables} in the environment instead.")
        for key, variables in _NOT_FOLLOWED.items()
        if config.get(key)
    )
    roles = _decoded(config.get("aws:assumeRoles") or config.get("aws:assumeRole") or "null")
    access = {"region": config.get("aws:region"), "profile": config.get("aws:profile"), "assumeRole": roles}
    return {key: value for key, value in access.items() if value}


def values_at(config: Mapping[str, str], paths: Iterable[Sequence[str | int]]) -> Iterator[str]:
    """A path starts with a config key. One that leads nowhere is passed over."""
    for key, *steps in paths:
        with suppress(LookupError, TypeError):
            text = config[str(key)]
            yield str(reduce(getitem, steps, _decoded(text)) if steps else text)


def _decoded(text: str) -> Any:
    try:
        return json.loads(text)
    except ValueError:
        return text
