"""Builds: images whose names differ by their architecture alone, as those of one AWS release do."""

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

_LONG_HELD_BACK = timedelta(days=30)


def in_step(
    winners: dict[str, Match], ranked: Sequence[Match], matches: Sequence[Match], settings: SelectionSettings
) -> dict[str, Match]:
    """One build for every architecture, where the names show that they are built together."""
    images = [match.image for match in winners.values()]
    builds = {_twin_key(image) for image in images}
    if len(builds) < 2 or not _is_one_series(images) or not all(match.term.is_search for match in winners.values()):
        return winners
    barred = [
        match
        for match in matches
        if (match.objection or match.image.state != "available")
        and (winner := winners.get(match.image.architecture))
        and _twin_key(match.image) in builds - {_twin_key(winner.image)}
    ]
    common = _common_build([match.image for match in ranked], images)
    # Names with a time in them can agree by chance, so an older pair alone is no evidence.
    if common and (barred or any(image in images for image in common)):
        return {match.image.architecture: match for match in ranked if match.image in common}
    if barred:
        why = barred[0].objection.message if barred[0].objection else barred[0].unfit
        raise NodeClassError.of(
            FIELD,
            f"no one build is usable for every architecture: the best are {' and '.join(sorted(map(str, images)))}, "
            f"as {barred[0].image} {why}",
            f"Publish a build for both. To run different builds, set {settings.waiving('mixed-builds')}.",
            code="mixed-builds",
            facts={"imageIds": sorted(image.id for image in images)},
        )
    return winners


def hold_back(
    best: Mapping[str, Match], taken: Mapping[str, Match], ranked: Sequence[Match], settings: SelectionSettings
) -> Finding:
    """Marks the images that were passed over, and says so."""
    reason = "has no usable counterpart for the other architecture"
    for name, winner in taken.items():
        for match in ranked[: ranked.index(winner)]:
            if match.image.architecture == name:
                match.objection = Finding(FIELD, reason, "", code="mixed-builds")
    lead, name = max(
        (best[name].image.created - taken[name].image.created, name) for name in best if best[name].objection
    )
    message = f"taking {taken[name].image.name}, since {best[name].image.name} {reason}."
    facts = {"passedOver": sorted(match.image.name for match in best.values() if match.objection)}
    if lead > _LONG_HELD_BACK:
        message += f" If the two are no longer built together, set {settings.waiving('mixed-builds')}."
        return Finding.warning(FIELD, message, code="mixed-builds", facts=facts)
    return Finding.note("", message, code="stepped-back", facts=facts)


def _twin_key(image: Image) -> tuple[str, ...]:
    """The same for each architecture's image of one build, even where amd64 goes without saying."""
    return tuple(re.findall(r"[a-z0-9]+", ARCHITECTURE_WORD.sub("", image.name.lower())))


def _is_one_series(images: Sequence[Image]) -> bool:
    """Whether their names differ only by architecture and by numbers, dates or commits."""
    return len({_series(image) for image in images}) == 1


def _series(image: Image) -> tuple[str, ...]:
    return tuple(word if word.isalpha() else "#" for word in _twin_key(image))


def _common_build(ranked: Sequence[Image], winners: Sequence[Image]) -> list[Image]:
    """The first build of the winners' series that is complete, going down `ranked`. Empty if none is."""
    series = _series(winners[0])
    builds: dict[tuple[str, ...], dict[str, Image]] = {}
    for image in ranked:
        if _series(image) == series:
            build = builds.setdefault(_twin_key(image), {})
            build.setdefault(image.architecture, image)
            if len(build) == len(winners):
                return list(build.values())
    return []


FIELD = "spec.amiSelectorTerms"


@dataclass(slots=True, eq=False)
class Match:
    image: Image
    term: Term
    found_by: str
    unfit: str | None = None
    """Why this is not the kind of image that the class wants."""
    objection: Finding | None = None
    """Why an image of the right kind may not be used."""
    no_kubelet: bool = False
