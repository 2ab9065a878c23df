"""Finds, in a class's own account and region, the images that stand for a set that was deployed before."""

from __future__ import annotations

from dataclasses import dataclass
from datetime import datetime

from nodeclass_provider.findings import Finding, NodeClassError, gather_all, raise_if_any
from nodeclass_provider.images.by_pin import required_slots
from nodeclass_provider.images.catalogue import Catalogue, Search, literal
from nodeclass_provider.images.choice import Candidate, Choice, architecture_of
from nodeclass_provider.images.details import records_for
from nodeclass_provider.images.references import launchable_images
from nodeclass_provider.images.selection import alias_resolver
from nodeclass_provider.images.variants import other_variants
from nodeclass_provider.settings.classes import SelectionSettings
from nodeclass_provider.settings.families import FAMILIES
from nodeclass_provider.settings.image_names import read_name
from nodeclass_provider.stored.images import Image, ImageRecord, ImageSet

MAY_COME = "mayCome"
"""This fact marks a `no-counterpart` that can end without anybody doing anything."""


async def choose_again(earlier: ImageSet, settings: SelectionSettings, catalogue: Catalogue) -> Choice:
    """Return the very same images as a choice, for a rollback."""
    slots = _slots_to_carry(earlier, settings, running=None)
    images = await launchable_images([earlier.images[slot].id for slot in slots], catalogue)
    chosen = {slot: Candidate(image, "history", "deployed before") for slot, image in zip(slots, images, strict=True)}
    return _of_this_variant(Choice(chosen), settings)


@dataclass(frozen=True)
class Counterparts:
    """Finds the target's images for a promotion: the same release, the same image, or a copy."""

    source: ImageSet
    settings: SelectionSettings
    kubernetes: str | None
    catalogue: Catalogue
    now: datetime

    async def choose(self, *, running: ImageSet | None) -> Choice:
        """Return the images that stand for the source's. `running` are those that the class has deployed."""
        families = (self.source.ami_family, self.settings.spec.family)
        if all(families) and families[0] != families[1]:
            message = f"is {families[1]} here, but {families[0]} in the source"
            hint = "Give both classes one family. Or name only the other classes, and pin this one by itself."
            raise NodeClassError.of("spec.amiFamily", message, hint, code="no-counterpart")
        if self.settings.spec.alias:
            return await self._by_release(running)
        slots = _slots_to_carry(self.source, self.settings, running)
        publishers = await self._publishers(running)
        found = await gather_all(self._counterpart(self.source.images[slot], slot, publishers) for slot in slots)
        return _of_this_variant(Choice(dict(zip(slots, found, strict=True))), self.settings)

    async def _by_release(self, running: ImageSet | None) -> Choice:
        resolver = alias_resolver(self.settings, self.kubernetes, self.catalogue, self.now)
        release = self.source.release
        named = {FAMILIES.get(read_name(image.name).family or "") for image in self.source.images.values()}
        if not release or named != {resolver.family}:
            raise NodeClassError.of(
                "spec.amiSelectorTerms",
                f"has an alias, but the source runs {self.source.label}, which is no {resolver.family.name} release",
                "Give both classes the same kind of term.",
                code="no-counterpart",
            )
        choice = await resolver.for_pin(release)
        offered = {image.architecture for image in choice.images}
        # AWS publishes a release's architectures one after another.
        _require(_running_architectures(running, self.settings) - offered, release, may_come=True)
        return choice

    async def _publishers(self, running: ImageSet | None) -> set[str]:
        """Return the accounts that the class takes images from: those that its terms name.

        Where the source's own publisher is unknown, the owners of the images that the class runs stand in for it.
        """
        owners = [term.owner for term in self.settings.spec.ami_selector_terms]
        if running and not all(image.owner for image in self.source.images.values()):
            described = running.described_by(await records_for([running], self.catalogue))
            owners += [image.owner for image in described.images.values()]
        return set(filter(None, owners))

    async def _counterpart(self, record: ImageRecord, slot: str, publishers: set[str]) -> Candidate:
        region = await self.catalogue.region()
        may_be_here = self.source.region in (None, region)
        if may_be_here and (image := (await self.catalogue.images([record.id])).get(record.id)):
            await launchable_images([image.id], self.catalogue)
            return Candidate(image, "id", "the same image")

        # Anyone can copy an image that they can see, and publish the copy. So only these owners count.
        owners = tuple(sorted(set(filter(None, ("self", record.owner, *publishers)))))
        pending: list[Image] = []
        for found_by, images in (
            ("copy lineage", await self._relatives(record, owners, region)),
            ("name and owner", await self._namesakes(record, region, publishers)),
        ):
            pending += [image for image in images if image.state == "pending"]
            usable = {i.id: i for i in images if i.state == "available" and i.architecture == architecture_of(slot)}
            best = [image for image in usable.values() if image.name == record.name] or list(usable.values())
            if len(best) == 1:
                return Candidate(best[0], found_by, f"stands for {record.id}")
            if best:
                message = f"several images in {region} are copies of {record.id}: {', '.join(sorted(map(str, best)))}"
                raise NodeClassError.of(
                    "", message, "Deregister all but one, or select it by id and pin that.", code="no-counterpart"
                )
        account = await self.catalogue.account()
        message = f"{record.id} ({record.name}) has no available copy in {region} for account {account}"
        if pending:
            hint = "Run this again once that copy is available."
            message += f", as {pending[0].id} is still pending"
            raise NodeClassError.of("", message, hint, code="no-counterpart", facts={MAY_COME: True})
        hint = f"Copy it to {region} and share it with that account. "
        hint += "If a third account owns the copy, name that account as owner in the term."
        raise NodeClassError.of("", message, hint, code="no-counterpart")

    async def _relatives(self, record: ImageRecord, owners: tuple[str, ...], region: str) -> list[Image]:
        """Return the image's copies, its original, and the other copies of its original.

        EC2 also gives a source to an image that was built from another. A build stays in its region, so only a link
        across regions, or one that kept the name, is taken for a copy.
        """
        relatives = await self._made_from(record.id, self.source.region, record.name, owners, region)
        if record.source_id and record.source_region and record.source_region != self.source.region:
            if record.source_region == region:
                relatives += (await self.catalogue.images([record.source_id])).values()
            relatives += await self._made_from(record.source_id, record.source_region, record.name, owners, region)
        return relatives

    async def _made_from(
        self, id_: str, origin: str | None, name: str, owners: tuple[str, ...], region: str
    ) -> list[Image]:
        children = await self.catalogue.search(Search((("source-image-id", id_),), owners))
        return [
            image for image in children if (origin or image.source_region or region) != region or image.name == name
        ]

    async def _namesakes(self, record: ImageRecord, region: str, publishers: set[str]) -> list[Image]:
        """Return the images in this region with the same name and a trusted owner."""
        # Amazon's own account differs by region. Another account's image of the same name is another image.
        owner = "amazon" if record.owner_alias == "amazon" else record.owner
        if not owner:
            return []  # Without an owner, nothing tells a copy from another image of that name.
        owners = tuple(sorted({owner, *publishers}))
        found = await self.catalogue.search(Search((("name", literal(record.name)),), owners))
        # An account has one image of a name in a region. A second one there is a rebuild, which the source never ran.
        return [image for image in found if (image.owner, region) != (record.owner, self.source.region or region)]


