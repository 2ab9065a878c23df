"""Defines how a stack is linked to its Kubernetes cluster, and what may be read from that cluster."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from datetime import timedelta
from pathlib import Path
from typing import Any, Protocol

Resource = Mapping[str, Any]
"""A Kubernetes object as the API server sends it."""

DENIED = "cluster-denied"
NOT_SERVED = "karpenter-missing"
SNAPSHOT_AGE = timedelta(hours=1)


@dataclass(frozen=True)
class ClusterLink:
    """Names a cluster by a context or a snapshot. With both, the snapshot is read, and must be of that context."""

    context: str | None = None
    kubeconfig: Path | None = None
    snapshot: Path | None = None
    snapshot_age: timedelta = SNAPSHOT_AGE

    def __bool__(self) -> bool:
        """Return whether a cluster is named. A kubeconfig's current context is never taken for a stack's."""
        return bool(self.context or self.snapshot)


class ClusterReader(Protocol):
    """Lists a cluster's objects. Each list is complete, or raises a `NodeClassError` such as `DENIED`."""

    @property
    def context(self) -> str: ...

    def node_classes(self) -> Iterator[Resource]: ...

    def node_pools(self) -> Iterator[Resource]: ...

    def node_claims(self) -> Iterator[Resource]: ...

    def nodes(self) -> Iterator[Resource]: ...

    def disruption_budgets(self) -> Iterator[Resource]: ...

    def running_pods(self) -> Iterator[Resource]:
        """Yield the pods that have a node and have not finished."""
        ...

    def blocked_events(self) -> Iterator[Resource]:
        """Yield the `DisruptionBlocked` events of NodeClaims."""
        ...
