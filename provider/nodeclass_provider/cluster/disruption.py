"""Works out whether each pool can replace its nodes now, later or not at all, and why."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Literal

from nodeclass_provider.cluster.budgets import Allowance, active_zero_budgets, allowance, unreadable_budget
from nodeclass_provider.cluster.events import OTHER_CAUSE, POD_IS_PROTECTED, PODS_DO_NOT_FIT
from nodeclass_provider.cluster.link import DENIED
from nodeclass_provider.cluster.reading import ARCHITECTURES, EVENTS, POOLS
from nodeclass_provider.cluster.workloads import DO_NOT_DISRUPT
from nodeclass_provider.findings import Finding
from nodeclass_provider.images.choice import architecture_of
from nodeclass_provider.settings.scalars import show_time
from nodeclass_provider.stored.snapshot import Budget, ClusterSnapshot, Hold, NodeClaim, Pool
from nodeclass_provider.text import count, some

Pace = Literal["moving", "waiting", "blocked"]

NODE_TIMEOUT = timedelta(minutes=15)

_CAUSES_AND_STEPS = {
    PODS_DO_NOT_FIT: (
        "the pods fit on no other node, and no replacement can launch",
        "Check the pool's limits and requirements, and any capacity reservation.",
    ),
    POD_IS_PROTECTED: (
        f"a PodDisruptionBudget or {DO_NOT_DISRUPT} protects a pod",
        "Let the work finish, add a healthy replica, or loosen the protection.",
    ),
    OTHER_CAUSE: ("its events name a cause", "Read them with `kubectl describe nodeclaim`."),
}


@dataclass(frozen=True)
class PoolDisruption:
    """How the replacement of one class's nodes stands in one pool."""

    name: str
    nodes: int
    """How many of the class's nodes in this pool are to be replaced."""
    held: int
    """How many of those are held by something other than a budget."""
    budget: Allowance | None
    """What the pool's budgets allow. It is None if the pool was not read, or is gone."""
    pace: Pace

    @property
    def may_start(self) -> int | None:
        return self.budget.may_start if self.budget else None


@dataclass(frozen=True)
class Disruption:
    """How the replacement of one class's nodes stands, and what holds it up."""

    pools: tuple[PoolDisruption, ...]
    """Every pool of the class, also one with nothing to replace."""
    findings: tuple[Finding, ...]

    @property
    def nodes(self) -> int:
        return sum(pool.nodes for pool in self.pools)

    @property
    def pace(self) -> Pace:
        paces = {pool.pace for pool in self.pools if pool.nodes}
        if paces == {"blocked"}:
            return "blocked"
        return "waiting" if "waiting" in paces else "moving"


def disruption_of(
    snapshot: ClusterSnapshot,
    class_name: str,
    to_replace: Sequence[NodeClaim],
    node_timeout: timedelta,
    slots: Collection[str] = (),
) -> Disruption:
    """Return how fast each of a class's pools can replace these claims, and what holds them.

    `slots` are those of the images that new nodes get, such as `amd64`, if they are known.
    """
    names = {pool.name for pool in snapshot.pools if pool.class_name == class_name}
    names |= {claim.pool for claim in snapshot.claims_of(class_name)}
    now = snapshot.taken_at
    stranded = [claim for claim in to_replace if is_stranded(claim, now, node_timeout)]
    refused = [claim for claim in to_replace if _is_refused(claim)]
    held = {claim.name for claim in to_replace if _holds(claim)} | {claim.name for claim in (*stranded, *refused)}
    without_image = pools_without_image(snapshot, class_name, slots)
    pools: list[PoolDisruption] = []
    findings: list[Finding] = []
    for name in sorted(names):
        pool, own = snapshot.pool(name), [claim for claim in to_replace if claim.pool == name]
        budget = allowance(pool, snapshot.claims, now) if pool else None
        if name in without_image:
            held.update(claim.name for claim in own if not (claim.chosen or claim.deleting))
        pools.append(
            PoolDisruption(name, len(own), sum(c.name in held for c in own), budget, _pace(pool, budget, own, held))
        )
        if own and pool and budget:
            findings += _budget_findings(pool, budget, own, now)
    findings += [*_hold_findings(to_replace), *_stranded_findings(stranded), *_forced_findings(to_replace)]
    findings += _event_findings([claim for claim in refused if claim.pool not in without_image])
    if to_replace and snapshot.unread:
        findings.append(_denied_warning(snapshot))
    # A progress line shows the first finding, which should be about the nodes that are to go.
    for name, warning in without_image.items():
        findings.insert(0 if any(claim.pool == name for claim in to_replace) else len(findings), warning)
    return Disruption(tuple(pools), tuple(findings))


