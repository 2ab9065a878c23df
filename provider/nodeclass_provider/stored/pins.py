"""The pin: a stored format. Version 1 must stay readable in every later release."""

from __future__ import annotations

import hashlib
from collections.abc import Mapping
from dataclasses import replace
from typing import Annotated

from pydantic import Field

from nodeclass_provider.findings import NodeClassError
from nodeclass_provider.settings.image_names import only, read_name
from nodeclass_provider.settings.scalars import ImageId, KubernetesVersion, Owner, Text
from nodeclass_provider.settings.validation import Record, validate
from nodeclass_provider.stored.images import ImageRecord, ImageSet

PIN_FORMAT = 1


class PinnedImage(Record):
    id: ImageId
    name: str
    owner: Owner = None


class MadeFor(Record):
    """The settings that a pin was made for. If one of them changes, the pin is stale."""

    selectors: Text
    """The terms with `variant`, `architectures` and `emit`, or their digest if they are secret."""
    region: Text
    """The stack's region."""
    kubernetes_version: KubernetesVersion | None = None
    """The stack's Kubernetes version."""


class Pin(Record):
    """The images that a class keeps, whatever its selectors would give now."""

    format: int
    """The version of the pin's format, which is 1."""
    release: Text | None = None
    """The images' release, if they have one."""
    images: Annotated[dict[str, PinnedImage], Field(min_length=1)]
    """Each image's `id`, `name` and `owner`, by architecture."""
    made_for: MadeFor
    """The settings that the pin was made for."""

    @classmethod
    def of(cls, images: ImageSet, selectors: str) -> Pin:
        """Create the pin for a set of images."""
        return cls(
            format=PIN_FORMAT,
            release=images.release,
            images={
                slot: PinnedImage(id=i.id, name=i.name, owner=i.owner) for slot, i in sorted(images.images.items())
            },
            made_for=MadeFor(selectors=selectors, region=images.region, kubernetes_version=images.kubernetes_version),
        )

    def as_image_set(self) -> ImageSet:
        """Return the pin's images, with only what the pin itself says about them."""
        facts = [read_name(image.name) for image in self.images.values()]
        return ImageSet(
            images={slot: ImageRecord(id=i.id, name=i.name, owner=i.owner) for slot, i in self.images.items()},
            release=self.release,
            ami_family=only({fact.family for fact in facts}),
            variant=only({fact.variant for fact in facts}),
            kubernetes_version=self.made_for.kubernetes_version,
            region=self.made_for.region,
        )


def selectors_digest(selectors: str) -> str:
    """Return what a pin stores in place of secret selectors."""
    return f"sha256:{hashlib.sha256(selectors.encode()).hexdigest()[:32]}"


def check_pin_format(raw: object) -> None:
    """Raise an error if a pin was written in a newer format than this release reads."""
    version = raw.get("format") if isinstance(raw, Mapping) else None
    if isinstance(version, int | float) and version > PIN_FORMAT:
        raise NodeClassError.of(
            "pin.format",
            f"is {version}, but this release of pulumi-nodeclass reads only format {PIN_FORMAT}",
            "Upgrade pulumi-nodeclass.",
            code="format-too-new",
        )


def read_pin(raw: object, *, repair: str) -> Pin:
    """Parse a stored pin, or raise an error if it is damaged. `repair` tells the user how to make the pin again."""
    check_pin_format(raw)
    hint = f"The pin is damaged. Restore it from git, or {repair}."
    try:
        pin = validate(Pin, raw, at="pin")
    except NodeClassError as error:
        raise NodeClassError(*(replace(problem, hint=hint, code="pin-damaged") for problem in error.problems)) from None
    if pin.format != PIN_FORMAT:
        raise NodeClassError.of("pin.format", f"{pin.format} is not a pin format", hint, code="pin-damaged")
    return pin
