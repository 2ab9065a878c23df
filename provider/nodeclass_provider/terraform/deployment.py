"""Implements `resource "nodeclass_deployment"`, which records what was delivered. It changes nothing but state."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from datetime import UTC, datetime
from functools import cache
from typing import Any

from nodeclass_provider.adapters.terraform.deliveries import state_in_file
from nodeclass_provider.adapters.terraform.record import TerraformRecord, after_apply, written_by
from nodeclass_provider.findings import Finding, placed, raise_if_any
from nodeclass_provider.lifecycle.deployment_record import announcement, image_moves
from nodeclass_provider.manifest.compare import Comparison, compare, not_compared
from nodeclass_provider.manifest.evaluate import lost_architectures
from nodeclass_provider.stored.class_record import settings_from


def planned_warnings(
    before: Mapping[str, Any], record: object | None, ids: Sequence[str] | None
) -> Iterator[tuple[Finding, str]]:
    """Yield a warning and its detail if a new record may replace nodes.

    `record` is None while any of it is unknown. Its image `ids` may be known all the same.
    """
    old = TerraformRecord.read(before["record"])
    name = old.record.name or " ".join(before["record"]["ids"])
    if record is None:
        if ids and not old.state.alias and not set(before["record"]["ids"]) <= set(ids):
            warning = Finding.warning("", "this replaces nodes: the image changes", code="replaces-nodes", place=name)
            yield warning, f"{', '.join(before['record']['ids'])} => {', '.join(ids)}"
            return
        unknown = "Some of its settings have no value" if ids else "Its images are not chosen"
        detail = f"{unknown} until the apply. Apply what the class waits for first, with -target."
        yield Finding.warning("", "whether this replaces nodes is unknown", code="value-unknown", place=name), detail
        return
    new = TerraformRecord.read(record)
    if not new.state.pinned and new.record.settings:
        settings = settings_from(new.record.settings, is_class=bool(new.record.object_name))
        raise_if_any(placed(name, lost_architectures(old.state.images, new.state.images, settings)))
    if announced := announcement(compare(old.state, new.state)):
        yield replace(announced, place=name), image_moves(old.state, new.state) + _how_to_stay(old, new)


def _how_to_stay(old: TerraformRecord, new: TerraformRecord) -> str:
    """Return how to keep the deployed release, if the class moves only because it follows an alias."""
    before, after = (each.state.images.release if each.state.images else None for each in (old, new))
    if new.state.pinned or not new.record.name or not before or before == after:
        return ""
    settings = new.record.settings
    if not (settings and settings == old.record.settings and settings_from(settings, is_class=True).spec.alias):
        return ""
    return (
        "\n\nThe class has no pin, so it takes each new release. "
        f"To keep the deployed one, run `nodeclass pin --env NAME {new.record.name} --release {before}`."
    )


def history_warning(before: Mapping[str, Any]) -> tuple[Finding, str]:
    """Return the warning, and its detail, for a deployment that is destroyed."""
    name = before["record"]["name"] or " ".join(before["record"]["ids"])
    detail = (
        "It can then not be rolled back, and may be offered images that it was rolled back from. "
        "If the class only has another address, add a moved block."
    )
    return Finding.warning("", "this deletes its history", code="history-lost", place=name), detail


def release_warnings(before: Mapping[str, Any]) -> Iterator[tuple[Finding, str]]:
    """Yield a warning and its detail if the installed package is older than the one that wrote a deployment."""
    writer, installed = written_by(before), _installed_release()
    if writer and _numbers(writer) > _numbers(installed):
        message = f"pulumi-nodeclass {installed} is installed, but {writer} wrote the state"
        detail = (
            "The older release may choose other images, or lack a check. "
            "Upgrade the package, and run `terraform-provider-nodeclass install`."
        )
        yield Finding.warning("", message, code="plugin-version"), detail


@cache
def _installed_release() -> str:
    from importlib.metadata import version

    return version("pulumi-nodeclass")


def _numbers(release: str) -> list[int]:
    return [int(number) for number in re.findall(r"[0-9]+", release)[:3]]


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
    return after_apply(before, record, datetime.now(UTC).replace(microsecond=0), _apply_id(), _installed_release())


@cache
def _apply_id() -> str:
    """Return an id for this apply. It is that of the parent process, as each provider block has its own process."""
    import psutil

    return f"{int(psutil.Process(os.getppid()).create_time()):x}-{os.getppid():x}"
