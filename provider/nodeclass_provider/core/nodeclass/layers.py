"""Puts one class together from its layers: `defaults`, then `fromFile`, then the class's own keys."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass
from typing import Any, Generic, TypeVar, overload

from nodeclass_provider.core.nodeclass.existing import Existing, read_existing_class
from nodeclass_provider.core.nodeclass.unknowns import known_part, marked
from nodeclass_provider.model.files import Files
from nodeclass_provider.model.findings import NodeClassError, Notice, Problem, raise_if_any
from nodeclass_provider.model.scalars import QUOTE_IT, kind_of
from nodeclass_provider.model.settings import ClassSettings, SelectionSettings
from nodeclass_provider.model.spec import ImageSpec, Spec
from nodeclass_provider.model.validation import (
    UNKNOWN,
    Location,
    field_path,
    foreign_objects,
    keys_of,
    known_problems,
    leaves,
    validate,
)

S = TypeVar("S", bound=SelectionSettings)
S_co = TypeVar("S_co", bound=SelectionSettings, covariant=True)
_Layer = dict[str, Any]

# A higher layer that gives one of these hides its rival in the layers below.
_RIVALS = {"role": "instanceProfile", "instanceProfile": "role"}
_DATE_FROM_PULUMI = re.compile(r"[0-9]{4}-[0-9]{2}-[0-9]{2} [0-9:.]{8,} [-+][0-9]{4} (UTC|[-+][0-9]{4})")


@dataclass(frozen=True)
class Loaded(Generic[S_co]):
    settings: S_co
    notices: tuple[Notice, ...]
    own_exclude: tuple[str, ...] = ()
    """The `exclude` of the highest layer that has one, without what the class inherits beside it."""
    source: dict[str, Any] | None = None
    """The EC2NodeClass that `fromFile` gave, whole, with its status."""
    files: tuple[str, ...] = ()
    """The paths that were read, as the settings spell them."""
    images_known: bool = True
    """False while a setting that decides the images is unknown. `settings` then select nothing."""


@dataclass(frozen=True)
class _Stacked:
    merged: _Layer
    existing: Existing | None = None
    is_whole: bool = True
    """False while it is unknown which object `fromFile` gives. `merged` is then the class's own keys."""


@overload
def load_class(name: str, raw: object, defaults: Mapping[str, Any], files: Files) -> Loaded[ClassSettings]: ...
@overload
def load_class(
    name: str, raw: object, defaults: Mapping[str, Any], files: Files, *, unknown: Collection[Location]
) -> Loaded[SelectionSettings]: ...
def load_class(
    name: str, raw: object, defaults: Mapping[str, Any], files: Files, *, unknown: Collection[Location] = ()
) -> Loaded[SelectionSettings]:
    """`unknown` are the places in `raw` that have no value yet.

    With any, nothing is raised that a later value could cure, and the settings are only those that decide the images,
    so that no manifest can be made of half a class. Notices wait for the whole.
    """
    own = marked(raw, frozenset(unknown)) if unknown else raw
    stacked = _Stacked({}, is_whole=False) if own is UNKNOWN else _stack(name, own, defaults, files)
    merged, read = stacked.merged, []
    if isinstance(path := merged.get("userDataFile"), str) and isinstance(merged["spec"], dict):
        read.append(path.strip())
        merged["spec"] = {**merged["spec"], "userData": files.text(path.strip(), field="userDataFile")}
    if not unknown:
        settings = validate(ClassSettings, merged)
        return _loaded(settings, stacked, defaults, (*_file_notices(stacked), *settings.spec.notices()), read)

    raise_if_any(known_problems(ClassSettings, merged, is_whole=stacked.is_whole))
    if not stacked.is_whole or any(value is UNKNOWN and decides_images(at) for at, value in leaves(merged)):
        nothing = SelectionSettings.model_construct(spec=ImageSpec.model_construct(ami_selector_terms=()))
        return _loaded(nothing, stacked, {}, (), read, images_known=False)
    validate(ClassSettings, known_part(merged))
    return _loaded(validate(SelectionSettings, _image_part(merged)), stacked, defaults, (), read)


def load_selection(name: str, raw: object, defaults: Mapping[str, Any], files: Files) -> Loaded[SelectionSettings]:
    """Only what decides the images. The rest of a class is not looked at."""
    stacked = _stack(name, raw, defaults, files)
    return _loaded(
        validate(SelectionSettings, _image_part(stacked.merged)), stacked, defaults, _file_notices(stacked), []
    )


