"""Opening the link to a cluster."""

from __future__ import annotations

from datetime import UTC, datetime

from nodeclass_provider.adapters.kubernetes.api import KubernetesCluster
from nodeclass_provider.adapters.kubernetes.snapshot import load_snapshot
from nodeclass_provider.core.lifecycle.rollout.reading import take_picture, with_workloads
from nodeclass_provider.model.cluster import ClusterLink
from nodeclass_provider.model.findings import NodeClassError
from nodeclass_provider.model.picture import Picture


def connect(link: ClusterLink) -> KubernetesCluster:
    if not link.context:
        hint = "Pass --context, or set nodeclass:kubeContext. The kubeconfig's current context is never taken for it."
        raise NodeClassError.of("", "no cluster is linked", hint, code="cluster-not-linked")
    return KubernetesCluster(link.kubeconfig, link.context)


def read_cluster(link: ClusterLink, *, workloads: bool = True, now: datetime | None = None) -> Picture:
    """Raises where the link fails. Only what holds nodes up needs `workloads`, and they take longest to read."""
    now = now or datetime.now(UTC)
    if link.snapshot:
        return load_snapshot(link.snapshot, link.snapshot_age, now)
    with connect(link) as cluster:
        picture = take_picture(cluster, now)
        return with_workloads(picture, cluster) if workloads else picture
