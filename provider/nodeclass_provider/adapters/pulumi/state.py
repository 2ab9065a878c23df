"""Reads what a stack has deployed from its exported state.

A selection records the images, but where its manifest or object holds others, those count.
"""

from __future__ import annotations

import json
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import datetime
from functools import cached_property
from pathlib import PurePosixPath
from typing import Any

from nodeclass_provider.adapters.files.manifests import parse_manifest
from nodeclass_provider.findings import NodeClassError
from nodeclass_provider.lifecycle.deployment_record import state_of_properties, stored_change
from nodeclass_provider.lifecycle.history import UNRECORDED, as_delivered, changed_fields
from nodeclass_provider.manifest.class_state import ClassState, SettingsChange
from nodeclass_provider.manifest.compare import compare
from nodeclass_provider.manifest.reading import state_of_manifest
from nodeclass_provider.stored.class_record import ClassRecord, Delivery, read_record
from nodeclass_provider.stored.images import Deployment
from nodeclass_provider.stored.state_format import plain_selection, resource_types
from nodeclass_provider.stored.turns import read_history

Resource = Mapping[str, Any]

# Pulumi marks a secret with this key and value. A tag may well be named `plaintext` or `ciphertext`.
_SIGNATURE, _SECRET = "4dabf18193072939515e22adb298388d", "1b47061264138c4ac30d75fd1eb44270"
_SELECTION = resource_types("AmiSelection")
_FILE = resource_types("ManifestFile")
_OBJECT = "kubernetes:karpenter.k8s.aws/v1:EC2NodeClass"
_COMPONENTS = ("nodeclass:index:NodeClass", "nodeclass:index:NodeLaunchTemplate")


class State:
    def __init__(self, export: Mapping[str, Any]) -> None:
        deployment = export.get("deployment") or {}
        live = [resource for resource in deployment.get("resources") or () if not resource.get("delete")]
        self.is_empty = not live
        self._files = [resource for resource in live if resource["type"] in _FILE]
        self._selections = {r["outputs"]["className"]: r for r in live if r["type"] in _SELECTION}
        components = {resource["urn"] for resource in live if resource["type"] in _COMPONENTS}
        self._children: dict[str, list[Resource]] = {}
        self._users: dict[str, list[Resource]] = {}
        for resource in live:
            if resource.get("parent") in components and resource["type"] not in _SELECTION:
                self._children.setdefault(resource["parent"], []).append(resource)
            for urn in resource.get("dependencies") or ():
                self._users.setdefault(urn, []).append(resource)

    @property
    def files(self) -> list[str]:
        """The path of every manifest that the stack has written."""
        return [path for file in self._files if (path := _opened(file["outputs"]["path"]))]

    @property
    def written(self) -> dict[str, tuple[str, str]]:
        """The text and owner of each manifest whose text is not sealed, by path."""
        found = map(_file_properties, self._files)
        return {file["path"]: (file["content"], file["owner"]) for file in found if file["path"] and file["content"]}

    @property
    def retained(self) -> list[str]:
        """The paths of the manifests that stay when their resources leave the program."""
        paths = (_opened(file["outputs"]["path"]) for file in self._files if file.get("retainOnDelete"))
        return list(filter(None, paths))

    def is_sealed(self, *keys: str) -> bool:
        """Return whether one of these inputs of a selection is ciphertext."""
        return any(_is_ciphertext(r["inputs"].get(key)) for r in self._selections.values() for key in keys)

    @cached_property
    def deployed(self) -> dict[str, ClassState]:
        return {name: self._read(selection) for name, selection in sorted(self._selections.items())}

    def _read(self, selection: Resource) -> ClassState:
        inputs, outputs = (plain_selection(_opened(selection[side])) for side in ("inputs", "outputs"))
        history, cut_at = read_history(outputs)
        record = read_record(inputs["record"]) if inputs.get("record") else None
        # An update that changed nothing saves its inputs, and leaves the outputs as they were.
        state = state_of_properties(
            {"digests": inputs.get("digests"), "record": inputs.get("record"), **outputs}, "state"
        )
        children = self._children.get(selection.get("parent", ""), [])
        if "digests" in outputs or "nodeSettings" in outputs:
            history, state = _of_a_class(history, state, children, record or ClassRecord(name=outputs["className"]))
        else:
            history = _as_consumed(history, list(self._consumers(selection["urn"], children)))
        change = stored_change(outputs) if "digests" in outputs else _change_since_0_1(outputs, children)
        return replace(state, record=record, settings_change=change, history_cut_at=cut_at).with_history(history)

    def _consumers(self, urn: str, siblings: Sequence[Resource]) -> Iterator[tuple[datetime | None, str]]:
        """Yield, for each resource that uses this selection, when it last changed and the inputs that it takes."""
        for template in siblings:
            yield _modified(template), json.dumps(_opened(template["inputs"]).get("imageId"))
        for user in self._users.get(urn, ()):
            inputs = _opened(user.get("inputs") or {})
            fed = [
                inputs.get(key) for key, urns in (user.get("propertyDependencies") or {}).items() if urn in (urns or ())
            ]
            yield _modified(user), json.dumps(fed)


