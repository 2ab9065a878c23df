"""Merges a class's layers: `defaults`, then `fromFile`, then its own keys. Some values may not be known yet.

A program may put one more layer under these, and one over them.
"""

from __future__ import annotations

import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from nodeclass_provider.findings import Finding, NodeClassError, raise_if_any
from nodeclass_provider.settings.from_file import ExistingClass, Files, read_existing_class
from nodeclass_provider.settings.scalars import QUOTE_IT, kind_of
from nodeclass_provider.settings.spec import Spec
from nodeclass_provider.settings.validation import (
    UNKNOWN,
    Location,
    dig,
    field_path,
    foreign_objects,
    keys_of,
    leaves,
)

Layer = dict[str, Any]

# A higher layer that gives one of these hides the other in the layers below.
_ALTERNATIVES = {"role": "instanceProfile", "instanceProfile": "role"}
_DATE_FROM_PULUMI = re.compile(r"[0-9]{4}-[0-9]{2}-[0-9]{2} [0-9:.]{8,} [-+][0-9]{4} (UTC|[-+][0-9]{4})")


@dataclass(frozen=True)
class CodeLayers:
    """What `from_config` puts under and over the layers in config. Each is a map of settings, or `UNKNOWN`."""

    defaults: Any = field(default_factory=dict)
    overrides: Any = field(default_factory=dict)


NO_CODE = CodeLayers()


@dataclass(frozen=True)
class Stacked:
    """The result of merging a class's layers, before validation."""

    merged: Layer
    existing: ExistingClass | None = None
    is_whole: bool = True
    """False while a layer is unknown, such as which object `fromFile` gives. `merged` then lacks the lower ones."""
    own: Mapping[str, Any] = field(default_factory=dict)
    """The layers over the file, as one."""
    defaults: Mapping[str, Any] = field(default_factory=dict)
    """The layers under the file, as one."""
    inherited_excludes: Sequence[object] = ()
    """The `exclude` of each layer that a higher one may have replaced."""


def stack_layers(
    name: str, raw: object, defaults: Mapping[str, Any], files: Files, code: CodeLayers = NO_CODE
) -> Stacked:
    """Merge a class's layers. Maps merge, any other value replaces the lower one, and null removes it."""
    if any(layer is UNKNOWN for layer in (raw, code.defaults, dig(code.defaults, "spec"), code.overrides)):
        return Stacked({"spec": {}}, is_whole=False)
    if not isinstance(raw, Mapping):
        message = f"expected a map of settings, got {kind_of(raw)}"
        raise NodeClassError.of("", message, "Give it spec or fromFile.", code="wrong-type")
    lower, higher = [code.defaults, defaults], [raw, code.overrides]
    raise_if_any(problem for layer in (*lower, *higher) for problem in _mangled_values(layer))
    below, own = overlaid(*lower), overlaid(*higher)
    existing, path = None, own.get("fromFile", below.get("fromFile"))
    is_whole = path is not UNKNOWN
    if isinstance(path, str) and path.strip():
        overrides = dict.fromkeys(keys_of(Spec), UNKNOWN) if own.get("spec") is UNKNOWN else spec_of(own)
        existing = read_existing_class(path.strip(), _object_name(name, own), overrides, files)
        is_whole = existing is not None

    merged: Layer = {}
    layers = [*lower, existing.layer if existing else {}, *higher] if is_whole else higher
    for layer in filter(None, layers):
        merged = _merged(_without_alternatives(merged, layer), layer)
    # In Python, None means "not given", so "" drops a lower layer's value as null does.
    merged = {key: value for key, value in merged.items() if value != ""}
    excludes = [layer.get("exclude") for layer in (*lower, raw if "exclude" in code.overrides else {})]
    inherited = [each for each in excludes if each not in (None, "", merged.get("exclude")) or each is UNKNOWN]
    return Stacked({"spec": {}, **merged}, existing, is_whole, own, below, inherited)


