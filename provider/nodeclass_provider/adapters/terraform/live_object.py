"""What a delivery to the cluster tells of the live class.

A `kubernetes_manifest` holds that as `object`, with every field of the CRD, and nulls for those that are unset.
"""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from nodeclass_provider.lifecycle.manifests import is_class
from nodeclass_provider.settings.validation import dig

_TYPE = "kubernetes_manifest"


def is_lost_when_replaced(resource_type: str) -> bool:
    """A file is replaced at every change. A deleted class launches no node, and does not go until it has none."""
    return resource_type in (_TYPE, "kubectl_manifest")


def is_only_imported(resource_type: str, attributes: Mapping[str, Any]) -> bool:
    """Then all there is to go by is `object`, where an empty map looks like a missing one. To Karpenter they differ."""
    return resource_type == _TYPE and not attributes.get("manifest")


def as_found(resource_type: str, change: Mapping[str, Any]) -> Mapping[str, Any]:
    """The attributes before a planned change, with any edit to the live class that the apply would undo."""
    before: Mapping[str, Any] = change["before"]
    if not (resource_type == _TYPE and change["after"] and is_class(manifest := before.get("manifest"))):
        return before
    assert manifest
    live, planned = (_unpadded(dig(change, side, "object", "spec")) or {} for side in ("before", "after"))
    # Elsewhere the manifest is the better witness, as `object` also changes the types of values.
    moved = {key: live.get(key) for key in live.keys() | planned.keys() if live.get(key) != planned.get(key)}
    spec = {key: value for key, value in (manifest["spec"] | moved).items() if value is not None}
    return {**before, "manifest": manifest | {"spec": spec}}


def _unpadded(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: kept for key, part in value.items() if (kept := _unpadded(part)) is not None} or None
    return [_unpadded(part) for part in value] if isinstance(value, list) else value
