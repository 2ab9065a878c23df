"""Puts one class together from its layers: `defaults`, then `fromFile`, then the class's own keys."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

from nodeclass_provider.core.nodeclass.existing import read_existing_class
from nodeclass_provider.model.files import Files
from nodeclass_provider.model.findings import NodeClassError, Notice, Problem, raise_if_any
from nodeclass_provider.model.scalars import QUOTE_IT, kind_of
from nodeclass_provider.model.settings import ClassSettings, SelectionSettings
from nodeclass_provider.model.spec import ImageSpec
from nodeclass_provider.model.validation import Location, field_path, foreign_objects, keys_of, leaves, validate

S = TypeVar("S", bound=SelectionSettings)
_Layer = dict[str, Any]

# A higher layer that gives one of these hides its rival in the layers below.
_RIVALS = {"role": "instanceProfile", "instanceProfile": "role"}
_DATE_FROM_PULUMI = re.compile(r"[0-9]{4}-[0-9]{2}-[0-9]{2} [0-9:.]{8,} [-+][0-9]{4} (UTC|[-+][0-9]{4})")


@dataclass(frozen=True)
class Loaded(Generic[S]):
    settings: S
    notices: tuple[Notice, ...]


def load_class(name: str, raw: object, defaults: Mapping[str, Any], files: Files) -> Loaded[ClassSettings]:
    merged, notices = _merge_layers(name, raw, defaults, files)
    if isinstance(path := merged.get("userDataFile"), str) and isinstance(merged["spec"], dict):
        merged["spec"] = {**merged["spec"], "userData": files.text(path.strip(), field="userDataFile")}
    settings = validate(ClassSettings, merged)
    return Loaded(settings, (*notices, *settings.spec.notices()))


def load_selection(name: str, raw: object, defaults: Mapping[str, Any], files: Files) -> Loaded[SelectionSettings]:
    """Only what decides the images. The rest of a class is not looked at."""
    merged, notices = _merge_layers(name, raw, defaults, files)
    others = set(keys_of(ClassSettings)) - set(keys_of(SelectionSettings))
    picked = {key: value for key, value in merged.items() if key not in others}
    if isinstance(spec := picked["spec"], dict):
        picked["spec"] = {key: spec[key] for key in keys_of(ImageSpec) if key in spec}
    return Loaded(validate(SelectionSettings, picked), tuple(notices))


def decides_images(path: Location) -> bool:
    """Whether the setting at this path can change which images a class gets."""
    if path[0] == "spec":
        return len(path) == 1 or path[1] in keys_of(ImageSpec)
    return path[0] in (*keys_of(SelectionSettings), "fromFile")


def _merge_layers(name: str, raw: object, defaults: Mapping[str, Any], files: Files) -> tuple[_Layer, list[Notice]]:
    if not isinstance(raw, Mapping):
        raise NodeClassError.of("", f"expected a map of settings, got {kind_of(raw)}", "Give it spec or fromFile.")
    layers = [dict(defaults), dict(raw)]
    raise_if_any(problem for layer in layers for problem in _mangled_values(layer))
    notices: list[Notice] = []
    if isinstance(path := raw.get("fromFile", defaults.get("fromFile")), str) and path.strip():
        existing, notices = read_existing_class(path.strip(), _object_name(name, raw), _spec_of(raw), files)
        layers.insert(1, existing)

    merged: _Layer = {}
    for layer in layers:
        merged = _merged(_without_rivals(merged, layer), layer)
    # In Python, None means "not given", so "" drops a lower layer's value as null does.
    merged = {key: value for key, value in merged.items() if value != ""}
    return {"spec": {}, **merged}, notices


def _mangled_values(layer: _Layer) -> Iterator[Problem]:
    yield from foreign_objects(_spec_of(layer), ("spec",))
    for location, value in leaves(layer):
        if isinstance(value, str) and _DATE_FROM_PULUMI.fullmatch(value):
            yield Problem(field_path(location), f"Pulumi read this as a date, and made {value!r} of it", QUOTE_IT)


def _object_name(name: str, raw: Mapping[str, Any]) -> str:
    metadata = raw.get("metadata")
    return str(metadata.get("name", name)) if isinstance(metadata, Mapping) else name


def _spec_of(layer: Mapping[str, Any]) -> Mapping[str, Any]:
    spec = layer.get("spec")
    return spec if isinstance(spec, Mapping) else {}


def _without_rivals(lower: _Layer, layer: _Layer) -> _Layer:
    spec = _spec_of(layer)
    if layer.get("userDataFile") and spec.get("userData"):
        raise NodeClassError.of("userDataFile", "is set, and so is spec.userData", "Keep one.")
    hidden = {rival for key, rival in _RIVALS.items() if key in spec}
    kept = {key: value for key, value in lower.items() if key != "userDataFile" or "userData" not in spec}
    return {**kept, "spec": {key: value for key, value in _spec_of(lower).items() if key not in hidden}}


def _merged(lower: object, higher: Any) -> Any:
    if not isinstance(higher, Mapping):
        return higher
    result = dict(lower) if isinstance(lower, Mapping) else {}
    for key, value in higher.items():
        if value is None:
            result.pop(key, None)
        else:
            result[key] = _merged(result.get(key), value)
    return result
