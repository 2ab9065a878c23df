"""Decides whether an image has an advisory's fix, and which fixes a change of images gains and loses."""

from __future__ import annotations

import asyncio
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from datetime import date, timedelta
from typing import Literal

from nodeclass_provider.findings import Finding
from nodeclass_provider.packages.source import (
    FAMILIES_WITH_ADVISORIES,
    SEVERITIES,
    Advisory,
    Contents,
    Feed,
    Kits,
    PackageSource,
    common_name,
)
from nodeclass_provider.packages.versions import compare_versions, segments, split
from nodeclass_provider.settings.families import FAMILIES, release_order
from nodeclass_provider.settings.image_names import read_name
from nodeclass_provider.stored.images import ImageRecord

State = Literal["exposed", "fixed", "unknown"]
RETURNS_CONDITION = "advisory-returns"

_NO_RPM = ("kubelet", "ena")
_AMAZONS_RELEASE = re.compile(r"[0-9][0-9.]*\.amzn2(?:023)?(?:\.[0-9.]+)?")
_NVIDIA_DRIVER = re.compile(r"kmod-nvidia.*|nvidia-(?:driver|open|kmod).*")
_BACKPORT_MARGIN = timedelta(days=30)
"""Upstream's fixes for older branches come out some days or weeks before Amazon's advisory."""
_IN_EVERY_BOTTLEROCKET = ("glibc", "runc")
_STREAM = re.compile(r"(kernel|containerd|kubernetes|systemd|kmod)-[0-9].*")


@dataclass(frozen=True)
class Verdict:
    """Whether an image has a fix, and the evidence."""

    state: State
    reason: str
    package: str | None = None
    version: str | None = None
    is_on_older_branch: bool = False
    """Whether the version is below Amazon's fix, on a branch that may have a fix of its own."""


@dataclass(frozen=True)
class Inventory:
    """All that is known of one image for judging advisories, with its family's feed."""

    image: ImageRecord
    family: str | None
    feed: Feed = field(default_factory=Feed)
    contents: Contents = field(default_factory=Contents)
    kits: Kits = field(default_factory=Kits)
    unknown_because: str = ""
    """Why no advisory can be judged."""

    @property
    def released(self) -> date | None:
        """The date in the image's release, or else the day of its creation."""
        release = FAMILIES["AL2023"].parse_release(read_name(self.image.name).release or "")
        if release:
            return date.fromisoformat(release[1:])
        return self.image.created.date() if self.image.created else None

    @property
    def gap(self) -> Finding | None:
        """The note on why advisories are not known in full, unless the feeds are off or the packages are unknown."""
        why = self.feed.unknown_because or self.kits.unknown_because
        return advisories_unknown_note(why) if why and self.feed.is_asked else None

    def judge(self, advisory: Advisory) -> Verdict | None:
        """Return whether the image has one advisory's fix, or None if that is for another kernel or runtime."""
        if self.unknown_because:
            return Verdict("unknown", self.unknown_because)
        if not advisory.fixes:
            return Verdict("unknown", f"the packages of {advisory.id} cannot be read")
        if self.family == "Bottlerocket":
            return _judge_by_kit(advisory, self.kits)
        return _judge_by_versions(advisory, self)

    def verdict_on(self, name: str) -> Verdict:
        """Return whether the image is exposed to a CVE or to an advisory. It is fixed only if nothing is in doubt."""
        if self.unknown_because:
            return Verdict("unknown", self.unknown_because)
        advisories = self.feed.called(name)
        found = _worst(map(self.judge, advisories))
        if found and found.state != "fixed":
            return found
        is_by_id = any(advisory.id.upper() == name.upper() for advisory in advisories)
        if self.feed.unknown_because and not (found and is_by_id):
            return Verdict("unknown", self.feed.unknown_because)
        if not found:
            # A flaw that has no fix yet is as absent from a feed as a harmless one.
            return Verdict("unknown", f"no advisory for {'the versions in this image' if advisories else self.family}")
        for advisory in () if is_by_id else self.feed.with_unread_cves:
            if (other := self.judge(advisory)) and other.state != "fixed":
                return Verdict("unknown", f"the CVEs of {advisory.id} cannot be read")
        return found


