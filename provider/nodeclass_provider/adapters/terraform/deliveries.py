"""Reads the manifests that resources deliver, from their attributes and from the files that they write."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from nodeclass_provider.adapters.files.text import read_as_saved
from nodeclass_provider.adapters.files.yaml_reader import load_documents
from nodeclass_provider.adapters.terraform.deployment_schema import FILE
from nodeclass_provider.findings import NodeClassError
from nodeclass_provider.manifest.build import KIND
from nodeclass_provider.manifest.class_state import ClassState
from nodeclass_provider.manifest.reading import is_class, state_of_manifest
from nodeclass_provider.settings.validation import dig

FILE_TYPES = (FILE, "local_file", "local_sensitive_file")
_MANIFEST_TYPE = "kubernetes_manifest"


def file_of(resource_type: str, attributes: Mapping[str, Any]) -> str | None:
    """Return the path that a resource writes, which starts at the root module, or None if it writes no file."""
    return attributes.get("filename") if resource_type in FILE_TYPES else None


def is_same_delivery(old_file: str | None, new_file: str | None) -> bool:
    """Return whether two paths are in one folder. Argo CD and Flux then find the object under either name."""
    return Path(old_file).parent == Path(new_file).parent if old_file and new_file else old_file == new_file


def read_delivered(path: Path) -> str | None:
    """Return a file's text, or None if it is missing.

    A file that cannot be read gives no text. It then holds no class, so what it would replace counts as unknown.
    """
    try:
        return read_as_saved(path, field="")
    except NodeClassError as error:
        return None if error.codes == ["file-missing"] else ""


def state_in_file(text: str, object_name: str | None, filename: str) -> ClassState:
    """Return the class as a file holds it. Its images and settings are unknown if the file lacks that object."""
    for manifest in manifests_in(text):
        if dig(manifest, "metadata", "name") == object_name:
            return state_of_manifest(manifest, place=filename)
    return ClassState(None, object_name=object_name, place=filename)


def manifests_in(value: object) -> Iterator[object]:
    """Yield each EC2NodeClass in a value, at any depth, whether it is there as data or as YAML or JSON text."""
    if is_class(value):
        yield value
    elif isinstance(value, dict):
        for key in sorted(value):
            yield from manifests_in(value[key])
    elif isinstance(value, list):
        for part in value:
            yield from manifests_in(part)
    elif isinstance(value, str) and KIND in value:
        try:
            documents = load_documents(value, source="state")
        except NodeClassError:
            return  # Any text may name the kind, such as a script or a description.
        for document in documents:
            if isinstance(document, dict | list):
                yield from manifests_in(document)


def is_lost_when_replaced(resource_type: str) -> bool:
    """Return whether replacing a resource of this type deletes its class from the cluster.

    A deleted class launches no node, and does not go until it has none. A file, however, is replaced at every change.
    """
    return resource_type in (_MANIFEST_TYPE, "kubectl_manifest")


def is_only_imported(resource_type: str, attributes: Mapping[str, Any]) -> bool:
    """Return whether a `kubernetes_manifest` was imported and has never been applied.

    It then has only `object`, where an empty map looks like a missing one. To Karpenter the two differ.
    """
    return resource_type == _MANIFEST_TYPE and not attributes.get("manifest")


def attributes_before(resource_type: str, change: Mapping[str, Any]) -> Mapping[str, Any]:
    """Return the attributes before a planned change, with any edit to the live class that the apply would undo."""
    before: Mapping[str, Any] = change["before"]
    if not (resource_type == _MANIFEST_TYPE and change["after"] and is_class(manifest := before.get("manifest"))):
        return before
    assert manifest
    live, planned = (_without_nulls(dig(change, when, "object", "spec")) or {} for when in ("before", "after"))
    # Elsewhere the manifest is the better source, as `object` also changes the types of values.
    moved = {key: live.get(key) for key in live.keys() | planned.keys() if live.get(key) != planned.get(key)}
    spec = {key: value for key, value in (manifest["spec"] | moved).items() if value is not None}
    return {**before, "manifest": manifest | {"spec": spec}}


def _without_nulls(value: Any) -> Any:
    """Return a value without the nulls and empty maps with which the Kubernetes provider fills `object`."""
    if isinstance(value, dict):
        return {key: kept for key, part in value.items() if (kept := _without_nulls(part)) is not None} or None
    return [_without_nulls(part) for part in value] if isinstance(value, list) else value
