"""Keeps the architectures of a class on one build when its terms search for images.

A build is a set of images whose names differ by their architecture alone, as those of one AWS release do.
"""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import timedelta

from nodeclass_provider.findings import Finding, NodeClassError
from nodeclass_provider.settings.classes import SelectionSettings
from nodeclass_provider.settings.image_names import ARCHITECTURE_WORD
from nodeclass_provider.settings.terms import Term
from nodeclass_provider.stored.images import Image

FIELD = "spec.amiSelectorTerms"
_LONG_HELD_BACK = timedelta(days=30)


@dataclass(slots=True, eq=False)
class Match:
    """An image that a term found, with the reason why it cannot be used, if there is one."""

    image: Image
    term: Term
    found_by: str
    unfit: str | None = None
    """Why this is not the kind of image that the class wants."""
    rejection: Finding | None = None
    """Why an image of the right kind may not be used."""
    no_kubelet: bool = False


def in_step(
    winners: dict[str, Match], ranked: Sequence[Match], matches: Sequence[Match], settings: SelectionSettings
) -> dict[str, Match]:
    """Return winners of one build for all architectures, where their names show that they are built together.

    Raises an error if no build is usable for all, because one architecture's image is rejected.
    """
    images = [match.image for match in winners.values()]
    builds = {_build_key(image) for image in images}
    if len(builds) < 2 or not _is_one_series(images) or not all(match.term.is_search for match in winners.values()):
        return winners
    unusable = [
        match
        for match in matches
        if (match.rejection or match.image.state != "available")
        and (winner := winners.get(match.image.architecture))
        and _build_key(match.image) in builds - {_build_key(winner.image)}
    ]
    common = _common_build([match.image for match in ranked], images)
    # Names with a time in them can agree by chance, so an older pair alone is no evidence.
    if common and (unusable or any(image in images for image in common)):
        return {match.image.architecture: match for match in ranked if match.image in common}
    if unusable:
        why = unusable[0].rejection.message if unusable[0].rejection else unusable[0].unfit
        raise NodeClassError.of(
            FIELD,
            f"no one build is usable for every architecture: the best are {' and '.join(sorted(map(str, images)))}, "
            f"as {unusable[0].image} {why}",
            f"Publish a build for both. To run different builds, set {settings.waiving('mixed-builds')}.",
            code="mixed-builds",
            facts={"imageIds": sorted(image.id for image in images)},
        )
    return winners


def hold_back(
    best: Mapping[str, Match], taken: Mapping[str, Match], ranked: Sequence[Match], settings: SelectionSettings
) -> Finding:
    """Mark the newer images that were passed over to stay on one build, and return a finding that says so."""
    reason = "has no usable image of the same build for the other architecture"
    for name, winner in taken.items():
        for match in ranked[: ranked.index(winner)]:
            if match.image.architecture == name:
                match.rejection = Finding(FIELD, reason, "", code="mixed-builds")
    lead, name = max(
        (best[name].image.created - taken[name].image.created, name) for name in best if best[name].rejection
    )
    message = f"taking {taken[name].image.name}, since {best[name].image.name} {reason}."
    facts = {"passedOver": sorted(match.image.name for match in best.values() if match.rejection)}
    if lead > _LONG_HELD_BACK:
        message += f" If the two are no longer built together, set {settings.waiving('mixed-builds')}."
        return Finding.warning(FIELD, message, code="mixed-builds", facts=facts)
    return Finding.note("", message, code="stepped-back", facts=facts)


def _build_key(image: Image) -> tuple[str, ...]:
    """Return the words of an image's name without its architecture, which all images of a build share."""
    return tuple(re.findall(r"[a-z0-9]+", ARCHITECTURE_WORD.sub("", image.name.lower())))


def _is_one_series(images: Sequence[Image]) -> bool:
    """Return whether their names differ only by architecture and by numbers, dates or commits."""
    return len({_series(image) for image in images}) == 1


def _series(image: Image) -> tuple[str, ...]:
    """Return the words of an image's name with those that vary between builds masked."""
    return tuple(word if word.isalpha() else "#" for word in _build_key(image))


def _common_build(ranked: Sequence[Image], winners: Sequence[Image]) -> list[Image]:
    """Return the first complete build of the winners' series in `ranked`, or an empty list."""
    series = _series(winners[0])
    builds: dict[tuple[str, ...], dict[str, Image]] = {}
    for image in ranked:
        if _series(image) == series:
            build = builds.setdefault(_build_key(image), {})
            build.setdefault(image.architecture, image)
            if len(build) == len(winners):
                return list(build.values())
    return []
