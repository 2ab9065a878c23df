"""Reads a cluster's objects into one snapshot."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from datetime import datetime
from typing import NamedTuple

from nodeclass_provider.cluster import class_images
from nodeclass_provider.cluster.class_images import class_named, conditions_of
from nodeclass_provider.cluster.events import POD_IS_PROTECTED, blocked_claims
from nodeclass_provider.cluster.link import DENIED, NOT_SERVED, ClusterReader, Resource
from nodeclass_provider.cluster.schedule import go_duration
from nodeclass_provider.cluster.workloads import DISRUPTED_TAINT, DO_NOT_DISRUPT, pod_holds
from nodeclass_provider.findings import NodeClassError
from nodeclass_provider.manifest.drift import node_settings
from nodeclass_provider.manifest.reading import status_slots
from nodeclass_provider.settings.families import AMI_FAMILIES
from nodeclass_provider.settings.scalars import AMI_ID_LABEL_ANNOTATION, INSTANCE_ID_LABEL_ANNOTATION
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

NODES, POOLS, PDBS, PODS, EVENTS = "nodes", "nodepools", "poddisruptionbudgets", "pods", "events"
ARCHITECTURES = ("amd64", "arm64")

_HASH, _HASH_VERSION = "karpenter.k8s.aws/ec2nodeclass-hash", "karpenter.k8s.aws/ec2nodeclass-hash-version"
_DEFAULT_BUDGETS = ({"nodes": "10%"},)
_ARCHITECTURE_LABELS = ("kubernetes.io/arch", "beta.kubernetes.io/arch")
_ACCELERATORS = {
    "karpenter.k8s.aws/instance-gpu-count": "nvidia",
    "karpenter.k8s.aws/instance-accelerator-count": "neuron",
}
_BOTTLEROCKET = re.compile(r"Bottlerocket OS ([0-9]+\.[0-9]+\.[0-9]+)")
# The zone may be a Local Zone (us-west-2-lax-1a) or a Wavelength Zone. Each starts with its region's name.
_PROVIDER_ID = re.compile(r"aws://[^/]*/((?P<region>[a-z]+(-[a-z]+)+-[0-9]+)?[^/]*/)?(?P<instance>i-[0-9a-f]+)")


class _ListedNode(NamedTuple):
    node: Node
    instance_id: str
    is_being_disrupted: bool


def take_snapshot(cluster: ClusterReader, now: datetime, *, claims_only: bool = False) -> ClusterSnapshot:
    """Read the classes, claims, nodes and pools. Only the pools may be denied: without the others nothing can be said.

    With `claims_only`, only classes and claims are listed, which takes fewer rights. `with_workloads` adds the pods.
    """
    try:
        classes = {each["metadata"]["name"]: each for each in cluster.node_classes()}
    except NodeClassError as error:
        # EKS Auto Mode has NodeClaims without this CRD. Where Karpenter is absent, listing the claims says so.
        if not (claims_only and error.codes == [NOT_SERVED]):
            raise
        classes = {}
    # Claims before nodes: a claim that has started then finds its node, however long the listing takes.
    claims = [_read_claim(each, classes) for each in cluster.node_claims()]
    pools: list[Pool] = []
    unread = [PDBS, PODS, EVENTS]
    if claims_only:
        unread += [NODES, POOLS]
    else:
        nodes = {each["metadata"]["name"]: _read_node(each) for each in cluster.nodes()}
        claims = [_with_node(claim, nodes) for claim in claims]
        with _unless_denied(POOLS, unread):
            pools = [_read_pool(each, classes) for each in cluster.node_pools()]
    return ClusterSnapshot(
        context=cluster.context,
        taken_at=now,
        classes=tuple(read_class(classes[name]) for name in sorted(classes)),
        claims=tuple(sorted(claims, key=lambda claim: claim.name)),
        pools=tuple(sorted(pools, key=lambda pool: pool.name)),
        unread=tuple(unread),
    )


def with_workloads(snapshot: ClusterSnapshot, cluster: ClusterReader) -> ClusterSnapshot:
    """Return the snapshot with what holds its nodes: pods, PodDisruptionBudgets, and what Karpenter's events say.

    They are most of what a cluster stores, so they are read only when they matter.
    """
    unread = [kind for kind in snapshot.unread if kind not in (PDBS, PODS, EVENTS)]
    pdbs: list[Resource] = []
    holds: Mapping[str, list[Hold]] = {}
    with _unless_denied(PDBS, unread):
        pdbs = list(cluster.disruption_budgets())
    with _unless_denied(PODS, unread):
        nodes = {claim.node.name for claim in snapshot.claims if claim.node}
        holds = pod_holds(cluster.running_pods(), pdbs, nodes, snapshot.taken_at)
    blocked: Mapping[str, Condition] = {}
    with _unless_denied(EVENTS, unread):
        blocked = blocked_claims(cluster.blocked_events(), snapshot.taken_at)
    if PDBS not in unread and PODS not in unread:
        # The pods themselves tell that better, and an event may be minutes old.
        blocked = {name: event for name, event in blocked.items() if event.reason != POD_IS_PROTECTED}

    def held(claim: NodeClaim) -> NodeClaim:
        if claim.name in blocked:
            claim = claim.model_copy(update={"blocked": blocked[claim.name]})
        if not claim.node or claim.node.name not in holds:
            return claim
        node = claim.node.model_copy(update={"holds": (*claim.node.holds, *holds[claim.node.name])})
        return claim.model_copy(update={"node": node})

    return snapshot.model_copy(update={"claims": tuple(map(held, snapshot.claims)), "unread": tuple(unread)})


@contextmanager
def _unless_denied(kind: str, unread: list[str]) -> Iterator[None]:
    """Add `kind` to `unread` if the block is denied access, and let every other error through."""
    try:
        yield
    except NodeClassError as error:
        if error.codes != [DENIED]:
            raise
        unread.append(kind)


def read_class(resource: Resource) -> SnapshotClass:
    """Return what a snapshot keeps of an EC2NodeClass."""
    metadata, spec, conditions = resource["metadata"], resource.get("spec", {}), conditions_of(resource)
    annotations, images = metadata.get("annotations", {}), class_images.resolved(resource)
    slots = status_slots(resource)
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
        changed=_last_edit(resource),
        ami_family=spec.get("amiFamily") or next((name for name in AMI_FAMILIES if name.lower() in aliases), None),
        spec_ids=class_images.spec_ids(resource),
        alias_release=class_images.alias_release(resource),
        images=tuple(LiveImage(id=each, name=name, slot=slots.get(each)) for each, name in names.items()),
        node_settings=node_settings({"metadata": metadata, "spec": spec}),
        hash_version=annotations.get(_HASH_VERSION),
        ami_id_label=annotations.get(AMI_ID_LABEL_ANNOTATION),
        instance_id_label=annotations.get(INSTANCE_ID_LABEL_ANNOTATION),
    )


def _read_pool(resource: Resource, classes: Mapping[str, Resource]) -> Pool:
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
        architectures=_architectures_of(spec["template"]),
        changed=_last_edit(resource),
    )


def _architectures_of(template: Resource) -> tuple[str, ...]:
    """Return the architectures that a pool's template allows. Karpenter takes its labels as requirements too."""
    labels = template.get("metadata", {}).get("labels", {})
    requirements = [
        *(template["spec"].get("requirements") or ()),
        *({"key": key, "operator": "In", "values": [value]} for key, value in labels.items()),
    ]
    about_it = [each for each in requirements if each["key"] in _ARCHITECTURE_LABELS]
    return tuple(
        architecture
        for architecture in ARCHITECTURES
        if all(class_images.meets(each, {each["key"]: architecture}) for each in about_it)
    )


