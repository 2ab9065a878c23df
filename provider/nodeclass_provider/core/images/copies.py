"""Which images are copies of one image, whichever of them came first."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from nodeclass_provider.model.catalogue import Catalogue, Image, Search, literal
from nodeclass_provider.model.exclusions import ids_and_names
from nodeclass_provider.model.findings import gather_all

_LONGEST_CHAIN = 8


async def copies_of(entries: Sequence[str], images: Sequence[Image], catalogue: Catalogue) -> dict[str, str]:
    """The ids of those `images` that share an original with an id or a name in `entries`, each with that entry."""
    ids, names = ids_and_names(entries)
    if not (ids or names):
        return {}
    lineage = _Lineage(await catalogue.region())
    lineage.add(images)
    lineage.add((await catalogue.images(ids)).values())
    # Anyone can copy an image that they can see, and publish the copy under any name.
    owners = tuple(sorted({"self", *(image.owner for image in images)}))
    for found in await gather_all(catalogue.search(Search((("name", literal(name)),), owners)) for name in names):
        lineage.add(found)
    await lineage.complete(catalogue)

    listed = {image.id: image.name for image in lineage.known.values() if image.name in names} | {i: i for i in ids}
    originals = {lineage.original(image_id): entry for image_id, entry in sorted(listed.items())}
    return {image.id: entry for image in images if (entry := originals.get(lineage.original(image.id)))}


class _Lineage:
    def __init__(self, region: str) -> None:
        self.region = region
        self.known: dict[str, Image] = {}

    def add(self, images: Iterable[Image]) -> None:
        self.known |= {image.id: image for image in images}

    async def complete(self, catalogue: Catalogue) -> None:
        asked: set[str] = set()
        for _ in range(_LONGEST_CHAIN):
            sources = {i.source_id for i in self.known.values() if i.source_id and i.source_region == self.region}
            if not (wanted := sources - self.known.keys() - asked):
                return
            asked |= wanted
            self.add((await catalogue.images(sorted(wanted))).values())

    def original(self, image_id: str) -> str:
        for _ in range(_LONGEST_CHAIN):
            if not ((image := self.known.get(image_id)) and image.source_id and self._is_copy(image)):
                break
            image_id = image.source_id
        return image_id

    def _is_copy(self, image: Image) -> bool:
        """EC2 also gives a source to an image that was built from another, but a build stays in its region."""
        source = self.known.get(image.source_id or "")
        moved = image.source_region not in (None, self.region)
        return image.copied or moved or (source is not None and source.name == image.name)
