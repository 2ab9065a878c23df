"""Names the provider's resource types, and the versions of `nodeclass_deployment`'s schema.

This is apart from the record, so that a process that only asks for the schema does not load pydantic.
"""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from nodeclass_provider.findings import NodeClassError

DEPLOYMENT = "nodeclass_deployment"
CLASS = "nodeclass_class"
FILE = "nodeclass_file"
CHOICE = "nodeclass_choice"
SCHEMA_VERSION = 1
RESULTS = ("deployed_at", "first_deployed_at", "history")


def upgraded(version: int, attributes: Mapping[str, Any]) -> dict[str, Any]:
    """Return a deployment's attributes in today's schema. Commands call this too, as they read state directly."""
    if version > SCHEMA_VERSION:
        message = f"a {DEPLOYMENT} has schema version {version}, but this release reads only {SCHEMA_VERSION}"
        facts = {"format": version}
        raise NodeClassError.of("", message, "Upgrade pulumi-nodeclass.", code="format-too-new", facts=facts)
    return {name: attributes.get(name) for name in ("record", *RESULTS)}
