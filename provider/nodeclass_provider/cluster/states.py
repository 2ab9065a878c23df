"""The state of one class's roll-out."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import timedelta
from typing import Literal

from nodeclass_provider.cluster.disruption import NODE_TIMEOUT, PoolDisruption, disruption_of
from nodeclass_provider.cluster.failures import block_findings, claim_failures, class_failures, rollback_obstacles
from nodeclass_provider.cluster.sync import differences
from nodeclass_provider.findings import Finding
from nodeclass_provider.manifest.class_state import ClassState
from nodeclass_provider.settings.blocks import Block
from nodeclass_provider.stored.snapshot import ClusterSnapshot, NodeClaim, SnapshotClass

State = Literal["unsynced", "failing", "blocked", "waiting", "progressing", "empty", "complete"]


@dataclass(frozen=True)
class Rollout:
    name: str
    object_name: str
    state: State
    current: int
    """Nodes on the class's images and not drifted, Ready or not."""
    ready: int
    """Of the current ones."""
    outdated: int
    pools: tuple[PoolDisruption, ...]
    findings: tuple[Finding, ...]

    @property
    def is_done(self) -> bool:
        return self.state in ("complete", "empty")


def rollout_of(
    snapshot: ClusterSnapshot,
    expected: ClassState,
    node_timeout: timedelta = NODE_TIMEOUT,
    *,
    name: str | None = None,
    earlier: ClusterSnapshot | None = None,
    blocks: Sequence[Block] = (),
) -> Rollout:
    """`name` is the class's, where that is not its object's. `earlier` shows claims that have vanished since."""
    assert expected.object_name
    now, live = snapshot.taken_at, snapshot.live_class(expected.object_name)
    unsynced = list(differences(snapshot, expected, node_timeout))
    ids = frozenset(expected.images.ids.values()) if unsynced and expected.images else _images_of(live)
    claims = snapshot.claims_of(expected.object_name)
    old = [claim for claim in claims if claim.drift or not _is_on(claim, ids)]
    current = [claim for claim in claims if not (claim.drift or claim.deleting) and _is_on(claim, ids)]
    ready = sum(claim.is_ready for claim in current)
    ahead = disruption_of(snapshot, expected.object_name, old, node_timeout)

    failures = list(class_failures(snapshot, live, earlier)) if live and not unsynced else []
    # A node that drifted from the class's settings says nothing of the class as it is now: a rollback looks like that.
    suspects = [claim for claim in claims if _is_on(claim, ids) and claim.drift not in ("NodeClassDrift", "AMIDrift")]
    failures += claim_failures(suspects, now, node_timeout)
    blocked = list(block_findings(snapshot, expected, ids, blocks))
    failures = [each for each in blocked if each.is_error] + failures

    state: State
    findings: list[Finding] = [*unsynced, *failures]
    if unsynced:
        state = "unsynced"
    elif failures:
        state = "failing"
        findings += rollback_obstacles(current, ahead.pools, now, node_timeout)
    elif old:
        state = "progressing" if ahead.pace == "moving" else ahead.pace
    else:
        state = "progressing" if ready < len(current) else "complete" if current else "empty"
    if not unsynced:
        # The warning that a rollback will stall has named a failing class's used-up budgets.
        findings += [each for each in ahead.findings if (state, each.code) != ("failing", "budget-used-up")]
    findings += [each for each in blocked if not each.is_error]
    return Rollout(
        name or expected.object_name,
        expected.object_name,
        state,
        len(current),
        ready,
        len(old),
        ahead.pools,
        tuple(findings),
    )


def live_names(snapshot: ClusterSnapshot) -> list[str]:
    """Every class, and any that is gone but still has nodes."""
    return sorted({each.name for each in snapshot.classes} | {c.class_name for c in snapshot.claims if c.class_name})


def conditions(rollouts: Iterable[Rollout]) -> set[str]:
    """The gates that hold."""
    held = set()
    for rollout in rollouts:
        if not rollout.is_done:
            held.add("incomplete")
        if rollout.state == "failing":
            held.add("failing")
    return held


def _images_of(live: SnapshotClass | None) -> frozenset[str] | None:
    """None where the cluster does not tell."""
    if live is None:
        return frozenset()
    return (live.image_ids if live.observed else None) or frozenset(live.spec_ids) or live.image_ids or None


def _is_on(claim: NodeClaim, ids: frozenset[str] | None) -> bool:
    """A claim that has not launched yet will get the class's images."""
    return ids is None or claim.image_id in ids or (claim.image_id is None and not claim.has_started)
