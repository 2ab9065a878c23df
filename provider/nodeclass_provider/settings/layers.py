"""Loads a class: merges its layers, reads its files and validates the result."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass
from typing import Any, Generic, TypeVar, get_args, overload

from nodeclass_provider.findings import Finding, raise_if_any
from nodeclass_provider.settings.accelerators import lost_accelerators
from nodeclass_provider.settings.classes import ClassSettings, ObjectNaming, SelectionSettings
from nodeclass_provider.settings.field_names import unknown_fields
from nodeclass_provider.settings.from_file import Files, other_name
from nodeclass_provider.settings.spec import ImageSpec
from nodeclass_provider.settings.spec_checks import emptied_maps, missing_parts, placeholders
from nodeclass_provider.settings.stacking import (
    NO_CODE,
    CodeLayers,
    Layer,
    Stacked,
    known_part,
    marked,
    spec_of,
    stack_layers,
)
from nodeclass_provider.settings.validation import (
    UNKNOWN,
    Location,
    dig,
    keys_of,
    known_problems,
    leaves,
    validate,
)
from nodeclass_provider.settings.waivers import CheckName, apply_waivers

S = TypeVar("S", bound=SelectionSettings, covariant=True)


@dataclass(frozen=True)
class Loaded(Generic[S]):
    """A class's validated settings, with what was found and read on the way."""

    settings: S
    notices: tuple[Finding, ...]
    own_exclude: tuple[str, ...] = ()
    """The `exclude` of the highest layer that has one, without what the class inherits beside it."""
    source: dict[str, Any] | None = None
    """The EC2NodeClass that `fromFile` gave, whole, with its status."""
    files: tuple[str, ...] = ()
    """The paths that were read, as the settings spell them."""
    images_known: bool = True
    """False while a setting that decides the images is unknown. `settings` then select nothing."""


@overload
def load_class(name: str, raw: object, defaults: Mapping[str, Any], files: Files) -> Loaded[ClassSettings]: ...
@overload
def load_class(
    name: str,
    raw: object,
    defaults: Mapping[str, Any],
    files: Files,
    *,
    unknown: Collection[Location],
    code: CodeLayers = ...,
) -> Loaded[SelectionSettings]: ...
def load_class(
    name: str,
    raw: object,
    defaults: Mapping[str, Any],
    files: Files,
    *,
    unknown: Collection[Location] = (),
    code: CodeLayers = NO_CODE,
) -> Loaded[SelectionSettings]:
    """Merge and validate a class's settings.

    `unknown` lists the places in `raw` that have no value yet, and `code` has `UNKNOWN` in such places. If there are
    any, no error is raised that a later value could fix, and no notice is given. The result then has only the
    settings that decide the images, so that no manifest can be built from half a class.
    """
    stacked = stack_layers(name, marked(raw, frozenset(unknown)) if unknown else raw, defaults, files, code)
    merged, read = stacked.merged, []
    if isinstance(path := merged.get("userDataFile"), str) and isinstance(merged["spec"], dict):
        read.append(path := path.strip())
        merged["spec"] = {**merged["spec"], "userData": files.text(path, field="userDataFile")}

    is_partial = bool(unknown) or _has_unknown([code.defaults, code.overrides])
    settings = _known_settings(stacked) if is_partial else validate(ClassSettings, merged)
    notices = _waived(_findings(name, stacked, settings), merged) if stacked.own or stacked.is_whole else ()
    return _loaded(settings, stacked, () if is_partial else notices, read)


def load_selection(
    name: str, raw: object, defaults: Mapping[str, Any], files: Files, code: CodeLayers = NO_CODE
) -> Loaded[SelectionSettings]:
    """Merge and validate only the settings that decide a class's images."""
    stacked = stack_layers(name, raw, defaults, files, code)
    return _loaded(validate(SelectionSettings, _image_part(stacked.merged)), stacked, (), [])


def decides_images(path: Location) -> bool:
    """Return whether the setting at this path can change which images a class gets."""
    if path[0] == "spec":
        return len(path) == 1 or path[1] in keys_of(ImageSpec)
    return path[0] in (*keys_of(SelectionSettings), "fromFile")


