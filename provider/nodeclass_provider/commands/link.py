"""The options that link a command to a cluster."""

from __future__ import annotations

import functools
from collections.abc import Callable
from datetime import timedelta
from pathlib import Path
from typing import Any

import click

from nodeclass_provider.cluster.link import SNAPSHOT_AGE, ClusterLink
from nodeclass_provider.commands.options import duration_option, file_option, not_empty

Decorator = Callable[[Callable[..., Any]], Callable[..., Any]]

kubeconfig_option: Decorator = file_option("--kubeconfig", help="Default: $KUBECONFIG, or ~/.kube/config.")


def context_option(default: str) -> Decorator:
    help = f"The cluster's context in the kubeconfig. Default: {default}."
    return click.option("--context", metavar="NAME", callback=not_empty, help=help)


def link_options(*, snapshots: bool = True) -> Decorator:
    """The command gets them as `link`, which is false unless it has a context or a snapshot."""
    options = [context_option("the one that the stack is linked to"), kubeconfig_option]
    if snapshots:
        options += [
            file_option("--snapshot", help="Read what `rollout --save` wrote."),
            duration_option("--snapshot-age", SNAPSHOT_AGE, "An older snapshot tells nothing."),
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
                raise click.UsageError("--snapshot stands for the cluster, so give it or --context.")
            link = ClusterLink(context, kubeconfig, snapshot, snapshot_age)
            return command(link=link, **others)

        decorated: Callable[..., Any] = with_link
        for option in reversed(options):
            decorated = option(decorated)
        return decorated

    return decorate
