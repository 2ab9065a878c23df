"""The page of IAM policies and Kubernetes roles. tests/repository/test_reference.py compares it with the calls."""

from __future__ import annotations

import json
from collections.abc import Mapping, Sequence
from typing import Any

from tools.reference._markdown import blocks, code, fenced, table

_PARAMETER = "arn:aws:ssm:us-west-2:111122223333:parameter/golden/*"
_PUBLIC_PARAMETERS = [
    f"arn:aws:ssm:*::parameter/aws/service/{path}/*"
    for path in ("eks/optimized-ami", "bottlerocket", "ami-windows-latest")
]

READING = {
    "ec2:DescribeImages": ("*", "Always. It is all that is needed to check a pin."),
    "ec2:DescribeKeyPairs": ("*", "`keyName`."),
    "ssm:GetParameters": (
        [*_PUBLIC_PARAMETERS, _PARAMETER],
        "An `alias` or `ssmParameter` term. Replace `/golden/*` with your own parameters.",
    ),
    "eks:DescribeCluster": ("arn:aws:eks:us-west-2:123456789012:cluster/prod", "`clusterName`."),
}
"""Each action's resources, and what needs it."""

PUBLISHING = {
    "Every run": ["ssm:GetParameter", "ssm:GetParameterHistory", "ssm:ListTagsForResource"],
    "`pulumi up`": [
        "ssm:PutParameter",
        "ssm:LabelParameterVersion",
        "ssm:AddTagsToResource",
        "ssm:RemoveTagsFromResource",
    ],
    "Removing or renaming it": ["ssm:DeleteParameter"],
}

ROLES = {
    "nodeclass-rollout": [
        ("karpenter.k8s.aws", "ec2nodeclasses", "list"),
        ("karpenter.sh", "nodeclaims nodepools", "list"),
        ("", "nodes pods events", "list"),
        ("policy", "poddisruptionbudgets", "list"),
    ],
    "nodeclass-nodes": [
        ("karpenter.k8s.aws", "ec2nodeclasses", "list"),
        ("karpenter.sh", "nodeclaims", "list"),
        ("", "nodes", "list patch"),
    ],
}
"""Each ClusterRole's rules: an API group, its resources and the verbs."""

_OTHER_CALLS = """\
`aws:assumeRole` also needs `sts:AssumeRole`, and the role's `policy` or `policyArns` must allow the actions above.
`sts:GetCallerIdentity` is always called, and needs no permission. A denial has the code `access-denied`, and names the
action.

If `exclude` has an AMI id or a name, `ec2:DescribeImages` is also tried in the regions that a private image was copied
from. `NodeLaunchTemplate` also needs what pulumi-aws does to manage a launch template.

Karpenter is given AMI ids, so its own role needs no access to your parameters. It does need the KMS key of an encrypted
image from another account.
"""

_ROLLOUT = """\
## Kubernetes

This role serves every command that reads a cluster: `adopt`, `check`, `promote`, `review`, `rollout` and `status`.
"""

_NODES = """\
Listing pods shows their environment variables, so you may leave `pods` out. Without NodePools, pods,
PodDisruptionBudgets or events, the warning `cluster-denied` says that what holds nodes up is unknown. Events are read
only in the namespace `default`.

`nodeclass nodes` needs less. Only `--label` needs the last rule, which also allows changing a node's taints.
"""


def page() -> str:
    published = [action for actions in PUBLISHING.values() for action in actions]
    return blocks(
        "# Permissions",
        "## Reading images",
        "This IAM policy serves previews, updates, Terraform plans and the `nodeclass` command.",
        _policy([([action], resource) for action, (resource, _) in READING.items()]),
        table(["Action", "Needed for"], [(code(action), why) for action, (_, why) in READING.items()]),
        _OTHER_CALLS,
        "## Publishing images",
        "[`SsmAlias`](python.md#ssmalias) needs this policy.",
        _policy([(["ec2:DescribeImages"], "*"), (published, _PARAMETER)]),
        table(["Actions", "Needed for"], [(code(*actions), why) for why, actions in PUBLISHING.items()]),
        _ROLLOUT,
        _cluster_role("nodeclass-rollout"),
        _NODES,
        _cluster_role("nodeclass-nodes"),
    )


def _policy(grants: Sequence[tuple[Sequence[str], Any]]) -> str:
    statements: list[Mapping[str, Any]] = [
        {"Effect": "Allow", "Action": actions if len(actions) > 1 else actions[0], "Resource": resource}
        for actions, resource in grants
    ]
    return fenced("json", json.dumps({"Version": "2012-10-17", "Statement": statements}, indent=2))


def _cluster_role(name: str) -> str:
    lines = ["apiVersion: rbac.authorization.k8s.io/v1", "kind: ClusterRole", f"metadata: {{name: {name}}}", "rules:"]
    for group, resources, verbs in ROLES[name]:
        listed = f"resources: [{', '.join(resources.split())}], verbs: [{', '.join(verbs.split())}]"
        lines.append(f'  - {{apiGroups: ["{group}"], {listed}}}')
    return fenced("yaml", "\n".join(lines))
