"""How a stack is linked to its Kubernetes cluster, and all that the core may ask of that cluster."""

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
    """A context or a snapshot. With both, the snapshot is read, and must be of that context."""

    context: str | None = None
    kubeconfig: Path | None = None
    snapshot: Path | None = None
    snapshot_age: timedelta = SNAPSHOT_AGE

    def __bool__(self) -> bool:
        """A kubeconfig alone is no link: its current context is never taken for a stack's cluster."""
        return bool(self.context or self.snapshot)


class ClusterReader(Protocol):
    """A list is whole, or it raises `NodeClassError`: with the code `DENIED`, `NOT_SERVED` or another."""

    @property
    def context(self) -> str: ...

    def node_classes(self) -> Iterator[Resource]: ...

    def node_pools(self) -> Iterator[Resource]: ...

    def node_claims(self) -> Iterator[Resource]: ...

    def nodes(self) -> Iterator[Resource]: ...

    def disruption_budgets(self) -> Iterator[Resource]: ...

    def running_pods(self) -> Iterator[Resource]:
        """Those that have a node and have not finished."""
        ...
