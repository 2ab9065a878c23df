"""Kubernetes objects for the tests, and the command run as a user would run it."""

import json

from click.testing import CliRunner

from nodeclass_provider.commands.nodes import nodes
from nodeclass_provider.findings import NodeClassError
from tests.support.karpenter_objects import LONG_AGO, condition, stamp

OLD, NEW, NEW_ARM = "ami-0aaaaaaaaaaaaaaaa", "ami-0bbbbbbbbbbbbbbbb", "ami-0cccccccccccccccc"
AMI_LABEL, INSTANCE_LABEL = "karpenter.k8s.aws/instance-ami-id", "karpenter.k8s.aws/instance-id"
ARN = "pulumi-nodeclass/ami-arn"
NOBODY_LISTENS = "http://127.0.0.1:1"


def instance(number):
    return f"i-{number:017x}"


def node_name(number):
    return f"ip-10-0-{number // 250}-{number % 250}.us-west-2.compute.internal"


def node_class(name, terms, resolved=(), annotations=None):
    return {
        "apiVersion": "karpenter.k8s.aws/v1",
        "kind": "EC2NodeClass",
        "metadata": {"name": name, "annotations": annotations or {}},
        "spec": {
            "amiFamily": "AL2023",
            "amiSelectorTerms": terms,
            "role": "node",
            "subnetSelectorTerms": [{"tags": {"cluster": "test"}}],
            "securityGroupSelectorTerms": [{"tags": {"cluster": "test"}}],
        },
        "status": {
            "amis": [{"id": image, "requirements": []} for image in resolved],
            "conditions": [condition("Ready")] if resolved else [],
        },
    }


def claim(number, image, class_name="general", *, zone="us-west-2a", kind="EC2NodeClass", joined=True):
    status = {"imageID": image, "providerID": f"aws:///{zone}/{instance(number)}"} if image else {}
    return {
        "apiVersion": "karpenter.sh/v1",
        "kind": "NodeClaim",
        "metadata": {"name": f"claim-{number:04}", "creationTimestamp": stamp(LONG_AGO)},
        "spec": {"nodeClassRef": {"group": "karpenter.k8s.aws", "kind": kind, "name": class_name}, "requirements": []},
        "status": status | ({"nodeName": node_name(number)} if joined else {}),
    }


def node(number, labels=None, *, instance_id=None):
    return {
        "apiVersion": "v1",
        "kind": "Node",
        "metadata": {"name": node_name(number), "labels": labels or {}},
        "spec": {"providerID": f"aws:///us-west-2a/{instance_id or instance(number)}"},
    }


def run(kubeconfig, *arguments):
    """With `kubeconfig` None, the test must have pointed KUBECONFIG at files of its own."""
    result = CliRunner().invoke(nodes, [*(["--kubeconfig", str(kubeconfig)] if kubeconfig else []), *arguments])
    if not isinstance(result.exception, NodeClassError | SystemExit | None):
        raise result.exception
    return result


def error_of(kubeconfig, *arguments):
    result = run(kubeconfig, *arguments)
    assert isinstance(result.exception, NodeClassError), result.output
    return str(result.exception)


def entries(result):
    return {int(entry["nodeClaim"].removeprefix("claim-")): entry for entry in json.loads(result.stdout)["nodes"]}


def write_kubeconfig(path, server=NOBODY_LISTENS, *, name="test", user=None, **overrides):
    config = {
        "current-context": name,
        "clusters": [{"name": name, "cluster": {"server": server}}],
        "users": [{"name": name, "user": user or {"token": "dummy"}}],
        "contexts": [{"name": name, "context": {"cluster": name, "user": name}}],
    }
    path.write_text(json.dumps(config | overrides))
    return path


def page(*items, token=""):
    return 200, {"metadata": {"continue": token}, "items": items}
