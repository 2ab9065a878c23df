"""Reads the provider block. This is apart from the session, so that a process that only validates it loads little."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Annotated, Any

from pydantic import Field, PlainValidator

from nodeclass_provider.settings.access import Access
from nodeclass_provider.settings.scalars import IMAGE_ID, KubernetesVersion, Text, stripped
from nodeclass_provider.settings.terms import ParameterName, parse_parameter_name
from nodeclass_provider.settings.validation import validate


def _reference(value: object) -> ParameterName | str:
    text = stripped(value)
    return text if IMAGE_ID.fullmatch(text) else parse_parameter_name(value)


class ProviderSettings(Access):
    kubernetes_version: KubernetesVersion | None = None
    cluster_name: Text | None = None
    # It changes no answer, so it is in no record.
    read_ahead: tuple[Annotated[ParameterName | str, PlainValidator(_reference)], ...] = Field((), exclude=True)


def read_provider_settings(attributes: Mapping[str, Any]) -> ProviderSettings:
    given = _given(attributes)
    if "assume_role" in given:
        given["assume_role"] = _given(given["assume_role"])
    return validate(ProviderSettings, given)


def _given(attributes: Mapping[str, Any]) -> dict[str, Any]:
    """Return the attributes that are set. "" counts as unset, as it does for the AWS provider."""
    return {name: value for name, value in attributes.items() if value not in (None, "")}
