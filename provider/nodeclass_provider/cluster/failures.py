"""Finds the signs that a class, or the nodes on some images, do not work."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import replace
from datetime import datetime, timedelta

from nodeclass_provider.cluster.disruption import PoolDisruption, is_stranded
from nodeclass_provider.findings import Finding
from nodeclass_provider.images.bans import ban_on, block_bans, block_command
from nodeclass_provider.manifest.class_state import ClassState
from nodeclass_provider.settings.blocks import Block
from nodeclass_provider.settings.scalars import show_duration
from nodeclass_provider.stored.images import ImageRecord
from nodeclass_provider.stored.snapshot import ClusterSnapshot, NodeClaim, SnapshotClass, is_true
from nodeclass_provider.text import count, some

_NOT_TRIED_YET = ("", "AwaitingReconciliation")
# Karpenter tries a launch again after these errors, which usually pass. It deletes the claim after five minutes of
# that, so waiting for --node-timeout would never see one that lasts.
_PASSING_ERRORS = ("RequestLimitExceeded", "InternalError", "LaunchTemplateNotFound")
_RETRY_TIME = timedelta(minutes=3)
# Karpenter deletes a claim that has not registered after 15 minutes. One last seen this old has met that end.
_ALMOST_TIMED_OUT = timedelta(minutes=14)
_ROLL_BACK = "If the image is the cause, run `nodeclass rollback`."
_READ_THE_CONSOLE = f"Read an instance's console output. {_ROLL_BACK}"


def class_failures(
    snapshot: ClusterSnapshot, live: SnapshotClass, earlier: ClusterSnapshot | None = None
) -> Iterator[Finding]:
    """Yield an error if the class is not ready, and for nodes of it that never joined the cluster."""
    if live.deleting:
        yield being_deleted(snapshot, live)
    elif live.ready and not is_true(live.ready):
        message = f"the class is not ready, so Karpenter launches no node from it ({live.ready.explanation})"
        hint = f"Read `kubectl describe ec2nodeclass {live.name}`."
        yield Finding("", message, hint, code="class-not-ready", facts={"reason": live.ready.reason})
    yield from _unhealthy_pools(snapshot, live.name)
    if earlier:
        yield from _vanished(snapshot, live, earlier)


def being_deleted(snapshot: ClusterSnapshot, live: SnapshotClass) -> Finding:
    """Return the error for a class that is being deleted, with what its finalizer waits for."""
    message = "the class is being deleted, so Karpenter launches no node from it"
    if claims := snapshot.claims_of(live.name):
        hint = f"It stays until its {count(len(claims), 'NodeClaim')} can go: move its NodePools to another class."
    else:
        hint = "It has no NodeClaim left. If it stays, read in Karpenter's log why its finalizer is not removed."
    return Finding("", message, hint, code="class-not-ready", facts={"reason": "Deleting"})


def launch_retries(claims: Iterable[NodeClaim], now: datetime, node_timeout: timedelta) -> Iterator[Finding]:
    """Yield a warning for each error after which Karpenter is still trying to launch claims."""
    names = defaultdict(list)
    for claim in claims:
        if claim.launched and not claim.deleting and _is_being_retried(claim, now, node_timeout):
            names[claim.launched.reason].append(claim.name)
    for reason, waiting in sorted(names.items()):
        message = (
            f"{some(waiting)}: the launch failed ({reason}), and Karpenter is trying again."
            f" That counts as a failure after {show_duration(min(_RETRY_TIME, node_timeout))}."
        )
        yield Finding.warning("", message, code="launch-failed", facts={"nodeClaims": waiting, "reason": reason})


def _is_being_retried(claim: NodeClaim, now: datetime, node_timeout: timedelta) -> bool:
    launched = claim.launched
    may_pass = launched is not None and launched.status == "Unknown" and launched.reason in _PASSING_ERRORS
    return may_pass and now - claim.created <= min(_RETRY_TIME, node_timeout)


def claim_failures(claims: Iterable[NodeClaim], now: datetime, node_timeout: timedelta) -> Iterator[Finding]:
    """Yield one error for each way in which claims have failed, which names all the claims that failed so."""
    groups: dict[tuple[str, object], tuple[Finding, list[NodeClaim]]] = {}
    for claim in claims:
        if failure := _failure_of(claim, now, node_timeout):
            _, members = groups.setdefault((failure.code, failure.facts["reason"]), (failure, []))
            members.append(claim)
    for failure, members in groups.values():
        images = sorted({claim.image_id for claim in members if claim.image_id})
        which = some(f"{claim.name} ({claim.node.name})" if claim.node else claim.name for claim in members)
        if images:
            which += f" on {some(images)}"
        facts = {
            "nodeClaims": [claim.name for claim in members],
            "nodes": [claim.node.name for claim in members if claim.node],
            "imageIds": images,
            **failure.facts,
        }
        yield replace(failure, message=f"{which}: {failure.message}", facts=facts)


def _failure_of(claim: NodeClaim, now: datetime, node_timeout: timedelta) -> Finding | None:
    """Return how a claim has failed, or None if it has not. The fact `reason` is Karpenter's, if it gives one."""
    if claim.deleting or claim.terminating:
        return None  # Every node stops being Ready on its way out.
    if claim.has_started:
        if claim.node is None or claim.node.ready:
            return None
        hint = f"Read `kubectl describe node`. {_ROLL_BACK}"
        return Finding("", "the node is not Ready", hint, code="node-not-ready", facts={"reason": None})

    if _is_being_retried(claim, now, node_timeout):
        return None
    launched = claim.launched
    if launched and not is_true(launched) and (launched.status == "False" or launched.reason not in _NOT_TRIED_YET):
        message, hint = (
            f"the launch failed ({launched.explanation})",
            "Read the events in `kubectl describe nodeclaim`.",
        )
        return Finding("", message, hint, code="launch-failed", facts={"reason": launched.reason or None})

    if now - claim.created <= node_timeout:
        return None
    message, reason = f"not initialized after {show_duration(node_timeout)}", None
    stages = (launched, claim.registered, claim.initialized)
    if stuck_at := next((stage for stage in stages if stage and not is_true(stage)), None):
        message += f" ({stuck_at.explanation})"
        reason = stuck_at.reason or None
    hint = f"Read `kubectl describe nodeclaim`, or raise --node-timeout. {_ROLL_BACK}"
    return Finding("", message, hint, code="node-not-initialized", facts={"reason": reason})