def pools_without_image(snapshot: ClusterSnapshot, class_name: str, slots: Collection[str]) -> dict[str, Finding]:
    """Return a warning for each pool of a class that allows none of its images' architectures, by the pool's name."""
    has = sorted(set(map(architecture_of, slots)))
    if not has or not set(has) <= set(ARCHITECTURES):
        return {}  # The images' architectures are unknown.
    warnings = {}
    for pool in snapshot.pools:
        if pool.class_name == class_name and pool.architectures and set(has).isdisjoint(pool.architectures):
            needed = " or ".join(pool.architectures)
            message = (
                f"the pool {pool.name} has no image, and can launch no node: it allows only {needed}, and the class's"
                f" images are for {' and '.join(has)}. Give the class an {needed} image, or the pool another class."
            )
            facts = {"pool": pool.name, "architectures": list(pool.architectures), "imageArchitectures": has}
            warnings[pool.name] = Finding.warning("", message, code="pool-has-no-image", facts=facts)
    return warnings


def _is_refused(claim: NodeClaim) -> bool:
    """Return whether Karpenter's latest event on a claim still keeps it from being replaced for drift."""
    if not claim.blocked or claim.chosen or claim.deleting:
        return False
    # Consolidation reports a protected pod too, where a grace period lets drift go ahead.
    return not (claim.blocked.reason == POD_IS_PROTECTED and (claim.grace_period or _holds(claim)))


def _event_findings(refused: Sequence[NodeClaim]) -> Iterator[Finding]:
    """Yield one warning for each kind of event, which quotes Karpenter on the first of its claims."""
    groups = defaultdict(list)
    for claim in refused:
        if claim.blocked:
            groups[claim.blocked.reason].append((claim.name, claim.blocked.message))
    for reason, members in sorted(groups.items()):
        names, (first, quote) = [name for name, _ in members], members[0]
        cause, step = _CAUSES_AND_STEPS.get(reason, _CAUSES_AND_STEPS[OTHER_CAUSE])
        message = f"Karpenter cannot replace {count(len(names), 'node')} ({some(names)}): {cause}. {step}"
        if quote:
            message += f" It says of {first}: {quote}"
        yield Finding.warning("", message, code="disruption-blocked", facts={"nodeClaims": names, "reason": reason})


def is_stranded(claim: NodeClaim, now: datetime, node_timeout: timedelta) -> bool:
    """Return whether a claim has not initialized in time. Karpenter never replaces such a node."""
    return not (claim.has_started or claim.deleting) and now - claim.created > node_timeout


def _holds(claim: NodeClaim) -> list[Hold]:
    """Return what holds a claim's node now."""
    if not claim.node or claim.terminating:
        return []
    # The node's own annotation stops Karpenter from choosing it, but not a drain. A grace period overrides pods only.
    holds = []
    for hold in claim.node.holds:
        is_overridden = claim.deleting if hold.kind == "node" else bool(claim.grace_period)
        if not is_overridden:
            holds.append(hold)
    return holds


def _pace(pool: Pool | None, budget: Allowance | None, own: Sequence[NodeClaim], held: set[str]) -> Pace:
    """Return whether a pool is replacing its nodes, is waiting for a budget's window, or is blocked."""
    free = [claim for claim in own if claim.name not in held]
    if not free:
        return "blocked" if own else "moving"
    if pool is None or budget is None:
        return "moving"
    stuck_drains = sum(claim.name in held and claim.deleting for claim in own)
    closed = budget.allowed_when_open == 0 and budget.total > 0
    if closed or pool.at_node_limit or budget.is_used_up_by(len(budget.broken) + stuck_drains):
        return "moving" if any(claim.deleting or claim.chosen for claim in free) else "blocked"
    return "waiting" if budget.reopens else "moving"


