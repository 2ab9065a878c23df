"""Karpenter's drift rules: which changes to a class replace its nodes.

State keeps a digest of each field, so a change can be named without storing a secret. That makes the way the digests
are computed a stored format.
"""

from __future__ import annotations

import hashlib
import json
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any, Literal

Certainty = Literal["yes", "maybe"]

_HASHED_BY_KARPENTER = {
    "associatePublicIPAddress",
    "blockDeviceMappings",
    "connectionTracking",
    "context",
    "cpuOptions",
    "detailedMonitoring",
    "instanceProfile",
    "instanceStorePolicy",
    "kubelet",
    "metadataOptions",
    "networkInterfaces",
    "placementGroupSelector",
    "role",
    "tags",
    "userData",
}
_JUDGED_BY_RESULT = {
    "subnetSelectorTerms": "nodes whose subnet drops out",
    "securityGroupSelectorTerms": "all nodes, if the groups found differ",
    "capacityReservationSelectorTerms": "nodes whose reservation drops out",
}
# The first two are compared through the images; Karpenter ignores the last.
_NOT_DIGESTED = ("amiSelectorTerms", "amiFamily", "ipPrefixCount")
# The API server fills these in, so spelling one out changes nothing.
_METADATA_DEFAULTS = {
    "httpEndpoint": "enabled",
    "httpProtocolIPv6": "disabled",
    "httpPutResponseHopLimit": 1,
    "httpTokens": "required",
}
_NAME, _KEY = "metadata.name", "keyName"


@dataclass(frozen=True)
class Cause:
    certainty: Certainty
    what: str


def node_settings_v1(manifest: Mapping[str, Any], public_key: str | None = None) -> dict[str, str]:
    spec = manifest["spec"]
    fields = {key: value for key, value in spec.items() if key not in _NOT_DIGESTED and value not in ({}, [])}
    fields["metadataOptions"] = _METADATA_DEFAULTS | spec.get("metadataOptions", {})
    fields[_NAME] = manifest["metadata"]["name"]
    if public_key:
        fields[_KEY] = public_key.split()[:2]
    return {key: hashlib.sha256(_canonical(value).encode()).hexdigest()[:16] for key, value in sorted(fields.items())}


node_settings = node_settings_v1


def image_causes(old: Mapping[str, str], new: Mapping[str, str], families: tuple[object, object]) -> Iterator[Cause]:
    """`old` and `new` are ids by slot. An added architecture has no nodes yet."""
    if changed := [slot for slot in old if slot in new and new[slot] != old[slot]]:
        yield Cause("yes", f"the image changes ({', '.join(changed)})")
    if dropped := [slot for slot in old if slot not in new]:
        yield Cause("yes", f"no image is left for {', '.join(dropped)}")
    if all(families) and families[0] != families[1]:
        yield Cause("yes", "amiFamily changes")


def settings_causes(old: Mapping[str, str], new: Mapping[str, str]) -> Iterator[Cause]:
    for field in sorted(old.keys() | new.keys()):
        if old.get(field) == new.get(field):
            continue
        if field == _KEY:
            yield Cause("yes", "the SSH key changes")
        elif field == _NAME:
            yield Cause("yes", "the object is renamed, and its NodePools must follow")
        elif field in _HASHED_BY_KARPENTER:
            yield Cause("yes", f"{field} changes")
        else:
            yield Cause("maybe", f"{field} changes ({_JUDGED_BY_RESULT.get(field, 'a field that we do not know')})")


def _canonical(value: Any) -> str:
    """Karpenter hashes lists as sets."""
    if isinstance(value, Mapping):
        pairs = (f"{json.dumps(key)}:{_canonical(value[key])}" for key in sorted(value) if value[key] not in ({}, []))
        return "{" + ",".join(pairs) + "}"
    if isinstance(value, list):
        return "[" + ",".join(sorted(map(_canonical, value))) + "]"
    return json.dumps(value)
