"""The versions of `nodeclass_deployment`'s schema. Apart from the record, so that a schema loads no pydantic."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from nodeclass_provider.findings import NodeClassError

DEPLOYMENT = "nodeclass_deployment"
SCHEMA_VERSION = 1
RESULTS = ("deployed_at", "first_deployed_at", "history")


def upgraded(version: int, attributes: Mapping[str, Any]) -> dict[str, Any]:
    """A deployment's attributes in today's schema. Commands read state without the provider, so they call this too."""
    if version > SCHEMA_VERSION:
        message = f"a {DEPLOYMENT} has schema version {version}, but this release reads only {SCHEMA_VERSION}"
        facts = {"format": version}
        raise NodeClassError.of("", message, "Upgrade pulumi-nodeclass.", code="format-too-new", facts=facts)
    return {name: attributes.get(name) for name in ("record", *RESULTS)}
