"""Finds nodes that drift as soon as they launch, which Karpenter replaces without end."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Sequence
from datetime import datetime, timedelta

from nodeclass_provider.findings import Finding
from nodeclass_provider.stored.snapshot import ClusterSnapshot, NodeClaim
from nodeclass_provider.text import some

# These reasons mean that the images, the class or the pool have changed. A new node gets the changed ones.
_FROM_A_CHANGE = ("AMIDrift", "NodeClassDrift", "NodePoolDrifted")
# An edit of a pool explains only this one. Setting the zero budget that we advise must not hide any other.
_FROM_THE_POOL = "RequirementsDrifted"
# Karpenter checks a claim when it launches, and every five minutes after that.
_AT_LAUNCH, _BY_THE_NEXT_CHECK = timedelta(minutes=1), timedelta(minutes=6)
# It caches what it looks up, so a node that launches just after a change may still get the earlier settings.
_CACHED_FOR = timedelta(minutes=1)
_NEXT_STEPS = {
    "SecurityGroupDrift": "Find what changes the security groups of new instances, such as a firewall policy.",
    "SubnetDrift": "Check that subnetSelectorTerms always select the same subnets.",
    "RequirementsDrifted": "Compare the labels of a new NodeClaim with the requirements of its NodePool.",
}


def drift_loops(
    snapshot: ClusterSnapshot,
    class_name: str,
    deployed_at: datetime | None = None,
    earlier: ClusterSnapshot | None = None,
) -> Iterator[Finding]:
    """Yield an error for each reason for which a class's new nodes drift, although nothing has changed since.

    An `earlier` snapshot supplies the claims that have been replaced meanwhile.
    """
    claims = snapshot.claims_of(class_name)
    drifted = defaultdict(list)
    for claim in (*claims, *(earlier.claims_of(class_name) if earlier else ())):
        if claim.drift and claim.drifted_at and claim.drift not in _FROM_A_CHANGE:
            drifted[claim.drift].append(claim)
    for reason, alike in sorted(drifted.items()):
        looping = _looping(snapshot, class_name, reason, alike, deployed_at)
        if names := [claim.name for claim in looping]:
            message = (
                f"new nodes drift as soon as they launch, for {reason}, so Karpenter replaces them again and again:"
                f" {some(names)}"
            )
            step = _NEXT_STEPS.get(reason, "Read `kubectl describe nodeclaim` and Karpenter's log.")
            hint = f'{step} Meanwhile, a budget of "0" for the reason Drifted stops the replacements.'
            facts = {"reason": reason, "nodeClaims": names, "pools": sorted({claim.pool for claim in looping})}
            yield Finding("", message, hint, code="drift-loop", facts=facts)


def _looping(
    snapshot: ClusterSnapshot, class_name: str, reason: str, alike: Sequence[NodeClaim], deployed_at: datetime | None
) -> list[NodeClaim]:
    """Return the claims that are in a loop. `alike` are all that have drifted for this reason."""
    live, claims = snapshot.live_class(class_name), snapshot.claims_of(class_name)
    first_drift = min(claim.drifted_at for claim in alike if claim.drifted_at)
    # A node that had run for a while drifted because something changed, perhaps in AWS and not in the cluster.
    outside_change = max(
        (c.drifted_at for c in alike if c.drifted_at and _age_at_drift(c) > _BY_THE_NEXT_CHECK), default=None
    )
    newest_good = {c.pool: c.created for c in sorted(claims, key=lambda c: c.created) if c.has_started and not c.drift}

    looping = []
    for claim in claims:
        if claim.drift != reason or not claim.drifted_at or claim.deleting or _age_at_drift(claim) > _BY_THE_NEXT_CHECK:
            continue
        if claim.pool in newest_good and newest_good[claim.pool] > claim.drifted_at:
            continue  # A later node has not drifted: a change met a young node, or the cause is gone.
        pool = snapshot.pool(claim.pool)
        changes = [deployed_at, outside_change, live.changed if live else None]
        if pool and reason == _FROM_THE_POOL:
            changes.append(pool.changed)
        if any(change and change + _CACHED_FOR >= claim.created for change in changes):
            continue
        drifts_again = first_drift + _CACHED_FOR < claim.created
        pool_may_have_changed = pool is None and reason == _FROM_THE_POOL
        if drifts_again or (_age_at_drift(claim) <= _AT_LAUNCH and not pool_may_have_changed):
            looping.append(claim)
    return looping


def _age_at_drift(claim: NodeClaim) -> timedelta:
    """Return how long after its launch Karpenter marked a claim as drifted."""
    assert claim.drifted_at
    return claim.drifted_at - ((claim.launched and claim.launched.since) or claim.created)
