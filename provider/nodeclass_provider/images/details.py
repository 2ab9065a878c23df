"""Asks EC2 about images that are known only by their ids and names, as those from a manifest or a pin are."""

from __future__ import annotations

from collections.abc import Iterable

from nodeclass_provider.findings import NodeClassError
from nodeclass_provider.images.catalogue import Catalogue
from nodeclass_provider.stored.images import ImageRecord, ImageSet


def is_described(images: ImageSet) -> bool:
    """Return whether each image has the record that EC2 gave. Only that has a date."""
    return all(image.created for image in images.images.values())


async def records_for(sets: Iterable[ImageSet], catalogue: Catalogue) -> dict[str, ImageRecord]:
    """Return whole records, by id, for the images that lack one. Each is looked for in its own region.

    An image is left out if it is gone, is not shared with this account, or lies in a region that cannot be read.
    """
    wanted: dict[str | None, set[str]] = {}
    for images in sets:
        if ids := {image.id for image in images.images.values() if not image.created}:
            wanted.setdefault(images.region, set()).update(ids)
    records: dict[str, ImageRecord] = {}
    for region, ids in wanted.items():
        try:
            if region and region != await catalogue.region():
                found = await catalogue.images_in(region, sorted(ids))
            else:
                found = await catalogue.images(sorted(ids))
        except NodeClassError:
            continue
        records |= {image_id: ImageRecord.of(image) for image_id, image in found.items()}
    return records
