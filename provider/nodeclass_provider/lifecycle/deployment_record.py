"""Reads and writes the properties that state keeps of a selection, and words the warning of an update."""

from __future__ import annotations

from collections.abc import Mapping
from datetime import datetime
from typing import Any

from nodeclass_provider.findings import Finding
from nodeclass_provider.lifecycle.history import after_delivering, changed_fields
from nodeclass_provider.manifest.class_state import ClassState, SettingsChange
from nodeclass_provider.manifest.compare import Comparison
from nodeclass_provider.settings.validation import validate
from nodeclass_provider.stored.class_record import ClassRecord, read_record
from nodeclass_provider.stored.images import ImageSet
from nodeclass_provider.stored.state_format import STATE_FORMAT
from nodeclass_provider.stored.turns import StoredHistory, history_properties, read_history


def properties_of(record: ClassRecord, state: ClassState) -> dict[str, Any]:
    """Return the properties to store for a class. `state_of_properties` reads them back."""
    assert state.images
    return {
        "format": STATE_FORMAT,
        "className": record.name,
        "release": state.images.release or "",
        "images": state.images.to_plain()["images"],
        "context": state.images.context() | {"pinned": state.pinned},
        "digests": state.node_settings,
        "record": record.to_text(),
    }


def state_of_properties(properties: Mapping[str, Any], place: str) -> ClassState:
    """Return the class that a resource's inputs or outputs describe. Unknown or sealed values must be None."""
    context = properties["context"]
    images = validate(ImageSet, {**context, "images": properties["images"], "release": properties["release"] or None})
    record = read_record(properties["record"]) if properties.get("record") else None
    emit = (record.settings or {}).get("emit") if record else None
    return ClassState(
        images,
        properties.get("digests"),
        record.object_name if record else None,
        alias=emit == "alias" if emit else any("-" in slot for slot in images.images),
        delivery=record.delivery if record else None,
        pinned=bool(context.get("pinned")),
        old_digests=properties.get("nodeSettings"),
        place=place,
    )


def after_update(olds: Mapping[str, Any], news: Mapping[str, Any], now: datetime, update: str) -> dict[str, Any]:
    """Return the outputs once the inputs `news` have been delivered. `olds` are the outputs before, or empty."""
    new, before = state_of_properties(news, "the update"), read_history(olds) if olds else StoredHistory([])
    assert new.images
    turns = after_delivering(before.turns, new.images, now, update)
    current = turns[0].to_plain()
    outputs = {key: value for key, value in news.items() if key != "record"}
    outputs |= {key: current[key] for key in ("firstDeployedAt", "deployedAt", "deployedIn")}
    outputs |= history_properties(StoredHistory(turns, before.cut_at), now)
    if before.turns and before.turns[0].ids == new.images.ids:
        outputs |= {key: olds[key] for key in ("health", "settingsChange") if key in olds}
        if fields := changed_fields(state_of_properties(olds, "state"), new):
            outputs["settingsChange"] = {"fields": fields, "at": now.isoformat(), "in": update}
    return outputs


def stored_change(outputs: Mapping[str, Any]) -> SettingsChange | None:
    """Return the last change of settings that the outputs record, or None."""
    if not (changed := outputs.get("settingsChange")):
        return None
    return SettingsChange(changed["fields"], datetime.fromisoformat(changed["at"]), changed["in"])


def announcement(found: Comparison) -> Finding | None:
    """Return the warning of a preview or a plan, or None if no node is replaced."""
    if found.replaces == "no":
        return None
    if found.differs == "unknown":
        return Finding.warning("", f"whether this replaces nodes is unknown: {found.reason}", code="value-unknown")
    verb = "replaces" if found.replaces == "yes" else "may replace"
    return Finding.warning("", f"this {verb} nodes: {found.reason}", code="replaces-nodes")


def image_moves(old: ClassState, new: ClassState) -> str:
    """Return the releases and ids that change, as `old => new`."""
    changes = []
    if (before := old.images) and (after := new.images):
        if before.release != after.release:
            changes.append(f"{before.release or 'no release'} => {after.release or 'no release'}")
        changes += [
            f"{was} => {after.ids[slot]}" for slot, was in before.ids.items() if after.ids.get(slot, was) != was
        ]
    return ", ".join(changes)