def decides_images(path: Location) -> bool:
    """Whether the setting at this path can change which images a class gets."""
    if path[0] == "spec":
        return len(path) == 1 or path[1] in keys_of(ImageSpec)
    return path[0] in (*keys_of(SelectionSettings), "fromFile")


def inherits(own: object, location: Location, unknown: Collection[Location] = ()) -> bool:
    """Whether what the defaults have at `location` may reach a class with these keys of its own."""
    value = marked(own, frozenset(unknown)) if unknown else own
    if not isinstance(value, Mapping) or location[:1] == ("exclude",):
        return True
    spec, path = _spec_of(value), location[:2]
    if any(path == ("spec", rival) and key in spec and rival not in spec for key, rival in _RIVALS.items()):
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


def _loaded(
    settings: S,
    stacked: _Stacked,
    defaults: Mapping[str, Any],
    notices: tuple[Notice, ...],
    read: list[str],
    *,
    images_known: bool = True,
) -> Loaded[S]:
    existing = stacked.existing
    return Loaded(
        _with_inherited_exclude(settings, stacked.merged, defaults.get("exclude")),
        notices,
        own_exclude=settings.exclude,
        source=existing.source if existing else None,
        files=(*([existing.path] if existing else ()), *read),
        images_known=images_known,
    )


def _file_notices(stacked: _Stacked) -> tuple[Notice, ...]:
    return tuple(stacked.existing.notices if stacked.existing else ())


def _with_inherited_exclude(settings: S, merged: _Layer, inherited: object) -> S:
    """Other lists replace each other, but what a stack has ruled out must not return because one class adds to it."""
    if inherited in (None, "", merged.get("exclude")) or "inherited-exclude" in settings.waive:
        return settings
    theirs = validate(SelectionSettings, _image_part(merged) | {"exclude": inherited}).exclude
    return settings.model_copy(update={"exclude": tuple(dict.fromkeys((*theirs, *settings.exclude)))})


def _image_part(merged: _Layer) -> _Layer:
    others = set(keys_of(ClassSettings)) - set(keys_of(SelectionSettings))
    picked = {key: value for key, value in merged.items() if key not in others and value is not UNKNOWN}
    if isinstance(spec := picked["spec"], dict):
        picked["spec"] = {key: spec[key] for key in keys_of(ImageSpec) if key in spec}
    return picked


def _stack(name: str, raw: object, defaults: Mapping[str, Any], files: Files) -> _Stacked:
    if not isinstance(raw, Mapping):
        raise NodeClassError.of("", f"expected a map of settings, got {kind_of(raw)}", "Give it spec or fromFile.")
    layers = [dict(defaults), dict(raw)]
    raise_if_any(problem for layer in layers for problem in _mangled_values(layer))
    existing, path = None, raw.get("fromFile", defaults.get("fromFile"))
    is_whole = path is not UNKNOWN
    if isinstance(path, str) and path.strip():
        overrides = dict.fromkeys(keys_of(Spec), UNKNOWN) if raw.get("spec") is UNKNOWN else _spec_of(raw)
        existing = read_existing_class(path.strip(), _object_name(name, raw), overrides, files)
        is_whole = existing is not None
    if existing:
        layers.insert(1, existing.layer)

    merged: _Layer = {}
    for layer in layers if is_whole else layers[-1:]:
        merged = _merged(_without_rivals(merged, layer), layer)
    # In Python, None means "not given", so "" drops a lower layer's value as null does.
    merged = {key: value for key, value in merged.items() if value != ""}
    return _Stacked({"spec": {}, **merged}, existing, is_whole)


def _mangled_values(layer: _Layer) -> Iterator[Problem]:
    yield from foreign_objects(_spec_of(layer), ("spec",))
    for location, value in leaves(layer):
        if isinstance(value, str) and _DATE_FROM_PULUMI.fullmatch(value):
            yield Problem(field_path(location), f"Pulumi read this as a date, and made {value!r} of it", QUOTE_IT)


def _object_name(name: str, raw: Mapping[str, Any]) -> str | None:
    """None while it is unknown."""
    metadata = raw.get("metadata")
    own = metadata.get("name") if isinstance(metadata, Mapping) else None
    return None if UNKNOWN in (metadata, own) else name if own is None else str(own)


def _spec_of(layer: Mapping[str, Any]) -> Mapping[str, Any]:
    spec = layer.get("spec")
    return spec if isinstance(spec, Mapping) else {}


def _without_rivals(lower: _Layer, layer: _Layer) -> _Layer:
    spec = _spec_of(layer)
    if all(given and given is not UNKNOWN for given in (layer.get("userDataFile"), spec.get("userData"))):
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
