"""Detects that a class taken from a manifest serves GPU or Neuron nodes.

Under an alias, Karpenter gives such nodes an accelerated image. Under ids it gives every node the same one.
"""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from typing import Any

from nodeclass_provider.findings import Finding
from nodeclass_provider.settings.classes import SelectionSettings
from nodeclass_provider.settings.families import STANDARD
from nodeclass_provider.settings.from_file import ExistingClass
from nodeclass_provider.settings.validation import dig

_NVIDIA, _NEURON = "nvidia", "neuron"
_AWS = "karpenter.k8s.aws/instance-"
_INSTANCE_KEYS = (
    f"{_AWS}category",
    f"{_AWS}family",
    "node.kubernetes.io/instance-type",
    "beta.kubernetes.io/instance-type",
)
_INSTANCES = {_NVIDIA: re.compile(r"(g|gr|p|dl)([0-9].*)?"), _NEURON: re.compile(r"(inf|trn)([0-9].*)?")}
_HARDWARE_KEYS = {_NVIDIA: f"{_AWS}gpu-", _NEURON: f"{_AWS}accelerator-"}
_JOINED = r"(node|worker)?(pool|class|group)?s?[0-9]*"
_WORDS = {
    _NVIDIA: re.compile(
        rf"(gpu|nvidia|cuda){_JOINED}|(g|gr|p)[3-9](d|e|f|g|n|dn|de|en)?|a10g?|[ahv]100|[hb]200|b300|gb[23]00|l40s"
    ),
    _NEURON: re.compile(rf"(neuron(core|device)?|inferentia|trainium){_JOINED}|(inf|trn)[0-9]n?"),
}
_NEGATED_WORD = re.compile(r"(?<![a-z])(no|non|not|without)[^a-z0-9]+[a-z0-9]+")
_FALSE_VALUES = ("false", "no", "0")

_Sign = tuple[str, str]
"""A variant, and what points to it."""


def lost_accelerators(
    name: str, existing: ExistingClass, settings: SelectionSettings, *, chosen: bool
) -> Iterator[Finding]:
    """Yield an error if the class seems to serve accelerated nodes, but would get an image without their driver.

    `chosen` means that the class itself sets `variant`. An inherited one was not chosen with these nodes in mind.
    """
    alias, variant = settings.spec.alias, settings.variant or STANDARD
    if not alias or chosen or settings.emit == "alias":
        return
    family = alias.family
    provided = (STANDARD, family.image_variant(variant.removesuffix("-fips")))
    lost = [sign for sign in _signs(name, existing) if sign[0] in family.builds]
    if lost := [(needed, why) for needed, why in lost if family.image_variant(needed) not in provided]:
        needed, why = lost[0]
        yield Finding(
            "variant",
            f"{why}, but every node of this class would get the {variant} image, which has no driver for that",
            f"Set `variant: {needed}` if all its nodes are accelerated, or `emit: alias` if pools of several kinds "
            f"share it. `variant: {variant}` keeps the {variant} image for all.",
            code="accelerated-nodes",
            facts={"variants": sorted({needed for needed, _ in lost}), "path": existing.path},
        )


def _signs(name: str, existing: ExistingClass) -> Iterator[_Sign]:
    """Yield each sign of accelerated nodes in the file's NodePools, the class's status and its name."""
    for pool in existing.pools:
        for variant, what in _pool_signs(pool):
            yield variant, f"the NodePool {dig(pool, 'metadata', 'name')} in {existing.path} asks for {what}"

    # An alias lists accelerated images in the status whether or not a node uses them, so only their absence, or that of
    # any other, tells something.
    listed = [_variant_of(image) for image in _maps(dig(existing.source, "status", "amis"))]
    if listed and STANDARD not in listed:
        yield listed[0], f"status.amis in {existing.path} has only accelerated images"
    if set(listed) == {STANDARD} or (existing.pools and all(map(rules_out_accelerators, existing.pools))):
        return
    for own in dict.fromkeys((name, str(dig(existing.source, "metadata", "name")))):
        yield from ((variant, f"the name {own!r} points to {variant} nodes") for variant in _variants_named_in(own))


def _pool_signs(pool: Mapping[str, Any]) -> Iterator[_Sign]:
    for key, operator, values in _requirements(pool):
        for variant, prefix in _HARDWARE_KEYS.items():
            if key.startswith(prefix) and _asks_for_some(operator, values):
                yield variant, key
        if key in _INSTANCE_KEYS and operator == "In":
            for variant, pattern in _INSTANCES.items():
                yield from ((variant, f"{value} instances") for value in values if pattern.fullmatch(value))
    if rules_out_accelerators(pool):
        return

    template = dig(pool, "spec", "template", "spec")
    for taint in (*_maps(dig(template, "taints")), *_maps(dig(template, "startupTaints"))):
        for variant in _variants_in_pair(taint.get("key"), taint.get("value")):
            yield variant, f"the taint {taint.get('key')}"
    marks = {
        "a limit on": dig(pool, "spec", "limits"),
        "the label": dig(pool, "spec", "template", "metadata", "labels"),
    }
    for kind, entries in marks.items():
        if not isinstance(entries, Mapping):
            continue
        for key, value in entries.items():
            for variant in _variants_in_pair(key, value):
                yield variant, f"{kind} {key}"


def _requirements(pool: Mapping[str, Any]) -> Iterator[tuple[str, object, list[str]]]:
    """Yield the key, operator and values of each of a NodePool's requirements, and of its labels."""
    for entry in _maps(dig(pool, "spec", "template", "spec", "requirements")):
        values = entry.get("values")
        yield str(entry.get("key")), entry.get("operator"), list(map(str, values)) if isinstance(values, list) else []
    if isinstance(labels := dig(pool, "spec", "template", "metadata", "labels"), Mapping):
        yield from ((key, "In", [str(value)]) for key, value in labels.items())


def _asks_for_some(operator: object, values: list[str]) -> bool:
    if operator in ("In", "Lte"):
        return bool(set(values) - {"0"})
    return operator in ("Exists", "Gt", "Gte") or (operator == "Lt" and values not in (["0"], ["1"]))


def rules_out_accelerators(pool: Mapping[str, Any]) -> bool:
    """Return whether a NodePool is limited to instance types that have no accelerator."""
    return any(
        key in _INSTANCE_KEYS
        and operator == "In"
        and not any(pattern.fullmatch(value) for pattern in _INSTANCES.values() for value in values)
        for key, operator, values in _requirements(pool)
    )


def _variants_in_pair(key: object, value: object) -> list[str]:
    return [] if str(value).lower() in _FALSE_VALUES else _variants_named_in(f"{key} {value}")


def _variants_named_in(text: str) -> list[str]:
    words = re.findall(r"[a-z0-9]+", _NEGATED_WORD.sub(" ", text.lower()))
    return [variant for variant, pattern in _WORDS.items() if any(map(pattern.fullmatch, words))]


def _variant_of(image: Mapping[str, Any]) -> str:
    needs = [str(entry.get("key")) for entry in _maps(image.get("requirements")) if entry.get("operator") == "Exists"]
    by_hardware = [variant for variant, prefix in _HARDWARE_KEYS.items() if any(k.startswith(prefix) for k in needs)]
    return (*by_hardware, *_variants_named_in(str(image.get("name"))), STANDARD)[0]


def _maps(items: object) -> list[Mapping[str, Any]]:
    return [item for item in items if isinstance(item, Mapping)] if isinstance(items, list) else []
