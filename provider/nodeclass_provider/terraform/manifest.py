"""`data "nodeclass_manifest"`: one class, with its settings spelt as in stack config."""

from __future__ import annotations

import json
import re
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from nodeclass_provider.adapters.files.local import LocalFiles
from nodeclass_provider.core.images.new_rules import with_inherited_hint
from nodeclass_provider.core.images.selection import Scope
from nodeclass_provider.core.nodeclass.layers import Loaded, load_class
from nodeclass_provider.core.nodeclass.plan import plan_class
from nodeclass_provider.core.nodeclass.render import render_yaml
from nodeclass_provider.model.findings import NodeClassError, Notice, Problem
from nodeclass_provider.model.pins import Pin
from nodeclass_provider.model.settings import ClassSettings
from nodeclass_provider.terraform.sensitive import without_values
from nodeclass_provider.terraform.source import Answer, refuse_changed_choice

_REPAIR = "plan with pin and require_pin unset, and copy the pin attribute of the result into your variables"
_LAYERS = ("settings", "defaults")
_FILE_KEYS = ("fromFile", "userDataFile")


class Manifest:
    def __init__(self, attributes: Mapping[str, Any]) -> None:
        self._attributes = attributes
        self._name = attributes.get("name", "")

    def check(self) -> None:
        # Another resource may have yet to write the file.
        if not any(_depth(self._attributes.get(layer), key) for layer in _LAYERS for key in _FILE_KEYS):
            self._load()

    async def read(self, scope: Scope) -> Answer:
        loaded, pin = self._load(), self._attributes.get("pin")
        scope = replace(
            scope,
            pin=pin,
            require_pin=self._attributes.get("require_pin", False),
            repair=_REPAIR,
            pins_required_by="require_pin is set",
        )
        try:
            plan = await plan_class(self._name, loaded.settings, scope)
        except NodeClassError as error:
            raise with_inherited_hint(error, loaded.own_exclude) from None
        await refuse_changed_choice(loaded.settings, loaded.own_exclude, plan.selection, scope)
        images = plan.selection.images
        found = {
            "ids": list(images.ids.values()),
            "release": images.release,
            "yaml": render_yaml(plan.manifest),
            "json": json.dumps(plan.manifest),
            "requirements": plan.selection.requirements,
        }
        made = {"pin": Pin.of(images, plan.selection.settings.selectors).to_plain()} if pin is None else {}
        return Answer(found | made, (*loaded.notices, *plan.notices))

    def place(self, field: str) -> str:
        own, inherited = (_depth(self._attributes.get(layer), field) for layer in _LAYERS)
        if not field or (field.partition(".")[0] in ("name", "pin", *_LAYERS) and not own and not inherited):
            return field
        # Both layers usually have a spec, so that step alone blames neither.
        is_inherited = inherited > max(own, 1 if field.startswith("spec.") else 0)
        return f"{'defaults' if is_inherited else 'settings'}.{field}"

    def in_own_words(self, finding: Problem | Notice) -> Problem | Notice:
        if self._attributes.get("show_values"):
            return finding
        return without_values(finding, [self._attributes.get(layer) for layer in _LAYERS])

    def _load(self) -> Loaded[ClassSettings]:
        layers = {"settings": self._attributes.get("settings"), "defaults": self._attributes.get("defaults", {})}
        for name, layer in layers.items():
            if not isinstance(layer, dict):
                hint = "Give an object. YAML or JSON text goes through yamldecode first."
                raise NodeClassError.of(name, "expected a map of settings", hint, code="wrong-type")
        return load_class(self._name, layers["settings"], layers["defaults"], LocalFiles())


def _depth(layer: object, field: str) -> int:
    """How far the field's path leads into a layer. Lists replace each other whole, so one ends the search."""
    depth = 0
    for step in re.findall(r"[^.\[\]]+", field):
        if not isinstance(layer, dict) or layer.get(step) is None:
            break
        layer, depth = layer[step], depth + 1
    return depth
