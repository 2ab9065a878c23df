"""Finds the fleet's blocks on the images that a live class launches and that its nodes run."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Sequence

from nodeclass_provider.cluster.sync import Expected
from nodeclass_provider.findings import Finding
from nodeclass_provider.images.blocks import block_on
from nodeclass_provider.settings.blocks import Block
from nodeclass_provider.stored.images import ImageRecord
from nodeclass_provider.stored.snapshot import Picture
from nodeclass_provider.text import count


def block_findings(
    picture: Picture, expected: Expected, target: Collection[str] | None, blocks: Sequence[Block]
) -> Iterator[Finding]:
    """Yield a problem for each block that the roll-out leads to, and a warning for each that it is leaving.

    `target` has the ids that it leads to. It is None where the cluster does not tell, and then no image is being left.
    """
    live, claims = picture.live_class(expected.object_name), picture.claims_of(expected.object_name)
    in_use = {claim.image_id for claim in claims if claim.image_id}
    if live:
        in_use.update(live.spec_ids or live.image_ids)
    if target is None:
        target = in_use

    covered: dict[Block, list[str]] = {}
    for image_id in sorted(in_use.union(target)):
        if block := _block_on(image_id, picture, expected, blocks):
            covered.setdefault(block, []).append(image_id)

    for block, ids in covered.items():
        running = [claim.name for claim in claims if claim.image_id in ids]
        facts = {"block": block.subject, "imageIds": ids, "nodeClaims": running}
        verdict, nodes = f"{block.label} {block.verdict}", count(len(running), "node")
        if any(image_id in target for image_id in ids):
            hint = f"Run `nodeclass block {block.subject}` to move the pins, and then merge or deploy that."
            yield Finding("", f"{verdict}, and the class is on it, with {nodes}", hint, code="blocked", facts=facts)
        else:
            yield Finding.warning(
                "", f"{verdict}. The class is leaving it, with {nodes} to go.", code="blocked", facts=facts
            )


def _block_on(image_id: str, picture: Picture, expected: Expected, blocks: Sequence[Block]) -> Block | None:
    """Return the block on an image, going by its id and by all that the history and the cluster say of it."""
    for images in expected.history:
        for record in images.images.values():
            if record.id == image_id and record.owner:
                return block_on(record, blocks, images.region or None)

    names = [image.name for images in expected.history for image in images.images.values() if image.id == image_id]
    names += [image.name for live in picture.classes for image in live.images if image.id == image_id]
    for block in blocks:
        # Neither a manifest nor a cluster names an image's owner, so it may be the one that is blocked.
        records = [ImageRecord(id=image_id, name=name, owner=block.owner or "") for name in names or [""]]
        if any(block_on(record, [block], None) for record in records):
            return block
    return None
