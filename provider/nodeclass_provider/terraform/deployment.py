"""Implements `resource "nodeclass_deployment"`, which records what was delivered. It changes nothing but state."""

from __future__ import annotations

import os
from collections.abc import Iterator, Mapping
from dataclasses import replace
from datetime import UTC, datetime
from functools import cache
from typing import Any

from nodeclass_provider.adapters.terraform.deliveries import state_in_file
from nodeclass_provider.adapters.terraform.record import TerraformRecord, after_apply
from nodeclass_provider.findings import Finding, placed, raise_if_any
from nodeclass_provider.lifecycle.deployment_record import announcement, image_moves
from nodeclass_provider.manifest.compare import Comparison, compare, not_compared
from nodeclass_provider.manifest.evaluate import lost_architectures
from nodeclass_provider.stored.class_record import settings_from


def planned_warnings(before: Mapping[str, Any], record: object | None) -> Iterator[tuple[Finding, str]]:
    """Yield a warning and its detail if a new record may replace nodes. `record` is None while it is unknown."""
    old = TerraformRecord.read(before["record"])
    name = old.record.name or " ".join(before["record"]["ids"])
    if record is None:
        detail = "Its data source is not read until the apply. Apply what that waits for first, with -target."
        yield Finding.warning("", "whether this replaces nodes is unknown", code="value-unknown", place=name), detail
        return
    new = TerraformRecord.read(record)
    if not new.state.pinned and new.record.settings:
        settings = settings_from(new.record.settings, is_class=bool(new.record.object_name))
        raise_if_any(placed(name, lost_architectures(old.state.images, new.state.images, settings)))
    if warning := announcement(compare(old.state, new.state)):
        yield replace(warning, place=name), image_moves(old.state, new.state)


def file_warnings(
    before: Mapping[str, Any], record: object, files: Mapping[str, str | None]
) -> Iterator[tuple[Finding, str]]:
    """Yield a warning and its detail for each file whose rewriting does more to nodes than the record's change."""
    new = TerraformRecord.read(record)
    name, announced = new.record.name, compare(TerraformRecord.read(before["record"]).state, new.state)
    for filename, text in files.items():
        if text is None:
            in_file = Comparison([not_compared(f"{filename} is missing")])
        else:
            in_file = compare(state_in_file(text, new.state.object_name, filename), new.state)
        further = Comparison(announced.combined_with([(filename, in_file)]).findings[len(announced.findings) :])
        if further.differs == "unknown" and announced.replaces == "yes":
            continue  # The nodes are replaced anyway, so a doubt adds nothing.
        if warning := announcement(further):
            detail = f"{filename} is not as the last apply left it, and this one writes it again."
            yield replace(warning, place=name), detail


def keeps_its_images(before: Mapping[str, Any], record: object) -> bool:
    old, new = (TerraformRecord.read(each).state.images for each in (before["record"], record))
    return bool(old and new and old.ids == new.ids)


def applied_attributes(before: Mapping[str, Any] | None, record: object) -> dict[str, Any]:
    """Return a deployment's attributes after this apply."""
    return after_apply(before, record, datetime.now(UTC).replace(microsecond=0), _apply_id())


@cache
def _apply_id() -> str:
    """Return an id for this apply. It is that of the parent process, as each provider block has its own process."""
    import psutil

    return f"{int(psutil.Process(os.getppid()).create_time()):x}-{os.getppid():x}"
