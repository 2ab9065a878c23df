"""`nodeclass review --plan`: from a saved Terraform plan alone, with no credentials."""

from __future__ import annotations

import asyncio
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import cast

from nodeclass_provider.adapters.terraform.saved_plan import read_plan
from nodeclass_provider.cluster.link import ClusterLink
from nodeclass_provider.commands.operations.cluster import read_cluster
from nodeclass_provider.findings import NodeClassError
from nodeclass_provider.lifecycle.changes import Review
from nodeclass_provider.lifecycle.environment import Environment
from nodeclass_provider.lifecycle.live import last_change
from nodeclass_provider.lifecycle.reading import Reading, matched
from nodeclass_provider.lifecycle.review import review
from nodeclass_provider.stored.images import Image
from nodeclass_provider.stored.snapshot import Picture


async def review_plan(path: Path, link: ClusterLink, now: datetime) -> Review:
    deployed, declared = read_plan(path)
    names = matched(
        {name: found.side.object_name for name, found in deployed.items()},
        {name: found.record.object_name for name, found in declared.classes.items()},
    )
    renamed = {names[name]: found for name, found in deployed.items()}
    reading = Reading(cast(Environment, _WithoutAws(path.name)), declared, renamed, {}, now, asked_program=True)
    cluster: Picture | NodeClassError | None = None
    try:
        if link:
            cluster = await asyncio.to_thread(read_cluster, link, deployed_at=last_change(deployed.values()))
    except NodeClassError as error:
        cluster = error
    context = cluster.context if isinstance(cluster, Picture) else None
    problems = cluster.problems if isinstance(cluster, NodeClassError) else ()
    return Review(await review(reading, cluster), ["the plan"], context, problems)


@dataclass(frozen=True)
class _WithoutAws:
    """All that a review asks of an environment. An image that no record describes is unknown, and holds the gates."""

    name: str

    async def catalogue(self, record: object) -> _WithoutAws:
        return self

    async def images(self, ids: Sequence[str]) -> dict[str, Image]:
        return {}
