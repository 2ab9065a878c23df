"""A promoted image against the target's own settings, which a pin would otherwise override without a word."""

from __future__ import annotations

from collections.abc import Sequence

from nodeclass_provider.findings import Finding, gather_all
from nodeclass_provider.images.by_terms import unmet_terms
from nodeclass_provider.images.choice import Choice
from nodeclass_provider.images.policy import objection_to
from nodeclass_provider.images.selection import Scope
from nodeclass_provider.settings.classes import SelectionSettings
from nodeclass_provider.settings.families import release_order
from nodeclass_provider.settings.image_names import read_name
from nodeclass_provider.settings.scalars import show_duration, show_time
from nodeclass_provider.stored.images import Image, ImageSet


async def against_target(
    choice: Choice, proved: Sequence[ImageSet], settings: SelectionSettings, scope: Scope, *, soaked: bool
) -> tuple[list[Finding], list[Finding]]:
    """Refusals, and what is only worth saying. `soaked` is whether a soak was asked for."""
    refusals, notices = [], []
    youngest = max(choice.images, key=lambda image: image.created)
    if settings.minimum_age and (qualifies := youngest.created + settings.minimum_age) > scope.now:
        message = f"{youngest} is younger than {show_duration(settings.minimum_age)}"
        hint, facts = f"It qualifies on {show_time(qualifies)}.", {"until": qualifies.isoformat()}
        refusals.append(Finding("minimumAge", message, hint, code="too-young", facts=facts))

    unmet = await gather_all(unmet_terms(image, settings, scope.catalogue) for image in choice.images)
    refusals += [
        Finding(
            "spec.amiSelectorTerms",
            f"do not select {image}: {'; '.join(why)}",
            "Tag the image, or change the terms.",
            code="terms-not-met",
        )
        for image, why in zip(choice.images, unmet, strict=True)
        if why
    ]

    ran = {image.name for each in proved for image in each.images.values()}
    if settings.spec.alias and (untried := [image.name for image in choice.images if image.name not in ran]):
        message = f"the source ran this release, but not these builds of it: {', '.join(untried)}"
        if soaked:
            hint = "Give the source the same Kubernetes version, variant and architectures."
            refusals.append(Finding("", message, hint, code="untried-build"))
        else:
            notices.append(Finding.warning("", f"{message}.", code="untried-build"))

    if named := await _named_otherwise(choice, settings, scope):
        message = f"{named} names other images than these. The pin wins over it."
        notices.append(Finding.note("spec.amiSelectorTerms", message, code="pin-overrides-terms"))
    return refusals, notices


async def _named_otherwise(choice: Choice, settings: SelectionSettings, scope: Scope) -> str:
    """Moving past an exact reference is what a promotion is for, so it is named and not refused."""
    terms, ids = settings.spec.ami_selector_terms, [image.id for image in choice.images]
    values = await scope.catalogue.parameters([term.ssm_parameter for term in terms if term.ssm_parameter])
    return " | ".join(
        str(term)
        for term in terms
        if (term.alias and term.alias.release not in (None, choice.release))
        or (term.id and term.id not in ids)
        or (term.ssm_parameter and not ((held := values.get(term.ssm_parameter)) and any(i in held.value for i in ids)))
    )


async def still_allowed(images: Sequence[Image], resolved: ImageSet, settings: SelectionSettings, scope: Scope) -> bool:
    """Whether a floating class could have taken these before its selectors moved on to `resolved`."""
    terms = settings.spec.ami_selector_terms
    if all(term.id or (term.alias and term.alias.release) for term in terms):
        return False
    if (alias := settings.spec.alias) and any(
        (facts.family, facts.kubernetes, image.owner)
        != (alias.family.name, resolved.kubelet_version, next(iter(resolved.images.values())).owner)
        or (facts.release and resolved.release and release_order(facts.release) > release_order(resolved.release))
        for image in images
        for facts in [read_name(image.name)]
    ):
        return False
    if any(all(objection_to(image, term, settings, scope.now) for term in terms) for image in images):
        return False
    return not any(await gather_all(unmet_terms(image, settings, scope.catalogue) for image in images))
