"""Finds mistakes in a spec whose types are valid. Any part of it may be `UNKNOWN`, which passes."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from nodeclass_provider.findings import Finding
from nodeclass_provider.settings.validation import UNKNOWN, Location, dig, field_path, leaves

_REQUIRED_TERMS = ("subnetSelectorTerms", "securityGroupSelectorTerms")
_PLACEHOLDER = re.compile(
    r"\$\{[^{}]+\}"  # envsubst, Flux, Terraform
    r"|\$\([A-Z][A-Z0-9_]*\)"  # Kustomize
    r"|\$[A-Z][A-Z0-9_]{2,}|\$[a-z]+_[a-z0-9_]+"
    r"|(__|%|@@)[A-Z][A-Z0-9_]{2,63}\1"  # sed, and the token replacers of CI systems
    r"|\{\{.+?\}\}"  # Helm, Jinja
    r"|<[A-Za-z][\w-]*(?: [\w-]+)*>"  # what guides leave for their reader to fill in
)


def missing_parts(spec: Mapping[str, Any]) -> Iterator[Finding]:
    """Yield an error for each part that the spec lacks and every version of Karpenter requires."""
    for at, message, hint in _missing(spec):
        yield Finding(field_path(("spec", *at)), message, hint, code="incomplete-spec")


def _missing(spec: Mapping[str, Any]) -> Iterator[tuple[Location, str, str]]:
    """Yield the location, message and hint of each missing part."""
    identity = {key: spec[key] for key in ("role", "instanceProfile") if key in spec}
    if not identity:
        yield ("role",), "is missing, and so is instanceProfile", "Set one of them."
    yield from (((key,), "is empty", "Give a name.") for key, name in identity.items() if name == "")
    for key in _REQUIRED_TERMS:
        if not spec.get(key):
            yield (
                (key,),
                "is empty" if key in spec else "is missing",
                "Give at least one term.",
            )
    for key in (*_REQUIRED_TERMS, "capacityReservationSelectorTerms"):
        for index, term in _maps_in(spec.get(key)):
            if not any(term.values()):
                yield (key, index), "selects nothing", "Give tags or an id."
            elif isinstance(tags := term.get("tags"), Mapping) and "" in (*tags, *tags.values()):
                yield (key, index, "tags"), "has an empty key or value", "Fill it in; '*' is any value."
    for index, mapping in _maps_in(spec.get("blockDeviceMappings")):
        if isinstance(ebs := mapping.get("ebs"), Mapping) and not (ebs.get("volumeSize") or ebs.get("snapshotID")):
            yield ("blockDeviceMappings", index, "ebs", "volumeSize"), "is missing", "Give it, or a snapshotID."

    pair = ("evictionSoft", "evictionSoftGracePeriod")
    for key, other in (pair, pair[::-1]):
        given, wanted = (dig(spec, "kubelet", name) or {} for name in (key, other))
        if isinstance(given, Mapping) and isinstance(wanted, Mapping):
            for signal in (name for name, value in given.items() if name not in wanted and value is not UNKNOWN):
                yield ("kubelet", other), f"lacks {signal}, which {key} has", "Give each signal in both."


def _maps_in(items: object) -> Iterator[tuple[int, Mapping[str, Any]]]:
    if isinstance(items, list):
        yield from ((index, item) for index, item in enumerate(items) if isinstance(item, Mapping))


def placeholders(spec: Mapping[str, Any], from_file: Mapping[str, Any]) -> Iterator[Finding]:
    """Yield a finding for each template placeholder, such as `${NAME}`, that was left unfilled.

    User data is skipped, as there they belong to the shell. `from_file` is the spec that `fromFile` gave.
    """
    for at, value in leaves({key: item for key, item in spec.items() if key != "userData"}):
        texts = (text for text in (value, at[-1]) if isinstance(text, str))
        if value is UNKNOWN or not (found := next(filter(None, map(_PLACEHOLDER.search, texts)), None)):
            continue
        field, facts = field_path(("spec", *at)), {"placeholder": found[0]}
        message = f"has the placeholder {found[0]}, which nothing here fills in"
        # A tag is free text. One that was written for us, and not for a templating tool, may mean what it says.
        if at[0] == "tags" and dig(from_file, "tags", str(at[-1])) != value:
            advice = "If the tag is meant to have that text, add placeholder to waive."
            yield Finding.warning(field, f"{message}. {advice}", code="placeholder", facts=facts)
        else:
            hint = "Write its value, unless your deployment fills it in."
            yield Finding(field, message, hint, code="placeholder", facts=facts)


def emptied_maps(spec: Mapping[str, Any], layers: Sequence[object], *, has_key_name: bool) -> Iterator[Finding]:
    """Warn of each map that became empty because a layer set all its keys to null.

    Karpenter tells an empty map from a missing one. `layers` are the specs that were merged into this one.
    """
    # The API server fills in the first, and keyName adds a tag.
    never_empty = ("metadataOptions", *(("tags",) if has_key_name else ()))
    for at in _empty_map_paths({key: value for key, value in spec.items() if key not in never_empty}, ()):
        if not any(_is_empty_map(dig(layer, *at)) for layer in layers):
            message = (
                f"its nulls leave `{at[-1]}: {{}}` in the manifest, and Karpenter may replace nodes that were launched "
                f"without {at[-1]}. Write `{at[-1]}: null` to leave it out. If the class is already deployed with the "
                "empty map, that change may replace its nodes in turn: add emptied-map to waive to keep it."
            )
            yield Finding.warning(field_path(("spec", *at)), message, code="emptied-map")


def _empty_map_paths(value: Mapping[str, Any], at: tuple[str, ...]) -> Iterator[tuple[str, ...]]:
    for key, item in value.items():
        if _is_empty_map(item):
            yield (*at, key)
        elif isinstance(item, Mapping):
            yield from _empty_map_paths(item, (*at, key))


def _is_empty_map(value: object) -> bool:
    return isinstance(value, Mapping) and all(map(_is_empty_map, value.values()))
