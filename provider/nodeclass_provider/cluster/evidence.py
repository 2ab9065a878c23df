"""Finds what a cluster shows of images that are to be promoted from it."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, replace
from datetime import datetime, timedelta

from nodeclass_provider.cluster.disruption import NODE_TIMEOUT
from nodeclass_provider.cluster.failures import claim_failures
from nodeclass_provider.cluster.in_place import updated_in_place
from nodeclass_provider.cluster.states import rollout_of
from nodeclass_provider.findings import Finding
from nodeclass_provider.manifest.class_state import ClassState
from nodeclass_provider.stored.images import Deployment
from nodeclass_provider.stored.snapshot import ClusterSnapshot, NodeClaim, is_true

# Karpenter writes a claim's condition and its pool's one after the other.
_SAME_MOMENT = timedelta(seconds=5)


@dataclass(frozen=True)
class RolloutEvidence:
    """What a cluster shows for or against promoting a set of images."""

    refusals: tuple[Finding, ...]
    """The reasons not to promote: at most one each of `unsynced`, `failing` and `no-ready-node`."""
    since: datetime | None
    """The earliest time at which the cluster shows a node on these images, but never before their deployment.

    It is None unless a Ready node runs them now.
    """
    until: datetime
    """When the cluster was read. A snapshot shows nothing of the time after it."""
    notices: tuple[Finding, ...]


def evidence(
    snapshot: ClusterSnapshot,
    deployed: ClassState,
    turn: Deployment | None = None,
    node_timeout: timedelta = NODE_TIMEOUT,
) -> RolloutEvidence:
    """Return what the cluster shows of the deployed images, or of an earlier turn's."""
    name = deployed.object_name
    assert name
    turn = turn or deployed.current
    now_deployed, wanted = set(deployed.current.ids.values()), set(turn.ids.values())
    if deployed.node_settings is None and (live := snapshot.live_class(name)):
        # A source is read without its key, so a secret class's settings are sealed. Only its images are promoted.
        deployed = replace(deployed, node_settings=live.node_settings)
    rollout = rollout_of(snapshot, deployed, node_timeout)
    problems = [finding for finding in rollout.findings if finding.is_error]
    claims = [claim for claim in snapshot.claims_of(name) if claim.image_id in wanted]
    # The class's failures with newer images say nothing against these, and being unsynced hides none of their own.
    own_failures = list(claim_failures(claims, snapshot.taken_at, node_timeout))
    if wanted == now_deployed and rollout.state != "unsynced":
        own_failures = problems
    refusals = [
        *_merged("unsynced", problems if rollout.state == "unsynced" else ()),
        *_merged("failing", own_failures),
    ]

    # A node that has updated itself no longer runs what is promoted.
    names = {image.id: image.name for image in turn.images.values()}
    notices = list(updated_in_place(claims, names))
    updated = {claim.name for claim in claims if any(updated_in_place([claim], names))}
    ready = [claim for claim in claims if claim.is_ready and not claim.deleting and claim.name not in updated]
    for finding in rollout.findings:
        if finding.code == "pool-has-no-image":
            notices.append(replace(finding, message=f"in {snapshot.context}, {finding.message}"))
    since = None
    if ready:
        starts = [_started(claim) for claim in ready]
        if wanted == now_deployed and rollout.state != "unsynced" and not updated:
            starts += _first_registrations(snapshot, name, wanted)
        since = max(min(starts), turn.deployed_at)
        if untried := sorted(wanted - {claim.image_id or "" for claim in ready}):
            slots = " or ".join(slot for slot, image_id in sorted(turn.ids.items()) if image_id in untried)
            which = "that image is" if len(untried) == 1 else "those images are"
            message = f"{snapshot.context} has no Ready {slots} node on {turn.label}, so {which} untried."
            notices.append(Finding.note("", message, code="image-untried", facts={"imageIds": untried}))
    else:
        message = f"no Ready node of {name} in {snapshot.context} runs {turn.label}"
        if not snapshot.claims_of(name):
            message = f"{name} has no nodes in {snapshot.context}"
        hint = (
            "Run a workload on the class. For pools that scale to zero, allow no-ready-node: by --allow, or in a wave."
        )
        if updated:
            hint = "Its nodes have updated Bottlerocket in place. Keep the update operator off them, and replace them."
        refusals.append(Finding("", message, hint, code="no-ready-node", facts={"imageIds": sorted(wanted)}))
    return RolloutEvidence(tuple(refusals), since, snapshot.taken_at, tuple(notices))


def _first_registrations(snapshot: ClusterSnapshot, class_name: str, image_ids: Collection[str]) -> Iterator[datetime]:
    """Yield for each pool of a class when its first node on the class's present images joined, if the pool tells.

    That is when `NodeRegistrationHealthy` became True, which outlives the node. Karpenter (1.4 and later) resets it
    when the class or the pool changes, or launches fail.
    """
    live = snapshot.live_class(class_name)
    if not live or not (live.spec_ids or live.alias_release):
        return  # Its images can change while its spec does not, and that resets nothing.
    for pool in snapshot.pools:
        health = pool.registration
        if pool.class_name != class_name or not (health and health.since and is_true(health)):
            continue
        # A node that launched just before the change and joined after it sets the condition too, on the old image.
        others = [c for c in snapshot.claims_of(class_name) if c.pool == pool.name and c.image_id not in image_ids]
        joined = [c.registered.since for c in others if c.registered and c.registered.since and is_true(c.registered)]
        if all(time < health.since - _SAME_MOMENT for time in joined):
            yield health.since


def _started(claim: NodeClaim) -> datetime:
    return (claim.initialized and claim.initialized.since) or claim.created


def _merged(code: str, causes: Iterable[Finding]) -> Iterator[Finding]:
    """Yield one finding with this code that sums up the causes, if there are any."""
    if found := list(causes):
        message = f"the roll-out is {code}: {'; '.join(cause.message for cause in found)}"
        yield replace(found[0], message=message, code=code, facts={"causes": [cause.to_plain() for cause in found]})
