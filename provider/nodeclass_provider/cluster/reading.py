"""From a cluster's objects to one snapshot of it."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from datetime import datetime

from nodeclass_provider.cluster import class_images
from nodeclass_provider.cluster.class_images import class_named, conditions_of
from nodeclass_provider.cluster.link import DENIED, ClusterReader, Resource
from nodeclass_provider.cluster.schedule import go_duration
from nodeclass_provider.cluster.workloads import DISRUPTED_TAINT, DO_NOT_DISRUPT, pod_holds
from nodeclass_provider.findings import NodeClassError
from nodeclass_provider.manifest.drift import node_settings
from nodeclass_provider.settings.families import AMI_FAMILIES
from nodeclass_provider.stored.snapshot import (
    Budget,
    ClusterSnapshot,
    Condition,
    Hold,
    LiveImage,
    Node,
    NodeClaim,
    Pool,
    SnapshotClass,
)

POOLS, PDBS, PODS = "nodepools", "poddisruptionbudgets", "pods"

_HASH, _HASH_VERSION = "karpenter.k8s.aws/ec2nodeclass-hash", "karpenter.k8s.aws/ec2nodeclass-hash-version"
_DEFAULT_BUDGETS = ({"nodes": "10%"},)


def take_snapshot(cluster: ClusterReader, now: datetime) -> ClusterSnapshot:
    """All but the workloads. Without classes, claims or nodes nothing can be said, so those reads must succeed."""
    classes = {each["metadata"]["name"]: each for each in cluster.node_classes()}
    # Claims before nodes: a claim that has started then finds its node, however long the listing takes.
    claims = [_claim(each, classes) for each in cluster.node_claims()]
    nodes = dict(map(_node, cluster.nodes()))
    pools: list[Pool] = []
    unread = [PDBS, PODS]
    with _unless_denied(POOLS, unread):
        pools = [_pool(each, classes) for each in cluster.node_pools()]
    return ClusterSnapshot(
        context=cluster.context,
        taken_at=now,
        classes=tuple(read_class(classes[name]) for name in sorted(classes)),
        claims=tuple(sorted((_joined(*each, nodes) for each in claims), key=lambda claim: claim.name)),
        pools=tuple(sorted(pools, key=lambda pool: pool.name)),
        unread=tuple(unread),
    )


def with_workloads(snapshot: ClusterSnapshot, cluster: ClusterReader) -> ClusterSnapshot:
    """Adds what pods and PDBs hold. They are most of what a cluster stores, so they are read only when they matter."""
    unread = [kind for kind in snapshot.unread if kind not in (PDBS, PODS)]
    pdbs: list[Resource] = []
    holds: Mapping[str, list[Hold]] = {}
    with _unless_denied(PDBS, unread):
        pdbs = list(cluster.disruption_budgets())
    with _unless_denied(PODS, unread):
        nodes = {claim.node.name for claim in snapshot.claims if claim.node}
        holds = pod_holds(cluster.running_pods(), pdbs, nodes, snapshot.taken_at)

    def held(claim: NodeClaim) -> NodeClaim:
        if not claim.node or claim.node.name not in holds:
            return claim
        node = claim.node.model_copy(update={"holds": (*claim.node.holds, *holds[claim.node.name])})
        return claim.model_copy(update={"node": node})

    return snapshot.model_copy(update={"claims": tuple(map(held, snapshot.claims)), "unread": tuple(unread)})


@contextmanager
def _unless_denied(kind: str, unread: list[str]) -> Iterator[None]:
    try:
        yield
    except NodeClassError as error:
        if error.codes != [DENIED]:
            raise
        unread.append(kind)


def read_class(resource: Resource) -> SnapshotClass:
    metadata, spec, conditions = resource["metadata"], resource.get("spec", {}), conditions_of(resource)
    images = class_images.resolved(resource)
    slots = class_images.slots(images)
    names = {image["id"]: image.get("name", "") for image in images}
    ready = _condition(conditions.get("Ready"))
    # Ready itself only lists the conditions that are at fault.
    cause = next((each for kind, each in conditions.items() if kind != "Ready" and each["status"] == "False"), None)
    if ready and ready.status != "True" and cause:
        ready = ready.model_copy(update={"reason": cause.get("reason", ""), "message": cause.get("message", "")})
    aliases = [term.get("alias", "").partition("@")[0] for term in spec.get("amiSelectorTerms", ())]
    return SnapshotClass(
        name=metadata["name"],
        generation=metadata.get("generation", 1),
        observed=ready is not None and not class_images.status_is_behind(resource),
        ready=ready,
        deleting="deletionTimestamp" in metadata,
        ami_family=spec.get("amiFamily") or next((name for name in AMI_FAMILIES if name.lower() in aliases), None),
        spec_ids=class_images.spec_ids(resource),
        images=tuple(LiveImage(id=each, name=name, slot=slots.get(each)) for each, name in names.items()),
        node_settings=node_settings({"metadata": metadata, "spec": spec}),
        hash_version=metadata.get("annotations", {}).get(_HASH_VERSION),
    )


def _pool(resource: Resource, classes: Mapping[str, Resource]) -> Pool:
    spec = resource["spec"]
    class_name = class_named(spec["template"]["spec"]["nodeClassRef"])
    generation = classes.get(class_name or "", {}).get("metadata", {}).get("generation")
    is_about_this_spec = resource.get("status", {}).get("nodeClassObservedGeneration", generation) == generation
    limit = str(spec.get("limits", {}).get("nodes", ""))
    return Pool(
        name=resource["metadata"]["name"],
        class_name=class_name,
        budgets=tuple(map(Budget.model_validate, spec.get("disruption", {}).get("budgets", _DEFAULT_BUDGETS))),
        registration=_condition(conditions_of(resource).get("NodeRegistrationHealthy")) if is_about_this_spec else None,
        at_node_limit="replicas" in spec and limit.isdecimal() and int(limit) <= spec["replicas"],
    )


def _node(resource: Resource) -> tuple[str, tuple[Node, str, bool]]:
    """By name: the node, its instance, and whether Karpenter is taking it."""
    metadata, spec = resource["metadata"], resource.get("spec", {})
    node = Node(
        name=metadata["name"],
        ready=conditions_of(resource).get("Ready", {}).get("status") == "True",
        initialized=metadata.get("labels", {}).get("karpenter.sh/initialized") == "true",
        holds=(Hold(kind="node"),) if metadata.get("annotations", {}).get(DO_NOT_DISRUPT) == "true" else (),
    )
    taken = "deletionTimestamp" in metadata or any(taint["key"] == DISRUPTED_TAINT for taint in spec.get("taints", ()))
    return node.name, (node, _instance(spec), taken)


def _claim(resource: Resource, classes: Mapping[str, Resource]) -> tuple[NodeClaim, str, str]:
    """The claim, its node's name, and its instance."""
    metadata, spec, status = resource["metadata"], resource["spec"], resource.get("status", {})
    conditions = conditions_of(resource)
    true = {kind for kind, condition in conditions.items() if condition["status"] == "True"}
    class_name = class_named(spec["nodeClassRef"])
    created, lifetime = datetime.fromisoformat(metadata["creationTimestamp"]), go_duration(spec.get("expireAfter"))
    drift = (conditions["Drifted"].get("reason") or "Drifted") if "Drifted" in true else None
    claim = NodeClaim(
        name=metadata["name"],
        class_name=class_name,
        pool=metadata.get("labels", {}).get("karpenter.sh/nodepool", ""),
        created=created,
        image_id=status.get("imageID") or None,
        launched=_condition(conditions.get("Launched")),
        registered=_condition(conditions.get("Registered")),
        initialized=_condition(conditions.get("Initialized")),
        drift=drift or _coming_drift(resource, classes.get(class_name or "")),
        chosen="DisruptionReason" in true,
        deleting="deletionTimestamp" in metadata,
        terminating="InstanceTerminating" in true,
        expires=created + lifetime if lifetime else None,
        grace_period=spec.get("terminationGracePeriod"),
    )
    return claim, status.get("nodeName", ""), _instance(status)


