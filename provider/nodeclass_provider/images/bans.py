"""Every reason not to use an image: a block, `exclude`, a withdrawal by AWS, and a rollback."""

from __future__ import annotations

import shlex
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Literal

from nodeclass_provider.findings import Finding, NodeClassError, gather_all
from nodeclass_provider.images.catalogue import Catalogue, Search, literal
from nodeclass_provider.images.copies import Lineage, copied_from, is_same_image
from nodeclass_provider.settings.blocks import Block
from nodeclass_provider.settings.classes import SelectionSettings
from nodeclass_provider.settings.exclusions import ids_and_names
from nodeclass_provider.settings.families import parse_any_release
from nodeclass_provider.settings.image_names import read_name
from nodeclass_provider.settings.waivers import waive_line
from nodeclass_provider.stored.images import Image, ImageRecord, ImageSet

_COPY_WAIVER = "excluded-copy"


@dataclass(frozen=True)
class Ban:
    """A release or an image that a class is not to use."""

    source: Literal["block", "exclude", "withdrawal", "rollback"]
    finding: Finding
    """Its message is the reason, worded to follow an image's name. Its hint says what lifts the ban."""
    release: str | None = None
    variants: Sequence[str] | None = None
    """With `family` and `kubernetes`, this narrows the release. None is any."""
    family: str | None = None
    kubernetes: str | None = None
    words: Sequence[str] = ()
    """Ids and whole names."""
    owner: str | None = None
    """This narrows a name."""
    image: ImageRecord | None = None
    region: str | None = None
    """That of `image`."""
    for_copies: Finding | None = None
    """The finding for a copy of a banned image, or None if copies are not banned."""
    block: Block | None = None

    def names(self, image: Image | ImageRecord, region: str | None) -> bool:
        """Return whether the ban is on this very image, which lies in `region`."""
        if self.image:
            record = image if isinstance(image, ImageRecord) else ImageRecord.of(image)
            return is_same_image(self.image, self.region, record, region)
        if self.release and (facts := read_name(image.name)).release == self.release:
            is_variant = not self.variants or facts.variant in self.variants
            is_version = self.kubernetes is None or facts.kubernetes in (None, self.kubernetes)
            return is_variant and is_version and self.family in (None, facts.family)
        # A copy in another account has the name and another owner. An owner that is not known may be the one.
        is_theirs = None in (self.owner, image.owner) or self.owner in (image.owner, image.owner_alias)
        return image.id in self.words or (image.name in self.words and (is_theirs or bool(copied_from(image, region))))


def block_bans(blocks: Sequence[Block]) -> list[Ban]:
    """Return a ban for each of the fleet's blocks."""
    bans = []
    for block in blocks:
        hint = f"Select other images. Only `{shlex.join(['nodeclass', 'unblock', block.subject])}` lifts a block."
        finding = Finding("", block.verdict, hint, code="blocked", facts={"block": block.to_plain()})
        words = block.words if block.image else ()
        bans.append(
            Ban(
                "block",
                finding,
                block.release,
                block.variants,
                words=words,
                owner=block.owner,
                for_copies=finding,
                block=block,
            )
        )
    return bans


def block_command(block: Block) -> str:
    """Return the command that moves classes off an existing block. Without its variants or owner, it would widen it."""
    options = [word for variant in block.variants or () for word in ("--variant", variant)]
    if block.owner and not block.same_as:
        options += ["--owner", block.owner]
    reason = " ".join((block.reason or "No reason given").split())
    return shlex.join(["nodeclass", "block", block.subject, *options, "--reason", reason])


def exclude_bans(entries: Sequence[str], waive: Sequence[str] = ()) -> list[Ban]:
    """Return a ban for each entry of `exclude`."""
    bans, waiver = [], waive_line([*waive, _COPY_WAIVER])
    for entry in entries:
        hint = "Select another image, or take it out of exclude."
        finding = Finding("exclude", "is excluded", hint, code="excluded", facts={"entries": [entry]})
        if parse_any_release(entry):
            bans.append(Ban("exclude", finding, release=entry))
            continue
        for_copies = replace(
            finding,
            message=f"is excluded, as it and {entry} are copies of one image",
            hint=f"Select another image, or set {waiver} to exclude no more than what is listed.",
            facts={"entries": [entry], "rule": _COPY_WAIVER},
        )
        bans.append(Ban("exclude", finding, words=[entry], for_copies=None if _COPY_WAIVER in waive else for_copies))
    return bans


def withdrawal_bans(releases: Iterable[str], waive: Sequence[str] = ()) -> list[Ban]:
    """Return a ban for each of these releases that AWS has withdrawn, unless the rule is waived."""
    if "withdrawn-release" in waive:
        return []
    hint = f"Select another release. To use this one, name it, or set {waive_line([*waive, 'withdrawn-release'])}."
    finding = Finding("spec.amiSelectorTerms", "was withdrawn by AWS", hint, code="withdrawn-release")
    return [Ban("withdrawal", replace(finding, facts={"release": release}), release) for release in releases]