def overlaid(lower: Any, higher: Any) -> Any:
    """Return the keys that two layers set together, each with the higher one's value. Nulls stay."""
    if not isinstance(higher, Mapping) or not isinstance(lower, Mapping):
        return higher
    return {**lower, **{key: overlaid(lower.get(key), value) for key, value in higher.items()}}


def inherits(own: object, location: Location, unknown: Collection[Location] = ()) -> bool:
    """Return whether what the defaults have at `location` may reach a class with these keys of its own."""
    value = marked(own, frozenset(unknown)) if unknown else own
    if not isinstance(value, Mapping) or location[:1] == ("exclude",):
        return True
    spec, path = spec_of(value), location[:2]
    if any(path == ("spec", other) and key in spec and other not in spec for key, other in _ALTERNATIVES.items()):
        return False
    if path == ("userDataFile",) and "userData" in spec:
        return False
    if path == ("spec", "userData") and isinstance(file := value.get("userDataFile"), str) and file:
        return False
    for step in location:
        if step not in value:
            return isinstance(step, str)
        value = value[step]
        if not isinstance(value, Mapping):
            # Anything else, such as an Output, may yet be a map that merges.
            return not isinstance(value, str | int | float | list | tuple | None)
    return True


def marked(value: Any, unknown: Collection[Location], at: Location = ()) -> Any:
    """Return a copy with `UNKNOWN` at those locations. None would not do, as it removes a lower layer's value."""
    if at in unknown:
        return UNKNOWN
    if isinstance(value, Mapping):
        return {key: marked(item, unknown, (*at, key)) for key, item in value.items()}
    if isinstance(value, list):
        return [marked(item, unknown, (*at, index)) for index, item in enumerate(value)]
    return value


def known_part(value: Any) -> Any:
    """Return a copy without its `UNKNOWN` values."""
    if isinstance(value, Mapping):
        return {key: known_part(item) for key, item in value.items() if item is not UNKNOWN}
    if isinstance(value, list):
        return [known_part(item) for item in value if item is not UNKNOWN]
    return value


def spec_of(layer: Mapping[str, Any]) -> Mapping[str, Any]:
    """Return a layer's `spec`, or an empty map if it has none that is a map."""
    spec = layer.get("spec")
    return spec if isinstance(spec, Mapping) else {}


def _mangled_values(layer: Mapping[str, Any]) -> Iterator[Finding]:
    """Yield an error for each value that is not YAML data, or that Pulumi has turned into a date."""
    yield from foreign_objects(spec_of(layer), ("spec",))
    for location, value in leaves(layer):
        if isinstance(value, str) and _DATE_FROM_PULUMI.fullmatch(value):
            message = f"Pulumi read this as a date, and made {value!r} of it"
            yield Finding(field_path(location), message, QUOTE_IT, code="needs-quotes")


def _object_name(name: str, raw: Mapping[str, Any]) -> str | None:
    """Return the EC2NodeClass's name, or None while it is unknown."""
    metadata = raw.get("metadata")
    own = metadata.get("name") if isinstance(metadata, Mapping) else None
    if UNKNOWN in (metadata, own):
        return None
    return name if own is None else str(own)


def _without_alternatives(lower: Layer, layer: Mapping[str, Any]) -> Layer:
    """Return `lower` without the settings to which `layer` gives an alternative."""
    spec = spec_of(layer)
    if all(given and given is not UNKNOWN for given in (layer.get("userDataFile"), spec.get("userData"))):
        raise NodeClassError.of(
            "userDataFile", "is set, and so is spec.userData", "Keep one.", code="conflicting-settings"
        )
    hidden = {other for key, other in _ALTERNATIVES.items() if key in spec}
    kept = {key: value for key, value in lower.items() if key != "userDataFile" or "userData" not in spec}
    return {**kept, "spec": {key: value for key, value in spec_of(lower).items() if key not in hidden}}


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
