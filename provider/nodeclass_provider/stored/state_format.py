"""The version of what our resources keep in state. Apart from the records, so that checking it loads no pydantic."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from nodeclass_provider.findings import NodeClassError

STATE_FORMAT = 1


def resource_types(kind: str) -> tuple[str, str]:
    """The type tokens of one of our resources: in a Python program, and in the plugin. Its properties are the same."""
    return f"pulumi-python:dynamic/nodeclass:{kind}", f"nodeclass:index:{kind}"


def check_state_format(properties: Mapping[str, Any]) -> None:
    if (version := properties.get("format", STATE_FORMAT)) > STATE_FORMAT:
        raise NodeClassError.of(
            "",
            f"the stack's state has format {version:g}, but this release of pulumi-nodeclass reads only {STATE_FORMAT}",
            "Upgrade pulumi-nodeclass.",
            code="format-too-new",
            facts={"format": int(version)},
        )
