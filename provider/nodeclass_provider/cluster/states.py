"""Decides whether each node is current, outdated or unknown, and from that the state of a class's roll-out."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from datetime import timedelta
from typing import Literal

from nodeclass_provider.cluster.disruption import NODE_TIMEOUT, PoolDisruption, disruption_of
from nodeclass_provider.cluster.drift_loop import drift_loops
from nodeclass_provider.cluster.failures import (
    being_deleted,
    block_findings,
    claim_failures,
    class_failures,
    launch_retries,
    rollback_obstacles,
)
from nodeclass_provider.cluster.in_place import updated_in_place
from nodeclass_provider.cluster.sync import differences, patch_notes
from nodeclass_provider.findings import Finding
from nodeclass_provider.manifest.class_state import ClassState
from nodeclass_provider.settings.blocks import Block
from nodeclass_provider.stored.snapshot import ClusterSnapshot, NodeClaim, SnapshotClass

State = Literal["unsynced", "failing", "blocked", "waiting", "progressing", "empty", "complete"]
NodeState = Literal["outdated", "unknown", "current"]


@dataclass(frozen=True)
class NodeStatus:
    """Whether one claim runs the image that it should."""

    claim: NodeClaim
    state: NodeState
    why_unknown: str | None
    class_images: frozenset[str] | None
    """The ids that the claim's image was compared with. It is None if they are unknown."""

    @property
    def class_name(self) -> str:
        return _class_name(self.claim)


def node_status(claim: NodeClaim, live: SnapshotClass | None, deployed: frozenset[str] | None = None) -> NodeStatus:
    """Compare a claim's image with those of its live class, or with the `deployed` ids if they are given.

    Only the image counts, so a current node may have drifted for another reason.
    """
    ids = deployed or _images_of(live) or None
    name = _class_name(claim)
    if claim.image_id is None:
        reason = "no image is recorded yet"
    elif ids is None:
        reason = f"Karpenter has resolved no image for {name!r}" if live else f"there is no EC2NodeClass {name!r}"
    elif claim.needs_other_image:
        return NodeStatus(claim, "outdated", None, ids)
    elif live and not deployed and _images_may_change(live):
        reason = f"Karpenter has not observed the latest change to {name!r}"
    else:
        return NodeStatus(claim, "current" if claim.image_id in ids else "outdated", None, ids)
    return NodeStatus(claim, "unknown", reason, ids)


def node_statuses(snapshot: ClusterSnapshot) -> list[NodeStatus]:
    """Compare every claim in the cluster with its live class."""
    classes = {live.name: live for live in snapshot.classes}
    return [node_status(claim, classes.get(claim.class_name or "")) for claim in snapshot.claims]


def unknown_warnings(statuses: Iterable[NodeStatus]) -> list[Finding]:
    """Return a warning for each reason why running instances are unknown. A claim that is launching gets none."""
    reasons = Counter(each.why_unknown for each in statuses if each.claim.image_id and each.why_unknown)
    return [
        Finding.warning(
            "",
            f"{reason}, so {number:,} of its NodeClaims cannot be judged current or outdated",
            code="claims-not-judged",
            facts={"count": number},
        )
        for reason, number in reasons.items()
    ]


