"""Which images are copies of one image, whichever of them came first."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from nodeclass_provider.findings import NodeClassError, gather_all
from nodeclass_provider.images.catalogue import Catalogue, Search, literal
from nodeclass_provider.settings.exclusions import ids_and_names
from nodeclass_provider.stored.images import Image, ImageRecord

_LONGEST_CHAIN = 8


async def copies_of(entries: Sequence[str], images: Sequence[Image], catalogue: Catalogue) -> dict[str, str]:
    """The ids of those `images` that share an original with an id or a name in `entries`, each with that entry."""
    ids, names = ids_and_names(entries)
    if not (ids or names):
        return {}
    lineage = Lineage(catalogue, await catalogue.region())
    lineage.add(images)
    lineage.add((await catalogue.images(ids)).values())
    # Anyone can copy an image that they can see, and publish the copy under any name.
    owners = tuple(sorted({"self", *(image.owner for image in images)}))
    for found in await gather_all(catalogue.search(Search((("name", literal(name)),), owners)) for name in names):
        lineage.add(found)
    await lineage.complete(ids)

    listed = {image.id: image.name for image in lineage.known.values() if image.name in names} | {i: i for i in ids}
    originals = {lineage.original(image_id): entry for image_id, entry in sorted(listed.items())}
    return {image.id: entry for image in images if (entry := originals.get(lineage.original(image.id)))}


def copied_from(image: Image | ImageRecord, region: str | None) -> str | None:
    """`region` is the image's. Without it, a build that started from another image is taken for a copy too."""
    copied = region is None or image.source_region not in (None, region) or (isinstance(image, Image) and image.copied)
    return image.source_id if copied else None


class Lineage:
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
        """Follows every source. A listed id that is not here may be in a region that a source leads to."""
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
        for _ in range(_LONGEST_CHAIN):
            if not ((image := self.known.get(image_id)) and image.source_id and self._is_copy(image)):
                break
            image_id = image.source_id
        return image_id

    def _is_copy(self, image: Image) -> bool:
        """EC2 also gives a source to an image that was built from another, but a build stays in its region."""
        source = self.known.get(image.source_id or "")
        moved = image.source_region not in (None, self._regions[image.id])
        return image.copied or moved or (source is not None and source.name == image.name)
