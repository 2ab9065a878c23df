"""The user data that Karpenter launches a node with."""

import base64

from conformance.go import karpenter
from conformance.tests.karpenter.machines import MACHINES

# An EKS cluster's certificate is 1,107 bytes of PEM.
CLUSTER = {
    "name": "prod",
    "endpoint": f"https://{'0123456789ABCDEF' * 2}.gr7.us-west-2.eks.amazonaws.com",
    "cidr": "10.100.0.0/16",
    "dns": "10.100.0.10",
    "ca": base64.b64encode(b"x" * 1107).decode(),
}
POOL_LABELS = {
    "karpenter.k8s.aws/ec2nodeclass": "general",
    "karpenter.sh/nodepool": "general",
    "karpenter.sh/capacity-type": "on-demand",
}
LEAN_CLAIM = {"metadata": {"labels": POOL_LABELS}}
BUSY_CLAIM = {
    "metadata": {"labels": POOL_LABELS | {f"platform.example.com/label-{n}": "some-value" for n in range(15)}},
    "spec": {"taints": [{"key": f"example.com/taint-{n}", "value": "true", "effect": "NoSchedule"} for n in range(4)]},
}


def launches(specs, claim=LEAN_CLAIM):
    """For each spec, the user data's text, or the error that stops Karpenter from launching."""
    common = {"claim": claim, "cluster": CLUSTER, "instanceType": MACHINES[0].described()}
    replies = karpenter().replies("userdata", [common | {"class": {"spec": spec}} for spec in specs])
    return [
        RuntimeError(reply["error"]) if "error" in reply else base64.b64decode(reply["answer"]).decode()
        for reply in replies
    ]


def launched(spec, claim=LEAN_CLAIM):
    (result,) = launches([spec], claim)
    if isinstance(result, Exception):
        raise result
    return result