def advisories_unknown_note(why: str) -> Finding:
    return Finding.note("", f"Advisories are unknown: {why}.", code="advisories-unknown")


async def inventory_of(image: ImageRecord, source: PackageSource) -> Inventory:
    """Look up an image's packages or kits, and its family's advisories."""
    family = read_name(image.name).family
    if family in FAMILIES_WITH_ADVISORIES:
        # Both at once, so that a network that is down costs one time-out.
        contents, _ = await asyncio.gather(source.contents(image), source.advisories(family))
    else:
        contents = await source.contents(image)
    if contents.is_every_rpm:
        family = _family_of_rpms(contents) or family
    if family not in FAMILIES_WITH_ADVISORIES:
        why = f"we read no advisories for {family}" if family else f"the family of {image.name} is not known"
        return Inventory(image, family, contents=contents, unknown_because=why)
    feed = await source.advisories(family)
    if not feed.advisories:
        return Inventory(image, family, feed, unknown_because=feed.unknown_because)
    if family == "Bottlerocket":
        kits = await source.kits(image)
        return Inventory(image, family, feed, kits=kits, unknown_because="" if kits.versions else kits.unknown_because)
    return Inventory(image, family, feed, contents, unknown_because="its packages are unknown" if contents.gap else "")


def _family_of_rpms(contents: Contents) -> str | None:
    """Return the family that built an image's kernel, which is better evidence than the image's name."""
    tag = re.search(r"\.amzn(2023|2)(?![0-9])", contents.versions.get("kernel") or "")
    return f"AL{tag[1]}" if tag else None


def _worst(verdicts: Iterable[Verdict | None]) -> Verdict | None:
    order = ("exposed", "unknown", "fixed")
    return min(filter(None, verdicts), key=lambda verdict: order.index(verdict.state), default=None)


def _judge_by_versions(advisory: Advisory, inventory: Inventory) -> Verdict | None:
    contents = inventory.contents
    if kernels := [fix for name, fix in advisory.fixes.items() if common_name(name) == "kernel"]:
        # The series tells the streams apart where names do not: on AL2, all are called `kernel`.
        if not (found := contents.versions.get("kernel")):
            return Verdict("unknown", "the version of kernel is not known", "kernel")
        fixes = [fix for fix in kernels if not fix or _branch(fix, 2) == _branch(found, 2)]
        return _worst(_compare("kernel", found, fix, advisory, inventory) for fix in fixes)
    if listed := [name for name in advisory.fixes if name in contents.versions and name not in _NO_RPM]:
        return _worst(
            _compare(name, contents.versions[name], advisory.fixes[name], advisory, inventory) for name in listed
        )
    name = min(advisory.fixes, key=len)
    if all(map(contents.lacks, advisory.fixes)):
        return Verdict("fixed", f"{name} is not installed", name)
    return Verdict("unknown", f"the notes do not list {name}", name)


def _compare(name: str, found: str | None, fix: str | None, advisory: Advisory, inventory: Inventory) -> Verdict:
    """Compare the build of a package that an image has with the build that has the fix."""
    if not (found and fix):
        return Verdict("unknown", f"the {'fixed ' if found else ''}version of {name} is not known", name, found)
    (version, release), (fix_version, fix_release) = split(found), split(fix)
    is_driver = bool(_NVIDIA_DRIVER.fullmatch(name))
    # EKS builds some packages itself, and drivers come from NVIDIA. Their releases do not count as Amazon's do.
    is_amazons = not is_driver and (release == fix_release or bool(_AMAZONS_RELEASE.fullmatch(release)))
    if not (order := compare_versions(version, fix_version)):
        if not is_amazons:
            return Verdict("unknown", f"another build than Amazon's fix, {fix}", name, found)
        order = compare_versions(release, fix_release)
    if order >= 0:
        return Verdict("fixed", f"{advisory.id} is fixed from {fix}", name, found)
    below = f"below Amazon's fix, {fix} ({advisory.id})"
    length = 1 if is_driver else 2 if name in ("runc", "containerd") else 0
    if _branch(found, length) != _branch(fix, length):
        released, issued = inventory.released, advisory.issued
        if not (is_amazons and released and issued and released + _BACKPORT_MARGIN < issued):
            return Verdict("unknown", f"{below}, on an older branch", name, found, is_on_older_branch=True)
    return Verdict("exposed", below, name, found)