def _of_a_class(
    history: list[Deployment], state: ClassState, children: Sequence[Resource], record: ClassRecord
) -> tuple[list[Deployment], ClassState]:
    """Correct a class's recorded history and state by what its file or object holds."""
    file: Resource = next((_opened(child["outputs"]) for child in children if child["type"] in _FILE), {})
    delivery = Delivery(
        file=file.get("path"), owner=file.get("owner"), cluster=any(c["type"] == _OBJECT for c in children)
    )
    named = PurePosixPath(delivery.file).stem if delivery.file else record.object_name or record.name
    state = replace(state, delivery=delivery, object_name=named)
    held = [
        (at, found) for child in children if (found := _held_by(child)) and found.images and (at := _modified(child))
    ]
    if not held:
        return history, state
    # With two deliveries, the one that has moved on is what a rollback must undo.
    at, found = max(held, key=lambda entry: (entry[1].images and entry[1].images.ids != history[0].ids, entry[0]))
    assert found.images and found.node_settings
    place = {"region": history[0].region, "account": history[0].account}
    history = as_delivered(history, found.images.model_copy(update=place), at)
    if not state.node_settings or compare(replace(state, images=None), found, same_images=True).differs == "yes":
        state = replace(state, node_settings=found.node_settings)
    return history, replace(state, object_name=found.object_name, alias=found.alias)


def _change_since_0_1(outputs: Mapping[str, Any], children: Sequence[Resource]) -> SettingsChange | None:
    """Return the last change of settings for outputs without `digests`, which such a change does not renew."""
    recorded = ClassState(None, old_digests=outputs.get("nodeSettings"))
    for child in children:
        held, at = _held_by(child), _modified(child)
        if held and at and (fields := changed_fields(recorded, held)):
            return SettingsChange(fields, at, UNRECORDED)
    return stored_change(outputs)


def _held_by(child: Resource) -> ClassState | None:
    if child["type"] == _OBJECT:
        if _has_ciphertext(child["inputs"]):
            return None
        return state_of_manifest(_opened(child["inputs"]), place="state")
    if child["type"] in _FILE and (content := _file_properties(child)["content"]):
        with suppress(NodeClassError):
            return state_of_manifest(parse_manifest(content, source="state"), place="state")
    return None


def _file_properties(file: Resource) -> Any:
    """Return a file's outputs, with the content that in format 2 only its inputs have."""
    return _opened({**file.get("inputs", {}), **file["outputs"]})


def _as_consumed(history: list[Deployment], consumers: Sequence[tuple[datetime | None, str]]) -> list[Deployment]:
    """Return a bare selection's history from the newest images that have reached a resource which uses it.

    The selection is recorded first, and that resource's update may have failed. Images have reached a resource that
    holds what is new in them, and that has changed since they were recorded.
    """

    def holds(index: int, *, since: datetime | None) -> bool:
        entry, before = history[index], history[index + 1 : index + 2]
        # An alias is fed as `family@release`.
        marks = {*entry.ids.values(), f"@{entry.release}"}
        new = marks - {mark for each in before for mark in (*each.ids.values(), f"@{each.release}")} or marks
        return any(any(mark in text for mark in new) for at, text in consumers if not (at and since and at < since))

    reached = (index for index, entry in enumerate(history) if holds(index, since=entry.deployed_at))
    return history[next(reached, 0) :]


def _modified(resource: Resource) -> datetime | None:
    return datetime.fromisoformat(resource["modified"]).replace(microsecond=0) if "modified" in resource else None


def _is_ciphertext(value: object) -> bool:
    return isinstance(value, dict) and value.get(_SIGNATURE) == _SECRET and "ciphertext" in value


def _has_ciphertext(value: object) -> bool:
    if isinstance(value, dict):
        return _is_ciphertext(value) or any(map(_has_ciphertext, value.values()))
    return isinstance(value, list) and any(map(_has_ciphertext, value))


def _opened(value: Any) -> Any:
    """Replace each secret with its value where the export has it, and with None where it does not."""
    if isinstance(value, list):
        return [_opened(item) for item in value]
    if not isinstance(value, dict):
        return value
    if _is_ciphertext(value):
        return None
    if value.get(_SIGNATURE) == _SECRET:
        return _opened(json.loads(value["plaintext"]))
    return {key: _opened(item) for key, item in value.items()}
