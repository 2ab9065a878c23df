"""`nodeclass diff` and `nodeclass status --package`."""

from __future__ import annotations

import asyncio
from collections.abc import Sequence
from pathlib import Path

from nodeclass_provider.adapters.aws.catalogue import AwsCatalogue
from nodeclass_provider.adapters.aws.connection import Connection
from nodeclass_provider.adapters.feeds.source import Packages
from nodeclass_provider.adapters.files.fleet_file import find_fleet_path, read_fleet
from nodeclass_provider.cluster.link import ClusterLink
from nodeclass_provider.commands.operations.cluster import snapshot_of
from nodeclass_provider.commands.operations.environments import UnreadEnvironment
from nodeclass_provider.findings import Finding, NodeClassError
from nodeclass_provider.lifecycle.environment import Environment
from nodeclass_provider.lifecycle.exposure import Exposures, exposures
from nodeclass_provider.packages.difference import Difference, difference_of
from nodeclass_provider.packages.naming import ImageKind, images_named
from nodeclass_provider.packages.queries import Query
from nodeclass_provider.packages.source import PackageSource, withdrawals_of
from nodeclass_provider.settings.access import Access
from nodeclass_provider.stored.images import ImageRecord


def packages_near(folder: Path, *, within: Path | None = None) -> PackageSource:
    """Return a source with the package lists that the folder's fleet file names. Only `within` may be read."""
    path = find_fleet_path(folder)
    if not path or (within and not path.resolve().is_relative_to(within)):
        return Packages()
    file = read_fleet(path)
    return Packages([file.locate(each) for each in file.fleet.package_lists], within=within)


async def diff(
    old: str, new: str, kind: ImageKind, access: Access, source: PackageSource
) -> tuple[list[ImageRecord], Difference, list[Finding]]:
    """Only an id needs AWS."""
    images = await images_named([old, new], kind, AwsCatalogue(Connection(access)))
    found, releases = await asyncio.gather(difference_of(images[0], images[1], source), withdrawals_of(images, source))
    marks = [
        Finding.warning(
            "", f"AWS withdrew the release {release}.", code="withdrawn-release", facts={"release": release}
        )
        for release, standing in releases.items()
        if standing.withdrawn
    ]
    return images, found, [*marks, *found.gaps]


async def who_runs(
    environments: Sequence[Environment | UnreadEnvironment], queries: Sequence[Query], source: PackageSource
) -> list[Exposures]:
    """Needs neither the program nor AWS. One environment that cannot be read hides no other."""

    async def read(environment: Environment | UnreadEnvironment) -> Exposures:
        if isinstance(environment, UnreadEnvironment):
            return Exposures(environment.name, problems=environment.problems)
        try:
            deployed = (await environment.read("deployed")).deployed
            cluster = await snapshot_of(environment, ClusterLink(), workloads=False) if deployed else None
        except NodeClassError as error:
            return Exposures(environment.info.name, problems=error.problems)
        return await exposures(environment.info.name, deployed, cluster, queries, source)

    return list(await asyncio.gather(*map(read, environments)))