def rollback_bans(left: Sequence[ImageSet], kept: Sequence[ImageSet]) -> list[Ban]:
    """Return bans on the sets that a class was rolled back from. `kept` are the others that it has run."""
    finding = Finding("", "was rolled back", "Add it to exclude.", code="rolled-back")
    # One architecture's image may stay while the other's goes back.
    spared = {image.id for images in kept for image in images.images.values()}
    bans = []
    for images in left:
        if images.release:
            # Going back to 1.33 within one release speaks against its 1.34 builds alone.
            stays = any(other.release == images.release for other in kept)
            kubernetes = images.kubelet_version if stays else None
            bans.append(Ban("rollback", finding, images.release, family=images.named_family, kubernetes=kubernetes))
        bans += [
            Ban("rollback", finding, image=image, region=images.region)
            for image in images.images.values()
            if image.id not in spared
        ]
    return bans


def bans_of(settings: SelectionSettings) -> Sequence[Ban]:
    """Return the bans that hold whenever this class takes images: the fleet's blocks, and then its `exclude`."""
    return _bans_of(tuple(settings.blocks), settings.exclude, settings.waive)


@lru_cache(maxsize=256)
def _bans_of(blocks: tuple[Block, ...], exclude: tuple[str, ...], waive: tuple[str, ...]) -> Sequence[Ban]:
    return (*block_bans(blocks), *exclude_bans(exclude, waive))


def ban_on(image: Image | ImageRecord, bans: Sequence[Ban], region: str | None) -> Ban | None:
    """Return the ban on an image, or on the one that it is a direct copy of. `find_bans` follows all copies."""
    original = copied_from(image, region)
    found = [ban for ban in bans if ban.names(image, region)]
    found += [_on_a_copy(ban) for ban in bans if ban.for_copies and original in ban.words]
    return _strongest(found)


def ban_on_any(images: ImageSet | None, bans: Sequence[Ban]) -> Ban | None:
    """Return the strongest ban on any image of a set, or None."""
    found = [ban_on(image, bans, images.region) for image in images.images.values()] if images else []
    return _strongest([ban for ban in found if ban])


def block_on_any(images: ImageSet | None, blocks: Sequence[Block]) -> Block | None:
    """Return a block that covers any image of a set, or None."""
    ban = ban_on_any(images, block_bans(blocks))
    return ban.block if ban else None


async def find_bans(
    images: Sequence[Image], bans: Sequence[Ban], catalogue: Catalogue, *, must_read: bool = True
) -> dict[str, Ban]:
    """Return the ban on each of these images, by id, following copies back to their originals.

    Unless a ban has an id or a name, this asks nothing about AWS's own images. Without `must_read`, a region that
    cannot be reached ends the search there. EC2 does not tell an image where its copies are, so the id of a copy bans
    nothing in a region that no source leads from. The original's id, or the name, holds everywhere.
    """
    if not bans:
        return {}
    region = await catalogue.region()
    found = {image.id: ban for image in images if (ban := ban_on(image, bans, region))}
    followed = [ban for ban in bans if ban.for_copies]
    has_blocks = any(ban.block for ban in followed)
    rest = [image for image in images if image.id not in found or (has_blocks and not found[image.id].block)]
    ids, names = ids_and_names([word for ban in followed for word in ban.words])
    renamed = [image for image in rest if copied_from(image, region) and not read_name(image.name).release]
    if not (followed and rest and (ids or names or renamed)):
        return found

    lineage = Lineage(catalogue, region)
    lineage.add([*images, *(await catalogue.images(ids)).values()])
    # Anyone can copy an image that they can see, and publish the copy under any name. So only these owners count.
    owners = tuple(sorted({"self", *(image.owner for image in images), *(ban.owner for ban in followed if ban.owner)}))
    for named in await gather_all(catalogue.search(Search((("name", literal(name)),), owners)) for name in names):
        lineage.add(named)
    try:
        await lineage.complete(ids)
    except NodeClassError as error:
        if any(ban.source == "exclude" for ban in followed):
            raise
        # Blocking one of AWS's releases must not stop every class whose own images come from a closed region.
        if must_read and (ids or names):
            first_error = error.problems[0]
            message = f"a block covers copies, but their sources in {first_error.facts.get('region')} cannot be read"
            raise NodeClassError(replace(first_error, field="", message=message)) from None

    by_original: dict[str, list[Ban]] = {}
    for ban in followed:
        banned = [word for word in ban.words if word in ids]
        banned += [known.id for known in lineage.known.values() if ban.names(known, lineage.region_of(known))]
        for image_id in banned:
            by_original.setdefault(lineage.original(image_id), []).append(_on_a_copy(ban))
    for image in rest:
        direct = [found[image.id]] if image.id in found else []
        if strongest := _strongest([*direct, *by_original.get(lineage.original(image.id), ())]):
            found[image.id] = strongest
    return found


def _on_a_copy(ban: Ban) -> Ban:
    return replace(ban, finding=ban.for_copies or ban.finding)


def _strongest(bans: Sequence[Ban]) -> Ban | None:
    """Return a block if there is one, as no setting lifts that, and otherwise the first."""
    return min(bans, key=lambda ban: ban.source != "block", default=None)
