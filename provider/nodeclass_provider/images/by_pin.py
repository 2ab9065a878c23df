"""Looks up a pin's images by id, and checks that the pin still fits the class.

A pin wins over selectors, so no parameter is read and no term is searched.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

from nodeclass_provider.findings import Finding, NodeClassError, raise_if_any
from nodeclass_provider.images.bans import block_command
from nodeclass_provider.images.by_alias import builds_for, slot_of
from nodeclass_provider.images.catalogue import Catalogue
from nodeclass_provider.images.choice import Candidate, Choice, architecture_of
from nodeclass_provider.images.policy import about_image, exclusions, waiver_of
from nodeclass_provider.images.references import launchable_images
from nodeclass_provider.images.variants import is_of_variant, other_variants
from nodeclass_provider.settings.classes import SelectionSettings
from nodeclass_provider.settings.families import STANDARD, release_order
from nodeclass_provider.settings.image_names import read_name
from nodeclass_provider.settings.scalars import ARCHITECTURES
from nodeclass_provider.stored.images import Image
from nodeclass_provider.stored.pins import Pin, selectors_digest


async def choose_pinned(
    pin: Pin,
    settings: SelectionSettings,
    kubernetes: str | None,
    catalogue: Catalogue,
    *,
    repair: str,
    release_option: str = "",
) -> Choice:
    """Return a pin's images, or raise an error if it is stale or damaged, or an image cannot be used.

    `repair` tells the user how to make the pin again.
    """
    if changes := dict(_changes(pin, settings, await catalogue.region(), kubernetes)):
        hint = f"To choose images for the new settings, {repair}."
        alias = settings.spec.alias
        if release_option and alias and pin.release and alias.family.parse_release(pin.release):
            hint += f" Add {release_option} {pin.release} to stay on that release."
            if alias.release and release_order(alias.release) < release_order(pin.release):
                hint += f" The alias still names the older {alias.release}."
        message = f"was made for {'; and for '.join(changes.values())}"
        facts = {"changed": list(changes), "release": pin.release}
        raise NodeClassError.of("pin", message, hint, code="pin-stale", facts=facts)

    pin_anew = how_to_pin_anew(settings, repair, release_option)
    try:
        images = await launchable_images([image.id for image in pin.images.values()], catalogue)
    except NodeClassError as error:
        # A failed call is no reason to give up a pin.
        moving_on = f"To move to other images, {pin_anew}"
        found = (
            replace(p, hint=f"{p.hint} {moving_on}") if p.code == "image-unavailable" else p for p in error.problems
        )
        raise NodeClassError(*found).under("pin") from None
    chosen = {slot: Candidate(image, "pin", "pinned") for slot, image in zip(pin.images, images, strict=True)}
    choice = Choice(dict(sorted(chosen.items())))

    damaged = f"The pin is damaged. Restore it from git, or {pin_anew}"
    problems = [
        Finding("pin", message, damaged, code="pin-damaged") for message in _inconsistencies(pin, choice, settings)
    ]
    excluded = await exclusions(images, settings, catalogue)
    problems += [
        _excluded_error(image, excluded[image.id], settings, pin_anew) for image in images if image.id in excluded
    ]
    raise_if_any(problems or _alias_version_errors(choice, settings, kubernetes, repair))
    return choice


def how_to_pin_anew(settings: SelectionSettings, repair: str, release_option: str) -> str:
    """Return the end of a hint to make a new pin, which says so if that pin may have newer images than run now."""
    alias = settings.spec.alias
    if not release_option:  # This front's pins are not made from the terms.
        return f"{repair}."
    if alias and not alias.release:
        return f"{repair}. That takes the newest release, unless you add {release_option} RELEASE."
    return f"{repair}. That takes what the terms give now."


def _excluded_error(image: Image, rejection: Finding, settings: SelectionSettings, pin_anew: str) -> Finding:
    keep = "To keep it, take it out of exclude."
    if rejection.code == "blocked":
        block = next(each for each in settings.blocks if each.to_plain() == rejection.facts["block"])
        keep = f"Only `nodeclass unblock` lifts a block. To go back to earlier images, run `{block_command(block)}`."
    elif waiver := waiver_of(rejection):
        keep = f"To keep it, set {settings.waiving(waiver)}."
    message = f"the pinned image {image} {rejection.message}"
    return replace(about_image(image, rejection), message=message, hint=f"{keep} To choose others, {pin_anew}")


def _alias_version_errors(
    choice: Choice, settings: SelectionSettings, kubernetes: str | None, repair: str
) -> list[Finding]:
    """Return an error if, with `emit: alias`, the pin is for another Kubernetes version.

    Karpenter resolves a written alias for its own cluster, so it would launch images that nobody checked.
    """
    others = {read_name(image.name).kubernetes or kubernetes for image in choice.images} - {kubernetes}
    if settings.emit == "ids" or not others:
        return []
    message = f"has images for Kubernetes {others.pop()}, but with emit: alias Karpenter takes those for {kubernetes}"
    return [
        Finding(
            "pin", message, f"Use emit: ids, or {repair}.", code="pin-stale", facts={"changed": ["kubernetesVersion"]}
        )
    ]


def required_slots(settings: SelectionSettings) -> set[str]:
    """Return the slots for which a class must have an image."""
    if alias := settings.spec.alias:
        return {slot_of(build, settings) for build, needed in builds_for(settings, alias.family).items() if needed}
    return set(settings.architectures or ())


def _changes(pin: Pin, settings: SelectionSettings, region: str, kubernetes: str | None) -> Iterator[tuple[str, str]]:
    """Yield the name and a description of each setting that has changed since the pin was made."""
    made_for = pin.made_for
    if made_for.selectors not in (settings.selectors, selectors_digest(settings.selectors)):
        yield "selectors", f"the selectors `{made_for.selectors}`, which are now `{settings.selectors}`"
    if made_for.region != region:
        yield "region", f"{made_for.region}, but the region is now {region}"
    if made_for.kubernetes_version != kubernetes:
        was = made_for.kubernetes_version or "unset"
        yield "kubernetesVersion", f"Kubernetes {was}, which is now {kubernetes or 'unset'}"


def _inconsistencies(pin: Pin, choice: Choice, settings: SelectionSettings) -> Iterator[str]:
    """Yield each way in which the pin disagrees with EC2 or with the class.

    A reviewer reads a pin's names and release, so they must be those of its ids.
    """
    for slot, pinned in pin.images.items():
        image = choice.chosen[slot].image
        if image.name != pinned.name:
            yield f"says that {image.id} is named {pinned.name}, but EC2 says {image.name}"
        elif pinned.owner not in (None, image.owner):
            yield f"says that {image.id} belongs to {pinned.owner}, but EC2 says {image.owner}"
        elif not _belongs(image, slot, settings):
            yield f"has {image} under {slot!r}, where it does not belong"
    if pin.release != choice.release:
        yield f"says release {pin.release or 'none'}, but its images are of {choice.release or 'no one release'}"
    for slot in sorted(required_slots(settings) - pin.images.keys()):
        yield f"has no image for {slot}"
    if settings.emit == "ids":
        for image_id, reason in other_variants(choice.images, settings).items():
            yield f"has {image_id}, which {reason}"
        variants = {variant for image in choice.images if (variant := read_name(image.name).variant)}
        if len(variants) > 1 and not (settings.variant or settings.spec.alias):
            yield f"mixes the variants {' and '.join(sorted(variants))}"


def _belongs(image: Image, slot: str, settings: SelectionSettings) -> bool:
    if image.architecture not in (settings.architectures or ARCHITECTURES):
        return False
    if settings.emit == "ids":
        return slot == image.architecture
    variant = slot.partition("-")[2] or STANDARD
    return image.architecture == architecture_of(slot) and bool(is_of_variant(read_name(image.name), variant))