def _budget_findings(pool: Pool, budget: Allowance, own: Sequence[NodeClaim], now: datetime) -> Iterator[Finding]:
    facts: dict[str, object] = {"pool": pool.name}
    if bad := unreadable_budget(pool.budgets):
        message = (
            f"Karpenter cannot read the budget {_show(bad)} of the pool {pool.name}, and so disrupts none of its nodes."
            " Correct it: a schedule has five fields, and its weekdays run from 0 to 6."
        )
        yield Finding.warning("", message, code="budget-unreadable", facts=facts | {"budget": bad.to_plain()})
    elif zero := active_zero_budgets(pool.budgets, now):
        facts["budgets"] = [each.to_plain() for each in zero]
        shown = f"the budget {' and '.join(map(_show, zero))} of the pool {pool.name}"
        if budget.reopens:
            message = f"{shown} allows no replacement until {show_time(budget.reopens)}."
            yield Finding.note("", message, code="budget-window", facts=facts | {"until": budget.reopens.isoformat()})
        else:
            message = f"{shown} never allows a replacement. Raise it, or limit its reasons to Empty and Underutilized."
            yield Finding.warning("", message, code="budget-zero", facts=facts)
        yield _zero_budget_note(pool, own, now)
    if budget.is_used_up_by(len(budget.broken)):
        names = [claim.name for claim in budget.broken]
        message = (
            f"the pool {pool.name} may disrupt {count(budget.allowed_when_open or 0, 'node')} at a time, and nodes that"
            f" are not Ready use that up: {some(names)}. Not even they are replaced. Raise the budget, or delete them"
            " with `kubectl delete nodeclaim`."
        )
        yield Finding.warning("", message, code="budget-used-up", facts={"pool": pool.name, "nodeClaims": names})
    if pool.at_node_limit:
        message = f"the static pool {pool.name} has no room for a replacement. Raise its limits.nodes above replicas."
        yield Finding.warning("", message, code="pool-at-limit", facts={"pool": pool.name})


def _zero_budget_note(pool: Pool, own: Sequence[NodeClaim], now: datetime) -> Finding:
    """Return the note that a zero budget does not keep a new image out of a pool."""
    message = f"a zero budget does not hold an image back: every node that {pool.name} launches gets the class's."
    facts: dict[str, object] = {"pool": pool.name}
    if expiring := [(claim.expires, claim.name) for claim in own if claim.expires and not claim.deleting]:
        when, name = min(expiring)
        message += f" {name} {'expires' if when > now else 'expired'} at {show_time(when)}, whatever the budget."
        facts |= {"nodeClaim": name, "expires": when.isoformat()}
    return Finding.note("", message, code="image-not-held-back", facts=facts)


def _hold_findings(to_replace: Sequence[NodeClaim]) -> Iterator[Finding]:
    """Yield one warning for each kind of hold, and for each PodDisruptionBudget that holds nodes."""
    groups: dict[tuple[str, tuple[str, ...]], list[tuple[str, Hold]]] = defaultdict(list)
    for claim in to_replace:
        for hold in _holds(claim):
            groups[hold.kind, hold.pdbs].append((claim.node.name if claim.node else claim.name, hold))
    for (kind, pdbs), members in sorted(groups.items()):
        nodes = sorted({node for node, _ in members})
        pods = sorted({hold.pod for _, hold in members if hold.pod})
        held = f"{count(len(nodes), 'node')} ({some(nodes)})"
        facts: dict[str, object] = {"nodes": nodes, "pods": pods, "pdbs": list(pdbs)}
        if kind == "node":
            message = f"{DO_NOT_DISRUPT} is set on {held}. Remove it: `kubectl annotate node NAME {DO_NOT_DISRUPT}-`."
        elif kind == "pod":
            ends = [hold.until for _, hold in members if hold.until]
            step = "Let the work finish, or remove the annotation."
            if len(ends) == len(members):
                step, facts["until"] = f"That ends by {show_time(max(ends))}.", max(ends).isoformat()
            message = f"{DO_NOT_DISRUPT} on {some(pods)} holds {held}. {step}"
        elif kind == "pdb":
            message = (
                f"the PodDisruptionBudget {pdbs[0]} allows no eviction of {some(pods)}, which holds {held}."
                " Add a healthy replica, or loosen it."
            )
        else:
            message = (
                f"the PodDisruptionBudgets {some(pdbs)} all select {some(pods)}, which holds {held}."
                " Kubernetes evicts no pod that has more than one: narrow their selectors."
            )
        code = {"node": "node-do-not-disrupt", "pod": "pod-do-not-disrupt", "pdb": "pdb-blocks", "pdbs": "pdb-overlap"}
        yield Finding.warning("", message, code=code[kind], facts=facts)