def _known_settings(stacked: Stacked) -> SelectionSettings | None:
    """Validate what is known, and return the image settings, or None while any of those is unknown."""
    merged = stacked.merged
    raise_if_any(known_problems(ClassSettings, merged, is_whole=stacked.is_whole))
    if not stacked.is_whole or _has_unknown(list(stacked.inherited_excludes)):
        return None
    if any(value is UNKNOWN and decides_images(at) for at, value in leaves(merged)):
        return None
    validate(ClassSettings, known_part(merged))
    return validate(SelectionSettings, _image_part(merged))


def _has_unknown(data: object) -> bool:
    return any(value is UNKNOWN for _, value in leaves(data))


def _findings(name: str, stacked: Stacked, settings: SelectionSettings | None) -> Iterator[Finding]:
    merged, existing, own, defaults = stacked.merged, stacked.existing, stacked.own, stacked.defaults
    is_unnamed = merged.get("metadata") is not UNKNOWN and dig(merged, "metadata", "name") is None
    if is_unnamed:
        yield from known_problems(ObjectNaming, {"name": name})
    if isinstance(spec := merged["spec"], Mapping):
        yield from unknown_fields(spec, settings.spec.family if settings else None)
        if stacked.is_whole:
            yield from missing_parts(spec)
        from_file = spec_of(existing.layer) if existing else {}
        yield from placeholders(spec, from_file)
        yield from emptied_maps(spec, (spec_of(defaults), from_file, spec_of(own)), has_key_name="keyName" in merged)
    if existing:
        yield from existing.findings
        # A file in the defaults is there for classes of every name.
        if is_unnamed and "fromFile" in own:
            yield from other_name(existing, name)
        if settings:
            yield from lost_accelerators(name, existing, settings, chosen=bool(own.get("variant")))


def _waived(findings: Iterator[Finding], merged: Layer) -> tuple[Finding, ...]:
    """Apply `waive` as it was typed, since there are no validated settings while some values are unknown."""
    codes = [code for _, code in leaves(merged.get("waive", []))]
    waive = get_args(CheckName) if UNKNOWN in codes else [str(code).strip().lower() for code in codes]
    return tuple(apply_waivers(findings, waive))


def _loaded(
    settings: SelectionSettings | None,
    stacked: Stacked,
    notices: tuple[Finding, ...],
    read: list[str],
) -> Loaded[SelectionSettings]:
    existing = stacked.existing
    source, paths = (existing.source, (existing.path, *read)) if existing else (None, tuple(read))
    if settings is None:
        nothing = SelectionSettings.model_construct(spec=ImageSpec.model_construct(ami_selector_terms=()))
        return Loaded(nothing, notices, (), source, paths, images_known=False)
    return Loaded(_with_inherited_exclude(settings, stacked), notices, settings.exclude, source, paths)


def _with_inherited_exclude(settings: SelectionSettings, stacked: Stacked) -> SelectionSettings:
    """Add the `exclude` of the lower layers to the class's own.

    Other lists replace each other, but what a stack has ruled out must not return because one class adds to it.
    """
    if not stacked.inherited_excludes or "inherited-exclude" in settings.waive:
        return settings
    entries: list[str] = []
    for inherited in stacked.inherited_excludes:
        entries += validate(SelectionSettings, _image_part(stacked.merged) | {"exclude": inherited}).exclude
    return settings.model_copy(update={"exclude": tuple(dict.fromkeys((*entries, *settings.exclude)))})


def _image_part(merged: Layer) -> Layer:
    """Return the merged settings without those that do not decide the images."""
    others = set(keys_of(ClassSettings)) - set(keys_of(SelectionSettings))
    picked = {key: value for key, value in merged.items() if key not in others and value is not UNKNOWN}
    if isinstance(spec := picked["spec"], dict):
        picked["spec"] = {key: spec[key] for key in keys_of(ImageSpec) if key in spec}
    return picked
