"""Finds what a change of images does to their packages, and whether AWS has withdrawn the new ones."""

from __future__ import annotations

import asyncio
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

from nodeclass_provider.findings import Finding
from nodeclass_provider.packages import difference
from nodeclass_provider.packages.advisories import (
    RETURNS_CONDITION,
    AdvisoryChanges,
    AdvisoryMatch,
    advisory_changes,
    counted,
)
from nodeclass_provider.packages.difference import Difference, PackageChange, difference_of, unknown_difference
from nodeclass_provider.packages.source import (
    WITHDRAWN_CONDITION,
    PackageSource,
    Withdrawal,
    withdrawal_unknown_note,
    withdrawals_of,
)
from nodeclass_provider.stored.images import ImageRecord, ImageSet

CONDITIONS = (*difference.CONDITIONS, WITHDRAWN_CONDITION)
_NAMES_LISTED = 6
_ADVISORIES_NAMED = 3


@dataclass(frozen=True)
class PackageChanges:
    """What one class's change does to its packages."""

    differences: Sequence[tuple[str, Difference]]
    """Each difference, with its slot and, unless that is the deployment, the place that has the old image."""
    releases: Mapping[str, Withdrawal]
    """What the notes say of each release that the class goes to."""

    @property
    def changes(self) -> dict[PackageChange, list[str]]:
        """Return each package's change once, with where it happens."""
        found: dict[PackageChange, list[str]] = {}
        for where, each in self.differences:
            if each.gaps:
                continue
            for package in each.packages:
                found.setdefault(package, []).append(where)
        return dict(sorted(found.items(), key=lambda item: item[0].order))

    @cached_property
    def advisories(self) -> AdvisoryChanges:
        """The advisories that the change fixes or brings back in any of the class's images."""
        return AdvisoryChanges.combined([each.advisories for _, each in self.differences])

    @property
    def notices(self) -> list[Finding]:
        gaps = [gap for _, each in self.differences for gap in each.gaps]
        doubts = [
            withdrawal_unknown_note(release, found) for release, found in self.releases.items() if found.unknown_because
        ]
        return list(dict.fromkeys([*gaps, *doubts]))

    @property
    def conditions(self) -> set[str]:
        held = {condition for _, each in self.differences for condition in each.conditions}
        is_doubtful = any(found.withdrawn or found.unknown_because for found in self.releases.values())
        held |= self.advisories.conditions
        return held | ({WITHDRAWN_CONDITION} if is_doubtful else set())

    def risks(self) -> Iterator[tuple[str, str]]:
        if withdrawn := [release for release, found in self.releases.items() if found.withdrawn]:
            yield "withdrawn", f"AWS withdrew the release {', '.join(withdrawn)}."
        if older := _names(package for package in self.changes if package.change == "downgrade"):
            yield "package-downgrade", f"An older version of {older}."
        if major := _names(package for package in self.changes if package.crosses_major):
            yield "package-major", f"Another major version of {major}."
        if self.advisories.returned:
            yield RETURNS_CONDITION, _brings_back(self.advisories.returned)


async def package_changes(
    pairs: Sequence[tuple[str | None, ImageSet | None, ImageSet]], source: PackageSource
) -> PackageChanges:
    """Compare the packages of these pairs. Each has its place, its old images if any, and its new images."""
    replacements = [
        (f"{slot} in {place}" if place else slot, *images)
        for place, old, new in pairs
        if old
        for slot, images in _replaced_images(old, new).items()
    ]
    arriving = [
        image for _, old, new in pairs for image in new.images.values() if not (old and image.id in old.ids.values())
    ]

    async def compared(where: str, old: ImageRecord | None, new: ImageRecord) -> tuple[str, Difference]:
        if old:
            return where, await difference_of(old, new, source)
        return where, unknown_difference(f"nothing tells which image {new.name} replaces")

    differences, releases = await asyncio.gather(
        asyncio.gather(*(compared(*replacement) for replacement in replacements)), withdrawals_of(arriving, source)
    )
    return PackageChanges(differences, releases)


async def returning_advisories(old: ImageSet, new: ImageSet, source: PackageSource) -> list[Finding]:
    """Return a warning if a move between these images brings advisories back, and the notes on what is unknown."""
    pairs = [(before, after) for before, after in _replaced_images(old, new).values() if before]
    found = AdvisoryChanges.combined(await asyncio.gather(*(advisory_changes(*pair, source) for pair in pairs)))
    if not found.returned:
        return list(found.gaps)
    facts = {"advisories": [match.id for match in found.returned]}
    return [Finding.warning("", _brings_back(found.returned), code="advisory-returns", facts=facts), *found.gaps]


def _brings_back(matches: Sequence[AdvisoryMatch]) -> str:
    named = ", ".join(f"{match.id} in {match.package}" for match in matches[:_ADVISORIES_NAMED])
    more = f" and {len(matches) - _ADVISORIES_NAMED} more" if len(matches) > _ADVISORIES_NAMED else ""
    return f"This brings back {counted(matches)}: {named}{more}."


def _replaced_images(old: ImageSet, new: ImageSet) -> dict[str, tuple[ImageRecord | None, ImageRecord]]:
    """Return, by slot, the image that the same instances launch before and after, where it changes.

    Instances with no slot of their own take their architecture's.
    """

    def launched(images: ImageSet, slot: str) -> ImageRecord | None:
        return images.images.get(slot) or images.images.get(slot.partition("-")[0])

    slots = sorted(old.images.keys() | new.images.keys())
    # An added architecture replaces nothing, unless an old image is left over as well.
    is_left_over = any(not launched(new, slot) and old.ids[slot] not in new.ids.values() for slot in old.images)
    pairs = {}
    for slot in slots:
        before, after = launched(old, slot), launched(new, slot)
        if not after:
            continue
        is_replaced = before.id != after.id if before else is_left_over and after.id not in old.ids.values()
        if is_replaced:
            pairs[slot] = (before, after)
    return pairs


def _names(packages: Iterable[PackageChange]) -> str:
    names = list(dict.fromkeys(package.name for package in packages))
    more = f" and {len(names) - _NAMES_LISTED} more" if len(names) > _NAMES_LISTED else ""
    return ", ".join(names[:_NAMES_LISTED]) + more