def _of_this_variant(choice: Choice, settings: SelectionSettings) -> Choice:
    """Return the choice, or raise an error if an image is of another variant than the class's."""
    if settings.emit == "ids":
        reasons = other_variants(choice.images, settings)
        raise_if_any(
            Finding(
                "variant",
                f"{image} {reasons[image.id]}",
                "Set the variant that these images were deployed with.",
                code="no-counterpart",
            )
            for image in choice.images
            if image.id in reasons
        )
    return choice


def _running_architectures(running: ImageSet | None, settings: SelectionSettings) -> set[str]:
    """Return the deployed architectures that must stay. Dropping one strands its nodes, so only `architectures` may."""
    return set(map(architecture_of, running.images)) if running and not settings.architectures else set()


def _require(missing: set[str], label: str, *, may_come: bool = False) -> None:
    hint = "If the class needs no such nodes, list only the others in architectures."
    facts = {MAY_COME: True} if may_come else {}
    messages = [f"this class needs an {slot} image, and {label} has none" for slot in sorted(missing)]
    raise_if_any(Finding("architectures", message, hint, code="no-counterpart", facts=facts) for message in messages)


def _slots_to_carry(source: ImageSet, settings: SelectionSettings, running: ImageSet | None) -> list[str]:
    """Return the source's slots that the class needs, or raise an error if one is missing."""
    needed = required_slots(settings) | _running_architectures(running, settings)
    _require(needed - source.images.keys(), source.label)
    wanted = settings.architectures
    return [
        slot
        for slot in sorted(source.images)
        if (not wanted or architecture_of(slot) in wanted) and (settings.emit == "alias" or "-" not in slot)
    ]
