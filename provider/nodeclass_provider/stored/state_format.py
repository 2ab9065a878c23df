"""The version of our resources' state. It has a module of its own so that checking it does not import pydantic."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from nodeclass_provider.findings import NodeClassError

STATE_FORMAT = 1


def resource_types(kind: str) -> tuple[str, str]:
    """Return a resource's two type tokens: in a Python program, and in the plugin."""
    return f"pulumi-python:dynamic/nodeclass:{kind}", f"nodeclass:index:{kind}"


def check_state_format(properties: Mapping[str, Any]) -> None:
    """Raise an error if state was written in a newer format than this release reads."""
    if (version := properties.get("format", STATE_FORMAT)) > STATE_FORMAT:
        raise NodeClassError.of(
            "",
            f"the stack's state has format {version:g}, but this release of pulumi-nodeclass reads only {STATE_FORMAT}",
            "Upgrade pulumi-nodeclass.",
            code="format-too-new",
            facts={"format": int(version)},
        )