def _unhealthy_pools(snapshot: ClusterSnapshot, class_name: str) -> Iterator[Finding]:
    """Yield an error for each pool whose latest nodes never registered.

    Karpenter deletes such claims and tries again, so the pool's condition may be the only trace of them.
    """
    for pool in snapshot.pools:
        health = pool.registration
        if pool.class_name != class_name or not health or health.status != "False":
            continue
        joined = [c.registered.since for c in snapshot.claims if c.pool == pool.name and c.registered and c.node]
        if not any(time and health.since and time > health.since for time in joined):
            message = f"the latest nodes of the pool {pool.name} never joined the cluster ({health.explanation})"
            yield Finding("", message, _READ_THE_CONSOLE, code="nodes-never-joined", facts={"pool": pool.name})


def _vanished(snapshot: ClusterSnapshot, live: SnapshotClass, earlier: ClusterSnapshot) -> Iterator[Finding]:
    """Yield an error for claims that were about to time out in the earlier snapshot, and are gone now."""
    remaining = {claim.name for claim in snapshot.claims if claim.node or not claim.deleting}
    names = [
        claim.name
        for claim in earlier.claims_of(live.name)
        if claim.name not in remaining
        and claim.image_id in live.image_ids
        and not (is_true(claim.registered) or claim.has_started or claim.deleting)
        and earlier.taken_at - claim.created >= _ALMOST_TIMED_OUT
    ]
    if names:
        message = f"{some(names)} never joined the cluster, and Karpenter gave up"
        yield Finding("", message, _READ_THE_CONSOLE, code="nodes-never-joined", facts={"nodeClaims": names})


