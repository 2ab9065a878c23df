"""Carries a class's images from a plan to its apply.

Terraform plans a resource again during the apply, in a new process, and does not tell it what the first plan was. It
does keep what a data source has read, so the choice travels in `data "nodeclass_choice"`. Where Terraform defers that
read too, as under `depends_on`, the choice waits in a file in the root module's `.terraform` folder.

This is a stored format, as a saved plan can outlive an upgrade. Version 1 must stay readable in every later release.
"""

from __future__ import annotations

import hashlib
import json
import os
import time
from collections.abc import Mapping
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

from nodeclass_provider.adapters.files.local import LocalFiles
from nodeclass_provider.adapters.files.text import write_atomically
from nodeclass_provider.adapters.terraform.deliveries import read_delivered
from nodeclass_provider.findings import Finding, NodeClassError
from nodeclass_provider.manifest.evaluate import ClassDefinition, Evaluation
from nodeclass_provider.settings.classes import SelectionSettings
from nodeclass_provider.settings.layers import load_selection
from nodeclass_provider.settings.validation import Record, validate
from nodeclass_provider.stored.class_record import ClassRecord, plain_settings
from nodeclass_provider.stored.images import ImageSet
from nodeclass_provider.stored.pins import Pin
from nodeclass_provider.terraform.session import ProviderSession

CHOICE_FORMAT = 1
_SECONDS_KEPT = 30 * 24 * 3600


class PlannedChoice(Record):
    """The images that a plan chose for one class."""

    format: int = CHOICE_FORMAT
    made_for: str
    """The `choice_key` of the settings that gave them."""
    pin: Pin
    images: ImageSet
    notices: tuple[Finding, ...] = ()

    @classmethod
    def of(cls, key: str, evaluation: Evaluation) -> PlannedChoice:
        selection = evaluation.selection
        pin = Pin.of(selection.images, selection.settings.selectors)
        return cls(made_for=key, pin=pin, images=selection.images, notices=tuple(evaluation.notices))

    def to_text(self) -> str:
        return json.dumps(self.to_plain(), sort_keys=True, separators=(",", ":"))


def read_choice(text: str | None, key: str) -> PlannedChoice | None:
    """Return the choice in a text, or None if it holds none for the settings with this key."""
    if not text:
        return None
    try:
        raw = json.loads(text)
        version = raw["format"]
        is_too_new = version > CHOICE_FORMAT
    except (KeyError, TypeError, ValueError):
        hint = "Give it the choice result of a nodeclass_choice, as it is, and plan again."
        raise NodeClassError.of("choice", "was not made by this provider", hint, code="record-damaged") from None
    if is_too_new:
        message = f"the plan has a choice of format {version}, and this release reads {CHOICE_FORMAT}"
        raise NodeClassError.of("", message, "Upgrade pulumi-nodeclass.", code="format-too-new")
    found = validate(PlannedChoice, raw, at="choice")
    return found if found.made_for == key else None


def choice_key(name: str, settings: SelectionSettings, pin: object, session: ProviderSession) -> str:
    """Return a digest of everything that a class's choice of images was asked with."""
    record = session.with_access(ClassRecord(name=name, settings=plain_settings(settings)))
    return _digest(record.to_text() + json.dumps(pin, sort_keys=True))


async def choice_results(attributes: Mapping[str, Any], session: ProviderSession) -> dict[str, Any]:
    """Read a `nodeclass_choice`. After any problem its choice is empty, and the `nodeclass_class` reports that."""
    filename, name, pin = attributes.get("file"), attributes["name"], attributes.get("pin")
    results = {"choice": "", "file_yaml": read_delivered(Path(filename)) if filename else None}
    defaults = attributes.get("defaults", {})
    if isinstance(defaults, dict):
        with suppress(NodeClassError):
            session.refuse_unknown_settings()
            settings = load_selection(name, attributes.get("settings"), defaults, LocalFiles()).settings
            definition = ClassDefinition(ClassRecord(name=name), settings)
            evaluation = await session.evaluate(definition, pin, require_pin=False)
            results["choice"] = PlannedChoice.of(choice_key(name, settings, pin, session), evaluation).to_text()
    return results


def kept_choice(planned_at: str, key: str) -> PlannedChoice | None:
    """Return the choice that the plan of that time kept in this folder, or None."""
    return read_choice(read_delivered(_path(planned_at, key)), key)


def keep_choice(planned_at: str, choice: PlannedChoice) -> None:
    """Keep a choice for the apply. Without it, the apply chooses again, and Terraform stops if the result differs."""
    with suppress(NodeClassError):
        path = _path(planned_at, choice.made_for)
        _remove_old_choices(path.parent)
        write_atomically(path, choice.to_text().encode())


def data_folder() -> Path:
    """Return the folder in which `init` keeps the root module's working files."""
    return Path(os.environ.get("TF_DATA_DIR") or ".terraform").absolute()


def _path(planned_at: str, key: str) -> Path:
    return data_folder() / "nodeclass" / f"{_digest(planned_at + key)}.json"


@cache
def _remove_old_choices(folder: Path) -> None:
    for path in folder.glob("*.json"):
        with suppress(OSError):
            if path.stat().st_mtime < time.time() - _SECONDS_KEPT:
                path.unlink()


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:32]
