"""What a cluster can show for images that are to be promoted from it."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, replace
from datetime import datetime, timedelta

from nodeclass_provider.cluster.failures import claim_failures
from nodeclass_provider.cluster.states import NODE_TIMEOUT, judge
from nodeclass_provider.cluster.sync import Expected
from nodeclass_provider.findings import Finding
from nodeclass_provider.stored.snapshot import NodeClaim, Picture


@dataclass(frozen=True)
class Evidence:
    refusals: tuple[Finding, ...]
    """With the codes `unsynced`, `failing` and `no-ready-node`, each at most once."""
    since: datetime | None
    """Since when a Ready node has run these images, but never before their deployment. None without such a node."""
    until: datetime
    """When the cluster was read. A snapshot shows nothing of the time after it."""
    notices: tuple[Finding, ...]


def evidence(
    picture: Picture, deployed: Expected, ids: Collection[str] | None = None, node_timeout: timedelta = NODE_TIMEOUT
) -> Evidence:
    """`ids` are the images to promote, where they are not those deployed now. `deployed_at` is then theirs."""
    now_deployed = set((deployed.ids or {}).values())
    wanted = now_deployed if ids is None else set(ids)
    rollout = judge(picture, deployed, node_timeout)
    problems = [finding for finding in rollout.findings if finding.is_error]
    claims = [claim for claim in picture.claims_of(deployed.object_name) if claim.image_id in wanted]
    # The class's troubles with newer images say nothing against these, and being unsynced hides none of their own.
    own_failures = list(claim_failures(claims, picture.taken_at, node_timeout))
    if wanted == now_deployed and rollout.state != "unsynced":
        own_failures = problems
    refusals = [
        *_as_one("unsynced", problems if rollout.state == "unsynced" else ()),
        *_as_one("failing", own_failures),
    ]

    ready = [claim for claim in claims if claim.is_ready and not claim.deleting]
    since, notices = None, []
    if ready:
        since = max(filter(None, (min(map(_started, ready)), deployed.deployed_at)))
        if untried := sorted(wanted - {claim.image_id or "" for claim in ready}):
            message = f"no Ready node in {picture.context} runs {', '.join(untried)}; the evidence is for the others"
            notices.append(Finding.note("", message, code="image-untried", facts={"imageIds": untried}))
    else:
        message = f"no Ready node in {picture.context} runs {' or '.join(sorted(wanted))}"
        hint = "Run a workload on the class. For pools that scale to zero, pass --allow no-ready-node."
        refusals.append(Finding("", message, hint, code="no-ready-node", facts={"imageIds": sorted(wanted)}))
    return Evidence(tuple(refusals), since, picture.taken_at, tuple(notices))


def _started(claim: NodeClaim) -> datetime:
    return (claim.initialized and claim.initialized.since) or claim.created


def _as_one(code: str, causes: Iterable[Finding]) -> Iterator[Finding]:
    if found := list(causes):
        message = f"the roll-out is {code}: {'; '.join(cause.message for cause in found)}"
        yield replace(found[0], message=message, code=code, facts={"causes": [cause.to_plain() for cause in found]})
