"""Compares the packages of two images."""

from __future__ import annotations

import asyncio
import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Literal

from nodeclass_provider.findings import Finding
from nodeclass_provider.packages.advisories import AdvisoryChanges, advisory_changes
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
    """A package whose version differs between two images, or may differ."""

    name: str
    old: str | None
    new: str | None
    change: Move

    @property
    def matters(self) -> bool:
        """Whether workloads depend on it: the kernel, the container runtime, the kubelet or a driver."""
        return self.name in IN_EVERY_IMAGE or bool(_DRIVER.fullmatch(self.name))

    @property
    def crosses_major(self) -> bool:
        """Whether the major version changes, in either direction."""
        return bool(self.old and self.new and _crosses_major(self.name, self.old, self.new))

    @property
    def order(self) -> tuple[int, bool, str]:
        """A sort key that puts the packages that matter first."""
        ranks = {name: rank for rank, name in enumerate(IN_EVERY_IMAGE)}
        return ranks.get(self.name, len(ranks)), not self.matters, self.name


@dataclass(frozen=True)
class Difference:
    """The package changes between two images."""

    packages: Sequence[PackageChange] = ()
    """The packages that changed, with those that workloads depend on first."""
    gaps: Sequence[Finding] = ()
    """Why nothing could be compared."""
    advisories: AdvisoryChanges = field(default_factory=AdvisoryChanges)

    @property
    def conditions(self) -> set[str]:
        """The `--fail-on` conditions that are met. One that cannot be ruled out counts as met."""
        if any(package.change == "unknown" for package in self.packages):
            return set(CONDITIONS)
        met = set()
        if any(package.change == "downgrade" for package in self.packages):
            met.add("package-downgrade")
        if any(package.crosses_major for package in self.packages):
            met.add("package-major")
        return met


async def difference_of(old: ImageRecord, new: ImageRecord, source: PackageSource) -> Difference:
    """Compare the packages and the advisories of two images. An image and its copy do not differ."""
    if old.id and (old.id in (new.id, new.source_id) or old.source_id == new.id) and old.name == new.name:
        return Difference()
    if old.name == new.name and old.id and new.id:
        if read_name(new.name).release and not (is_own_build(old) or is_own_build(new)):
            return Difference()  # AWS's image, in another region
        return unknown_difference(f"two images are named {new.name}, and a package list goes by the name")
    before, after, advisories = await asyncio.gather(
        source.contents(old), source.contents(new), advisory_changes(old, new, source)
    )
    return replace(difference(before, after), advisories=advisories)


def unknown_difference(why: str) -> Difference:
    """Return the difference between two images that cannot be compared, for this reason."""
    unknown = Contents.unknown(why)
    return replace(difference(unknown, unknown), advisories=AdvisoryChanges(may_return=True))


def is_own_build(image: ImageRecord) -> bool:
    """Return whether an image is known to be built by someone other than AWS.

    AWS's Packer template gives such builds AWS's names, and a pin or a manifest does not tell them apart.
    """
    return bool(image.created and image.owner_alias != "amazon" and not image.source_id)


def difference(old: Contents, new: Contents) -> Difference:
    """Compare two package lists."""
    gaps = list(dict.fromkeys(contents.gap for contents in (old, new) if contents.gap))
    names = set(IN_EVERY_IMAGE)
    if not gaps:
        for contents, other in ((old, new), (new, old)):
            # Beside release notes, the hundreds of other RPMs in a list could only be called unknown.
            if other.is_every_rpm or not contents.is_every_rpm:
                names |= contents.versions.keys()
    changes = [
        PackageChange(name, old.versions.get(name), new.versions.get(name), move)
        for name in names
        if (move := _kind_of_change(name, old, new))
    ]
    return Difference(sorted(changes, key=lambda change: change.order), gaps)


def _kind_of_change(name: str, old: Contents, new: Contents) -> Move | None:
    """Return how a package changed, or None if it did not."""
    before, after = old.versions.get(name), new.versions.get(name)
    if not (before and after):
        if after and old.lacks(name):
            return "added"
        return "removed" if before and new.is_every_rpm and new.lacks(name) else "unknown"
    (old_version, old_release), (new_version, new_release) = split(before), split(after)
    if order := compare_versions(new_version, old_version):
        if order < 0:
            return "downgrade"
        return "major" if _crosses_major(name, before, after) else "upgrade"
    # A release that sorts as older proves no downgrade: the package may have moved to another repository.
    return "rebuild" if old_release and new_release and compare_versions(old_release, new_release) else None


def _crosses_major(name: str, old: str, new: str) -> bool:
    """Return whether the major version differs.

    A kernel's series, such as 6.12, is its major version. A version that is a date has none.
    """
    heads = [segments(split(text)[0])[: 2 if name == "kernel" else 1] for text in (old, new)]
    if not all(head[0].isdigit() and int(head[0]) < _SMALLEST_YEAR for head in heads):
        return False
    return compare_versions(".".join(heads[0]), ".".join(heads[1])) != 0