def _branch(build: str, length: int) -> list[str]:
    return segments(split(build)[0])[:length]


def _judge_by_kit(advisory: Advisory, kits: Kits) -> Verdict | None:
    streams = {stream[1] for name in kits.included if (stream := _STREAM.fullmatch(name))}
    installed = [name for name in advisory.fixes if name in kits.included or name in _IN_EVERY_BOTTLEROCKET]
    name = min(installed or advisory.fixes, key=len)
    if not installed and (stream := _STREAM.fullmatch(name)):
        if not kits.included:
            return Verdict("unknown", kits.unknown_because, name)
        if stream[1] in streams or stream[1] == "kmod":
            return None
    if not advisory.kit:
        return Verdict("unknown", f"{advisory.id} names no kit", name)
    kit, fix = advisory.kit
    short_name = kit.removeprefix("bottlerocket-").replace("-", " ")
    # Until 1.29.0 there was no kernel kit, so such a release is older than every version of it.
    predates_kit = kit == "bottlerocket-kernel-kit" and set(kits.versions) == {"bottlerocket-core-kit"}
    if not ((found := kits.versions.get(kit)) or predates_kit):
        return Verdict("unknown", f"the release names no {short_name}", name)
    version = found and f"({short_name} {found})"
    if found and compare_versions(found, fix) >= 0:
        return Verdict("fixed", f"{advisory.id} is fixed from {short_name} {fix}", name, version)
    below = f"below the fix, {short_name} {fix} ({advisory.id})"
    if installed:
        return Verdict("exposed", below, name, version)
    return Verdict("unknown", f"{below}, if the variant has {name}", name, version)


@dataclass(frozen=True)
class AdvisoryMatch:
    """An advisory, with the package of the image that it is about."""

    id: str
    severity: str
    cves: tuple[str, ...]
    package: str


@dataclass(frozen=True)
class AdvisoryChanges:
    """What a change of images does about advisories. Each list has the worst first."""

    fixed: Sequence[AdvisoryMatch] = ()
    returned: Sequence[AdvisoryMatch] = ()
    in_doubt: Sequence[AdvisoryMatch] = ()
    """The old images have these fixes, and the new ones are not known to."""
    may_return: bool = False
    """Whether others than `returned` cannot be ruled out."""
    gaps: Sequence[Finding] = ()

    @property
    def conditions(self) -> set[str]:
        """The `--fail-on` conditions that are met. One that cannot be ruled out counts as met."""
        return {RETURNS_CONDITION} if self.returned or self.may_return else set()

    @classmethod
    def combined(cls, parts: Sequence[AdvisoryChanges]) -> AdvisoryChanges:
        """Return the changes of several pairs of images as one."""
        return cls(
            _worst_first(match for part in parts for match in part.fixed),
            _worst_first(match for part in parts for match in part.returned),
            _worst_first(match for part in parts for match in part.in_doubt),
            any(part.may_return for part in parts),
            list(dict.fromkeys(gap for part in parts for gap in part.gaps)),
        )


async def advisory_changes(old: ImageRecord, new: ImageRecord, source: PackageSource) -> AdvisoryChanges:
    """Return the advisories that a move from one image to another fixes, and those that it brings back."""
    before, after = await asyncio.gather(inventory_of(old, source), inventory_of(new, source))
    gaps = list(dict.fromkeys(filter(None, (before.gap, after.gap))))
    if before.unknown_because or after.unknown_because:
        return AdvisoryChanges(may_return=True, gaps=gaps)
    if before.family != after.family:
        why = f"those of {before.family} and {after.family} cannot be compared"
        return AdvisoryChanges(may_return=True, gaps=[advisories_unknown_note(why)])
    changes = _changes(before, after)
    return replace(changes, may_return=changes.may_return or bool(gaps), gaps=gaps)


