"""Putting objects on the real API server, and running `rollout` against it."""

import json
import time
from concurrent.futures import ThreadPoolExecutor

import yaml
from click.testing import CliRunner

from nodeclass_provider.commands.rollout import rollout
from nodeclass_provider.findings import NodeClassError
from tests.conftest import ROOT
from tests.support.karpenter_objects import flatten

RBAC = "/apis/rbac.authorization.k8s.io/v1"
PATHS = {
    "NodeClaim": "/apis/karpenter.sh/v1/nodeclaims",
    "NodePool": "/apis/karpenter.sh/v1/nodepools",
    "EC2NodeClass": "/apis/karpenter.k8s.aws/v1/ec2nodeclasses",
    "Node": "/api/v1/nodes",
    "Pod": "/api/v1/namespaces/default/pods",
    "Event": "/api/v1/namespaces/default/events",
    "PodDisruptionBudget": "/apis/policy/v1/namespaces/default/poddisruptionbudgets",
    "ClusterRole": f"{RBAC}/clusterroles",
    "ClusterRoleBinding": f"{RBAC}/clusterrolebindings",
}


def create(server, *resources):
    """The server sets the creation time. One that is deleting is held by a finalizer, as Karpenter's are."""

    def one(resource):
        path, metadata = PATHS[resource["kind"]], resource["metadata"]
        deleting = "deletionTimestamp" in metadata
        server.request("POST", path, resource | {"metadata": metadata | {"finalizers": ["test/hold"] * deleting}})
        if resource.get("status"):
            server.request("PATCH", f"{path}/{metadata['name']}/status", {"status": resource["status"]})
        if deleting:
            server.request("DELETE", f"{path}/{metadata['name']}")

    with ThreadPoolExecutor(8) as pool:
        list(pool.map(one, flatten(resources)))


def patch(server, kind, name, body):
    return server.request("PATCH", f"{PATHS[kind]}/{name}", body)


def clear(server):
    for kind, path in PATHS.items():
        server.request(
            "DELETE", path + ("?labelSelector=test" if kind.startswith("Cluster") else "?gracePeriodSeconds=0")
        )
    for claim in server.request("GET", PATHS["NodeClaim"])["items"]:
        patch(server, "NodeClaim", claim["metadata"]["name"], {"metadata": {"finalizers": None}})


def grant(server, rules):
    wait_for_access(server, allowed=False)
    metadata = {"name": "nodeclass", "labels": {"test": ""}}
    binding = {
        "roleRef": {"apiGroup": "rbac.authorization.k8s.io", "kind": "ClusterRole", "name": metadata["name"]},
        "subjects": [{"kind": "User", "name": "limited"}],
    }
    create(server, {"kind": "ClusterRole", "metadata": metadata, "rules": rules})
    create(server, {"kind": "ClusterRoleBinding", "metadata": metadata, **binding})
    wait_for_access(server, allowed=True)


def wait_for_access(server, *, allowed, group="karpenter.sh", resource="nodeclaims"):
    """The authoriser reads roles from a cache."""
    question = {"user": "limited", "resourceAttributes": {"group": group, "resource": resource, "verb": "list"}}
    for _ in range(500):
        review = server.request("POST", "/apis/authorization.k8s.io/v1/subjectaccessreviews", {"spec": question})
        if review["status"]["allowed"] == allowed:
            return
        time.sleep(0.02)
    raise TimeoutError("the roles never took effect")


def documented_rules(role):
    page = (ROOT / "docs/reference/permissions.md").read_text()
    roles = [yaml.safe_load(block.partition("```")[0]) for block in page.split("```yaml\n")[1:]]
    return next(each["rules"] for each in roles if each["metadata"]["name"] == role)


def run_rollout(*arguments):
    result = CliRunner().invoke(rollout, list(map(str, arguments)))
    if not isinstance(result.exception, NodeClassError | SystemExit | None):
        raise result.exception
    return result


def run_on(server, *arguments, context="admin"):
    return run_rollout("--kubeconfig", server.kubeconfig, "--context", context, *arguments)


def only_class(result):
    (entry,) = json.loads(result.stdout)["classes"]
    return entry


def codes(entry):
    return [finding["code"] for finding in entry["findings"]]
