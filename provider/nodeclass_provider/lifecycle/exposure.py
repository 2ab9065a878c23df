"""Finds which classes run a package, by what is deployed and, where a cluster is linked, by their nodes."""

from __future__ import annotations

import asyncio
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from nodeclass_provider.findings import Finding, NodeClassError
from nodeclass_provider.manifest.class_state import ClassState
from nodeclass_provider.packages.queries import Answer, Query
from nodeclass_provider.packages.source import Contents, PackageSource
from nodeclass_provider.stored.images import ImageRecord
from nodeclass_provider.stored.snapshot import ClusterSnapshot

CONDITION = "package"


@dataclass(frozen=True)
class PackageMatch:
    """The answer to one query for one image."""

    query: Query
    image: ImageRecord
    answer: Answer
    version: str | None
    contents: Contents
    is_deployed: bool
    """This is False for an image that only the class's manifest or its nodes have."""
    nodes: int | None
    """How many nodes run the image, or None if no cluster was read."""


@dataclass(frozen=True)
class Exposure:
    """The answers for all images of one class."""

    name: str
    matches: Sequence[PackageMatch]
    is_cluster_unread: bool = False
    """Whether reading its cluster failed, so that nodes may still run earlier images."""

    @property
    def answer(self) -> Answer:
        answers = {match.answer for match in self.matches}
        if "yes" in answers:
            return "yes"
        return "unknown" if "unknown" in answers or self.is_cluster_unread else "no"


@dataclass(frozen=True)
class Exposures:
    """The answers for all classes of one environment."""

    name: str
    classes: Sequence[Exposure] = ()
    context: str | None = None
    """Its cluster's kubeconfig context, if that was read."""
    problems: Sequence[Finding] = ()
    """Why the environment was not read."""
    notices: Sequence[Finding] = ()


async def exposures(
    name: str,
    deployed: Mapping[str, ClassState],
    cluster: ClusterSnapshot | NodeClassError | None,
    queries: Sequence[Query],
    source: PackageSource,
) -> Exposures:
    """Answer the queries for every image that an environment's classes deploy or run."""
    snapshot = cluster if isinstance(cluster, ClusterSnapshot) else None
    failures = cluster.problems if isinstance(cluster, NodeClassError) else ()

    async def exposure(name: str, found: ClassState) -> Exposure:
        object_name = found.object_name
        claims = snapshot.claims_of(object_name) if snapshot and object_name else None
        nodes = Counter(claim.image_id for claim in claims or () if claim.image_id)
        images = _images(found, snapshot, nodes)
        package_lists = await asyncio.gather(*map(source.contents, images))
        current = found.current.ids.values()
        matches = []
        for image, contents in zip(images, package_lists, strict=True):
            count = None if claims is None else nodes[image.id]
            for query in queries:
                answer, version = query.answer(contents)
                matches.append(PackageMatch(query, image, answer, version, contents, image.id in current, count))
        return Exposure(name, matches, bool(failures and object_name))

    classes = await asyncio.gather(*(exposure(*item) for item in sorted(deployed.items())))
    notices = [
        Finding.warning("", f"the cluster was not read: {problem.message}.", code=problem.code) for problem in failures
    ]
    return Exposures(name, classes, snapshot.context if snapshot else None, notices=notices)


def _images(deployed: ClassState, snapshot: ClusterSnapshot | None, nodes: Mapping[str, int]) -> list[ImageRecord]:
    """Return the images that are deployed, that the file or the live class would launch, and that nodes run."""
    file = deployed.file.images if deployed.file and not deployed.is_merged else None
    live = snapshot.live_class(deployed.object_name) if snapshot and deployed.object_name else None
    held = [
        *deployed.current.images.values(),
        *(file.images.values() if file else ()),
        *(ImageRecord(id=image.id, name=image.name or image.id) for image in (live.images if live else ())),
    ]
    known = {image.id: image for image in held}
    known |= {image.id: image for entry in reversed(deployed.history) for image in entry.images.values()}
    ids = dict.fromkeys([*(image.id for image in held), *nodes])
    return [known.get(image_id) or ImageRecord(id=image_id, name=image_id) for image_id in ids]
