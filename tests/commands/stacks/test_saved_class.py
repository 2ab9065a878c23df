"""A class that is new to the stack, and starts from a dump of the live one."""

import json

from tests.support.project import NETWORK, selecting


def test_it_is_held_against_the_dumps_images_and_against_the_defaults(project, sandbox):
    *_, old, new = sandbox.releases("al2023")
    requirements = [{"key": "kubernetes.io/arch", "operator": "In", "values": ["amd64"]}]
    search = {"name": "amazon-eks-node-al2023-x86_64-standard-1.33-*"}
    for name, release in (("same", new), ("behind", old), ("tagged", new)):
        dump = {"apiVersion": "karpenter.k8s.aws/v1", "kind": "EC2NodeClass", "metadata": {"name": name}}
        status = {"amis": [{"id": sandbox.release_image("al2023", release), "requirements": requirements}]}
        project.write(name, json.dumps(dump | selecting(search, family="AL2023", spec=NETWORK) | {"status": status}))
    classes = {name: {"fromFile": name, "spec": {"tags": None}} for name in ("same", "behind")}
    project.configure("dev", classes | {"tagged": {"fromFile": "tagged"}}, defaults={"spec": {"tags": {"a": "b"}}})
    found = project.report("review", "-s", "dev", "--fail-on", "replacement", code=3)
    assert {name: each["replacesNodes"] == "yes" for name, each in found.items()} == {
        "same": False,
        "behind": True,
        "tagged": True,
    }