@dataclass(frozen=True)
class Rollout:
    """How far one class's nodes have followed its images."""

    name: str
    object_name: str
    state: State
    current: int
    """How many nodes have not drifted, and run the class's images or are launching. They need not be Ready."""
    ready: int
    """How many of the current nodes are Ready."""
    outdated: int
    """How many nodes run another image, or have drifted for any reason."""
    pools: tuple[PoolDisruption, ...]
    findings: tuple[Finding, ...]
    reasons: Mapping[str, int]
    """How many of the outdated nodes have drifted for each of Karpenter's reasons."""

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
    """Return how far the cluster has come towards the expected class, and what holds it up.

    `name` is the class's name, if that differs from its object's. An `earlier` snapshot shows which claims have
    vanished since.
    """
    assert expected.object_name
    now, live = snapshot.taken_at, snapshot.live_class(expected.object_name)
    unsynced = list(differences(snapshot, expected, node_timeout))
    deployed = frozenset(expected.images.ids.values()) if unsynced and expected.images else None
    ids = deployed or _images_of(live)
    claims = snapshot.claims_of(expected.object_name)

    outdated, current, unknown = [], [], []
    for claim in claims:
        status = node_status(claim, live, deployed)
        if claim.drift or status.state == "outdated":
            outdated.append(claim)
        elif status.state == "unknown" and not _is_launching(claim):
            unknown.append(status)
        elif not claim.deleting:
            current.append(claim)
    ready = sum(claim.is_ready for claim in current)
    slots = [image.slot or "unknown" for image in live.images] if live and not unsynced else []
    disruption = disruption_of(snapshot, expected.object_name, outdated, node_timeout, slots)
    # Karpenter gives AMIDrift at its next check, unless the images have yet to reach it.
    reasons = [claim.drift or "AMIDrift" for claim in outdated if claim.drift or not unsynced]

    failures: list[Finding] = []
    if live and not unsynced:
        failures += class_failures(snapshot, live, earlier)
        failures += drift_loops(snapshot, live.name, expected.changed_at, earlier)
    elif live and live.deleting:
        failures.append(being_deleted(snapshot, live))
    # A node that drifted from the class's settings says nothing of the class as it is now: a rollback looks like that.
    suspects = [each for each in claims if _may_run(each, ids) and each.drift not in ("NodeClassDrift", "AMIDrift")]
    failures += claim_failures(suspects, now, node_timeout)
    blocked = list(block_findings(snapshot, expected, ids, blocks))
    failures = [each for each in blocked if each.is_error] + failures

    state: State
    findings: list[Finding] = [*unsynced, *failures]
    if unsynced:
        state = "unsynced"
    elif failures:
        state = "failing"
        # No rollback ends a drift loop, and the advice for one is the zero budget that this would warn of.
        if any(each.code != "drift-loop" for each in failures):
            findings += rollback_obstacles(current, disruption.pools, now, node_timeout)
    elif outdated:
        state = "progressing" if disruption.pace == "moving" else disruption.pace
    elif unknown or ready < len(current):
        state = "progressing"
    else:
        state = "complete" if current else "empty"
    if not unsynced:
        # The warning that a rollback will stall has named a failing class's used-up budgets.
        left_out = {"budget-used-up"} if state == "failing" else set()
        if any(each.code == "drift-loop" for each in failures):
            left_out |= {"budget-zero", "image-not-held-back"}  # Raising that budget would start the loop again.
        findings += [each for each in disruption.findings if each.code not in left_out]
    findings += [each for each in blocked if not each.is_error]
    findings += launch_retries(suspects, now, node_timeout)
    findings += updated_in_place(current, {image.id: image.name for image in live.images} if live else {})
    findings += unknown_warnings(unknown)
    findings += patch_notes(snapshot, expected)
    return Rollout(
        name or expected.object_name,
        expected.object_name,
        state,
        len(current),
        ready,
        len(outdated),
        disruption.pools,
        tuple(findings),
        count_reasons(reasons),
    )


def count_reasons(reasons: Iterable[str | None]) -> dict[str, int]:
    """Return how often each reason for drift is given, the most frequent first."""
    return dict(Counter(sorted(filter(None, reasons))).most_common())


def live_names(snapshot: ClusterSnapshot) -> list[str]:
    """Return the name of every class, and of any that is gone but still has nodes."""
    return sorted({each.name for each in snapshot.classes} | {c.class_name for c in snapshot.claims if c.class_name})


def conditions(rollouts: Iterable[Rollout]) -> set[str]:
    """Return the `--fail-on` conditions that these roll-outs meet."""
    held = set()
    for rollout in rollouts:
        if not rollout.is_done:
            held.add("incomplete")
        if rollout.state == "failing":
            held.add("failing")
    return held


def _class_name(claim: NodeClaim) -> str:
    return claim.class_name or claim.other_class or "unknown"


def _images_of(live: SnapshotClass | None) -> frozenset[str] | None:
    """Return the ids that a live class launches, or None if the cluster does not tell.

    Ids in the spec hold from the moment that they are applied, so they win over a status that is behind.
    """
    if live is None:
        return frozenset()
    if live.observed and live.images:
        return live.image_ids
    return frozenset(live.spec_ids) or live.image_ids or None


def _images_may_change(live: SnapshotClass) -> bool:
    """Return whether Karpenter has yet to say which of the class's images it launches, or that it launches others."""
    if live.observed:
        return False
    if not live.spec_ids:
        return True
    # Of two ids for one architecture only one is launched, and only the status tells which.
    has_status = live.ready is not None or bool(live.images)
    return has_status and set(live.spec_ids) > live.image_ids


def _is_launching(claim: NodeClaim) -> bool:
    """Return whether a claim has no instance yet. It will get one of the class's images."""
    return claim.image_id is None and not claim.has_started


def _may_run(claim: NodeClaim, ids: frozenset[str] | None) -> bool:
    """Return whether a claim runs one of these images, or will. Any claim may, if the ids are unknown."""
    return ids is None or claim.image_id in ids or _is_launching(claim)