def _last_edit(resource: Resource) -> datetime | None:
    """Return when an object's spec was last edited, by the API server's record of who wrote which field."""
    metadata = resource["metadata"]
    if metadata.get("generation", 1) == 1:
        return None
    writers = [entry for entry in metadata.get("managedFields", ()) if "f:spec" in entry.get("fieldsV1", ())]
    return max((datetime.fromisoformat(entry["time"]) for entry in writers if entry.get("time")), default=None)


def _read_node(resource: Resource) -> _ListedNode:
    metadata, spec = resource["metadata"], resource.get("spec", {})
    bottlerocket = _BOTTLEROCKET.match(resource.get("status", {}).get("nodeInfo", {}).get("osImage", ""))
    node = Node(
        name=metadata["name"],
        ready=conditions_of(resource).get("Ready", {}).get("status") == "True",
        initialized=metadata.get("labels", {}).get("karpenter.sh/initialized") == "true",
        holds=(Hold(kind="node"),) if metadata.get("annotations", {}).get(DO_NOT_DISRUPT) == "true" else (),
        bottlerocket_release=f"v{bottlerocket[1]}" if bottlerocket else None,
    )
    is_tainted = any(taint["key"] == DISRUPTED_TAINT for taint in spec.get("taints", ()))
    return _ListedNode(node, instance_of_node(resource), is_tainted or "deletionTimestamp" in metadata)