def _changes(before: Inventory, after: Inventory) -> AdvisoryChanges:
    fixed, returned, in_doubt, may_return = [], [], [], False
    goes_back = _is_older(after, before)
    for advisory in _that_may_differ(before, after):
        old, new = _in_both(advisory, before, after)
        package = (new or old or Verdict("unknown", "")).package or ""
        match = AdvisoryMatch(advisory.id, advisory.severity, advisory.cves, package)
        if not (old and new):
            # In another kernel series, an advisory of the new one may be about a flaw that the old one did not have.
            if new and new.state == "exposed":
                in_doubt.append(match)
                may_return = True
        elif new.state == "fixed" and (old.state == "exposed" or old.is_on_older_branch):
            fixed.append(match)
        elif old.state == "fixed" and (new.state == "exposed" or (new.is_on_older_branch and goes_back)):
            returned.append(match)
        elif old.state == "fixed" and new.state == "unknown":
            in_doubt.append(match)
            # Where AWS takes a newer release to an older branch, as it did with runc 1.2.8, that branch has the fix.
            may_return = may_return or not new.is_on_older_branch
    return AdvisoryChanges(_worst_first(fixed), _worst_first(returned), _worst_first(in_doubt), may_return)


def _that_may_differ(before: Inventory, after: Inventory) -> Sequence[Advisory]:
    """Return the advisories about packages that change, which are few of a feed's thousands."""
    if after.family == "Bottlerocket":
        return after.feed.advisories
    old, new = before.contents.versions, after.contents.versions
    changed = {name for name in (*old, *new) if old.get(name) != new.get(name)}
    if "kernel" in changed:
        changed |= {"kernel" + ".".join(_branch(each["kernel"] or "", 2)) for each in (old, new) if "kernel" in each}
    return [advisory for advisory in after.feed.advisories if not changed.isdisjoint(advisory.fixes)]


def _in_both(advisory: Advisory, before: Inventory, after: Inventory) -> tuple[Verdict | None, Verdict | None]:
    """Judge an advisory in both images. Where it is for one's kernel series alone, its CVEs speak for the other."""
    old, new = before.judge(advisory), after.judge(advisory)
    if old and not new and old.state == "exposed":
        new = _worst(map(after.verdict_on, advisory.cves))
    elif new and not old and new.state == "exposed":
        verdicts = [before.verdict_on(cve) for cve in advisory.cves]
        old = next((each for each in verdicts if each.state == "fixed"), None)
        if verdicts and all(each.state == "exposed" for each in verdicts):
            old = verdicts[0]
    return old, new


def _is_older(one: Inventory, other: Inventory) -> bool:
    """Return whether one image is of an earlier release, or else was made earlier. Without dates, assume so."""
    mine, theirs = (read_name(each.image.name).release for each in (one, other))
    if mine and theirs:
        return release_order(mine) < release_order(theirs)
    return not (one.released and other.released) or one.released < other.released


def _worst_first(matches: Iterable[AdvisoryMatch]) -> list[AdvisoryMatch]:
    """Sort by severity and then newest first, with each advisory once."""
    newest_first = sorted({match.id: match for match in matches}.values(), key=lambda each: release_order(each.id))[
        ::-1
    ]
    return sorted(newest_first, key=lambda match: SEVERITIES.index(match.severity))


def counted(matches: Sequence[AdvisoryMatch]) -> str:
    """Return words such as `3 advisories (1 critical, 2 low)`."""
    severities = [match.severity for match in matches]
    counts = ", ".join(f"{severities.count(each)} {each}" for each in SEVERITIES if each in severities)
    return f"{len(matches)} {'advisory' if len(matches) == 1 else 'advisories'} ({counts})"
