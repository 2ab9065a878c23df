"""What a change of images does to the packages inside them, and whether AWS stands by the new ones."""

from __future__ import annotations

import asyncio
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass

from nodeclass_provider.findings import Finding
from nodeclass_provider.packages import difference
from nodeclass_provider.packages.difference import Difference, PackageChange, difference_of
from nodeclass_provider.packages.source import (
    WITHDRAWN_CONDITION,
    Contents,
    PackageSource,
    Withdrawal,
    doubt_about,
    withdrawals_of,
)
from nodeclass_provider.stored.images import ImageRecord, ImageSet

CONDITIONS = (*difference.CONDITIONS, WITHDRAWN_CONDITION)
_NAMES_LISTED = 6


@dataclass(frozen=True)
class PackageChanges:
    differences: Sequence[tuple[str, Difference]]
    """Each with the slot whose image moves, and the place that has the old one if that is not the deployment."""
    releases: Mapping[str, Withdrawal]
    """Those that the class moves to."""

    @property
    def changes(self) -> dict[PackageChange, list[str]]:
        """Each change once, with where it happens."""
        found: dict[PackageChange, list[str]] = {}
        for where, each in self.differences:
            for package in () if each.gaps else each.packages:
                found.setdefault(package, []).append(where)
        return dict(sorted(found.items(), key=lambda item: item[0].order))

    @property
    def notices(self) -> list[Finding]:
        gaps = [gap for _, each in self.differences for gap in each.gaps]
        doubts = [doubt_about(release, found) for release, found in self.releases.items() if found.doubt]
        return list(dict.fromkeys([*gaps, *doubts]))

    @property
    def conditions(self) -> set[str]:
        held = {condition for _, each in self.differences for condition in each.conditions}
        is_doubtful = any(found.withdrawn or found.doubt for found in self.releases.values())
        return held | ({WITHDRAWN_CONDITION} if is_doubtful else set())

    def risks(self) -> Iterator[tuple[str, str]]:
        if withdrawn := [release for release, found in self.releases.items() if found.withdrawn]:
            yield "withdrawn", f"AWS withdrew the release {', '.join(withdrawn)}."
        if older := _names(package for package in self.changes if package.change == "downgrade"):
            yield "package-downgrade", f"An older version of {older}."
        if major := _names(package for package in self.changes if package.crosses_major):
            yield "package-major", f"Another major version of {major}."


async def package_changes(
    pairs: Sequence[tuple[str, ImageSet | None, ImageSet]], source: PackageSource
) -> PackageChanges:
    """Each pair has its place, and its old images unless there are none."""
    moves = [
        (f"{slot} in {place}" if place else slot, *images)
        for place, old, new in pairs
        if old
        for slot, images in _counterparts(old, new).items()
    ]
    arriving = [
        image for _, old, new in pairs for image in new.images.values() if not (old and image.id in old.ids.values())
    ]

    async def compared(where: str, old: ImageRecord | None, new: ImageRecord) -> tuple[str, Difference]:
        if old:
            return where, await difference_of(old, new, source)
        unknown = Contents.unknown(f"nothing tells which image {new.name} replaces")
        return where, difference.difference(unknown, unknown)

    differences, releases = await asyncio.gather(
        asyncio.gather(*(compared(*move) for move in moves)), withdrawals_of(arriving, source)
    )
    return PackageChanges(differences, releases)


def _counterparts(old: ImageSet, new: ImageSet) -> dict[str, tuple[ImageRecord | None, ImageRecord]]:
    """What the same instances launch before and after. Those with no slot of their own take their architecture's."""

    def launched(images: ImageSet, slot: str) -> ImageRecord | None:
        return images.images.get(slot) or images.images.get(slot.partition("-")[0])

    slots = sorted(old.images.keys() | new.images.keys())
    # An added architecture replaces nothing, unless an old image is left over as well.
    is_left_over = any(not launched(new, slot) and old.ids[slot] not in new.ids.values() for slot in old.images)
    return {
        slot: (before, after)
        for slot in slots
        for before, after in [(launched(old, slot), launched(new, slot))]
        if after and (before.id != after.id if before else is_left_over and after.id not in old.ids.values())
    }


def _names(packages: Iterable[PackageChange]) -> str:
    names = list(dict.fromkeys(package.name for package in packages))
    more = f" and {len(names) - _NAMES_LISTED} more" if len(names) > _NAMES_LISTED else ""
    return ", ".join(names[:_NAMES_LISTED]) + more
