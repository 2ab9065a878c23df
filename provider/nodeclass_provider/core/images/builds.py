"""Builds: images whose names differ by their architecture alone, as those of one AWS release do."""

from __future__ import annotations

import re
from collections.abc import Sequence

from nodeclass_provider.model.catalogue import Image
from nodeclass_provider.model.image_names import ARCHITECTURE_WORD


def twin_key(image: Image) -> tuple[str, ...]:
    """The same for each architecture's image of one build, even where amd64 goes without saying."""
    return tuple(re.findall(r"[a-z0-9]+", ARCHITECTURE_WORD.sub("", image.name.lower())))


def is_one_series(images: Sequence[Image]) -> bool:
    """Whether their names differ only by architecture and by numbers, dates or commits."""
    return len({_series(image) for image in images}) == 1


def _series(image: Image) -> tuple[str, ...]:
    return tuple(word if word.isalpha() else "#" for word in twin_key(image))


def common_build(ranked: Sequence[Image], winners: Sequence[Image]) -> list[Image]:
    """The first build of the winners' series that is complete, going down `ranked`. Empty if none is."""
    series = _series(winners[0])
    builds: dict[tuple[str, ...], dict[str, Image]] = {}
    for image in ranked:
        if _series(image) == series:
            build = builds.setdefault(twin_key(image), {})
            build.setdefault(image.architecture, image)
            if len(build) == len(winners):
                return list(build.values())
    return []
