"""What a manifest says of its class, and the same manifest with other images."""

from __future__ import annotations

import re
from collections.abc import Mapping
from typing import Any

from nodeclass_provider.findings import NodeClassError
from nodeclass_provider.images.choice import slot_name
from nodeclass_provider.images.for_karpenter import selector_terms
from nodeclass_provider.manifest.build import KIND, image_annotations
from nodeclass_provider.manifest.class_state import ClassState
from nodeclass_provider.manifest.drift import node_settings
from nodeclass_provider.settings.classes import SelectionSettings
from nodeclass_provider.settings.families import FAMILIES, STANDARD
from nodeclass_provider.settings.image_names import only, read_name
from nodeclass_provider.settings.scalars import ANNOTATION_PREFIX, IMAGE_ID
from nodeclass_provider.settings.validation import dig
from nodeclass_provider.stored.images import ImageRecord, ImageSet

_IMAGE = f"{ANNOTATION_PREFIX}image-"
_ABOUT_IMAGES = re.compile(rf"{ANNOTATION_PREFIX}(image-.*|release|selectors)")


def is_class(manifest: object) -> bool:
    return dig(manifest, "kind") == KIND and isinstance(dig(manifest, "spec"), Mapping)


def state_of_manifest(manifest: object, *, place: str | None = None, region: str | None = None) -> ClassState:
    """Of a manifest that we wrote, that somebody has edited since, or that came from a cluster with its status."""
    name = dig(manifest, "metadata", "name")
    if not (isinstance(manifest, Mapping) and is_class(manifest) and isinstance(name, str)):
        return ClassState(None, place=place)
    terms = manifest["spec"].get("amiSelectorTerms")
    terms = [term for term in terms if isinstance(term, Mapping)] if isinstance(terms, list) else []
    alias = next((str(term["alias"]) for term in terms if term.get("alias")), "")
    records = _observed(manifest) or _written(manifest, terms, alias)
    families = {family.alias: family.name for family in FAMILIES.values()}
    family = manifest["spec"].get("amiFamily") or families.get(alias.partition("@")[0])
    facts = [read_name(image.name) for image in records.values()]
    images = ImageSet(
        images=records,
        release=only({fact.release for fact in facts}),
        ami_family=family and str(family),
        variant=None if alias else only({fact.variant for fact in facts}),
        kubernetes_version=only({fact.kubernetes for fact in facts}),
        region=region,
    )
    return ClassState(
        images if records else None, node_settings(manifest), name, bool(alias), place=place, manifest=manifest
    )


def _written(manifest: Mapping[str, Any], terms: list[Mapping[str, Any]], alias: str) -> dict[str, ImageRecord]:
    """The terms decide. Our annotations only name their images, and a hand edit leaves those behind."""
    annotations = dig(manifest, "metadata", "annotations")
    named = {}
    for key, value in sorted(annotations.items()) if isinstance(annotations, Mapping) else ():
        if key.startswith(_IMAGE):
            image_id, _, name = str(value).partition(" ")
            named[key.removeprefix(_IMAGE)] = ImageRecord(id=image_id, name=name)
    if alias:
        releases = {read_name(image.name).release for image in named.values()}
        return named if releases == {alias.partition("@")[2]} else {}
    ids = [str(term.get("id")) for term in terms]
    if not all(map(IMAGE_ID.fullmatch, ids)):
        return {}
    kept = {slot: image for slot, image in named.items() if image.id in ids}
    others = [image_id for image_id in ids if image_id not in (image.id for image in kept.values())]
    free = [slot for slot in named if slot not in kept]
    slots = free if len(free) == len(others) else [f"term{ids.index(image_id) + 1}" for image_id in others]
    return kept | {slot: ImageRecord(id=id_, name=id_) for slot, id_ in zip(slots, others, strict=True)}


def _observed(manifest: Mapping[str, Any]) -> dict[str, ImageRecord]:
    """Karpenter takes the first entry that fits an instance type."""
    listed, found = dig(manifest, "status", "amis"), dict[str, ImageRecord]()
    for entry in listed if isinstance(listed, list) else ():
        needs = dig(entry, "requirements")
        needs = [need for need in needs if isinstance(need, Mapping)] if isinstance(needs, list) else []
        image = ImageRecord(id=str(dig(entry, "id")), name=str(dig(entry, "name") or dig(entry, "id")))
        accelerated = any(need.get("operator") == "Exists" for need in needs)
        variant = (read_name(image.name).variant or STANDARD) if accelerated else STANDARD
        for need in needs:
            if need.get("key") == "kubernetes.io/arch" and need.get("values"):
                found.setdefault(slot_name(str(need["values"][0]), variant), image)
    return found


def with_images(manifest: Mapping[str, Any], settings: SelectionSettings, images: ImageSet) -> dict[str, Any]:
    """Nothing else changes, so this needs neither the user data nor the program."""
    was = state_of_manifest(manifest)
    family = manifest["spec"].get("amiFamily")
    if family != images.ami_family or was.alias != (settings.emit == "alias"):
        what = "emit" if family == images.ami_family else "amiFamily"
        raise NodeClassError.of(
            "--render",
            f"more than the images would have to change in the manifest: its {what} is not the one that is set now",
            "Run this without --render, and then `nodeclass render`, which needs the program.",
            code="render-needs-program",
        )
    annotations = dig(manifest, "metadata", "annotations")
    kept = dict(annotations) if isinstance(annotations, Mapping) else {}
    kept = {key: value for key, value in kept.items() if not _ABOUT_IMAGES.fullmatch(key)}
    metadata = {
        **manifest["metadata"],
        "annotations": dict(sorted((kept | image_annotations(settings, images)).items())),
    }
    spec = {**manifest["spec"], "amiSelectorTerms": selector_terms(settings, images)}
    return {**manifest, "metadata": metadata, "spec": spec}
