"""Reads a class's images and settings from its manifest, and puts other images into a manifest."""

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
_VARIANT_BY_LABEL = {
    "karpenter.k8s.aws/instance-gpu-count": "nvidia",
    "karpenter.k8s.aws/instance-accelerator-count": "neuron",
}


def is_class(manifest: object) -> bool:
    return dig(manifest, "kind") == KIND and isinstance(dig(manifest, "spec"), Mapping)


def state_of_manifest(manifest: object, *, place: str | None = None, region: str | None = None) -> ClassState:
    """Return the class in a manifest, which may be ours, edited by hand, or from a cluster with its status."""
    name = dig(manifest, "metadata", "name")
    if not (isinstance(manifest, Mapping) and is_class(manifest) and isinstance(name, str)):
        return ClassState(None, place=place)
    terms = _maps(manifest["spec"].get("amiSelectorTerms"))
    alias = next((str(term["alias"]) for term in terms if term.get("alias")), "")
    records = _images_in_status(manifest) or _images_in_spec(manifest, terms, alias)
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


def _images_in_spec(manifest: Mapping[str, Any], terms: list[Mapping[str, Any]], alias: str) -> dict[str, ImageRecord]:
    """Return the images that the selector terms name, by slot, or none if the manifest does not tell.

    The terms decide. Our annotations only supply the names, and a hand edit may have left them out of date.
    """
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


def status_slots(manifest: Mapping[str, Any]) -> dict[str, str]:
    """Return the slot of each image in `status.amis`, by id. An image without an architecture has none.

    Karpenter lists an image once for each variant that it serves. The image takes the slot of the plainest of them.
    """
    plainest_first = [STANDARD, *_VARIANT_BY_LABEL.values()]
    uses: dict[str, list[tuple[str, str]]] = {}
    for entry in _maps(dig(manifest, "status", "amis")):
        requirements = {str(each.get("key")): each for each in _maps(entry.get("requirements"))}
        variants = (name for key, name in _VARIANT_BY_LABEL.items() if dig(requirements, key, "operator") == "Exists")
        if architectures := requirements.get("kubernetes.io/arch", {}).get("values"):
            uses.setdefault(str(entry.get("id")), []).append((str(architectures[0]), next(variants, STANDARD)))
    return {
        image_id: slot_name(*min(found, key=lambda use: plainest_first.index(use[1])))
        for image_id, found in uses.items()
    }


def _images_in_status(manifest: Mapping[str, Any]) -> dict[str, ImageRecord]:
    """Return the images in `status.amis`, by slot. Of several for one slot, Karpenter launches the first."""
    slots = status_slots(manifest)
    images: dict[str, ImageRecord] = {}
    for entry in _maps(dig(manifest, "status", "amis")):
        image_id = str(entry.get("id"))
        if image_id in slots:
            images.setdefault(slots[image_id], ImageRecord(id=image_id, name=str(entry.get("name") or image_id)))
    return images


def _maps(value: object) -> list[Mapping[str, Any]]:
    """Return the maps in a list. A manifest that was edited by hand may hold anything in its place."""
    return [item for item in value if isinstance(item, Mapping)] if isinstance(value, list) else []


def with_images(manifest: Mapping[str, Any], settings: SelectionSettings, images: ImageSet) -> dict[str, Any]:
    """Return the manifest with other images. Nothing else changes, so this needs no user data and no program."""
    was = state_of_manifest(manifest)
    family = manifest["spec"].get("amiFamily")
    if family != images.ami_family or was.alias != (settings.emit == "alias"):
        what = "emit" if family == images.ami_family else "amiFamily"
        raise NodeClassError.of(
            "--render",
            f"more than the images would have to change in the manifest: its {what} is not the one that is set now",
            "Run this without --render, and then `nodeclass render` for this stack, which needs the program.",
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
