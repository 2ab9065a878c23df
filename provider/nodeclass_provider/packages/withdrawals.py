"""Whether AWS has withdrawn the release that some images belong to."""

from __future__ import annotations

import asyncio
from collections.abc import Iterable

from nodeclass_provider.findings import Finding
from nodeclass_provider.packages.source import PackageSource, Standing
from nodeclass_provider.settings.families import WITHDRAWN
from nodeclass_provider.settings.image_names import read_name
from nodeclass_provider.stored.images import ImageRecord

CONDITION = "withdrawn"


async def standings(images: Iterable[ImageRecord], source: PackageSource) -> dict[str, Standing]:
    """By release. A copy counts under any name that still holds AWS's, and one's own images have no release."""
    families = {facts.release: facts.family for image in images if (facts := read_name(image.name)).release}

    async def standing(release: str) -> Standing:
        if families[release] not in ("AL2", "AL2023"):
            return Standing(doubt=f"we read no notes for {families[release]}", is_asked=False)
        return Standing(withdrawn=True) if release in WITHDRAWN else await source.standing(release)

    releases = sorted(filter(None, families))
    return dict(zip(releases, await asyncio.gather(*map(standing, releases)), strict=True))


def doubt_about(release: str, standing: Standing) -> Finding:
    message = f"Whether AWS has withdrawn {release} is unknown: {standing.doubt}."
    return Finding.note("", message, code="withdrawal-unknown", facts={"release": release})
