"""A stand-in for the kubelets: it registers a Node for each instance, and says that pods have started or stopped."""

from conformance.tests.cluster.control_plane import PODS
from nodeclass_sandbox.cluster.karpenter import NODES
from nodeclass_sandbox.cluster.objects import condition, holds


class Kubelets:
    def __init__(self, cluster):
        self.stalled_images = set()
        """An instance on one of these does not join."""
        self.broken_images = set()
        """A node on one of these stops being Ready once it has initialized and runs a pod."""
        self.slow_pools = set()
        """The evicted pods of these pools do not stop, so their nodes go on draining."""
        self._cluster = cluster
        self._registered = set()

    def run_nodes(self):
        ready = {name for name, node in self._cluster.seen("Node").items() if holds(node, "Ready")}
        busy = {pod["spec"].get("nodeName") for pod in self._cluster.seen("Pod").values() if holds(pod, "Ready")}
        for name, claim in self._cluster.seen("NodeClaim").items():
            image = claim.get("status", {}).get("imageID")
            node = claim.get("status", {}).get("nodeName")
            if holds(claim, "Launched") and image and name not in self._registered and image not in self.stalled_images:
                self._registered.add(name)
                self._cluster.request("POST", NODES, _node_of(claim))
            elif image in self.broken_images and holds(claim, "Initialized") and node in ready & busy:
                status = {"conditions": [condition("Ready", "False", "KubeletNotReady")]}
                self._cluster.attempt("PATCH", f"{NODES}/{node}/status", {"status": status})

    def run_pods(self):
        for name, pod in self._cluster.seen("Pod").items():
            if "deletionTimestamp" in pod["metadata"]:
                if pod["metadata"]["labels"]["app"] not in self.slow_pools:
                    self._cluster.attempt("DELETE", f"{PODS}/{name}?gracePeriodSeconds=0")
            elif pod["spec"].get("nodeName") and pod["status"]["phase"] == "Pending":
                status = {"phase": "Running", "conditions": [condition("Ready")]}
                self._cluster.attempt(
                    "PATCH", f"{PODS}/{name}/status", {"status": status}, patch="strategic-merge-patch+json"
                )


def _node_of(claim):
    name, status = f"node-{claim['metadata']['name']}", claim["status"]
    return {
        "metadata": {"name": name, "labels": claim["metadata"]["labels"] | {"kubernetes.io/hostname": name}},
        "spec": {
            "providerID": status["providerID"],
            "taints": [{"key": "karpenter.sh/unregistered", "effect": "NoExecute"}],
        },
        "status": {
            "capacity": status["capacity"],
            "allocatable": status["allocatable"],
            "conditions": [condition("Ready", reason="KubeletReady")],
        },
    }
