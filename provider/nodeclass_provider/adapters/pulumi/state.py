"""What a stack has deployed, from its exported state."""

from __future__ import annotations

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from nodeclass_provider.model.records import Deployment, read_deployments

_SELECTION = "pulumi-python:dynamic/nodeclass:AmiSelection"


@dataclass(frozen=True)
class Deployed:
    current: Deployment
    earlier: Sequence[Deployment]
    """Newest first."""
    node_settings: Mapping[str, str] | None = None


def read_deployed(resources: Sequence[Mapping[str, Any]]) -> dict[str, Deployed]:
    live = [resource for resource in resources if not resource.get("delete")]
    users: dict[str, list[Mapping[str, Any]]] = {}
    for resource in live:
        for urn in resource.get("dependencies") or ():
            users.setdefault(urn, []).append(resource)

    deployed = {}
    for resource in live:
        if resource["type"] == _SELECTION:
            outputs = {key: _revealed(value) for key, value in resource["outputs"].items()}
            sets = read_deployments(outputs)
            if "nodeSettings" not in outputs:
                sets = _from_the_delivered(sets, users.get(resource["urn"], ()))
            deployed[outputs["className"]] = Deployed(sets[0], sets[1:], outputs.get("nodeSettings"))
    return dict(sorted(deployed.items()))


def _from_the_delivered(sets: list[Deployment], users: Sequence[Mapping[str, Any]]) -> list[Deployment]:
    """A bare selection is recorded before the resource that it feeds, and that resource's update may have failed.

    If what it feeds still holds an earlier set, that is the deployed one.
    """
    inputs = json.dumps([user.get("inputs") for user in users])
    # An alias is fed as `family@release`.
    marks = [{*images.ids.values(), f"@{images.release}"} for images in sets]
    stale = {mark for earlier in marks[1:] for mark in earlier - marks[0] if mark in inputs}
    return sets[next((index for index, own in enumerate(marks) if stale <= own), 0) :]


def _revealed(value: Any) -> Any:
    return json.loads(value["plaintext"]) if isinstance(value, dict) and "plaintext" in value else value
