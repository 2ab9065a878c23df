"""Links a command to a cluster: the options, and reading the cluster or a snapshot of it."""

from __future__ import annotations

import asyncio
import functools
from collections.abc import Callable
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any

import click

from nodeclass_provider.adapters.kubernetes.api import KubernetesCluster
from nodeclass_provider.adapters.kubernetes.snapshot import check_context, check_taken_since, load_snapshot
from nodeclass_provider.cluster.link import SNAPSHOT_AGE, ClusterLink
from nodeclass_provider.cluster.reading import take_snapshot, with_workloads
from nodeclass_provider.commands.options import duration_option, file_option, not_empty
from nodeclass_provider.findings import NodeClassError, or_error, or_raise
from nodeclass_provider.lifecycle.environment import Environment, EnvironmentData
from nodeclass_provider.lifecycle.history import last_change
from nodeclass_provider.stored.snapshot import ClusterSnapshot

Decorator = Callable[[Callable[..., Any]], Callable[..., Any]]

kubeconfig_option: Decorator = file_option(
    "--kubeconfig", help="The kubeconfig. Default: $KUBECONFIG, or ~/.kube/config."
)


def context_option(default: str) -> Decorator:
    help = f"The cluster's context in the kubeconfig. Default: {default}."
    return click.option("--context", metavar="NAME", callback=not_empty, help=help)


def link_options(*, snapshots: bool = True) -> Decorator:
    """Add the options that name a cluster. The command gets one `link`, which is false if they name none."""
    options = [context_option("the stack's nodeclass:kubeContext, or the fleet file's"), kubeconfig_option]
    if snapshots:
        options += [
            file_option("--snapshot", help="Read the cluster from a file that `rollout --save` wrote."),
            duration_option("--snapshot-age", SNAPSHOT_AGE, "Refuse an older snapshot."),
        ]

    def decorate(command: Callable[..., Any]) -> Callable[..., Any]:
        @functools.wraps(command)
        def with_link(
            *,
            context: str | None,
            kubeconfig: Path | None,
            snapshot: Path | None = None,
            snapshot_age: timedelta = SNAPSHOT_AGE,
            **others: Any,
        ) -> Any:
            if context and snapshot:
                raise click.UsageError("Give --snapshot or --context, not both.")
            link = ClusterLink(context, kubeconfig, snapshot, snapshot_age)
            return command(link=link, **others)

        decorated: Callable[..., Any] = with_link
        for option in reversed(options):
            decorated = option(decorated)
        return decorated

    return decorate


def connect(link: ClusterLink) -> KubernetesCluster:
    """Open the link's context in the kubeconfig."""
    if not link.context:
        hint = "Pass --context, or set nodeclass:kubeContext. The kubeconfig's current context is never used."
        raise NodeClassError.of("", "no cluster is linked", hint, code="cluster-not-linked")
    return KubernetesCluster(link.kubeconfig, link.context)


def read_cluster(
    link: ClusterLink, *, workloads: bool = True, now: datetime | None = None, deployed_at: datetime | None = None
) -> ClusterSnapshot:
    """Read the cluster or its snapshot, and raise where the link fails.

    Only what holds nodes up needs `workloads`, and they take longest to read. A snapshot from before `deployed_at` is
    refused.
    """
    now = now or datetime.now(UTC)
    if link.snapshot:
        snapshot = load_snapshot(link.snapshot, link.snapshot_age, now)
        if link.context:
            check_context(snapshot, link.snapshot, link.context)
        if deployed_at:
            check_taken_since(snapshot, link.snapshot, deployed_at)
        return snapshot
    with connect(link) as cluster:
        snapshot = take_snapshot(cluster, now)
        return with_workloads(snapshot, cluster) if workloads else snapshot


def link_of(data: EnvironmentData, given: ClusterLink) -> ClusterLink:
    """Return the link to use. The options win over the fleet file, and that over the stack's config.

    A snapshot from the options keeps the environment's context, so that it can be checked against that.
    """
    if given.context:
        return given
    own = or_raise(data.link)
    return replace(given, context=own.context, snapshot=given.snapshot or own.snapshot)


async def snapshot_of(
    environment: Environment, given: ClusterLink, *, workloads: bool
) -> ClusterSnapshot | NodeClassError | None:
    """Read the environment's cluster, or return None if it has none.

    The error of a link that fails is returned and not raised, as it holds the gates of a report that goes on.
    """
    data = await environment.read("deployed")
    if not (link := link_of(data, given)):
        return None
    deployed_at = last_change(data.deployed.values()) if link.snapshot else None
    return await or_error(asyncio.to_thread(read_cluster, link, workloads=workloads, deployed_at=deployed_at))
