"""`resource "nodeclass_deployment"`: keeps what was delivered and what came before. It touches nothing but state."""

from __future__ import annotations

import os
from collections.abc import Iterator, Mapping
from datetime import UTC, datetime
from functools import cache
from typing import Any

from nodeclass_provider.adapters.terraform.deliveries import side_in_file
from nodeclass_provider.adapters.terraform.record import Details, after_apply
from nodeclass_provider.findings import Finding, placed, raise_if_any
from nodeclass_provider.lifecycle.compare import Verdict, verdict
from nodeclass_provider.lifecycle.deployment_record import announcement
from nodeclass_provider.lifecycle.losses import lost_architectures
from nodeclass_provider.stored.class_record import settings_from


def planned_warnings(before: Mapping[str, Any], record: object | None) -> Iterator[tuple[Finding, str]]:
    """Each with its detail. `record` is None while it is unknown."""
    old = Details.read(before["record"])
    name = old.record.name or " ".join(before["record"]["ids"])
    if record is None:
        detail = "Its data source is not read until the apply. Apply what that waits for first, with -target."
        yield Finding.warning("", "whether this replaces nodes is unknown", code="value-unknown", place=name), detail
        return
    new = Details.read(record)
    if not new.side.pinned and new.record.settings:
        settings = settings_from(new.record.settings, is_class=bool(new.record.object_name))
        raise_if_any(placed(name, lost_architectures(old.side.images, new.side.images, settings)))
    if said := announcement(old.side, new.side):
        yield Finding.warning("", said[0], code="replaces-nodes", place=name), said[1]


def file_warnings(
    before: Mapping[str, Any], record: object, files: Mapping[str, str | None]
) -> Iterator[tuple[Finding, str]]:
    """Yield a warning and its detail for each file whose rewriting does more to nodes than the record's change."""
    new = Details.read(record)
    name, announced = new.record.name, verdict(Details.read(before["record"]).side, new.side)
    for filename, text in files.items():
        if text is None:
            found = Verdict(doubts=[f"{filename} is missing"])
        else:
            found = verdict(side_in_file(text, new.side.object_name, filename), new.side)
        detail = f"{filename} is not as the last apply left it, and this one writes it again."
        if causes := [cause.what for cause in found.causes if cause not in announced.causes]:
            verb = "replaces" if found.replaces == "yes" else "may replace"
            message = f"this {verb} nodes: against {filename}, {'; '.join(causes)}"
            yield Finding.warning("", message, code="replaces-nodes", place=name), detail
        elif found.doubts and announced.replaces != "yes":
            message = f"whether this replaces nodes is unknown: {found.doubts[0]}"
            yield Finding.warning("", message, code="value-unknown", place=name), detail


def keeps_its_images(before: Mapping[str, Any], record: object) -> bool:
    old, new = (Details.read(each).side.images for each in (before["record"], record))
    return bool(old and new and old.ids == new.ids)


def applied(before: Mapping[str, Any] | None, record: object) -> dict[str, Any]:
    return after_apply(before, record, datetime.now(UTC).replace(microsecond=0), _this_apply())


@cache
def _this_apply() -> str:
    """One apply starts a process for each provider block, so it goes by the process that started them."""
    import psutil

    return f"{int(psutil.Process(os.getppid()).create_time()):x}-{os.getppid():x}"
