"""Opens the environments that a command names, and the clusters that they are linked to."""

from __future__ import annotations

import asyncio
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from pathlib import Path

from nodeclass_provider.adapters.pulumi.project import Project
from nodeclass_provider.adapters.pulumi.stack import PulumiStack, Session, open_session
from nodeclass_provider.model.cluster import ClusterLink
from nodeclass_provider.model.findings import NodeClassError
from nodeclass_provider.model.picture import Picture
from nodeclass_provider.operations.cluster import read_cluster


@dataclass(frozen=True, eq=False)
class Workplace:
    """The project that a command runs in, and its clock."""

    project: Project
    session: Session
    now: datetime

    def stack(self, name: str) -> PulumiStack:
        return PulumiStack(self.session, self.project, name)

    def stacks(self, names: Sequence[str]) -> list[PulumiStack]:
        return [self.stack(name) for name in dict.fromkeys(names)]

    async def all_stacks(self) -> list[PulumiStack]:
        if not (names := await self.session.stack_names(self.project)):
            hint = "Create one with `pulumi stack init`."
            raise NodeClassError.of("", "this project has no stacks", hint, code="no-such-stack")
        return self.stacks(names)


@asynccontextmanager
async def open_workplace(folder: Path, purpose: str) -> AsyncIterator[Workplace]:
    project = Project.find(folder)
    async with open_session(purpose) as session:
        yield Workplace(project, session, datetime.now(UTC))


async def link_of(stack: PulumiStack, given: ClusterLink) -> ClusterLink:
    return replace(given, context=given.context or await stack.kube_context())


async def picture_of(stack: PulumiStack, given: ClusterLink, *, workloads: bool) -> Picture | NodeClassError | None:
    """None where no cluster is linked. A link that fails is an answer too: it holds the gates."""
    if not (link := await link_of(stack, given)):
        return None
    try:
        return await asyncio.to_thread(read_cluster, link, workloads=workloads)
    except NodeClassError as error:
        return error
