"""Finds the first release that is known to fix an advisory, for the kinds of image that a class has."""

from __future__ import annotations

import asyncio
from collections.abc import Sequence

from nodeclass_provider.images.bans import block_on_any
from nodeclass_provider.packages.advisories import Inventory, inventory_of
from nodeclass_provider.packages.source import PackageSource, withdrawals_of
from nodeclass_provider.settings.blocks import Block
from nodeclass_provider.settings.image_names import only, read_name
from nodeclass_provider.stored.images import ImageRecord, ImageSet

# Each step costs a table of the notes, or for Bottlerocket some requests.
_MOST_STEPS_BACK = 15


async def first_fixed(
    images: Sequence[ImageRecord], names: Sequence[str], source: PackageSource, blocks: Sequence[Block]
) -> str | None:
    """Return the first release known to fix these CVEs or advisories in such images, or None.

    For images that lack the fix, it is one that `pin` would take: neither withdrawn nor blocked.
    """
    release = only({read_name(image.name).release for image in images})
    held = [await inventory_of(image, source) for image in images]
    if not release or not all(any(each.feed.called(name) for name in names) for each in held):
        return None

    def in_release(other: str) -> list[ImageRecord]:
        # A Bottlerocket name ends in its release's commit, which is dropped.
        return [ImageRecord(id="", name=image.name.partition(release)[0] + other) for image in images]

    async def inventories(other: str) -> list[Inventory]:
        return await asyncio.gather(*(inventory_of(image, source) for image in in_release(other)))

    if _states(held, names) == {"fixed"}:
        first, step = release, images[0]
        for _ in range(_MOST_STEPS_BACK):
            if not (earlier := await source.next_release(step, earlier=True)):
                break
            found = await inventories(earlier)
            verdicts = [each.verdict_on(name) for each in found for name in names]
            if any(verdict.state == "exposed" or verdict.is_on_older_branch for verdict in verdicts):
                return first
            if _states(found, names) == {"fixed"}:
                first = earlier
            step = in_release(earlier)[0]
        return None

    step = images[0]
    while later := await source.next_release(step):
        candidates = in_release(later)
        if _fixes(held, await inventories(later), names):
            as_set = ImageSet(images={str(index): each for index, each in enumerate(candidates)}, release=later)
            withdrawals = await withdrawals_of(candidates, source)
            if not (block_on_any(as_set, blocks) or any(each.withdrawn for each in withdrawals.values())):
                return later
        step = candidates[0]
    return None


def _states(inventories: Sequence[Inventory], names: Sequence[str]) -> set[str]:
    return {each.verdict_on(name).state for each in inventories for name in names}


def _fixes(old: Sequence[Inventory], new: Sequence[Inventory], names: Sequence[str]) -> bool:
    """Return whether the new images are fixed, or at least have every fix that the old ones are known to lack.

    A CVE in Go has advisories for packages that the notes never list, so no release is ever `fixed` as a whole.
    """
    states = _states(new, names)
    if states == {"fixed"} or "exposed" in states:
        return states == {"fixed"}
    verdicts = [
        after.judge(advisory)
        for before, after in zip(old, new, strict=True)
        for name in names
        for advisory in before.feed.called(name)
        if (verdict := before.judge(advisory)) and verdict.state == "exposed"
    ]
    return bool(verdicts) and all(verdict and verdict.state == "fixed" for verdict in verdicts)
