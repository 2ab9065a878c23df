"""Finds which classes run a package or are exposed to an advisory: now, at an earlier time, or over a period.

It goes by what is deployed and, for the present and where a cluster is linked, by the nodes. A class that was
removed takes its history with it, so a report on the past lacks it.
"""

from __future__ import annotations

import asyncio
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import datetime

from nodeclass_provider.findings import Finding, NodeClassError
from nodeclass_provider.lifecycle.environment import EnvironmentData
from nodeclass_provider.lifecycle.first_fixed import first_fixed
from nodeclass_provider.lifecycle.turns import Turn, Window, all_turns, turn_at
from nodeclass_provider.manifest.class_state import ClassState
from nodeclass_provider.packages.advisories import Inventory, inventory_of
from nodeclass_provider.packages.difference import is_own_build
from nodeclass_provider.packages.queries import AdvisoryQuery, Answer, Query
from nodeclass_provider.packages.source import Contents, PackageSource
from nodeclass_provider.settings.families import release_order
from nodeclass_provider.settings.validation import dig
from nodeclass_provider.stored.images import ImageRecord
from nodeclass_provider.stored.snapshot import ClusterSnapshot

CONDITION = "package"
ADVISORY_CONDITION = "exposed"

Queries = Sequence[Query | AdvisoryQuery]
_ANSWERS: Mapping[str, Answer] = {"exposed": "yes", "fixed": "no", "unknown": "unknown"}


@dataclass(frozen=True)
class PackageMatch:
    """The answer to one query for one image. For an advisory, `yes` is exposed and `no` is fixed."""

    query: Query | AdvisoryQuery
    image: ImageRecord
    answer: Answer
    package: str | None
    version: str | None
    contents: Contents
    inventory: Inventory | None = None
    """What an advisory was judged by."""
    reason: str = ""
    is_deployed: bool = True
    """This is False for an image that only the class's manifest or its nodes have."""
    nodes: int | None = None
    """How many nodes run the image, or None if no cluster was read."""

    @property
    def gaps(self) -> list[Finding]:
        return list(filter(None, (self.contents.gap, self.inventory.gap if self.inventory else None)))


@dataclass(frozen=True)
class Period:
    """Successive turns of a class that have one answer, oldest first."""

    answer: Answer
    turns: Sequence[Turn]

    @property
    def span(self) -> Turn:
        return replace(self.turns[0], end=self.turns[-1].end)


@dataclass(frozen=True)
class Exposure:
    """The answers for all images of one class."""

    name: str
    matches: Sequence[PackageMatch]
    unknown_because: str = ""
    """Why the class may have other images than these."""
    first_fixed: str | None = None
    command: str | None = None
    """The command that moves the class to that release."""
    periods: Sequence[Period] = ()
    """Its past, oldest first, where that was asked for."""

    @property
    def answer(self) -> Answer:
        return _any_of([*(match.answer for match in self.matches), "unknown" if self.unknown_because else "no"])


@dataclass(frozen=True)
class Exposures:
    """The answers for all classes of one environment."""

    name: str
    classes: Sequence[Exposure] = ()
    context: str | None = None
    """Its cluster's kubeconfig context, if that was read. A report on the past has the linked one, which is not."""
    problems: Sequence[Finding] = ()
    """Why the environment was not read."""
    notices: Sequence[Finding] = ()


def _any_of(answers: Iterable[Answer]) -> Answer:
    given = set(answers)
    return "yes" if "yes" in given else "unknown" if "unknown" in given else "no"


async def _matches(images: Iterable[ImageRecord], queries: Queries, source: PackageSource) -> list[PackageMatch]:
    async def match(image: ImageRecord, query: Query | AdvisoryQuery) -> PackageMatch:
        if isinstance(query, Query):
            contents = await source.contents(image)
            answer, version = query.answer(contents)
            return PackageMatch(query, image, answer, query.package, version, contents)
        inventory = await inventory_of(image, source)
        found = inventory.verdict_on(query.text)
        answer = _ANSWERS[found.state]
        return PackageMatch(
            query, image, answer, found.package, found.version, inventory.contents, inventory, found.reason
        )

    return await asyncio.gather(*(match(image, query) for image in images for query in queries))


