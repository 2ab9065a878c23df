"""Builds the EC2NodeClass object. The same settings and images give the same object, in every run and release."""

from __future__ import annotations

from typing import Any

from nodeclass_provider.findings import NodeClassError
from nodeclass_provider.images.for_karpenter import selector_terms
from nodeclass_provider.manifest.patched import patch_annotations
from nodeclass_provider.settings.classes import ClassSettings, SelectionSettings
from nodeclass_provider.settings.scalars import AMI_ID_LABEL_ANNOTATION, ANNOTATION_PREFIX, INSTANCE_ID_LABEL_ANNOTATION
from nodeclass_provider.stored.images import ImageSet

API_VERSION = "karpenter.k8s.aws/v1"
KIND = "EC2NodeClass"
KEY_NAME_TAG = "KeyName"


def build_manifest(name: str, settings: ClassSettings, images: ImageSet, user_data: str | None) -> dict[str, Any]:
    """Return the EC2NodeClass for these settings, images and finished user data."""
    spec = settings.spec.passed_through()
    spec |= {"amiFamily": images.ami_family, "amiSelectorTerms": selector_terms(settings, images)}
    if user_data is not None:
        spec["userData"] = user_data
    if settings.key_name:
        tags = spec.setdefault("tags", {})
        if tags.setdefault(KEY_NAME_TAG, settings.key_name) != settings.key_name:
            raise NodeClassError.of(
                f"spec.tags.{KEY_NAME_TAG}",
                f"is {tags[KEY_NAME_TAG]!r}, but keyName is {settings.key_name!r}",
                "Remove the tag: keyName sets it.",
                code="conflicting-settings",
            )

    metadata: dict[str, Any] = {"name": settings.metadata.name or name}
    if settings.metadata.labels:
        metadata["labels"] = _sorted(settings.metadata.labels)
    metadata["annotations"] = _sorted(settings.metadata.annotations | _our_annotations(settings, images))
    return {"apiVersion": API_VERSION, "kind": KIND, "metadata": metadata, "spec": _sorted(spec)}


def image_annotations(settings: SelectionSettings, images: ImageSet) -> dict[str, str]:
    """Return the annotations that record the selectors, the release and the images.

    Karpenter replaces no node for an annotation. None of them tells the time, or whether a pin was used.
    """
    facts = {
        "selectors": settings.selectors,
        "release": images.release,
        **{f"image-{slot}": f"{image.id} {image.name}" for slot, image in images.images.items()},
    }
    return {ANNOTATION_PREFIX + key: value for key, value in facts.items() if value}


def _our_annotations(settings: ClassSettings, images: ImageSet) -> dict[str, str]:
    additions = {
        f"{ANNOTATION_PREFIX}key-name": settings.key_name,
        AMI_ID_LABEL_ANNOTATION: settings.identity_labels.ami_id,
        INSTANCE_ID_LABEL_ANNOTATION: settings.identity_labels.instance_id,
    }
    given = {key: value for key, value in additions.items() if value}
    return image_annotations(settings, images) | given | patch_annotations(settings)


def _sorted(value: Any) -> Any:
    """Return the value with sorted keys, whole numbers as integers, and no nulls.

    Config, code and files give keys in different orders, and Pulumi's outputs turn 110 into 110.0.
    """
    if isinstance(value, dict):
        return {key: _sorted(value[key]) for key in sorted(value) if value[key] is not None}
    if isinstance(value, list | tuple):
        return [_sorted(item) for item in value]
    return int(value) if isinstance(value, float) and value.is_integer() else value
