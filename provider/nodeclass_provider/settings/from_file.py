"""Implements `fromFile`: reads a class out of an existing manifest, and converts it from v1beta1 if need be."""

from __future__ import annotations

import json
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Protocol

from nodeclass_provider.findings import Finding, NodeClassError, guess, raise_if_any
from nodeclass_provider.settings.families import FAMILIES
from nodeclass_provider.settings.spec import Spec
from nodeclass_provider.settings.validation import dig, keys_of, keys_within

_FIELD = "fromFile"
_HOP_LIMIT = "httpPutResponseHopLimit"
_LEFT_BEHIND = "kubelet-left-behind"
_TOP_KEYS = ("apiVersion", "kind", "metadata", "spec", "status")
_METADATA_KEYS = (
    *("name", "generateName", "namespace", "labels", "annotations", "finalizers", "ownerReferences", "managedFields"),
    *("uid", "selfLink", "resourceVersion", "generation"),
    *("creationTimestamp", "deletionTimestamp", "deletionGracePeriodSeconds"),
)
# What tools put on an object to keep track of it. A copy of Karpenter's hash would hide real drift, and a copy of a
# tracking label lets the tool that set it prune an object that is no longer its own.
_BOOKKEEPING = re.compile(
    r"kubectl\.kubernetes\.io/last-applied-configuration|applyset\.kubernetes\.io/part-of"
    r"|karpenter\.k8s\.aws/ec2nodeclass-hash.*|(compatibility\.)?karpenter\.(k8s\.aws|sh)/(v1beta1-.*|stored-version.*)"
    r"|app\.kubernetes\.io/(managed-by|instance)|meta\.helm\.sh/.*|helm\.sh/chart"
    r"|argocd\.argoproj\.io/(tracking-id|instance|installation-id)"
    r"|(kustomize|helm)\.toolkit\.fluxcd\.io/(name|namespace|checksum)"
    r"|config\.k8s\.io/owning-inventory|kapp\.k14s\.io/(app|association|identity|original.*)|objectset\.rio\.cattle\.io/.*"
    r"|pulumi-nodeclass/.*"
)


class Files(Protocol):
    """Reads the files that settings name.

    `path` is as the user wrote it, and `field` is the setting under which a failure is reported.
    """

    def text(self, path: str, *, field: str) -> str:
        """Return a file's text, with LF line ends and no byte order mark."""
        ...

    def documents(self, path: str, *, field: str) -> list[object]:
        """Return each YAML document that is not empty, as kubectl would read it."""
        ...


@dataclass(frozen=True)
class ExistingClass:
    """An EC2NodeClass that was read from a manifest file."""

    path: str
    source: dict[str, Any]
    """The object as the file has it."""
    pools: list[dict[str, Any]]
    """The file's NodePools that use it."""
    layer: dict[str, Any]
    """The object as settings."""
    findings: list[Finding]


def read_existing_class(
    path: str, name: str | None, overrides: Mapping[str, Any], files: Files
) -> ExistingClass | None:
    """Read the class of this name, or the only class, from a file.

    Returns None if the file has several and the name is not known yet. `overrides` is the spec that the user lays over
    it.
    """
    objects = list(objects_in(files.documents(path, field=_FIELD)))
    classes = [item for item in objects if item.get("kind") == "EC2NodeClass"]
    if name is None and len(classes) > 1:
        return None
    found = _pick(classes, name, path)
    raise_if_any(_stray_keys(found, objects, path))
    if not isinstance(spec := found.get("spec"), dict):
        raise _file_error(f"the EC2NodeClass in {path} has no spec", "Check the file's indentation.", path)

    users = (None, name, dig(found, "metadata", "name"))
    pools = [item for item in objects if item.get("kind") == "NodePool" and class_of(item) in users]
    version = found.get("apiVersion")
    is_beta = version == "karpenter.k8s.aws/v1beta1"
    findings = [] if "kubelet" in overrides else list(kubelet_left_behind(spec, pools, path, is_beta=is_beta))
    if is_beta:
        spec, differences = upgrade_spec(spec, overrides)
        message = " ".join((f"{path} is v1beta1, and is converted to v1.", *differences))
        findings.append(Finding.note(_FIELD, message, code="v1beta1", facts={"path": path}))
    elif version != "karpenter.k8s.aws/v1":
        raise _file_error(f"{path} has apiVersion {version!r}", "Use karpenter.k8s.aws/v1 or v1beta1.", path)

    metadata = {part: without_bookkeeping(dig(found, "metadata", part)) for part in ("labels", "annotations")}
    return ExistingClass(path, found, pools, {"spec": spec, "metadata": metadata}, findings)


def other_name(existing: ExistingClass, name: str) -> Iterator[Finding]:
    """Report that the file names the object differently, for a class that sets no `metadata.name`.

    That is a warning for a manifest, which may be a template, and an error for an export of a live object.
    """
    if (old := dig(existing.source, "metadata", "name")) in (None, name):
        return
    message = f"{existing.path} names the class {old!r}, so {name!r} would be a new object, which no NodePool uses yet"
    hint = f"Set `metadata: {{name: {old}}}` to take that object over, or `metadata: {{name: {name}}}` for a new one."
    facts = {"path": existing.path, "name": old}
    if dig(existing.source, "metadata", "uid") or existing.source.get("status"):
        yield Finding(_FIELD, message, hint, code="other-object-name", facts=facts)
    else:
        yield Finding.warning(_FIELD, f"{message}. {hint}", code="other-object-name", facts=facts)


