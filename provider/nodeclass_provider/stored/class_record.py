"""The record of a class that state keeps, so that a command can evaluate the class without running the program.

This is a stored format. Version 1 must stay readable in every later release.
"""

from __future__ import annotations

import json
from collections.abc import Mapping
from typing import Any

from pydantic import Field

from nodeclass_provider.findings import NodeClassError
from nodeclass_provider.secrets import Secrets
from nodeclass_provider.settings.classes import ClassSettings, SelectionSettings
from nodeclass_provider.settings.scalars import show_duration
from nodeclass_provider.settings.stacking import CodeLayers, known_part
from nodeclass_provider.settings.validation import keys_of, validate
from nodeclass_provider.stored.images import Stored

RECORD_FORMAT = 1
ACCESS_ARGUMENTS = ("region", "profile", "assumeRole")
_RECORDED_KEYS = (*keys_of(SelectionSettings), "keyName", "identityLabels", "userDataFormat", "fromFile")
_RECORDED_SPEC_KEYS = ("amiSelectorTerms", "amiFamily", "blockDeviceMappings")


class Delivery(Stored):
    """Where a class's manifest goes."""

    file: str | None = None
    owner: str | None = None
    """The mark beside that file, as state has it."""
    cluster: bool = False


class ClassRecord(Stored):
    """What a program declared about one class or selection."""

    format: int = RECORD_FORMAT
    name: str
    object_name: str | None = None
    """None for a selection, which delivers no object."""
    delivery: Delivery = Delivery()
    settings: dict[str, Any] | None = None
    """What chooses and checks its images, after layering. None while that is unknown or wrong."""
    in_code: dict[str, Any] | None = None
    """Its own layer of those settings. None for a class that stack config declares."""
    around_config: dict[str, dict[str, Any]] | None = None
    """For a class in config, the `defaults` and `overrides` of those settings that its program adds, if it adds any."""
    keys_in_code: dict[str, Any] | None = None
    """The keys that its code sets in the spec, nested as they are there and without their values."""
    inherited_spec: dict[str, str | None] | None = None
    """A digest of what it took from each field of the spec in config, or None for a field with a secret."""
    arguments: dict[str, Any] = Field(default_factory=dict)
    """AWS access and the cluster, where code gives them. Never a credential."""
    has_aws_provider: bool = False
    follows: tuple[str, ...] = ()
    """The selections whose images are its terms, and whose pins therefore hold it."""
    secret_selectors: bool = False

    @property
    def access(self) -> dict[str, Any]:
        """The arguments that say how to reach AWS."""
        return {key: value for key, value in self.arguments.items() if key in ACCESS_ARGUMENTS}

    @property
    def secrets(self) -> Secrets:
        """The class's secrets as far as the record tells: all of its settings, or none."""
        return Secrets(frozenset({()})) if self.secret_selectors else Secrets()

    def to_text(self) -> str:
        """Return the record as JSON text. Given a map, Pulumi would drop its nulls and turn integers into floats."""
        plain = self.model_dump(by_alias=True, exclude_defaults=True) | {"format": self.format}
        return json.dumps(plain, sort_keys=True, default=show_duration)


def read_record(text: str) -> ClassRecord:
    """Parse a record from state, or raise an error if its format is newer than this release reads."""
    raw = json.loads(text)
    if raw["format"] > RECORD_FORMAT:
        message = f"the stack's state has records of format {raw['format']}, and this release reads {RECORD_FORMAT}"
        raise NodeClassError.of("", message, "Upgrade pulumi-nodeclass.", code="format-too-new")
    return validate(ClassRecord, raw, at="state")


def plain_settings(settings: SelectionSettings) -> dict[str, Any]:
    """Return the settings as stack config would spell them, in one layer."""
    terms = [
        term.model_dump(by_alias=True, exclude_none=True, exclude={"alias", "ssm_parameter"})
        | {key: str(value) for key, value in (("alias", term.alias), ("ssmParameter", term.ssm_parameter)) if value}
        for term in settings.spec.ami_selector_terms
    ]
    apart: dict[str, Any] = {"spec": {"ami_selector_terms"}, "minimum_age": True}
    plain = settings.model_dump(mode="json", by_alias=True, exclude_none=True, exclude=apart)
    plain["spec"]["amiSelectorTerms"] = terms
    return plain | {"minimumAge": show_duration(settings.minimum_age)}


def recorded_part(layer: Mapping[str, Any]) -> dict[str, Any]:
    """Return the part of a layer that chooses or checks images. User data stays out: it is large, and often secret."""
    part = {key: layer[key] for key in _RECORDED_KEYS if key in layer}
    if isinstance(spec := part.get("spec"), Mapping):
        part["spec"] = {key: spec[key] for key in _RECORDED_SPEC_KEYS if key in spec}
    return part


def recorded_layers(code: CodeLayers) -> dict[str, dict[str, Any]]:
    """Return the known and recorded part of each of these layers."""
    layers = {"defaults": code.defaults, "overrides": code.overrides}
    return {key: recorded_part(known_part(layer)) for key, layer in layers.items() if isinstance(layer, Mapping)}


def is_recorded(path: tuple[str | int, ...]) -> bool:
    """Return whether the setting at this path, or a part of it, goes into the record."""
    if path[:1] == ("spec",):
        return len(path) == 1 or path[1] in _RECORDED_SPEC_KEYS
    return not path or path[0] in _RECORDED_KEYS


def settings_from(plain: Mapping[str, Any], *, is_class: bool) -> SelectionSettings:
    """Validate recorded settings as those of a class, or of a selection."""
    return validate(ClassSettings, plain) if is_class else validate(SelectionSettings, plain)
