"""Holds what the stacks of one command share: the `pulumi` runner, AWS clients and the time."""

from __future__ import annotations

import asyncio
import os
from collections.abc import AsyncIterator, Hashable
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from nodeclass_provider.adapters.once import cancel_and_wait
from nodeclass_provider.adapters.processes import watched_scratch
from nodeclass_provider.adapters.pulumi.branch import DeployBranches
from nodeclass_provider.adapters.pulumi.command import Pulumi
from nodeclass_provider.adapters.pulumi.project import Project
from nodeclass_provider.findings import NodeClassError
from nodeclass_provider.settings.validation import dig


@dataclass(frozen=True)
class Incident:
    """Says that the command is `rollback` or `block`, which go on with as little as they must have."""

    fetches: bool = True


@dataclass(frozen=True)
class Session:
    """What the stacks of one command share."""

    purpose: str
    """The command's name, which Pulumi Cloud shows in a stack's list of operations."""
    pulumi: Pulumi
    until: AsyncExitStack
    catalogues: dict[Hashable, Any] = field(default_factory=dict)
    now: datetime = field(default_factory=lambda: datetime.now(UTC))
    only_looks: bool = False
    """The command writes nothing, and reads many stacks."""
    incident: Incident | None = None
    branches: DeployBranches = field(default_factory=DeployBranches)
    _backends: dict[Path, asyncio.Future[Any]] = field(default_factory=dict)

    async def is_self_managed(self, project: Project) -> bool:
        """Return whether the project's backend is not Pulumi Cloud, which alone keeps config of its own."""
        url = os.environ.get("PULUMI_BACKEND_URL") or dig(project.settings, "backend", "url")
        if not url:
            if project.root not in self._backends:
                self._backends[project.root] = asyncio.ensure_future(
                    self.pulumi.read(project.root, None, "whoami", "--json")
                )
                self.until.push_async_callback(cancel_and_wait, self._backends[project.root])
            with suppress(NodeClassError):
                url = dig(await self._backends[project.root], "url")
        return str(url).startswith(("file://", "s3://", "gs://", "azblob://", "postgres://"))


@asynccontextmanager
async def open_session(
    purpose: str, *, only_looks: bool = False, incident: Incident | None = None
) -> AsyncIterator[Session]:
    async with AsyncExitStack() as until:
        scratch = until.enter_context(watched_scratch())
        branches = DeployBranches(fetches=bool(incident and incident.fetches))
        until.enter_context(branches.until)
        yield Session(purpose, Pulumi(scratch), until, only_looks=only_looks, incident=incident, branches=branches)
