"""Karpenter's objects in any state, valid under its real CRDs, and a cluster that holds them in memory."""

from datetime import UTC, datetime, timedelta

from nodeclass_provider.cluster.reading import take_snapshot, with_workloads
from nodeclass_provider.findings import NodeClassError

OLD, NEW, OLD_ARM, NEW_ARM = (f"ami-0{letter * 16}" for letter in "abcd")
NOW = datetime(2026, 11, 6, 12, tzinfo=UTC)  # A Friday.
LONG_AGO = NOW - timedelta(days=3)
DO_NOT_DISRUPT = "karpenter.sh/do-not-disrupt"


def stamp(moment):
    return f"{moment:%Y-%m-%dT%H:%M:%SZ}"


def condition(kind, status="True", reason=None, *, since=LONG_AGO, message="", **more):
    return {
        "type": kind,
        "status": status,
        "reason": reason or kind,
        "message": message,
        "lastTransitionTime": stamp(since),
        **more,
    }


def image(image_id, **operators):
    """An entry of `status.amis`. `gpu_count="Exists"` adds that requirement."""
    architecture = "arm64" if image_id in (OLD_ARM, NEW_ARM) else "amd64"
    others = [
        {"key": f"karpenter.k8s.aws/instance-{key.replace('_', '-')}", "operator": operator}
        for key, operator in operators.items()
    ]
    return {
        "id": image_id,
        "requirements": [{"key": "kubernetes.io/arch", "operator": "In", "values": [architecture]}, *others],
    }


def node_class(ids=(NEW,), name="general", *, amis=None, generation=1, observed=1, ready="True", **spec):
    return {
        "apiVersion": "karpenter.k8s.aws/v1",
        "kind": "EC2NodeClass",
        "metadata": {"name": name, "generation": generation},
        "spec": {
            "amiFamily": "AL2023",
            "amiSelectorTerms": [{"id": each} for each in ids],
            "role": "node",
            "subnetSelectorTerms": [{"tags": {"cluster": "test"}}],
            "securityGroupSelectorTerms": [{"tags": {"cluster": "test"}}],
            **spec,
        },
        "status": {
            "amis": [image(each) for each in ids] if amis is None else amis,
            "conditions": [condition("Ready", ready, observedGeneration=observed)],
        },
    }


def reference(class_name):
    return {"group": "karpenter.k8s.aws", "kind": "EC2NodeClass", "name": class_name}


def pool(*budgets, name="web", class_name="general", **spec):
    return {
        "apiVersion": "karpenter.sh/v1",
        "kind": "NodePool",
        "metadata": {"name": name},
        "spec": {
            "template": {"spec": {"nodeClassRef": reference(class_name), "requirements": []}},
            "disruption": {"consolidateAfter": "0s", **({"budgets": list(budgets)} if budgets else {})},
            **spec,
        },
        "status": {},
    }


def machine(
    number,
    image_id=OLD,
    *,
    stage="initialized",
    ready=True,
    drifted=None,
    chosen=None,
    deleting=False,
    created=LONG_AGO,
    pool="web",
    class_name="general",
    annotations=None,
    **spec,
):
    """A claim and, from the stage `registered` on, its node. One on an old image is Drifted, unless told otherwise."""
    reached = ("pending", "launched", "registered", "initialized").index(stage)
    waiting = {
        "Launched": "AwaitingReconciliation",
        "Registered": "NodeNotFound",
        "Initialized": "ResourceNotRegistered",
    }
    conditions = [
        condition(kind, since=created) if step < reached else condition(kind, "Unknown", reason)
        for step, (kind, reason) in enumerate(waiting.items())
    ]
    conditions.append(condition("Ready", "True" if reached == 3 else "Unknown"))
    if drifted or (drifted is None and image_id in (OLD, OLD_ARM)):
        conditions.append(condition("Drifted", reason=drifted or "AMIDrift"))
    if chosen:
        conditions.append(condition("DisruptionReason", reason=chosen))
    instance = {"providerID": f"aws:///us-west-2a/i-{number:017x}"}
    labels = {"karpenter.sh/nodepool": pool}
    metadata = {"name": f"claim-{number}", "labels": labels, "creationTimestamp": stamp(created)}
    claim = {
        "apiVersion": "karpenter.sh/v1",
        "kind": "NodeClaim",
        "metadata": metadata | ({"deletionTimestamp": stamp(NOW)} if deleting else {}),
        "spec": {"nodeClassRef": reference(class_name), "requirements": [], **spec},
        "status": {"conditions": conditions, **({"imageID": image_id, **instance} if reached else {})},
    }
    if reached < 2:
        return [claim]
    claim["status"]["nodeName"] = f"node-{number}"
    node = {
        "apiVersion": "v1",
        "kind": "Node",
        "metadata": {
            "name": f"node-{number}",
            "labels": labels | ({"karpenter.sh/initialized": "true"} if reached == 3 else {}),
            "annotations": annotations or {},
        },
        "spec": instance,
        "status": {"conditions": [condition("Ready", "True" if ready else "False")]},
    }
    return [claim, node]


def machines(numbers, *arguments, **options):
    return [each for number in numbers for each in machine(number, *arguments, **options)]


def pod(node_number, name="api", *, namespace="default", annotations=None, status=None, **spec):
    metadata = {"name": f"{name}-{node_number}", "namespace": namespace, "labels": {"app": name}}
    return {
        "apiVersion": "v1",
        "kind": "Pod",
        "metadata": metadata | {"annotations": annotations or {}},
        "spec": {"nodeName": f"node-{node_number}", "containers": [{"name": "main", "image": "app"}], **spec},
        "status": {"phase": "Running", **(status or {})},
    }


def pdb(name="api", allowed=0, *, namespace="default", **spec):
    counts = {"disruptionsAllowed": allowed, "currentHealthy": 1, "desiredHealthy": 1, "expectedPods": 1}
    return {
        "apiVersion": "policy/v1",
        "kind": "PodDisruptionBudget",
        "metadata": {"name": name, "namespace": namespace},
        "spec": {"minAvailable": 1, "selector": {"matchLabels": {"app": "api"}}, **spec},
        "status": counts,
    }


def blocked_event(claim_number, message, *, seen=NOW, name=None):
    return {
        "apiVersion": "v1",
        "kind": "Event",
        "metadata": {"name": name or f"claim-{claim_number}.blocked", "namespace": "default"},
        "involvedObject": {"apiVersion": "karpenter.sh/v1", "kind": "NodeClaim", "name": f"claim-{claim_number}"},
        "reason": "DisruptionBlocked",
        "message": message,
        "lastTimestamp": stamp(seen),
    }


def flatten(objects):
    return [each for item in objects for each in (item if isinstance(item, list) else [item])]


class MemoryCluster:
    context = "test"

    def __init__(self, objects, denied=()):
        self._objects, self._denied = flatten(objects), denied

    def _list(self, kind):
        if kind in self._denied:
            raise NodeClassError.of("", f"may not list {kind}", code="cluster-denied")
        return (each for each in self._objects if each["kind"] == kind)

    def node_classes(self):
        return self._list("EC2NodeClass")

    def node_pools(self):
        return self._list("NodePool")

    def node_claims(self):
        return self._list("NodeClaim")

    def nodes(self):
        return self._list("Node")

    def disruption_budgets(self):
        return self._list("PodDisruptionBudget")

    def running_pods(self):
        return self._list("Pod")

    def blocked_events(self):
        return self._list("Event")


def cluster_with(*objects, now=NOW, denied=()):
    cluster = MemoryCluster(objects, denied)
    return with_workloads(take_snapshot(cluster, now), cluster)
