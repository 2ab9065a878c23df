"""`nodeclass status`. One stack that cannot be read hides no other."""

from __future__ import annotations

import asyncio
from collections.abc import Sequence
from dataclasses import replace

from nodeclass_provider.cluster.link import ClusterLink
from nodeclass_provider.commands.operations.environments import CommandContext, UnreadEnvironment
from nodeclass_provider.commands.operations.rollout import RolloutQuery, look
from nodeclass_provider.findings import NodeClassError, or_raise
from nodeclass_provider.lifecycle.environment import Environment, EnvironmentData
from nodeclass_provider.lifecycle.status import StackStatus, read_status


async def status(
    here: CommandContext, stacks: Sequence[Environment | UnreadEnvironment], *, clusters: bool
) -> list[StackStatus]:
    """With `clusters`, those that they are linked to are read too."""

    async def of(environment: Environment | UnreadEnvironment) -> StackStatus:
        if isinstance(environment, UnreadEnvironment):
            return StackStatus(environment.name, [], environment.problems)
        try:
            data = await _with_secrets_if_possible(environment)
            found = await read_status(data)
        except NodeClassError as error:
            return StackStatus(environment.info.name, [], error.problems)
        command = None if data.deploy_branch else data.info.deploy_command
        found = replace(found, notices=[*found.notices, *data.notices], deploy_command=command)
        try:
            if not (link := or_raise(data.link) if clusters and found.classes else None):
                return found
            found = replace(found, cluster=link.context or str(link.snapshot and link.snapshot.name))
            return await _with_nodes(found, data, link)
        except NodeClassError as error:
            return replace(found, problems=[*found.problems, *error.problems])

    return list(await asyncio.gather(*map(of, stacks)))


async def _with_nodes(found: StackStatus, data: EnvironmentData, link: ClusterLink) -> StackStatus:
    expected = {name: each for name, each in data.deployed.items() if each.object_name}
    if not expected:
        return found
    answer = await asyncio.to_thread(look, link, RolloutQuery(expected, blocks=data.info.blocks))
    states = {rollout.name: rollout.state for rollout in answer.rollouts}
    return replace(found, classes=[replace(each, rollout=states.get(each.name)) for each in found.classes])


async def _with_secrets_if_possible(environment: Environment) -> EnvironmentData:
    """Without the key, a class that has a secret is reported as unknown, and all else as usual."""
    try:
        return await environment.read("config", decrypt=True)
    except NodeClassError:
        return await environment.read("config")
