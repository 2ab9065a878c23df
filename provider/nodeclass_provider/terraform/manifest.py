"""Implements `data "nodeclass_manifest"`: one class, with its settings spelt as in stack config."""

from __future__ import annotations

import json
import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any

from nodeclass_provider.adapters.files.local import LocalFiles
from nodeclass_provider.adapters.terraform.deliveries import read_delivered
from nodeclass_provider.findings import Finding, NodeClassError
from nodeclass_provider.manifest.evaluate import ClassDefinition, Evaluation
from nodeclass_provider.manifest.render import render_yaml
from nodeclass_provider.secrets import Secrets
from nodeclass_provider.settings.classes import ClassSettings
from nodeclass_provider.settings.layers import Loaded, decides_images, load_class
from nodeclass_provider.settings.validation import Location, leaves
from nodeclass_provider.stored.class_record import ClassRecord, plain_settings, recorded_part
from nodeclass_provider.terraform.data_source import pin_result

_LAYERS = ("settings", "defaults")
_HOW_TO_SHOW = "Set show_values = true to read the details."
_FILE_KEYS = ("fromFile", "userDataFile")
# These settings name something that a finding is of no use without.
_PUBLIC_KEYS = ("keyName", "userDataFile", "userDataFormat", "fromFile", "deviceName", "volumeSize", "volumeType")


class ManifestSource:
    """One `nodeclass_manifest` block. `DataSource` describes its methods."""

    def __init__(self, attributes: Mapping[str, Any]) -> None:
        self.attributes = attributes
        self._name = attributes.get("name", "")

    def check(self) -> None:
        # Another resource may have yet to write the file.
        if not any(_depth(self.attributes.get(layer), key) for layer in _LAYERS for key in _FILE_KEYS):
            _ = self._loaded

    def record(self) -> ClassRecord:
        with suppress(NodeClassError):
            settings = self._loaded.settings
            recorded = recorded_part(plain_settings(settings))
            return ClassRecord(name=self._name, object_name=settings.metadata.name or self._name, settings=recorded)
        return ClassRecord(name=self._name, object_name=self._name)

    def definition(self) -> ClassDefinition:
        loaded = self._loaded
        record = ClassRecord(name=self._name, object_name=loaded.settings.metadata.name or self._name)
        return ClassDefinition(
            record, loaded.settings, is_whole=True, own_exclude=loaded.own_exclude, notices=loaded.notices
        )

    def results(self, evaluation: Evaluation) -> dict[str, Any]:
        selection, manifest = evaluation.selection, evaluation.state.manifest
        assert manifest
        found = {
            "ids": list(selection.images.ids.values()),
            "release": selection.images.release,
            "yaml": render_yaml(manifest),
            "json": json.dumps(manifest),
            "requirements": selection.requirements,
        }
        if filename := self.attributes.get("file"):
            found["file_yaml"] = read_delivered(Path(filename))
        return found | pin_result(selection)

    def attribute_path(self, field: str) -> str:
        own, inherited = (_depth(self.attributes.get(layer), field) for layer in _LAYERS)
        if not field or (field.partition(".")[0] in ("name", "pin", *_LAYERS) and not own and not inherited):
            return field
        # Both layers usually have a spec, so that step alone blames neither.
        is_inherited = inherited > max(own, 1 if field.startswith("spec.") else 0)
        return f"{'defaults' if is_inherited else 'settings'}.{field}"

    def adapt_finding(self, finding: Finding) -> Finding:
        if self.attributes.get("show_values"):
            return finding
        concealed = self._secrets.conceal(finding)
        if concealed.message != finding.message and _HOW_TO_SHOW not in concealed.message + concealed.hint:
            return replace(concealed, message=f"{concealed.message} (show_values = true shows what is hidden)")
        return concealed

    @cached_property
    def _secrets(self) -> Secrets:
        """The private text of both layers. Terraform does not tell a provider which values are sensitive."""
        private = frozenset(
            (at, value.strip())
            for layer in _LAYERS
            for at, value in leaves(self.attributes.get(layer))
            if isinstance(value, str) and _is_private(at)
        )
        return Secrets(private=private, how_to_show=_HOW_TO_SHOW)

    @cached_property
    def _loaded(self) -> Loaded[ClassSettings]:
        return load_class(self._name, *self.layers(), LocalFiles())

    def layers(self) -> tuple[dict[str, Any], dict[str, Any]]:
        """Return the class's own settings and its defaults, or raise if either is not a map."""
        layers: dict[str, Any] = {
            "settings": self.attributes.get("settings"),
            "defaults": self.attributes.get("defaults", {}),
        }
        for name, layer in layers.items():
            if not isinstance(layer, dict):
                hint = "Give an object. YAML or JSON text goes through yamldecode first."
                raise NodeClassError.of(name, "expected a map of settings", hint, code="wrong-type")
        return layers["settings"], layers["defaults"]


def _is_private(at: Location) -> bool:
    """Return whether the text at a location may be sensitive. What selects the images is public: the pin holds it."""
    if at == ("spec",):
        return True
    return bool(at) and at[-1] not in _PUBLIC_KEYS and not decides_images(at)


def _depth(layer: object, field: str) -> int:
    """Return how many steps of a field's path exist in a layer. A list ends the search, as lists are not merged."""
    depth = 0
    for step in re.findall(r"[^.\[\]]+", field):
        if not isinstance(layer, dict) or layer.get(step) is None:
            break
        layer, depth = layer[step], depth + 1
    return depth