def rollback_obstacles(
    current: Sequence[NodeClaim], pools: Iterable[PoolDisruption], now: datetime, node_timeout: timedelta
) -> Iterator[Finding]:
    """Yield a warning for each thing that a rollback would not fix by itself."""
    for pool in pools:
        budget = pool.budget
        if budget and budget.is_used_up_by(len(budget.broken)):
            names = [claim.name for claim in budget.broken]
            message = (
                f"a rollback will stall: the pool {pool.name} may disrupt"
                f" {count(budget.allowed_when_open or 0, 'node')} at a time, and nodes that are not Ready use that up."
                f" After it, raise the budget or run `kubectl delete nodeclaim` on {some(names)}."
            )
            yield Finding.warning(
                "", message, code="rollback-will-stall", facts={"pool": pool.name, "nodeClaims": names}
            )
        elif budget and budget.total and budget.allowed_when_open == 0:
            message = f"a rollback will stall: the budgets of the pool {pool.name} allow no replacement. Raise them."
            yield Finding.warning("", message, code="rollback-will-stall", facts={"pool": pool.name, "nodeClaims": []})
    if names := [claim.name for claim in current if claim.node and is_stranded(claim, now, node_timeout)]:
        message = (
            f"a rollback will leave {some(names)} behind: Karpenter replaces no node that never initialized."
            " After it, delete each with `kubectl delete nodeclaim`."
        )
        yield Finding.warning("", message, code="claim-stranded", facts={"nodeClaims": names})


def block_findings(
    snapshot: ClusterSnapshot, expected: ClassState, target: Collection[str] | None, blocks: Sequence[Block]
) -> Iterator[Finding]:
    """Yield a problem for each block that the roll-out leads to, and a warning for each that it is leaving.

    `target` has the ids that it leads to. It is None where the cluster does not tell, and then no image is being left.
    """
    assert expected.object_name
    live, claims = snapshot.live_class(expected.object_name), snapshot.claims_of(expected.object_name)
    in_use = {claim.image_id for claim in claims if claim.image_id}
    if live:
        in_use.update(live.spec_ids or live.image_ids)
    if target is None:
        target = in_use

    covered: dict[Block, list[str]] = {}
    for image_id in sorted(in_use.union(target)):
        if block := _block_on(image_id, snapshot, expected, blocks):
            covered.setdefault(block, []).append(image_id)

    for block, ids in covered.items():
        running = [claim.name for claim in claims if claim.image_id in ids]
        facts = {"block": block.subject, "imageIds": ids, "nodeClaims": running}
        summary, nodes = f"{block.label} {block.verdict}", count(len(running), "node")
        if any(image_id in target for image_id in ids):
            hint = f"Run `{block_command(block)}` to move the pins, and then merge or deploy that."
            yield Finding("", f"{summary}, and the class is on it, with {nodes}", hint, code="blocked", facts=facts)
        else:
            yield Finding.warning(
                "", f"{summary}. The class is leaving it, with {nodes} to go.", code="blocked", facts=facts
            )


def _block_on(image_id: str, snapshot: ClusterSnapshot, expected: ClassState, blocks: Sequence[Block]) -> Block | None:
    """Return the block on an image, going by its id and by all that the history and the cluster say of it."""
    known = [
        (record, images.region)
        for images in expected.history
        for record in images.images.values()
        if record.id == image_id
    ]
    if not known:
        names = [image.name for live in snapshot.classes for image in live.images if image.id == image_id]
        known = [(ImageRecord(id=image_id, name=name), None) for name in names or [image_id]]
    # A record from state knows more than one from a manifest, which has no owner.
    record, region = max(known, key=lambda each: each[0].owner is not None)
    ban = ban_on(record, block_bans(blocks), region)
    return ban.block if ban else None
