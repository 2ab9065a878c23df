"""Defines the `record` result and the state of a `nodeclass_deployment`. The provider writes them; commands read them.

These are stored formats. Version 1 must stay readable in every later release.
"""

from __future__ import annotations

import json
from collections.abc import Mapping
from dataclasses import dataclass, replace
from datetime import datetime
from functools import cached_property
from typing import Any

from nodeclass_provider.adapters.terraform.deployment_schema import DEPLOYMENT
from nodeclass_provider.findings import Finding, NodeClassError
from nodeclass_provider.lifecycle.deployment_record import (
    after_update,
    properties_of,
    state_of_properties,
    stored_change,
)
from nodeclass_provider.manifest.class_state import ClassState
from nodeclass_provider.stored.class_record import ClassRecord, read_record
from nodeclass_provider.stored.state_format import check_state_format
from nodeclass_provider.stored.turns import read_history

_IN_HISTORY = ("deployedIn", "history", "turns", "settingsChange", "writtenBy")
SAID_ONCE = "foreign-encryption"
"""The code of the warning that is only for the plan in which a class first takes an image."""


@dataclass(frozen=True)
class TerraformRecord:
    """One class as a data source has read it: an `AmiSelection`'s inputs, with the pin that it was given."""

    properties: Mapping[str, Any]

    @classmethod
    def of(cls, record: ClassRecord, state: ClassState, pin: object, *, require_pin: bool) -> TerraformRecord:
        return cls(properties_of(record, state) | {"pin": pin, "requirePin": require_pin})

    @classmethod
    def read(cls, record: object) -> TerraformRecord:
        """Parse a `record` attribute, and raise if this provider did not make it."""
        try:
            found = cls(json.loads(record["details"]))  # type: ignore[index]
            check_state_format(found.properties)
            _ = found.record, found.state
        except (AttributeError, KeyError, TypeError, ValueError):
            hint = "Give it the record result of a nodeclass_class, nodeclass_manifest or nodeclass_ami, as it is."
            raise NodeClassError.of("record", "was not made by this provider", hint, code="record-damaged") from None
        return found

    @cached_property
    def record(self) -> ClassRecord:
        """The class's record. The name is "" for a `nodeclass_ami`, which has none of its own."""
        return read_record(self.properties["record"])

    @cached_property
    def state(self) -> ClassState:
        return state_of_properties(self.properties, "state")

    @property
    def pin(self) -> object:
        return self.properties.get("pin")

    @property
    def require_pin(self) -> bool:
        return bool(self.properties.get("requirePin"))

    def has_said(self, notice: Finding) -> bool:
        """Return whether a warning is for an image's first use, and this deployed record has that image."""
        images = self.state.images
        return notice.code == SAID_ONCE and bool(images and notice.facts["imageId"] in images.ids.values())

    def attribute(self) -> dict[str, Any]:
        """Return the `record` attribute. Every part but `details` is there for people who read a plan."""
        images = self.state.images
        assert images
        shown = {"name": self.record.name or None, "release": images.release, "ids": list(images.ids.values())}
        return shown | {"details": json.dumps(self.properties, sort_keys=True, separators=(",", ":"))}


def after_apply(
    before: Mapping[str, Any] | None, record: object, now: datetime, update: str, release: str | None = None
) -> dict[str, Any]:
    """Return a deployment's attributes once that record has been delivered, by that `release` of this package."""
    outputs = after_update(_outputs(before) if before else {}, TerraformRecord.read(record).properties, now, update)
    outputs["writtenBy"] = release
    history = json.dumps({key: outputs[key] for key in _IN_HISTORY if key in outputs}, separators=(",", ":"))
    times = {"deployed_at": outputs["deployedAt"], "first_deployed_at": outputs["firstDeployedAt"]}
    return {"record": record, **times, "history": history}


def written_by(attributes: Mapping[str, Any]) -> str | None:
    """Return the release of this package that last applied a deployment, or None if it did not say."""
    return _outputs(attributes).get("writtenBy")


def read_deployed(attributes: Mapping[str, Any]) -> ClassState:
    """Return the class that a deployment's attributes record, with its history."""
    found, outputs = TerraformRecord.read(attributes["record"]), _outputs(attributes)
    history, cut_at = read_history(outputs)
    state = replace(found.state, record=found.record, settings_change=stored_change(outputs), history_cut_at=cut_at)
    return state.with_history(history)


def _outputs(attributes: Mapping[str, Any]) -> dict[str, Any]:
    """Return a deployment's attributes in the shape of an `AmiSelection`'s outputs."""
    times = {"deployedAt": attributes["deployed_at"], "firstDeployedAt": attributes["first_deployed_at"]}
    try:
        return {**TerraformRecord.read(attributes["record"]).properties, **times, **json.loads(attributes["history"])}
    except (TypeError, ValueError):
        hint = f"Restore the state from a backup. Or remove that {DEPLOYMENT} with `state rm`, and lose its history."
        raise NodeClassError.of("history", "is damaged in state", hint, code="record-damaged") from None
