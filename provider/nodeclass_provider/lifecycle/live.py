"""A linked cluster's word on a review and on a promotion."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import replace
from datetime import datetime

from nodeclass_provider.cluster.evidence import evidence
from nodeclass_provider.findings import NodeClassError
from nodeclass_provider.lifecycle.promote import Testimony, Witness
from nodeclass_provider.manifest.class_state import ClassState
from nodeclass_provider.stored.images import Deployment
from nodeclass_provider.stored.snapshot import ClusterSnapshot


def last_change(classes: Iterable[ClassState]) -> datetime | None:
    """Return when the images or node settings of any of these classes last changed. Selections have no object."""
    return max((each.changed_at for each in classes if each.object_name and each.changed_at), default=None)


def witness(snapshot: ClusterSnapshot | NodeClassError) -> Witness:
    def testify(deployed: ClassState, entry: Deployment) -> Testimony:
        if not deployed.object_name:
            return Testimony()
        if isinstance(snapshot, NodeClassError):
            return Testimony(
                [
                    replace(p, message=f"its cluster was not read: {p.message} [{p.code}]", code="cluster-unread")
                    for p in snapshot.problems
                ]
            )
        found = evidence(snapshot, deployed, entry)
        return Testimony(found.refusals, found.notices, found.until - found.since if found.since else None)

    return testify
