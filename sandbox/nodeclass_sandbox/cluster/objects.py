"""The objects that the stand-in for Karpenter writes."""

from collections.abc import Mapping
from datetime import UTC, datetime
from typing import Any

Object = dict[str, Any]

POOL_LABEL = "karpenter.sh/nodepool"
ARCHITECTURE = "kubernetes.io/arch"
SIZE_ANNOTATION = "nodeclass-sandbox/nodes"
"""No pod is scheduled here, so a pool says how many nodes it wants."""


def node_pool(name: str, class_name: str, nodes: int, *, budget: str = "10%", architecture: str = "amd64") -> Object:
    template = {
        "nodeClassRef": {"group": "karpenter.k8s.aws", "kind": "EC2NodeClass", "name": class_name},
        "requirements": [
            {"key": ARCHITECTURE, "operator": "In", "values": [architecture]},
            {"key": "karpenter.k8s.aws/instance-category", "operator": "In", "values": ["c", "m", "r"]},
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


def node_claim(name: str, pool: Object, architecture: str, annotations: Mapping[str, str]) -> Object:
    labels = {POOL_LABEL: pool["metadata"]["name"], ARCHITECTURE: architecture}
    return {
        "apiVersion": "karpenter.sh/v1",
        "kind": "NodeClaim",
        "metadata": {"name": name, "labels": labels, "annotations": annotations},
        "spec": pool["spec"]["template"]["spec"],
    }


def node(claim: Object, name: str) -> Object:
    return {
        "apiVersion": "v1",
        "kind": "Node",
        "metadata": {"name": name, "labels": claim["metadata"]["labels"] | {"karpenter.sh/initialized": "true"}},
        "spec": {"providerID": claim["status"]["providerID"]},
        "status": {"conditions": [condition("Ready")]},
    }


def condition(kind: str, status: str = "True", reason: str = "") -> Object:
    now = f"{datetime.now(UTC):%Y-%m-%dT%H:%M:%SZ}"
    return {"type": kind, "status": status, "reason": reason or kind, "message": "", "lastTransitionTime": now}


def holds(resource: Object, kind: str) -> bool:
    conditions = resource.get("status", {}).get("conditions", ())
    return any(each["type"] == kind and each["status"] == "True" for each in conditions)