def _coming_drift(claim: Resource, node_class: Resource | None) -> str | None:
    """Karpenter may take five minutes to mark a claim, and a roll-out must not look complete meanwhile."""
    if node_class is None:
        return None
    ours, theirs = (each["metadata"].get("annotations", {}) for each in (claim, node_class))
    comparable = all(key in each for key in (_HASH, _HASH_VERSION) for each in (ours, theirs))
    if comparable and ours[_HASH_VERSION] == theirs[_HASH_VERSION] and ours[_HASH] != theirs[_HASH]:
        return "NodeClassDrift"
    image_id, labels = claim.get("status", {}).get("imageID", ""), claim["metadata"].get("labels", {})
    return "AMIDrift" if class_images.is_outranked(image_id, class_images.resolved(node_class), labels) else None


def _joined(claim: NodeClaim, name: str, instance: str, nodes: Mapping[str, tuple[Node, str, bool]]) -> NodeClaim:
    if name not in nodes:
        return claim
    node, nodes_instance, taken = nodes[name]
    # Names come from private addresses, which EC2 reuses: a lingering claim may name another instance's node.
    if instance and nodes_instance and instance != nodes_instance:
        return claim
    return claim.model_copy(update={"node": node, "chosen": claim.chosen or taken})


def _instance(part: Resource) -> str:
    return str(part.get("providerID", "")).rpartition("/")[2]


def _condition(raw: Resource | None) -> Condition | None:
    if raw is None:
        return None
    return Condition(
        status=raw["status"],
        reason=raw.get("reason", ""),
        since=raw.get("lastTransitionTime"),
        message=raw.get("message", ""),
    )
