"""Builds a class's history from the versions that its manifest has had on a branch."""

from __future__ import annotations

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace
from datetime import datetime, timedelta
from typing import NamedTuple

from nodeclass_provider.findings import Finding, NodeClassError
from nodeclass_provider.lifecycle.history import after_delivering, changed_fields
from nodeclass_provider.manifest.class_state import ClassState, SettingsChange
from nodeclass_provider.stored.class_record import Delivery
from nodeclass_provider.stored.images import Deployment, ImageSet
from nodeclass_provider.stored.pins import read_pin
from nodeclass_provider.stored.turns import EARLIER_SETS_KEPT

_TICK = timedelta(microseconds=1)
_SHALLOW = Finding(
    "",
    "this clone is shallow",
    "Run `git fetch --unshallow`, or check out with fetch-depth: 0.",
    code="history-unknown",
)


class FileVersion(NamedTuple):
    """A manifest as one commit left it."""

    state: ClassState | None
    """The class in the file, or None if the commit deleted it."""
    at: datetime
    commit: str
    is_cut_off: bool = False


def as_merged(versions: Iterable[FileVersion], file: str) -> ClassState | None:
    """Return the class with its history, from versions given newest first, or None if the file is no class of ours."""
    kept: list[FileVersion] = []
    sets = set()
    for version in versions:
        kept.append(version)
        if version.state and version.state.images:
            sets.add(tuple(version.state.images.ids.values()))
        if len(sets) > EARLIER_SETS_KEPT + 1:
            break
    if not sets or not (latest := kept[0].state):
        return None
    if not latest.images:
        message = f"what is deployed is unknown, as {file} on {latest.place} does not name exact images"
        raise NodeClassError.of("", message, "Run `nodeclass render`, and merge that.", code="history-unknown")

    history: list[Deployment] = []
    change, before, at = None, None, kept[-1].at - _TICK
    for version in reversed(kept):
        # Commits may share a second, and clocks may disagree, but their order is certain.
        at, state = max(version.at, at + _TICK), version.state
        if not (state and state.images):
            if history and not history[0].ended_at:
                history[0] = history[0].model_copy(update={"ended_at": at})
        elif not history or history[0].ids != state.images.ids:
            history, change = after_delivering(history, state.images, at, version.commit), None
        elif not (before and before.images):
            history[0] = history[0].model_copy(
                update={"deployed_at": at, "deployed_in": version.commit, "ended_at": None}
            )
        elif fields := changed_fields(before, state):
            change = SettingsChange(fields, at, version.commit)
        before = state
    gap = _SHALLOW if kept[-1].is_cut_off else None
    merged = replace(latest, delivery=Delivery(file=file), settings_change=change, history_gap=gap, is_merged=True)
    is_cut = gap or len(sets) > EARLIER_SETS_KEPT + 1
    return replace(merged, history_cut_at=history[-1].deployed_at if is_cut else None).with_history(history)


def with_details(merged: ClassState, in_state: ClassState | None, pin: object) -> ClassState:
    """Add the images' owners and dates from the pin and from state, as a manifest gives only their names."""
    described: list[ImageSet] = list(in_state.history) if in_state else []
    with suppress(NodeClassError):
        described.insert(0, read_pin(pin, repair="").as_image_set())
    known = {image.id: image for images in described for image in images.images.values()}
    region = merged.current.region or next((images.region for images in described), None)
    history = [entry.described_by(known).model_copy(update={"region": region}) for entry in merged.history]
    pinned = pin is not None and bool(in_state and in_state.pinned)
    return replace(merged, pinned=pinned, record=in_state.record if in_state else None).with_history(history)
