"""How the packages of two images differ."""

from __future__ import annotations

import asyncio
import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from nodeclass_provider.findings import Finding
from nodeclass_provider.packages.source import IN_EVERY_IMAGE, Contents, PackageSource
from nodeclass_provider.packages.versions import compare_versions, segments, split
from nodeclass_provider.settings.image_names import read_name
from nodeclass_provider.stored.images import ImageRecord

Move = Literal["upgrade", "major", "downgrade", "rebuild", "added", "removed", "unknown"]
CONDITIONS = ("package-downgrade", "package-major")

_DRIVER = re.compile(r"kmod-nvidia(-.*)?-dkms|nvidia-driver(-latest-dkms)?|aws-neuronx-dkms|efa|ena")
_SMALLEST_YEAR = 1000


@dataclass(frozen=True)
class PackageChange:
    name: str
    old: str | None
    new: str | None
    change: Move

    @property
    def matters(self) -> bool:
        """Whether a node's workloads stand on it."""
        return self.name in IN_EVERY_IMAGE or bool(_DRIVER.fullmatch(self.name))

    @property
    def crosses_major(self) -> bool:
        """In either direction."""
        return bool(self.old and self.new and _crosses_major(self.name, self.old, self.new))

    @property
    def order(self) -> tuple[int, bool, str]:
        ranks = {name: rank for rank, name in enumerate(IN_EVERY_IMAGE)}
        return ranks.get(self.name, len(ranks)), not self.matters, self.name


@dataclass(frozen=True)
class Difference:
    packages: Sequence[PackageChange] = ()
    """What matters comes first, and what is unchanged is left out."""
    gaps: Sequence[Finding] = ()
    """Why nothing could be compared."""

    @property
    def conditions(self) -> set[str]:
        """For `--fail-on`. What cannot be ruled out holds."""
        if any(package.change == "unknown" for package in self.packages):
            return set(CONDITIONS)
        held = {"package-downgrade"} if any(package.change == "downgrade" for package in self.packages) else set()
        return held | ({"package-major"} if any(package.crosses_major for package in self.packages) else set())


async def difference_of(old: ImageRecord, new: ImageRecord, source: PackageSource) -> Difference:
    if old.id and (old.id in (new.id, new.source_id) or old.source_id == new.id) and old.name == new.name:
        return Difference()
    if old.name == new.name and old.id and new.id:
        if read_name(new.name).release and not (is_own_build(old) or is_own_build(new)):
            return Difference()  # AWS's image, in another region
        unknown = Contents.unknown(f"two images are named {new.name}, and a package list goes by the name")
        return difference(unknown, unknown)
    return difference(*await asyncio.gather(source.contents(old), source.contents(new)))


def is_own_build(image: ImageRecord) -> bool:
    """AWS's Packer template gives one's own builds AWS's names. A pin or a manifest does not tell them apart."""
    return bool(image.created and image.owner_alias != "amazon" and not image.source_id)


def difference(old: Contents, new: Contents) -> Difference:
    gaps = list(dict.fromkeys(side.gap for side in (old, new) if side.gap))
    names = set(IN_EVERY_IMAGE)
    for side, other in ((old, new), (new, old)) if not gaps else ():
        # Beside release notes, the hundreds of other RPMs in a list could only be called unknown.
        names |= side.versions.keys() if other.is_every_rpm or not side.is_every_rpm else set()
    changes = [
        PackageChange(name, old.versions.get(name), new.versions.get(name), move)
        for name in names
        if (move := _move(name, old, new))
    ]
    return Difference(sorted(changes, key=lambda change: change.order), gaps)


def _move(name: str, old: Contents, new: Contents) -> Move | None:
    before, after = old.versions.get(name), new.versions.get(name)
    if not (before and after):
        if after and old.lacks(name):
            return "added"
        return "removed" if before and new.is_every_rpm and new.lacks(name) else "unknown"
    (old_version, old_release), (new_version, new_release) = split(before), split(after)
    if order := compare_versions(new_version, old_version):
        return "downgrade" if order < 0 else "major" if _crosses_major(name, before, after) else "upgrade"
    # A release that sorts as older proves no downgrade: the package may have moved to another repository.
    return "rebuild" if old_release and new_release and compare_versions(old_release, new_release) else None


def _crosses_major(name: str, old: str, new: str) -> bool:
    """A kernel's series, such as 6.12, is its major version. A version that is a date has none."""
    heads = [segments(split(text)[0])[: 2 if name == "kernel" else 1] for text in (old, new)]
    if not all(head[0].isdigit() and int(head[0]) < _SMALLEST_YEAR for head in heads):
        return False
    return compare_versions(".".join(heads[0]), ".".join(heads[1])) != 0
