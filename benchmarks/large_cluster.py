"""A large cluster in the middle of a roll-out, with objects of about the size that real ones have."""

from collections.abc import Iterator

from nodeclass_sandbox.cluster.crds import CLAIMS, CLASSES, POOLS
from nodeclass_sandbox.cluster.objects import Object, condition, node, node_claim, node_pool

OLD, NEW = "ami-0aaaaaaaaaaaaaaaa", "ami-0bbbbbbbbbbbbbbbb"
PODS_PER_NODE = 10

_POOLS, _NODES_PER_APP = 10, 4
_PODS, _PDBS = "/api/v1/namespaces/default/pods", "/apis/policy/v1/namespaces/default/poddisruptionbudgets"


def shared() -> Iterator[tuple[str, Object]]:
    """Each with the path to post it to."""
    yield "/api/v1/namespaces/default/serviceaccounts", {"metadata": {"name": "default"}}
    yield (
        CLASSES,
        {
            "apiVersion": "karpenter.k8s.aws/v1",
            "kind": "EC2NodeClass",
            "metadata": {"name": "general"},
            "spec": {"amiFamily": "AL2023", "amiSelectorTerms": [{"id": NEW}], "role": "node"},
            "status": {"amis": [{"id": NEW}], "conditions": [condition("Ready") | {"observedGeneration": 1}]},
        },
    )
    for number in range(_POOLS):
        yield POOLS, node_pool(f"pool-{number}", "general", 0)


def machine(number: int) -> Iterator[tuple[str, Object]]:
    """Every other one is old, so that the pods must be read. One PDB in ten allows no eviction."""
    name, is_old = f"node-{number}", number % 2 == 0
    claim = node_claim(f"claim-{number}", node_pool(f"pool-{number // 2 % _POOLS}", "general", 0), {})
    claim["metadata"]["labels"] |= {f"karpenter.k8s.aws/instance-fact-{fact}": "value" for fact in range(25)}
    kinds = ["Launched", "Registered", "Initialized", "Ready", *["Drifted"] * is_old]
    claim["status"] = {
        "imageID": OLD if is_old else NEW,
        "providerID": f"aws:///us-west-2a/i-{number:017x}",
        "nodeName": name,
        "conditions": list(map(condition, kinds)),
    }
    yield CLAIMS, claim
    joined = node(claim, name)
    joined["status"]["images"] = [
        {"names": [f"example.com/app-{n}@sha256:{n:064x}"], "sizeBytes": n} for n in range(20)
    ]
    yield "/api/v1/nodes", joined
    app = {"app": f"app-{number // _NODES_PER_APP}"}
    if number % _NODES_PER_APP == 0:
        status = {"disruptionsAllowed": int(number // _NODES_PER_APP % 10 != 0)}
        spec = {"maxUnavailable": 1, "selector": {"matchLabels": app}}
        yield _PDBS, {"metadata": {"name": app["app"]}, "spec": spec, "status": status}
    container = {
        "name": "main",
        "image": "example.com/app:1",
        "env": [{"name": f"SETTING_{n}", "value": "value"} for n in range(10)],
        "resources": {"requests": {"cpu": "100m", "memory": "128Mi"}},
        "readinessProbe": {"httpGet": {"path": "/ready", "port": 8080}},
    }
    for replica in range(PODS_PER_NODE):
        metadata = {"name": f"pod-{number}-{replica}", "labels": app}
        yield _PODS, {"metadata": metadata, "spec": {"nodeName": name, "containers": [container]}}
