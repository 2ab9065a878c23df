"""Implements `data "nodeclass_ami"`, whose flat attributes are one selector term and the rules for choosing."""

from __future__ import annotations

import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from typing import Any

from nodeclass_provider.findings import Finding, NodeClassError
from nodeclass_provider.manifest.evaluate import ClassDefinition, Evaluation
from nodeclass_provider.settings.classes import SelectionSettings
from nodeclass_provider.settings.validation import validate
from nodeclass_provider.stored.class_record import ClassRecord, plain_settings
from nodeclass_provider.terraform.data_source import pin_result

# The attribute for each key of stack config.
_TERM = {
    "alias": "alias",
    "id": "image_id",
    "ssmParameter": "ssm_parameter",
    "name": "name",
    "tags": "tags",
    "owner": "owner",
}
_RULES = {
    "includeDeprecated": "include_deprecated",
    "architectures": "architectures",
    "variant": "variant",
    "minimumAge": "minimum_age",
    "exclude": "exclude",
    "waive": "waive",
}
_ATTRIBUTES = _TERM | _RULES
_FIELD = re.compile(r"(?:spec\.amiSelectorTerms\[0\]\.)?(?P<key>\w*)(?P<rest>.*)", re.DOTALL)
_STAND_ALONE = ("alias", "image_id", "ssm_parameter")
# Where the core's hint names a key of stack config.
_HINTS = {
    "deprecated": "Select a current image, or set include_deprecated = true.",
    "too-young": "Wait until then, or lower minimum_age.",
}


class AmiSource:
    """One `nodeclass_ami` block. `DataSource` describes its methods."""

    def __init__(self, attributes: Mapping[str, Any]) -> None:
        self.attributes = attributes

    def check(self) -> None:
        _ = self._settings

    def record(self) -> ClassRecord:
        with suppress(NodeClassError):
            return ClassRecord(name="", settings=plain_settings(self._settings))
        return ClassRecord(name="")

    def definition(self) -> ClassDefinition:
        return ClassDefinition(ClassRecord(name=""), self._settings)

    def results(self, evaluation: Evaluation) -> dict[str, Any]:
        images = evaluation.selection.images
        found = {"ids": list(images.ids.values()), "ids_by_architecture": images.ids}
        return {**found, "release": images.release, "family": images.ami_family, **pin_result(evaluation.selection)}

    def attribute_path(self, field: str) -> str:
        if (match := _FIELD.fullmatch(field)) and match["key"] in _ATTRIBUTES:
            return _ATTRIBUTES[match["key"]] + match["rest"]
        if field.startswith("pin"):
            return field
        if field.startswith("spec"):
            return next((name for name in _TERM.values() if name in self.attributes), "")
        return ""

    def adapt_finding(self, finding: Finding) -> Finding:
        if finding.is_error:
            if finding.code in _HINTS:
                return replace(finding, hint=_HINTS[finding.code])
            if self.attribute_path(finding.field) == "owner" and self.attributes.get("owner", "").isdigit():
                return replace(finding, hint="Use a 12-digit account id in quotes, as HCL drops a leading zero.")
        return finding

    @cached_property
    def _settings(self) -> SelectionSettings:
        given = [name for name in (*_STAND_ALONE, "name", "tags") if self.attributes.get(name)]
        if not given and self.attributes.keys().isdisjoint(_STAND_ALONE):
            hint = "Give alias, image_id, ssm_parameter, name or tags."
            raise NodeClassError.of("", "selects nothing", hint, code="missing-setting")
        if len(given) > 1 and given[0] in _STAND_ALONE:
            hint = "alias, image_id and ssm_parameter each stand alone."
            raise NodeClassError.of("spec", f"combines {' and '.join(given)}", hint, code="conflicting-settings")
        return validate(SelectionSettings, {"spec": {"amiSelectorTerms": [self._pick(_TERM)]}, **self._pick(_RULES)})

    def _pick(self, names: Mapping[str, str]) -> dict[str, Any]:
        return {key: self.attributes[name] for key, name in names.items() if name in self.attributes}
