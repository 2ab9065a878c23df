"""Defines `PackageSource`, which tells of packages, advisories and withdrawn releases, and its answers."""

from __future__ import annotations

import asyncio
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import date
from functools import cached_property
from typing import Literal, Protocol

from nodeclass_provider.findings import Finding
from nodeclass_provider.settings.families import WITHDRAWN
from nodeclass_provider.settings.image_names import read_name
from nodeclass_provider.stored.images import ImageRecord

IN_EVERY_IMAGE = ("kernel", "containerd", "runc", "kubelet")
"""Every image has these, so a list without one of them is incomplete."""
PACKAGE_NAME = re.compile(r"[A-Za-z0-9][A-Za-z0-9._+-]{0,99}")
VERSION = re.compile(r"[A-Za-z0-9][A-Za-z0-9._+~^]{0,63}(-[A-Za-z0-9][A-Za-z0-9._+~^-]{0,63})?")
"""RPM's `VERSION-RELEASE`, or a bare version."""


WITHDRAWN_CONDITION = "withdrawn"
FAMILIES_WITH_ADVISORIES = ("AL2023", "AL2", "Bottlerocket")
SEVERITIES = ("critical", "important", "medium", "low", "unknown")
"""The worst comes first."""


def common_name(package: str) -> str:
    """Return `kernel` for a name such as `kernel6.12`, as Amazon Linux has, and any other name unchanged."""
    return "kernel" if re.fullmatch(r"kernel[0-9]+\.[0-9]+", package) else package


@dataclass(frozen=True)
class Contents:
    """What is known of an image's packages."""

    versions: Mapping[str, str | None] = field(default_factory=dict)
    """None where the package is named, and its version cannot be read."""
    absent: frozenset[str] = frozenset()
    is_every_rpm: bool = False
    """A builder's list names all of them. Release notes name a dozen."""
    gap: Finding | None = None
    """Why nothing is known."""

    @classmethod
    def unknown(cls, why: str, *, level: Literal["warning", "note"] = "note", **facts: object) -> Contents:
        """Return contents of which nothing is known, for this reason."""
        return cls(
            gap=Finding("", f"The packages are unknown: {why}.", severity=level, code="packages-unknown", facts=facts)
        )

    def lacks(self, package: str) -> bool:
        """Return whether the image is known not to have it.

        `ena` is a module, and shows only where the builder loaded it.
        """
        if package in self.versions or package in (*IN_EVERY_IMAGE, "ena"):
            return False
        return self.is_every_rpm or package in self.absent


@dataclass(frozen=True)
class Withdrawal:
    """Whether AWS has withdrawn a release."""

    withdrawn: bool = False
    unknown_because: str = ""
    """Why a withdrawal cannot be ruled out."""
    is_asked: bool = True
    """False where there are no notes to ask, or the user has switched them off."""


@dataclass(frozen=True, eq=False)
class Advisory:
    """One entry of a feed. It names the builds that have the fix, and none that has the flaw."""

    id: str
    family: str
    severity: str
    cves: tuple[str, ...]
    fixes: Mapping[str, str | None]
    """Each package's fixed `VERSION-RELEASE`, or None where that cannot be read."""
    issued: date | None = None
    kit: tuple[str, str] | None = None
    """For Bottlerocket, this is the kit that has the fix, and its version."""
    may_lack_cves: bool = False
    """Whether one of its references could not be read."""


@dataclass(frozen=True)
class Feed:
    """The advisories of one family."""

    advisories: Sequence[Advisory] = ()
    unknown_because: str = ""
    """Why some may be missing."""
    is_asked: bool = True
    """False where the user has switched the feeds off."""

    def called(self, name: str) -> Sequence[Advisory]:
        """Return the advisories that have this id or name this CVE, in any case."""
        return self._by_name.get(name.upper(), ())

    @cached_property
    def with_unread_cves(self) -> list[Advisory]:
        return [advisory for advisory in self.advisories if advisory.may_lack_cves]

    @cached_property
    def _by_name(self) -> dict[str, list[Advisory]]:
        index: dict[str, list[Advisory]] = {}
        for advisory in self.advisories:
            for name in (advisory.id.upper(), *advisory.cves):
                index.setdefault(name, []).append(advisory)
        return index


@dataclass(frozen=True)
class Kits:
    """What a Bottlerocket image was built from. A kit is a set of packages that is released as one."""

    versions: Mapping[str, str] = field(default_factory=dict)
    """Each kit's version, by its name."""
    included: frozenset[str] = frozenset()
    """The packages that the variant names, if that is known. They bring in others."""
    unknown_because: str = ""


class PackageSource(Protocol):
    """Looks up packages, advisories and withdrawals. It never raises: a failed look-up gives an unknown answer."""

    async def contents(self, image: ImageRecord) -> Contents: ...

    async def withdrawal(self, release: str) -> Withdrawal:
        """Return whether AWS has withdrawn a release of AL2 and AL2023."""
        ...

    async def advisories(self, family: str) -> Feed: ...

    async def kits(self, image: ImageRecord) -> Kits: ...

    async def next_release(self, image: ImageRecord, *, earlier: bool = False) -> str | None:
        """Return the known release that follows that of one of AWS's images, or precedes it, or None."""
        ...


async def withdrawals_of(images: Iterable[ImageRecord], source: PackageSource) -> dict[str, Withdrawal]:
    """Return, for each release among the images, whether it was withdrawn.

    A copy counts if its name still contains AWS's. Other private images have no release.
    """
    families = {facts.release: facts.family for image in images if (facts := read_name(image.name)).release}

    async def withdrawal(release: str) -> Withdrawal:
        if families[release] not in ("AL2", "AL2023"):
            return Withdrawal(unknown_because=f"we read no notes for {families[release]}", is_asked=False)
        return Withdrawal(withdrawn=True) if release in WITHDRAWN else await source.withdrawal(release)

    releases = sorted(filter(None, families))
    return dict(zip(releases, await asyncio.gather(*map(withdrawal, releases)), strict=True))


def withdrawal_unknown_note(release: str, withdrawal: Withdrawal) -> Finding:
    """Return the note that says why it is unknown whether a release was withdrawn."""
    message = f"Whether AWS has withdrawn {release} is unknown: {withdrawal.unknown_because}."
    return Finding.note("", message, code="withdrawal-unknown", facts={"release": release})
