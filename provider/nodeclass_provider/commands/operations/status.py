"""`nodeclass status`. One stack that cannot be read hides no other."""

from __future__ import annotations

import asyncio
from collections.abc import Sequence
from dataclasses import replace

from nodeclass_provider.cluster.link import ClusterLink
from nodeclass_provider.commands.operations.environments import Unopened, Workplace
from nodeclass_provider.commands.operations.rollout import Question, look
from nodeclass_provider.commands.operations.writing import WritesManifests
from nodeclass_provider.findings import NodeClassError
from nodeclass_provider.lifecycle.environment import Environment
from nodeclass_provider.lifecycle.live import expected_of
from nodeclass_provider.lifecycle.reading import Reading
from nodeclass_provider.lifecycle.status import StackStatus, read_status


async def status(here: Workplace, stacks: Sequence[Environment | Unopened], *, clusters: bool) -> list[StackStatus]:
    """With `clusters`, those that they are linked to are read too."""

    async def of(environment: Environment | Unopened) -> StackStatus:
        if isinstance(environment, Unopened):
            return StackStatus(environment.name, [], environment.problems)
        found = await _status(here, environment)
        try:
            link = await environment.link() if clusters and found.classes else None
            found = replace(
                found, cluster=(link.context or str(link.snapshot and link.snapshot.name)) if link else None
            )
            return await _with_nodes(found, environment, link) if link else found
        except NodeClassError as error:
            return replace(found, problems=[*found.problems, *error.problems])

    return list(await asyncio.gather(*map(of, stacks)))


async def _with_nodes(found: StackStatus, environment: Environment, link: ClusterLink) -> StackStatus:
    deployed = await environment.deployed(with_settings=True)
    expected = {name: each for name, one in deployed.items() if (each := expected_of(one))}
    if not expected:
        return found
    answer = await asyncio.to_thread(look, link, Question(expected, blocks=environment.blocks))
    states = {rollout.name: rollout.state for rollout in answer.rollouts}
    return replace(found, classes=[replace(each, rollout=states.get(each.name)) for each in found.classes])


async def _status(here: Workplace, stack: Environment) -> StackStatus:
    try:
        found = await read_status(await _with_secrets_if_possible(here, stack))
        strays = await stack.strays() if isinstance(stack, WritesManifests) else []
        command = None if await stack.deploy_branch() else stack.deploy_command
        return replace(found, notices=[*found.notices, *strays], deploy_command=command)
    except NodeClassError as error:
        return StackStatus(stack.name, [], error.problems)


async def _with_secrets_if_possible(here: Workplace, stack: Environment) -> Reading:
    """Without the key, a class that has a secret is reported as unknown, and all else as usual."""
    try:
        return await Reading.of(stack, here.now, ask_program=False, with_settings=isinstance(stack, WritesManifests))
    except NodeClassError:
        return await Reading.of(stack, here.now, ask_program=False)
