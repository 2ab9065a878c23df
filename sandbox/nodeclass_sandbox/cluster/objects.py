"""The objects that the stand-in for Karpenter writes."""

from collections.abc import Mapping
from datetime import UTC, datetime
from typing import Any

Object = dict[str, Any]

POOL_LABEL = "karpenter.sh/nodepool"
ARCHITECTURE = "kubernetes.io/arch"
CATEGORY = "karpenter.k8s.aws/instance-category"
GPUS = "karpenter.k8s.aws/instance-gpu-count"
SIZE_ANNOTATION = "nodeclass-sandbox/nodes"
"""No pod is scheduled here, so a pool says how many nodes it wants."""


def node_pool(
    name: str, class_name: str, nodes: int, *, budget: str = "10%", architecture: str = "amd64", gpus: bool = False
) -> Object:
    template = {
        "nodeClassRef": {"group": "karpenter.k8s.aws", "kind": "EC2NodeClass", "name": class_name},
        "requirements": [
            {"key": ARCHITECTURE, "operator": "In", "values": [architecture]},
            {"key": CATEGORY, "operator": "In", "values": ["g"] if gpus else ["c", "m", "r"]},
        ],
    }
    return {
        "apiVersion": "karpenter.sh/v1",
        "kind": "NodePool",
        "metadata": {"name": name, "annotations": {SIZE_ANNOTATION: str(nodes)}},
        "spec": {
            "template": {"spec": template},
            "disruption": {"consolidateAfter": "0s", "budgets": [{"nodes": budget}]},
        },
    }


def instance_labels(pool: Object) -> dict[str, str]:
    """Return the labels of a pool's instances, which take the first value that each requirement allows."""
    first = {
        each["key"]: each["values"][0] for each in pool["spec"]["template"]["spec"]["requirements"] if "values" in each
    }
    labels = {POOL_LABEL: pool["metadata"]["name"], ARCHITECTURE: first.get(ARCHITECTURE, "amd64")}
    return labels | ({GPUS: "1"} if first.get(CATEGORY) == "g" else {})


def node_claim(name: str, pool: Object, annotations: Mapping[str, str]) -> Object:
    return {
        "apiVersion": "karpenter.sh/v1",
        "kind": "NodeClaim",
        "metadata": {"name": name, "labels": instance_labels(pool), "annotations": annotations},
        "spec": pool["spec"]["template"]["spec"],
    }


def node(claim: Object, name: str) -> Object:
    return {
        "apiVersion": "v1",
        "kind": "Node",
        "metadata": {"name": name, "labels": claim["metadata"]["labels"] | {"karpenter.sh/initialized": "true"}},
        "spec": {"providerID": claim["status"]["providerID"]},
        "status": {"conditions": [condition("Ready")], "capacity": {"pods": "110"}},
    }


def condition(kind: str, status: str = "True", reason: str = "") -> Object:
    now = f"{datetime.now(UTC):%Y-%m-%dT%H:%M:%SZ}"
    return {"type": kind, "status": status, "reason": reason or kind, "message": "", "lastTransitionTime": now}


def reason_of(resource: Object, kind: str) -> str | None:
    """Return the reason of a condition that is True, or None if it is not."""
    conditions = resource.get("status", {}).get("conditions", ())
    return next(
        (each.get("reason", "") for each in conditions if (each["type"], each["status"]) == (kind, "True")), None
    )


def holds(resource: Object, kind: str) -> bool:
    return reason_of(resource, kind) is not None