async def exposures(
    name: str,
    deployed: Mapping[str, ClassState],
    cluster: ClusterSnapshot | NodeClassError | None,
    queries: Queries,
    source: PackageSource,
) -> Exposures:
    """Answer the queries for every image that an environment's classes deploy or run."""
    snapshot = cluster if isinstance(cluster, ClusterSnapshot) else None
    failures = cluster.problems if isinstance(cluster, NodeClassError) else ()

    async def exposure(name: str, found: ClassState) -> Exposure:
        object_name = found.object_name
        claims = snapshot.claims_of(object_name) if snapshot and object_name else None
        nodes = Counter(claim.image_id for claim in claims or () if claim.image_id)
        current = found.current.ids.values()
        matches = [
            replace(each, is_deployed=each.image.id in current, nodes=None if claims is None else nodes[each.image.id])
            for each in await _matches(_images(found, snapshot, nodes), queries, source)
        ]
        return Exposure(name, matches, "its nodes were not read" if failures and object_name else "")

    classes = await asyncio.gather(*(exposure(*item) for item in sorted(deployed.items())))
    notices = [
        Finding.warning("", f"the cluster was not read: {problem.message}.", code=problem.code) for problem in failures
    ]
    return Exposures(name, classes, snapshot.context if snapshot else None, notices=notices)


async def exposures_at(data: EnvironmentData, moment: datetime, queries: Queries, source: PackageSource) -> Exposures:
    """Answer the queries for the images that were deployed at an earlier time."""
    classes = []
    for name, found in sorted(data.deployed.items()):
        turn = turn_at(found.history, found.history_cut_at, moment, data.now)
        if turn and turn.deployment:
            classes.append(Exposure(name, await _matches(turn.deployment.images.values(), queries, source)))
        elif turn:
            classes.append(Exposure(name, [], "its earlier history is missing"))
    return Exposures(data.name, classes)


async def exposures_during(data: EnvironmentData, window: Window, queries: Queries, source: PackageSource) -> Exposures:
    """Answer the queries for each turn in a window of time, and join the turns into periods."""

    async def exposure(name: str, found: ClassState) -> Exposure:
        matches: list[PackageMatch] = []
        periods: list[Period] = []
        turns = window.clipped(all_turns(found.history, found.history_cut_at, data.now))
        for turn in turns:
            answer: Answer = "unknown"
            if turn.deployment:
                matches += (own := await _matches(turn.deployment.images.values(), queries, source))
                answer = _any_of(match.answer for match in own)
            if periods and (periods[-1].answer, periods[-1].span.end) == (answer, turn.start):
                periods[-1] = Period(answer, [*periods[-1].turns, turn])
            else:
                periods.append(Period(answer, [turn]))
        is_cut = not all(turn.deployment for turn in turns)
        return Exposure(name, matches, "its earlier history is missing" if is_cut else "", periods=periods)

    classes = await asyncio.gather(*(exposure(*item) for item in sorted(data.deployed.items())))
    context = None if isinstance(data.link, NodeClassError) else data.link.context
    return Exposures(data.name, [each for each in classes if each.periods], context)


class FixFinder:
    """Adds each class's first fixed release. A fleet has few kinds of image, and each is searched once."""

    def __init__(self, queries: Queries, source: PackageSource) -> None:
        self._names = [query.text for query in queries if isinstance(query, AdvisoryQuery)]
        self._source = source
        self._lock = asyncio.Lock()
        self._found: dict[object, str | None] = {}

    async def with_fixes(self, found: Exposures, data: EnvironmentData) -> Exposures:
        if not self._names:
            return found
        return replace(found, classes=[await self._with_fix(each, data) for each in found.classes])

    async def _with_fix(self, found: Exposure, data: EnvironmentData) -> Exposure:
        images = list({match.image.name: match.image for match in found.matches if match.is_deployed}.values())
        key = (*((image.name, is_own_build(image)) for image in images), *(block.label for block in data.info.blocks))
        async with self._lock:
            if key not in self._found:
                self._found[key] = await first_fixed(images, self._names, self._source, data.info.blocks)
        if not (release := self._found[key]):
            return found
        return replace(found, first_fixed=release, command=_pin_command(data, found.name, release))


def _pin_command(data: EnvironmentData, name: str, release: str) -> str | None:
    """Return the command that pins a release, unless the class has got that far or has no alias to take it by."""
    deployed = data.deployed[name]
    if not deployed.current.release or release_order(deployed.current.release) >= release_order(release):
        return None
    record = deployed.record
    terms = dig(record.settings, "spec", "amiSelectorTerms") if record else None
    if isinstance(terms, list) and not any(dig(term, "alias") for term in terms):
        return None
    render = ["--render"] if data.deploy_branch else []
    return data.info.command("pin", record.name if record else name, "--release", release, *render)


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
