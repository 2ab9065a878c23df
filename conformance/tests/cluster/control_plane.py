"""Kubernetes's own API server, scheduler and controllers on loopback, with a live copy of what the stories watch."""

import json
import shutil
import threading
from contextlib import suppress

import urllib3

from nodeclass_sandbox.cluster.apiserver import Rejected
from nodeclass_sandbox.cluster.crds import CLAIMS, CLASSES, POOLS
from nodeclass_sandbox.cluster.karpenter import NODES
from tests.support.apiserver import ApiServer

PODS = "/api/v1/namespaces/default/pods"
PATHS = {
    "EC2NodeClass": CLASSES,
    "NodePool": POOLS,
    "NodeClaim": CLAIMS,
    "Node": NODES,
    "Pod": PODS,
    "Deployment": "/apis/apps/v1/namespaces/default/deployments",
    "PodDisruptionBudget": "/apis/policy/v1/namespaces/default/poddisruptionbudgets",
    "Event": "/api/v1/namespaces/default/events",
}
_CONTROLLERS = "deployment,replicaset,disruption,serviceaccount,nodelifecycle,podgc,garbagecollector"


class ControlPlane(ApiServer):
    def start(self, crds):
        """Installs Karpenter's CRDs, and starts the scheduler, the controllers and the watches."""
        # `install_crds` knows only kinds without a namespace. The other is for a feature that is off.
        copy = shutil.copytree(crds, self._work_dir / "crds", ignore=shutil.ignore_patterns("autoscaling.*"))
        self.install_crds(copy)
        version = self.request("GET", "/version")
        self.version = f"{version['major']}.{version['minor']}"
        # Port 0 turns their own servers off.
        common = f"--kubeconfig={self.kubeconfig}", "--leader-elect=false", "--secure-port=0"
        self.spawn(self._bin_dir / "kube-scheduler", *common)
        # The stand-in for the kubelet sends no heartbeats.
        patience = "--node-monitor-grace-period=24h"
        self.spawn(self._bin_dir / "kube-controller-manager", *common, f"--controllers={_CONTROLLERS}", patience)
        self.listeners = []
        """Each is called with the kind after every change that is seen, so it misses no state of that kind."""
        self._seen = {kind: {} for kind in PATHS}
        self._watches = {kind: threading.Thread(target=self._watch, args=(kind,), daemon=True) for kind in PATHS}
        for watch in self._watches.values():
            watch.start()

    def seen(self, kind):
        """Returns the objects of a kind by name, as last seen. That costs no request, so it suits polling."""
        assert self._watches[kind].is_alive(), f"the watch of each {kind} has ended"
        return self._seen[kind].copy()

    def apply(self, resource):
        """Applies an object as Argo CD or Flux would: a field that was applied before and is left out now goes."""
        path = f"{PATHS[resource['kind']]}/{resource['metadata']['name']}?fieldManager=gitops&force=true"
        return self.request("PATCH", f"{path}&fieldValidation=Strict", resource, patch="apply-patch+yaml")

    def patch(self, kind, name, body):
        return self.request("PATCH", f"{PATHS[kind]}/{name}", body)

    def delete(self, kind, name):
        return self.request("DELETE", f"{PATHS[kind]}/{name}")

    def attempt(self, *request, **options):
        """Makes a request, and returns False if the object has come, changed or gone since it was last seen."""
        try:
            self.request(*request, **options)
        except Rejected as refusal:
            if refusal.status not in (404, 409):
                raise
            return False
        return True

    def _watch(self, kind):
        headers = {"Authorization": f"Bearer {self._tokens['admin']}"}
        # With no version to start from, the server would wait for a notice that this etcd is too old to send.
        version = "0"
        with suppress(urllib3.exceptions.HTTPError):  # The server is killed at the end.
            while True:  # It also ends a watch that falls behind.
                url = f"{self.url}{PATHS[kind]}?watch=true&resourceVersion={version}"
                for line in self._http.request("GET", url, headers=headers, preload_content=False, timeout=None):
                    version = self._note(kind, json.loads(line))

    def _note(self, kind, event):
        """Records one event of a watch, and returns its version."""
        assert event["type"] != "ERROR", event
        metadata = event["object"]["metadata"]
        if event["type"] == "DELETED":
            del self._seen[kind][metadata["name"]]
        else:
            self._seen[kind][metadata["name"]] = event["object"]
        for listener in self.listeners:
            listener(kind)
        return metadata["resourceVersion"]
