"""Which images the fleet's blocks cover."""

from __future__ import annotations

from collections.abc import Sequence

from nodeclass_provider.findings import NodeClassError, gather_all
from nodeclass_provider.images.catalogue import Catalogue, Search, literal
from nodeclass_provider.images.copies import Lineage, copied_from
from nodeclass_provider.settings.blocks import Block
from nodeclass_provider.settings.exclusions import ids_and_names
from nodeclass_provider.settings.image_names import read_name
from nodeclass_provider.stored.images import Image, ImageRecord, ImageSet


def block_on(image: Image | ImageRecord, blocks: Sequence[Block], region: str | None) -> Block | None:
    """As far as the image itself tells. `blocks_on` follows its whole lineage."""
    return next((block for block in blocks if _covers(block, image, region)), None)


def block_on_any(images: ImageSet | None, blocks: Sequence[Block]) -> Block | None:
    found = (block_on(image, blocks, images.region or None) for image in images.images.values()) if images else ()
    return next(filter(None, found), None)


def _covers(block: Block, image: Image | ImageRecord, region: str | None) -> bool:
    if block.release:
        facts = read_name(image.name)
        return facts.release == block.release and (not block.variants or facts.variant in block.variants)
    if image.id in block.words or copied_from(image, region) in block.words:
        return True
    # A copy in another account has the name and another owner.
    is_theirs = block.owner in (None, image.owner, image.owner_alias)
    return image.name in block.words and (is_theirs or bool(copied_from(image, region)))


async def blocks_on(
    images: Sequence[Image], blocks: Sequence[Block], catalogue: Catalogue, *, must_read: bool = True
) -> dict[str, Block]:
    """By image id. Without `must_read`, a region that cannot be reached ends the lineage there."""
    region = await catalogue.region()
    found = {image.id: block for image in images if (block := block_on(image, blocks, region))}
    rest = [image for image in images if image.id not in found]
    ids, names = ids_and_names([word for block in blocks if block.image for word in block.words])
    renamed = [image for image in rest if copied_from(image, region) and not read_name(image.name).release]
    if not (blocks and rest and (ids or names or renamed)):
        return found

    lineage = Lineage(catalogue, region)
    lineage.add([*images, *(await catalogue.images(ids)).values()])
    owners = tuple(sorted({"self", *(image.owner for image in images), *filter(None, (b.owner for b in blocks))}))
    for named in await gather_all(catalogue.search(Search((("name", literal(name)),), owners)) for name in names):
        lineage.add(named)
    try:
        await lineage.complete(ids)
    except NodeClassError as error:
        # Blocking one of AWS's releases must not stop every class whose own images come from a closed region.
        if must_read and (ids or names):
            far = error.problems[0].facts.get("region")
            message = f"a block covers copies, but their sources in {far} cannot be read"
            hint = f"Run again. If {far} cannot be reached from here, add excluded-copy to waive."
            raise NodeClassError.of("", message, hint, code="lineage-unread", facts={"region": far}) from None

    originals = {lineage.original(word): block for block in blocks for word in block.words if word in ids}
    for known in lineage.known.values():
        if block := block_on(known, blocks, lineage.region_of(known)):
            originals[lineage.original(known.id)] = block
    return found | {image.id: block for image in rest if (block := originals.get(lineage.original(image.id)))}
