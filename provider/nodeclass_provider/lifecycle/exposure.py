"""Which classes run a package: by what is deployed, and by their nodes where a cluster is linked."""

from __future__ import annotations

import asyncio
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from nodeclass_provider.findings import Finding, NodeClassError
from nodeclass_provider.lifecycle.environment import Deployed
from nodeclass_provider.packages.queries import Answer, Query
from nodeclass_provider.packages.source import Contents, PackageSource
from nodeclass_provider.stored.images import ImageRecord
from nodeclass_provider.stored.snapshot import Picture

CONDITION = "package"


@dataclass(frozen=True)
class Sighting:
    """One query, put to one image."""

    query: Query
    image: ImageRecord
    answer: Answer
    version: str | None
    contents: Contents
    is_deployed: bool
    """False for an image that only the class's manifest or its nodes have."""
    nodes: int | None
    """None where no cluster was read."""


@dataclass(frozen=True)
class Exposure:
    name: str
    sightings: Sequence[Sighting]
    is_cluster_unread: bool = False
    """Its link failed, so nodes may still run earlier images."""

    @property
    def answer(self) -> Answer:
        answers = {sighting.answer for sighting in self.sightings}
        return "yes" if "yes" in answers else "unknown" if "unknown" in answers or self.is_cluster_unread else "no"


@dataclass(frozen=True)
class Exposures:
    """Of one environment."""

    name: str
    classes: Sequence[Exposure] = ()
    context: str | None = None
    """That of its cluster, if it was read."""
    problems: Sequence[Finding] = ()
    """Why the environment was not read."""
    notices: Sequence[Finding] = ()


async def exposures(
    name: str,
    deployed: Mapping[str, Deployed],
    cluster: Picture | NodeClassError | None,
    queries: Sequence[Query],
    source: PackageSource,
) -> Exposures:
    picture = cluster if isinstance(cluster, Picture) else None
    failures = cluster.problems if isinstance(cluster, NodeClassError) else ()

    async def exposure(name: str, found: Deployed) -> Exposure:
        object_name = found.side.object_name
        claims = picture.claims_of(object_name) if picture and object_name else None
        nodes = Counter(claim.image_id for claim in claims or () if claim.image_id)
        images = _images(found, picture, nodes)
        inside = await asyncio.gather(*map(source.contents, images))
        current = found.current.ids.values()
        sightings = [
            Sighting(query, image, *query.answer(contents), contents, image.id in current, count)
            for image, contents in zip(images, inside, strict=True)
            for count in [None if claims is None else nodes[image.id]]
            for query in queries
        ]
        return Exposure(name, sightings, bool(failures and object_name))

    classes = await asyncio.gather(*(exposure(*item) for item in sorted(deployed.items())))
    notices = [
        Finding.warning("", f"the cluster was not read: {problem.message}.", code=problem.code) for problem in failures
    ]
    return Exposures(name, classes, picture.context if picture else None, notices=notices)


def _images(deployed: Deployed, picture: Picture | None, nodes: Mapping[str, int]) -> list[ImageRecord]:
    """Those that are deployed, those that the file or the live class would launch, and those that nodes have."""
    file = deployed.file.images if deployed.file and not deployed.is_merged else None
    live = picture.live_class(deployed.side.object_name or "") if picture else None
    held = [
        *deployed.current.images.values(),
        *(file.images.values() if file else ()),
        *(ImageRecord(id=image.id, name=image.name or image.id, owner="") for image in (live.images if live else ())),
    ]
    known = {image.id: image for image in held}
    known |= {image.id: image for entry in reversed(deployed.history) for image in entry.images.values()}
    ids = dict.fromkeys([*(image.id for image in held), *nodes])
    return [known.get(image_id) or ImageRecord(id=image_id, name=image_id, owner="") for image_id in ids]
