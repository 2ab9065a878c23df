"""Keeps each class to one variant. Given ids, Karpenter tells images apart by architecture alone."""

from __future__ import annotations

from collections.abc import Sequence

from nodeclass_provider.findings import Finding, raise_if_any
from nodeclass_provider.settings.classes import SelectionSettings
from nodeclass_provider.settings.families import FAMILIES, STANDARD
from nodeclass_provider.settings.image_names import NameFacts, read_name
from nodeclass_provider.stored.images import Image


def is_of_variant(facts: NameFacts, wanted: str) -> bool | None:
    """Return whether an image is of the wanted variant, or None if its name does not tell."""
    if _denies_fips(facts, wanted):
        return False
    # The variant in a private name is only its accelerator, which rules neither FIPS nor an edition out.
    if facts.variant is None or (not facts.release and facts.variant == STANDARD and wanted in ("fips", "full")):
        return None
    family = FAMILIES.get(facts.family or "")
    plain = None if facts.release else wanted.removesuffix("-fips")
    return facts.variant in (wanted, plain, family and family.image_variant(wanted))


def _denies_fips(facts: NameFacts, wanted: str) -> bool:
    return wanted.endswith("fips") and facts.fips is False


def _wrong_variant(facts: NameFacts, wanted: str) -> str:
    if _denies_fips(facts, wanted):
        return f"is named as a non-FIPS image, not {wanted}"
    return f"is of the variant {facts.variant}, not {wanted}"


def other_variants(images: Sequence[Image], settings: SelectionSettings) -> dict[str, str]:
    """Return the ids of the images that are not of the class's `variant`, each with the reason."""
    if not (wanted := settings.variant or (settings.spec.alias and STANDARD)):
        return {}
    facts = {image.id: read_name(image.name) for image in images}
    verdicts = [(image, is_of_variant(facts[image.id], wanted)) for image in images]
    reasons = {image.id: _wrong_variant(facts[image.id], wanted) for image, fits in verdicts if fits is False}
    if wanted not in (STANDARD, "fips"):
        reasons |= _lacking_the_word(verdicts, wanted.removesuffix("-fips"))
    if wanted.endswith("fips"):
        # A published name that is still in the running is a FIPS one.
        named = [(image, facts[image.id]) for image in images if image.id not in reasons]
        reasons |= _lacking_the_word([(image, bool(f.release) or f.fips) for image, f in named], "fips")
    return reasons


def _lacking_the_word(verdicts: Sequence[tuple[Image, bool | None]], word: str) -> dict[str, str]:
    """Rule out images whose name lacks the word where other matches have it.

    Beside worker-gpu-7, a plain worker-8 is hardly a GPU image.
    """
    recognised = {image.architecture for image, fits in verdicts if fits}
    return {
        image.id: f"does not have {word} in its name, as other matches do"
        for image, fits in verdicts
        if fits is None and image.architecture in recognised
    }


def refuse_a_mix(images: Sequence[Image], settings: SelectionSettings) -> None:
    """Raise an error if a class without `variant` matches images of several variants."""
    if settings.variant:
        return
    named = [(image, read_name(image.name)) for image in sorted(images, key=lambda image: (image.created, image.id))]
    special = {image.architecture for image, facts in named if facts.variant not in (None, STANDARD)}
    newest = {
        facts.variant or STANDARD: image for image, facts in named if facts.variant or image.architecture in special
    }
    if len(newest) < 2:
        return
    examples = ", ".join(f"{image} is {variant}" for variant, image in sorted(newest.items()))
    cure = "Narrow the terms to one variant" if settings.karpenter_chooses else "Set variant"
    problems = [
        Finding(
            "spec.amiSelectorTerms",
            f"the terms mix variants: {examples}",
            f"Karpenter would put the newest on every instance type. {cure}, and give each its own class.",
            code="mixed-variants",
            facts={"variants": sorted(newest)},
        )
    ]
    if len(families := {facts.family for _, facts in named if facts.family}) > 1:
        message = f"the terms match images of several families: {', '.join(sorted(families))}"
        hint, found = "Narrow them to the family of this class.", {"families": sorted(families)}
        problems.append(Finding("spec.amiSelectorTerms", message, hint, code="mixed-families", facts=found))
    raise_if_any(problems)