def objects_in(documents: Iterable[object]) -> Iterator[dict[str, Any]]:
    """Yield the Kubernetes objects in the documents, and unpack lists."""
    for document in documents:
        if isinstance(document, dict) and isinstance(document.get("items"), list):
            yield from objects_in(document["items"])
        elif isinstance(document, dict):
            yield document


def _pick(classes: list[dict[str, Any]], name: str | None, path: str) -> dict[str, Any]:
    named = [item for item in classes if dig(item, "metadata", "name") == name]
    if len(named or classes) == 1:
        return (named or classes)[0]
    if not classes:
        raise _file_error(f"{path} holds no EC2NodeClass", "Point it at a manifest of that kind.", path)
    names = ", ".join(repr(dig(item, "metadata", "name")) for item in classes)
    hint = f"Exactly one of them must have this class's name, {name!r}."
    raise _file_error(f"{path} holds the classes {names}", hint, path)


def _file_error(message: str, hint: str, path: str) -> NodeClassError:
    return NodeClassError.of(_FIELD, message, hint, code="no-class-in-file", facts={"path": path})


def _stray_keys(found: Mapping[str, Any], objects: list[dict[str, Any]], path: str) -> Iterator[Finding]:
    """Yield an error for each key that is outside the spec by mistake, and would be lost."""
    metadata, status = (part if isinstance(part := found.get(key), dict) else {} for key in ("metadata", "status"))
    strays = {
        "at the top level": [key for key in found if key not in _TOP_KEYS],
        "under metadata": [key for key in metadata if key not in _METADATA_KEYS],
        "under status": [key for key in status if key in keys_of(Spec) and key != "instanceProfile"],
        "in a document of its own": [
            key for item in objects if "kind" not in item for key in item if key in (*_TOP_KEYS[2:4], *keys_of(Spec))
        ],
    }
    for where, keys in strays.items():
        for key in keys:
            if key != key.strip() or not key.isprintable():
                hint = "It is indented with no-break spaces or other invisible characters. Retype them as plain spaces."
            elif key in keys_within(Spec):
                hint = "Indent it under spec, or delete it to keep the class as it is without it."
            else:
                hint = guess(key, (*_TOP_KEYS, *_METADATA_KEYS)) or "Correct its indentation, or delete it."
            message = f"{path} has the unknown key {key!r} {where}"
            yield Finding(_FIELD, message, hint, code="stray-key", facts={"path": path, "key": key})


def class_of(pool: Mapping[str, Any]) -> object:
    """Return the name of the class that a NodePool uses."""
    return dig(pool, "spec", "template", "spec", "nodeClassRef", "name")


def without_bookkeeping(entries: object) -> object:
    """Return labels or annotations without those that tools add to track an object."""
    if not isinstance(entries, dict):
        return entries or {}
    return {key: value for key, value in entries.items() if not _BOOKKEEPING.fullmatch(key)}


def upgrade_spec(old: Mapping[str, Any], overrides: Mapping[str, Any]) -> tuple[dict[str, Any], list[str]]:
    """Convert a v1beta1 spec to v1, and return it with a sentence for each difference."""
    spec, differences = dict(old), []
    family = str(overrides.get("amiFamily") or spec.get("amiFamily"))
    if family == "Ubuntu":
        raise NodeClassError.of(
            _FIELD,
            "amiFamily is Ubuntu, which v1 does not have",
            "Set spec.amiFamily: AL2, amiSelectorTerms for your Ubuntu images, and a /dev/sda1 root volume. "
            "With a key or labels, set userDataFormat: ubuntu too.",
            code="v1beta1-ubuntu",
        )
    if not (spec.get("amiSelectorTerms") or overrides.get("amiSelectorTerms")) and family in FAMILIES:
        alias = f"{FAMILIES[family].alias}@latest"
        spec["amiSelectorTerms"] = [{"alias": alias}]
        differences.append(f"It has no amiSelectorTerms, which in v1beta1 meant {alias}; v1 spells that out.")

    options = spec.get("metadataOptions") or {}
    if isinstance(options, dict) and _HOP_LIMIT not in options:
        spec["metadataOptions"] = {**options, _HOP_LIMIT: 2}
        differences.append("The metadata hop limit is spelt out as 2, since v1 would lower it to 1.")

    return spec, differences


def kubelet_left_behind(
    spec: Mapping[str, Any], pools: Sequence[Mapping[str, Any]], path: str, *, is_beta: bool
) -> Iterator[Finding]:
    """Report kubelet settings that the nodes would lose.

    v1beta1 kept them on the NodePool, and v1 keeps them on the class.
    """
    if "kubelet" in spec:
        return
    for pool in pools:
        if kubelet := dig(pool, "spec", "template", "spec", "kubelet"):
            yield Finding(
                "spec.kubelet",
                f"the NodePool {dig(pool, 'metadata', 'name')} in {path} has kubelet settings, which v1 takes only "
                "from the class, so its nodes would lose them",
                f"Set `kubelet: {json.dumps(kubelet)}` in the class's spec. Pools that differ need a class each.",
                code=_LEFT_BEHIND,
                facts={"path": path, "kubelet": kubelet},
            )
    if is_beta and not pools:
        message = (
            f"{path} is v1beta1 and has no NodePool, so it is not known whether your pools have kubelet settings. Copy "
            f"them here, as v1 takes them only from the class. If there are none, add {_LEFT_BEHIND} to waive."
        )
        yield Finding.warning("spec.kubelet", message, code=_LEFT_BEHIND, facts={"path": path})
