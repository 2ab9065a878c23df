"""Tells, for a review, whether an environment's wave could take its new images now, by the rules of a promotion.

Only the rules that need no AWS are asked, so that a saved plan can be judged too.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from nodeclass_provider.findings import Finding, NodeClassError
from nodeclass_provider.lifecycle.changes import Change
from nodeclass_provider.lifecycle.environment import EnvironmentData
from nodeclass_provider.lifecycle.history import is_same_build, was_rolled_back
from nodeclass_provider.lifecycle.promotion_rules import Promotion, PromotionSource, untried_builds
from nodeclass_provider.lifecycle.waves import waits_of_every_class
from nodeclass_provider.stored.images import ImageSet

_UNKNOWN = Finding("", "its images are not known until the update", code="value-unknown")


def images_to_judge(change: Change, target: EnvironmentData) -> list[ImageSet | None]:
    """Return the sets of images that a change brings to a class, with None for one that is unknown.

    A rollback brings none. It needs no promotion, and goes through a hold.
    """
    deployed = target.deployed.get(change.name)

    def is_rollback(images: ImageSet) -> bool:
        if not deployed or was_rolled_back(images, deployed, None):
            return False
        return any(_has_all(turn, images) for turn in deployed.history)

    new = [
        after
        for _, before, after in change.image_pairs
        if not (before and _has_all(before, after)) and not is_rollback(after)
    ]
    return [*new, None] if change.new and not change.after else [*new]


def with_unpromoted(
    changes: Sequence[Change], target: EnvironmentData, promotion: Promotion | NodeClassError
) -> list[Change]:
    """Add to each change why its wave could not take it. `promotion` is an error if the waves could not be read."""

    def refusals(name: str, images: ImageSet | None) -> Sequence[Finding]:
        if isinstance(promotion, NodeClassError):
            return promotion.problems
        if found := waits_of_every_class(promotion):
            return found
        if not promotion.sources:  # The first wave may take any images.
            return []
        return _refusals(promotion.with_matched_classes(), name, images) if images else [_UNKNOWN]

    judged = []
    for change in changes:
        found = [each for images in images_to_judge(change, target) for each in refusals(change.name, images)]
        judged.append(replace(change, unpromoted=list(dict.fromkeys(found))))
    return judged


def _refusals(promotion: Promotion, name: str, images: ImageSet) -> list[Finding]:
    if not any(name in source.deployed for source in promotion.sources):
        # The wave before has no such class, so any class there that has run the images stands for it.
        sources = [_with_stand_in(promotion, source, name, images) for source in promotion.sources]
        if not any(name in source.deployed for source in sources):
            return [Finding("", f"no class of the wave before runs {images.label}", code="never-ran")]
        promotion = replace(promotion, sources=sources)
    promotion = promotion.for_class(name)
    first = promotion.sources[0]
    turns = [turn for turn in promotion.deployments_of(first.deployed[name]) if is_same_build(turn, images)]
    if not turns:
        return [Finding("", f"{first.name} does not run {images.label}", code="never-ran")]

    outcomes = []
    for turn in turns:  # A release may have run on several Kubernetes versions.
        candidate = promotion.with_candidate(name, turn)
        found = candidate.refusals("candidate")
        if images.release and promotion.options.min_soak:
            found += untried_builds(candidate, images)
        outcomes.append(promotion.not_allowed(found))
    return outcomes[0] if all(outcomes) else []


def _with_stand_in(promotion: Promotion, source: PromotionSource, name: str, images: ImageSet) -> PromotionSource:
    """Return the source with its first class that has run these images under `name`, if it has one."""
    for other, state in source.deployed.items():
        if any(is_same_build(turn, images) for turn in promotion.deployments_of(state)):
            return source.with_names({other: name})
    return source


def _has_all(held: ImageSet, images: ImageSet) -> bool:
    return set(images.ids.values()) <= set(held.ids.values())
