"""Looking at a roll-out once, or until it ends."""

from __future__ import annotations

import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

from nodeclass_provider.adapters.kubernetes.api import ApiError, KubernetesCluster
from nodeclass_provider.cluster.disruption import NODE_TIMEOUT
from nodeclass_provider.cluster.link import ClusterLink, ClusterReader
from nodeclass_provider.cluster.reading import take_snapshot, with_workloads
from nodeclass_provider.cluster.states import Rollout, live_names, rollout_of
from nodeclass_provider.commands.operations.cluster import connect, read_cluster
from nodeclass_provider.findings import Finding, NodeClassError, raise_if_any, suggest
from nodeclass_provider.lifecycle.environment import EnvironmentData
from nodeclass_provider.manifest.class_state import ClassState
from nodeclass_provider.settings.blocks import Block
from nodeclass_provider.stored.snapshot import ClusterSnapshot

FIRST_PAUSE_SECONDS, LONGEST_PAUSE_SECONDS = 1.0, 15.0


@dataclass(frozen=True)
class RolloutQuery:
    expected: Mapping[str, ClassState]
    """By class. Empty for every live class."""
    node_timeout: timedelta = NODE_TIMEOUT
    whole: bool = False
    """Read all that a snapshot must hold, whether this answer needs it or not."""
    blocks: Sequence[Block] = ()


@dataclass(frozen=True)
class RolloutResult:
    picture: ClusterSnapshot
    rollouts: Sequence[Rollout]

    @property
    def has_ended(self) -> bool:
        return all(each.is_done for each in self.rollouts) or any(each.state == "failing" for each in self.rollouts)


def deployed_in(stack: EnvironmentData, names: Sequence[str]) -> dict[str, ClassState]:
    """The classes that are named, by their key or their object, or else all that the stack has deployed."""
    deployed = stack.deployed
    expected = {name: each for name, each in deployed.items() if each.object_name}
    if not expected:
        hint = f"Run `{stack.info.deploy_command}` first. For a class that a selection only feeds, leave --stack out."
        raise NodeClassError.of("", f"{stack.name} has deployed no class", hint, code="not-deployed")
    keys = {each.object_name: name for name, each in expected.items()} | {name: name for name in expected}
    raise_if_any(
        Finding("", f"{stack.name} has deployed no class {name!r}", suggest(name, expected), code="not-deployed")
        for name in names
        if name not in keys
    )
    return {keys[name]: expected[keys[name]] for name in names} or expected


def look(
    link: ClusterLink,
    question: RolloutQuery,
    now: datetime | None = None,
    connected: Callable[[], object] = lambda: None,
) -> RolloutResult:
    if link.snapshot:
        changes = [each.changed_at for each in question.expected.values() if each.changed_at]
        return _answer(read_cluster(link, now=now, deployed_at=max(changes, default=None)), question)
    with connect(link) as cluster:
        connected()
        return _ask(cluster, question, now or datetime.now(UTC))


def wait(
    link: ClusterLink,
    question: RolloutQuery,
    timeout: timedelta,
    tell: Callable[[RolloutResult | NodeClassError], None],
) -> RolloutResult:
    """The last answer. Raises if the link is wrong from the start, or is down when the time is up."""
    deadline, pause = time.monotonic() + timeout.total_seconds(), FIRST_PAUSE_SECONDS
    cluster: KubernetesCluster | None = None
    answer: RolloutResult | None = None
    try:
        while True:
            try:
                cluster = cluster or connect(link)
                answer = _ask(cluster, question, datetime.now(UTC), answer.picture if answer else None)
            except NodeClassError as error:
                # A server that restarts may deny and disown anything, so once it has answered, no error is final.
                may_pass = answer is not None or (isinstance(error, ApiError) and error.may_pass)
                if not may_pass or time.monotonic() >= deadline:
                    raise
                tell(error)
                if cluster:
                    cluster.close()
                cluster = None  # The next connection runs the credential command again.
            else:
                tell(answer)
                if answer.has_ended or time.monotonic() >= deadline:
                    return answer
            time.sleep(max(0, min(pause, deadline - time.monotonic())))
            pause = min(pause * 1.3, LONGEST_PAUSE_SECONDS)
    finally:
        if cluster:
            cluster.close()


def _ask(
    cluster: ClusterReader, question: RolloutQuery, now: datetime, earlier: ClusterSnapshot | None = None
) -> RolloutResult:
    answer = _answer(take_snapshot(cluster, now), question, earlier)
    if question.whole or any(each.outdated and each.state != "unsynced" for each in answer.rollouts):
        return _answer(with_workloads(answer.picture, cluster), question, earlier)
    return answer


def _answer(picture: ClusterSnapshot, question: RolloutQuery, earlier: ClusterSnapshot | None = None) -> RolloutResult:
    expected = question.expected or {name: ClassState(None, object_name=name) for name in live_names(picture)}
    if not expected:
        # Every one of no classes is complete, and that must not pass a gate on the wrong cluster.
        message = f"{picture.context} has no EC2NodeClass"
        raise NodeClassError.of("", message, "Check that this is the cluster that you meant.", code="no-live-classes")
    rollouts = [
        rollout_of(picture, each, question.node_timeout, name=name, earlier=earlier, blocks=question.blocks)
        for name, each in expected.items()
    ]
    return RolloutResult(picture, rollouts)