def _stranded_findings(stranded: Sequence[NodeClaim]) -> Iterator[Finding]:
    if names := [claim.name for claim in stranded]:
        message = (
            f"Karpenter replaces no node that never initialized: {some(names)}."
            " Delete each with `kubectl delete nodeclaim`."
        )
        yield Finding.warning("", message, code="claim-stranded", facts={"nodeClaims": names})


def _forced_findings(to_replace: Sequence[NodeClaim]) -> Iterator[Finding]:
    """Yield a note on protected pods that a termination grace period will evict anyway."""
    forced = [
        (claim, hold.pod)
        for claim in to_replace
        if claim.grace_period and claim.node and not _holds(claim)
        for hold in claim.node.holds
        if hold.pod
    ]
    if forced:
        pods, claims = sorted({pod for _, pod in forced}), sorted({claim.name for claim, _ in forced})
        periods = some(claim.grace_period or "" for claim, _ in forced)
        message = (
            f"a PodDisruptionBudget or {DO_NOT_DISRUPT} protects {some(pods)}, but only for the"
            f" terminationGracePeriod of {periods}: then the drain is forced."
        )
        yield Finding.note("", message, code="drain-forced", facts={"pods": pods, "nodeClaims": claims})


def _denied_warning(snapshot: ClusterSnapshot) -> Finding:
    if POOLS in snapshot.unread:
        what = "how many nodes may go at a time, and what holds them,"
    elif snapshot.unread == (EVENTS,):
        what = "whether Karpenter can launch replacements"
    else:
        what = "what holds nodes"
    message = (
        f"{what} is unknown: the context {snapshot.context!r} may not list {', '.join(sorted(snapshot.unread))}."
        " docs/reference/permissions.md has the ClusterRole."
    )
    return Finding.warning("", message, code=DENIED, facts={"unread": sorted(snapshot.unread)})


def _show(budget: Budget) -> str:
    return f"{budget.nodes!r}" + (f" at {budget.schedule!r} for {budget.duration}" if budget.schedule else "")


def impact(snapshot: ClusterSnapshot, object_name: str, new_ids: Mapping[str, str], *, every_node: bool) -> Disruption:
    """Return the disruption that deploying these images would cause. They are by slot, such as `amd64-nvidia`.

    Set `every_node` if more than the images changes.
    """
    to_replace = [
        claim
        for claim in snapshot.claims_of(object_name)
        if not claim.deleting and (every_node or (claim.image_id is not None and not _keeps_its_image(claim, new_ids)))
    ]
    return disruption_of(snapshot, object_name, to_replace, NODE_TIMEOUT, new_ids.keys())


def _keeps_its_image(claim: NodeClaim, new_ids: Mapping[str, str]) -> bool:
    """Return whether a claim's image is the one for its instance. An alias lists images for other kinds too."""
    architectures = {architecture_of(slot) for slot, image_id in new_ids.items() if image_id == claim.image_id}
    return any(
        new_ids.get(f"{each}-{claim.accelerator}", new_ids.get(each)) == claim.image_id for each in architectures
    )
