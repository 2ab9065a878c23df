"""Tells which images are copies of one another, and follows copies back to their original."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from nodeclass_provider.findings import NodeClassError, gather_all
from nodeclass_provider.images.catalogue import Catalogue
from nodeclass_provider.stored.images import Image, ImageRecord

_LONGEST_CHAIN = 8


def copied_from(image: Image | ImageRecord, region: str | None) -> str | None:
    """Return the id of the image that this one is a copy of, or None.

    `region` is the image's own. Without it, a build that started from another image counts as a copy too.
    """
    copied = region is None or image.source_region not in (None, region) or (isinstance(image, Image) and image.copied)
    return image.source_id if copied else None


def is_same_image(one: ImageRecord, region: str | None, other: ImageRecord, other_region: str | None) -> bool:
    """Return whether two images, each in its region, are one image or copies of it, as far as their records tell."""
    # Without a region, a source may be only the image that a build started from.
    originals = {one.id, region and copied_from(one, region)} & {
        other.id,
        other_region and copied_from(other, other_region),
    }
    if any(originals):
        return True
    # An account has one image of a name in a region, so a second one there is a rebuild.
    is_namesake = one.owner == other.owner and region != other_region and None not in (region, other_region)
    return one.name == other.name and (is_namesake or bool(one.source_id or other.source_id))


class Lineage:
    """Collects images and their sources across regions, to find the original of each copy."""

    def __init__(self, catalogue: Catalogue, home: str) -> None:
        self._catalogue = catalogue
        self._home = home
        self._regions: dict[str, str] = {}
        self.known: dict[str, Image] = {}

    def add(self, images: Iterable[Image], region: str | None = None) -> None:
        for image in images:
            self.known[image.id], self._regions[image.id] = image, region or self._home

    def region_of(self, image: Image) -> str:
        return self._regions[image.id]

    async def complete(self, listed: Sequence[str]) -> None:
        """Look up every known image's source, and theirs in turn.

        The `listed` ids are also looked for in each region that a source leads to.
        """
        asked = set(self.known)
        for _ in range(_LONGEST_CHAIN):
            wanted: dict[str, set[str]] = {}
            for image in self.known.values():
                # AWS's copies keep their name and come straight from the original, so the source would add nothing.
                if image.source_id and image.source_id not in asked and image.owner_alias != "amazon":
                    wanted.setdefault(image.source_region or self._regions[image.id], set()).add(image.source_id)
            if not wanted:
                return
            asked.update(*wanted.values())
            unplaced = set(listed) - self.known.keys()
            await gather_all(self._look_up(region, sorted(ids | unplaced)) for region, ids in wanted.items())

    async def _look_up(self, region: str, ids: Sequence[str]) -> None:
        if region == self._home:
            self.add((await self._catalogue.images(ids)).values())
            return
        try:
            self.add((await self._catalogue.images_in(region, ids)).values(), region)
        except NodeClassError as error:
            # Going on would let an outage hand a class the very image that it excludes.
            raise NodeClassError.of(
                "exclude",
                f"covers copies, but their sources in {region} cannot be read: {error.problems[0].message}",
                f"Run again. If {region} cannot be reached from here, add excluded-copy to waive.",
                code="lineage-unread",
                facts={"region": region},
            ) from None

    def original(self, image_id: str) -> str:
        """Return the id of the first image in this one's chain of copies."""
        for _ in range(_LONGEST_CHAIN):
            if not ((image := self.known.get(image_id)) and image.source_id and self._is_copy(image)):
                break
            image_id = image.source_id
        return image_id

    def _is_copy(self, image: Image) -> bool:
        """Return whether an image is a copy of its source.

        EC2 also gives a source to an image that was built from another, but a build stays in its region.
        """
        source = self.known.get(image.source_id or "")
        moved = image.source_region not in (None, self._regions[image.id])
        return image.copied or moved or (source is not None and source.name == image.name)
