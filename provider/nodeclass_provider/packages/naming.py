"""Resolves a release, a name or an id from the command line to an image."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass

from nodeclass_provider.findings import Finding, NodeClassError, raise_if_any, suggest
from nodeclass_provider.images.catalogue import Catalogue
from nodeclass_provider.settings.exclusions import can_be_listed
from nodeclass_provider.settings.families import FAMILIES, STANDARD, Build, Family, parse_any_release
from nodeclass_provider.settings.image_names import architectures_in, only, read_name
from nodeclass_provider.settings.scalars import IMAGE_ID
from nodeclass_provider.stored.images import ImageRecord

_FORMS = "Give a release (v20261101 or al2023@v20261101), an image's whole name, or an id (ami-…)."


@dataclass(frozen=True)
class ImageKind:
    """Picks one of a release's images. A field that is None follows the other image given, or the default."""

    kubernetes: str | None = None
    family: str | None = None
    variant: str | None = None
    architecture: str | None = None


async def images_named(words: Sequence[str], kind: ImageKind, catalogue: Catalogue) -> list[ImageRecord]:
    """Return an image for each word. Only an image that was asked for by its id has an id."""
    words = [word.strip().lower() if IMAGE_ID.fullmatch(word.strip().lower()) else word.strip() for word in words]
    ids = [word for word in words if IMAGE_ID.fullmatch(word)]
    releases = [word for word in words if parse_any_release(word.lower().rpartition("@")[2])]
    names = [word for word in words if word not in (*ids, *releases)]
    raise_if_any(
        Finding("", f"{word!r} is no release, image name or id", _FORMS, code="invalid-value")
        for word in names
        if not can_be_listed(word)
    )
    if kind != ImageKind() and not releases:
        message = "-k, --family, --variant and --architecture choose among a release's images, and none is given"
        raise NodeClassError.of("", message, "Leave them out: a name or an id is one image.", code="invalid-value")
    images = {name: ImageRecord(id="", name=name) for name in names}
    images |= {id_: ImageRecord.of(image) for id_, image in (await catalogue.images(ids) if ids else {}).items()}
    if missing := [image_id for image_id in ids if image_id not in images]:
        message = f"{missing[0]} is not visible in {await catalogue.region()}"
        raise NodeClassError.of("", message, "Check --region, or give the image's name.", code="image-unavailable")
    other_name = next((image.name for image in images.values()), "")
    return [images.get(word) or _of_release(word.lower(), kind, other_name) for word in words]


def _of_release(word: str, kind: ImageKind, other_name: str) -> ImageRecord:
    """Return the image of a release that fits `kind`, and is otherwise like the image named `other_name`."""
    alias, _, text = word.rpartition("@")
    like = read_name(other_name)
    family = _family(text, alias or kind.family, like.family)
    if not (kubernetes := kind.kubernetes or like.kubernetes):
        message = "a release has other packages for each Kubernetes version"
        raise NodeClassError.of("-k", message, "Add the version, such as -k 1.33.", code="invalid-value")
    variant = kind.variant or (like.variant if like.variant in family.builds else None) or STANDARD
    architecture = kind.architecture or only(architectures_in(other_name)) or "amd64"
    if architecture not in family.builds.get(variant, ()):
        variants = [name for name, architectures in family.builds.items() if architecture in architectures]
        message = f"{family.name} has no {variant} image for {architecture}"
        raise NodeClassError.of("--variant", message, suggest(variant, variants), code="invalid-value")
    name = family.image_name(Build(variant, architecture), kubernetes, str(family.parse_release(text)))
    return ImageRecord(id="", name=re.sub(r"-\*$", "", name))


def _family(release: str, given: str | None, likely: str | None) -> Family:
    fitting = {family.alias: family for family in FAMILIES.values() if family.parse_release(release)}
    if given and given.lower() not in fitting:
        hint = f"It is one of: {', '.join(fitting)}."
        raise NodeClassError.of("--family", f"{release} is no release of {given}", hint, code="invalid-value")
    return fitting.get((given or likely or "").lower()) or next(iter(fitting.values()))
