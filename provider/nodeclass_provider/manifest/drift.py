"""Karpenter's drift rules: which changes to a class replace its nodes.

State keeps a digest of each field, so a change can be named without storing a secret. That makes the way the digests
are computed a stored format. Version 2 is exact. Version 1 misses an empty map or list, and tells respelt values apart.
"""

from __future__ import annotations

import hashlib
import json
from collections.abc import Iterator, Mapping
from typing import Any

from nodeclass_provider.findings import Finding
from nodeclass_provider.manifest.hashed import METADATA_DEFAULTS, hashed_form, kubelet_text, selector_form
from nodeclass_provider.manifest.patched import patched_fields, user_data_in_cluster
from nodeclass_provider.settings.families import FAMILIES

_HASHED_BY_KARPENTER = {
    "amiFamily",
    "associatePublicIPAddress",
    "blockDeviceMappings",
    "connectionTracking",
    "context",
    "cpuOptions",
    "detailedMonitoring",
    "enclaveOptions",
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
# The first is compared through the images; Karpenter ignores the second.
_NOT_DIGESTED = ("amiSelectorTerms", "ipPrefixCount")
_NAME, _KEY, _VERSION, _KUBELET_TEXT = "metadata.name", "keyName", "digests.version", "kubelet.text"
_PATCHED = "patched.fields"
"""Beside the digests: the names of the fields that change on the way to the cluster. Most classes lack this key."""
_KEY_NOT_READ = "unread"
# The three ways in which Karpenter has hashed the kubelet settings.
_APART, _TYPED, _AS_TEXT = "1.0", "1.1 to 1.14", "1.15 and later"
_KUBELET_RULE_OF = {"v3": _APART, "v4": _TYPED, "v5": _TYPED, "v6": _AS_TEXT}


def replacing(message: str, field: str = "") -> Finding:
    """Return a change that replaces nodes. `field` is the spec's field, `keyName` or `metadata.name`."""
    return Finding.warning(field, message, code="replaces-nodes")


def maybe_replacing(message: str, field: str = "") -> Finding:
    """Return a change that may replace nodes, depending on the cluster."""
    return Finding.warning(field, message, code="may-replace-nodes")


def node_settings(manifest: Mapping[str, Any], public_key: str | None = None) -> dict[str, str]:
    """Return a digest of each field that can replace nodes, for a manifest of ours, a file or a live object."""
    delivered = {**_map_in(manifest, "spec"), "userData": user_data_in_cluster(manifest)}
    spec = {str(key): value for key, value in delivered.items() if value is not None}
    spec = {"metadataOptions": {}, "amiFamily": _family_of_alias(spec)} | spec
    forms = {
        key: selector_form(value) if key in _JUDGED_BY_RESULT else hashed_form(key, value)
        for key, value in spec.items()
        if key not in _NOT_DIGESTED and (value or key not in _JUDGED_BY_RESULT)
    }
    forms[_KUBELET_TEXT] = kubelet_text(spec.get("kubelet"))
    forms[_NAME] = str(_map_in(manifest, "metadata").get("name"))
    if public_key:
        forms[_KEY] = " ".join(public_key.split()[:2])
    digests = {key: _digest(form) for key, form in forms.items()} | {_VERSION: "2"}
    if not public_key and _map_in(spec, "tags").get("KeyName"):
        digests[_KEY] = _KEY_NOT_READ
    if patched := patched_fields(manifest):
        digests[_PATCHED] = ",".join(patched)
    return dict(sorted(digests.items()))


def patched_in(digests: Mapping[str, str]) -> list[str]:
    """Return the fields that change between the manifest with these digests and the cluster."""
    return digests[_PATCHED].split(",") if _PATCHED in digests else []


def without_patches(live: Mapping[str, str], ours: Mapping[str, str]) -> tuple[dict[str, str], list[str]]:
    """Return a live class's digests with ours for the patched fields, and the names of those that differed."""
    patched = patched_in(ours)
    theirs = {key: digest for key, digest in live.items() if _field_of(key) not in patched and key != _PATCHED}
    digests = theirs | {key: digest for key, digest in ours.items() if _field_of(key) in patched}
    return digests, [field for field in _changed_fields(live, ours) if field in patched]


def _field_of(key: str) -> str:
    return "kubelet" if key == _KUBELET_TEXT else key


def _changed_fields(old: Mapping[str, str], new: Mapping[str, str]) -> list[str]:
    return sorted({_field_of(key) for key in (old.keys() | new.keys()) - {_PATCHED} if old.get(key) != new.get(key)})


def node_settings_v1(manifest: Mapping[str, Any], public_key: str | None = None) -> dict[str, str]:
    """Return the digests that 0.1.0 kept as `nodeSettings`, to compare with state that has no others."""
    spec = _map_in(manifest, "spec")
    left_out = (*_NOT_DIGESTED, "amiFamily")
    fields = {str(key): value for key, value in spec.items() if key not in left_out and value not in ({}, [])}
    fields["metadataOptions"] = METADATA_DEFAULTS | dict(_map_in(spec, "metadataOptions"))
    fields[_NAME] = _map_in(manifest, "metadata").get("name")
    if public_key:
        fields[_KEY] = public_key.split()[:2]
    return {key: _digest(_form_v1(value)) for key, value in sorted(fields.items())}


def settings_changes(
    old: Mapping[str, str], new: Mapping[str, str], hash_version: str | None = None
) -> Iterator[Finding]:
    """Yield a finding for each field whose digest differs.

    A live class's `hash_version` settles the cases that depend on Karpenter's release.
    """
    if old.get(_VERSION) != new.get(_VERSION):
        yield maybe_replacing("the node settings were recorded in different formats, and could not be compared")
        return
    changed, patched = _changed_fields(old, new), {*patched_in(old), *patched_in(new)}
    for field in changed:
        if field in patched:
            yield maybe_replacing(f"{field} changes (if that outlasts its patch or variable)", field)
        elif field == "kubelet" and _VERSION in old:
            yield from _kubelet_changes(old, new, hash_version)
        elif field == _KEY:
            # This only says why the user data changes. A live object or a file gives no key to digest, so a key on
            # only one of the two counts only if its tag came or went with it.
            keys = old.get(_KEY), new.get(_KEY)
            if "userData" in changed and _KEY_NOT_READ not in keys and (all(keys) or "tags" in changed):
                yield replacing("the SSH key changes", field)
        elif field == _NAME:
            yield replacing("the object is renamed, and its NodePools must follow", field)
        elif field == "role":
            yield replacing("role changes (Karpenter before 1.7 refuses that)", field)
        elif field in _HASHED_BY_KARPENTER:
            yield replacing(f"{field} changes", field)
        else:
            reach = _JUDGED_BY_RESULT.get(field, "a field that we do not know")
            yield maybe_replacing(f"{field} changes ({reach})", field)


def _kubelet_changes(old: Mapping[str, str], new: Mapping[str, str], hash_version: str | None) -> Iterator[Finding]:
    empty = _digest(hashed_form("kubelet", {}))
    differs = {
        _APART: old.get("kubelet", empty) != new.get("kubelet", empty),
        _TYPED: old.get("kubelet") != new.get("kubelet"),
        _AS_TEXT: old.get(_KUBELET_TEXT) != new.get(_KUBELET_TEXT),
    }
    rule = _KUBELET_RULE_OF.get(hash_version or "")
    if differs[rule] if rule else differs[_APART]:
        yield replacing("kubelet changes", "kubelet")
    elif not rule and differs[_TYPED]:
        yield replacing(f"kubelet changes between empty and missing (on Karpenter {_TYPED})", "kubelet")
    elif not rule:
        yield maybe_replacing(f"kubelet is reordered or respelt (all nodes, on Karpenter {_AS_TEXT})", "kubelet")


def _family_of_alias(spec: Mapping[str, Any]) -> str:
    terms = spec.get("amiSelectorTerms")
    aliases = [term.get("alias") for term in terms if isinstance(term, Mapping)] if isinstance(terms, list) else []
    named = {str(alias).partition("@")[0] for alias in aliases}
    return next((family.name for family in FAMILIES.values() if family.alias in named), "Custom")


def _map_in(holder: Mapping[str, Any], key: str) -> Mapping[Any, Any]:
    """Return the map under a key, or an empty one, since a file that was edited by hand may hold anything."""
    return value if isinstance(value := holder.get(key), Mapping) else {}


def _digest(form: str) -> str:
    return hashlib.sha256(form.encode()).hexdigest()[:16]


def _form_v1(value: Any) -> str:
    if isinstance(value, Mapping):
        keys = sorted((key for key in value if value[key] not in ({}, [])), key=str)
        return "{" + ",".join(f"{json.dumps(str(key))}:{_form_v1(value[key])}" for key in keys) + "}"
    if isinstance(value, list):
        return "[" + ",".join(sorted(map(_form_v1, value))) + "]"
    return json.dumps(value, default=str)
