"""`fromFile`: takes a class out of a manifest that the user already has."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from nodeclass_provider.core.nodeclass.v1beta1 import upgrade_spec
from nodeclass_provider.model.files import Files
from nodeclass_provider.model.findings import NodeClassError, Notice

_FIELD = "fromFile"
# What tools put on an object to keep track of it. A copy of Karpenter's hash would hide real drift.
_BOOKKEEPING = re.compile(
    r"kubectl\.kubernetes\.io/last-applied-configuration|karpenter\.k8s\.aws/ec2nodeclass-hash.*"
    r"|(compatibility\.)?karpenter\.(k8s\.aws|sh)/(v1beta1-.*|stored-version.*)|app\.kubernetes\.io/managed-by"
    r"|meta\.helm\.sh/.*|helm\.sh/chart|argocd\.argoproj\.io/(tracking-id|instance)"
    r"|(kustomize|helm)\.toolkit\.fluxcd\.io/name(space)?|pulumi-nodeclass/.*"
)


@dataclass(frozen=True)
class Existing:
    path: str
    source: dict[str, Any]
    """The object as the file has it."""
    layer: dict[str, Any]
    """The same as settings."""
    notices: list[Notice]


def read_existing_class(path: str, name: str | None, overrides: Mapping[str, Any], files: Files) -> Existing | None:
    """`overrides` is the spec that the user lays over it. None if it takes a name that is not known yet to pick it."""
    objects = list(_objects(files.documents(path, field=_FIELD)))
    classes = [item for item in objects if item.get("kind") == "EC2NodeClass"]
    if name is None and len(classes) > 1:
        return None
    found = _pick(classes, name, path)
    spec, notices = found.get("spec"), []
    if not isinstance(spec, dict):
        raise NodeClassError.of(_FIELD, f"the EC2NodeClass in {path} has no spec", "Check the file's indentation.")

    version = found.get("apiVersion")
    if version == "karpenter.k8s.aws/v1beta1":
        spec, differences = upgrade_spec(spec, overrides, [item for item in objects if item.get("kind") == "NodePool"])
        notices.append(Notice(_FIELD, f"{path} is v1beta1 and is emitted as v1. {' '.join(differences)}"))
    elif version != "karpenter.k8s.aws/v1":
        raise NodeClassError.of(_FIELD, f"{path} has apiVersion {version!r}", "Use karpenter.k8s.aws/v1 or v1beta1.")

    if name and (old_name := _metadata(found).get("name")) not in (None, name):
        message = f"{path} names the class {old_name!r}, so {name!r} is a new object. Moving a NodePool to it replaces"
        notices.append(Notice(_FIELD, f"{message} the pool's nodes. To keep the object, keep its name."))
    used = {key: value for key, value in spec.items() if key != "userData" and key not in overrides}
    if placeholders := sorted(set(re.findall(r"\$\{\w+\}", repr(used)))):
        notices.append(Notice(_FIELD, f"{path} has {', '.join(placeholders)}, which nothing here substitutes."))

    metadata = {part: _without_bookkeeping(_metadata(found).get(part)) for part in ("labels", "annotations")}
    return Existing(path, found, {"spec": spec, "metadata": metadata}, notices)


def _objects(documents: Iterable[object]) -> Iterator[dict[str, Any]]:
    for document in documents:
        if isinstance(document, dict) and isinstance(document.get("items"), list):
            yield from _objects(document["items"])
        elif isinstance(document, dict):
            yield document


def _pick(classes: list[dict[str, Any]], name: str | None, path: str) -> dict[str, Any]:
    named = [item for item in classes if _metadata(item).get("name") == name]
    if len(named or classes) == 1:
        return (named or classes)[0]
    if not classes:
        raise NodeClassError.of(_FIELD, f"{path} holds no EC2NodeClass", "Point it at a manifest of that kind.")
    names = ", ".join(repr(_metadata(item).get("name")) for item in classes)
    raise NodeClassError.of(
        _FIELD, f"{path} holds the classes {names}", f"Exactly one of them must have this class's name, {name!r}."
    )


def _metadata(item: Mapping[str, Any]) -> Mapping[str, Any]:
    metadata = item.get("metadata")
    return metadata if isinstance(metadata, dict) else {}


def _without_bookkeeping(entries: object) -> object:
    if not isinstance(entries, dict):
        return entries or {}
    return {key: value for key, value in entries.items() if not _BOOKKEEPING.fullmatch(key)}