def _read_claim(resource: Resource, classes: Mapping[str, Resource]) -> NodeClaim:
    metadata, spec, status = resource["metadata"], resource["spec"], resource.get("status", {})
    conditions = conditions_of(resource)
    true = {kind for kind, condition in conditions.items() if condition["status"] == "True"}
    reference = spec["nodeClassRef"]
    class_name = class_named(reference)
    node_class = classes.get(class_name or "")
    created, lifetime = datetime.fromisoformat(metadata["creationTimestamp"]), go_duration(spec.get("expireAfter"))
    provider_id = _PROVIDER_ID.fullmatch(status.get("providerID", ""))
    outranked = node_class is not None and _is_outranked(resource, node_class)

    # Karpenter may take five minutes to mark a claim as drifted, and a roll-out must not look complete meanwhile.
    if "Drifted" in true:
        drift = conditions["Drifted"].get("reason") or "Drifted"
    elif node_class and _has_other_hash(resource, node_class):
        drift = "NodeClassDrift"
    else:
        drift = "AMIDrift" if outranked else None

    return NodeClaim(
        name=metadata["name"],
        class_name=class_name,
        other_class=None if class_name else f"{reference['kind']}/{reference['name']}",
        pool=metadata.get("labels", {}).get("karpenter.sh/nodepool", ""),
        created=created,
        image_id=status.get("imageID") or None,
        accelerator=next((kind for label, kind in _ACCELERATORS.items() if label in metadata.get("labels", ())), None),
        instance_id=provider_id["instance"] if provider_id else None,
        region=provider_id["region"] if provider_id else None,
        node_name=status.get("nodeName") or None,
        launched=_condition(conditions.get("Launched")),
        registered=_condition(conditions.get("Registered")),
        initialized=_condition(conditions.get("Initialized")),
        drift=drift,
        drifted_at=conditions["Drifted"].get("lastTransitionTime") if "Drifted" in true else None,
        outranked=outranked,
        chosen="DisruptionReason" in true,
        deleting="deletionTimestamp" in metadata,
        terminating="InstanceTerminating" in true,
        expires=created + lifetime if lifetime else None,
        grace_period=spec.get("terminationGracePeriod"),
    )


def _has_other_hash(claim: Resource, node_class: Resource) -> bool:
    """Return whether a claim was launched from other settings. Karpenter compares only hashes of one version."""
    of_claim, of_class = (each["metadata"].get("annotations", {}) for each in (claim, node_class))
    if not all(_HASH in each and _HASH_VERSION in each for each in (of_claim, of_class)):
        return False
    return bool(of_claim[_HASH_VERSION] == of_class[_HASH_VERSION] and of_claim[_HASH] != of_class[_HASH])


def _is_outranked(claim: Resource, node_class: Resource) -> bool:
    if class_images.spec_ids(node_class) and class_images.status_is_behind(node_class):
        return False  # The ids in the spec hold already, so the order of the earlier images decides nothing.
    image_id, labels = claim.get("status", {}).get("imageID", ""), claim["metadata"].get("labels", {})
    return class_images.is_outranked(image_id, class_images.resolved(node_class), labels)


def _with_node(claim: NodeClaim, nodes: Mapping[str, _ListedNode]) -> NodeClaim:
    listed = nodes.get(claim.node_name or "")
    if listed is None or not claim.may_run_on(listed.instance_id):
        return claim
    return claim.model_copy(update={"node": listed.node, "chosen": claim.chosen or listed.is_being_disrupted})


def instance_of_node(node: Resource) -> str:
    """Return the id of a Node's instance, or "" if the Node does not tell yet."""
    return str(node.get("spec", {}).get("providerID", "")).rpartition("/")[2]


def _condition(raw: Resource | None) -> Condition | None:
    if raw is None:
        return None
    return Condition(
        status=raw["status"],
        reason=raw.get("reason", ""),
        since=raw.get("lastTransitionTime"),
        message=raw.get("message", ""),
    )
