"""The least that an API server needs to store Karpenter's three kinds. Unlike Karpenter's own, these check nothing."""

from functools import partial

from nodeclass_sandbox.cluster.apiserver import CRDS, ApiServer, Rejected

CLASSES = "/apis/karpenter.k8s.aws/v1/ec2nodeclasses"
POOLS = "/apis/karpenter.sh/v1/nodepools"
CLAIMS = "/apis/karpenter.sh/v1/nodeclaims"

_KINDS = {CLASSES: "EC2NodeClass", POOLS: "NodePool", CLAIMS: "NodeClaim"}


def install(server: ApiServer) -> None:
    for path, kind in _KINDS.items():
        group, version, plural = path.split("/")[2:]
        served = {
            "name": version,
            "served": True,
            "storage": True,
            "subresources": {"status": {}},
            "schema": {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}},
        }
        spec = {"group": group, "scope": "Cluster", "names": {"kind": kind, "plural": plural}, "versions": [served]}
        server.request("POST", CRDS, {"metadata": {"name": f"{plural}.{group}"}, "spec": spec})
    for path in _KINDS:
        server.wait_for(path, partial(_is_served, server, path))


def _is_served(server: ApiServer, path: str) -> bool:
    try:
        server.request("GET", path)
    except Rejected:
        return False
    return True
