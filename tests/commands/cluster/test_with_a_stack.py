"""`adopt` and `rollout --stack`, with the real Pulumi engine and the real API server."""

import subprocess
import sys
from functools import partial

import pytest

from nodeclass_sandbox.cluster.karpenter import Karpenter
from nodeclass_sandbox.cluster.objects import node_pool
from nodeclass_sandbox.cluster.running import resolve_images
from tests.commands.cluster.live import PATHS, codes, create, patch
from tests.commands.cluster.objects import write_kubeconfig
from tests.support.karpenter_objects import node_class
from tests.support.project import selecting


def files_of(project):
    return {path: path.read_bytes() for path in project.path.rglob("*.yaml")}


@pytest.mark.xdist_group("cluster")
def test_adopted_classes_are_deployed_without_replacing_a_node(project, server, sandbox, tmp_path):
    running = sandbox.releases("al2023")[-2]
    terms = {"amiSelectorTerms": [{"alias": f"al2023@{running}"}]}
    live = [
        node_class(**terms, tags={"team": "web"}),
        node_class(name="1.30", **terms, userData="#!/bin/bash\necho hi\n"),
    ]
    create(server, [each | {"status": {}} for each in live], node_pool("web", "general", 2), node_pool("ci", "1.30", 1))
    karpenter = Karpenter(server, partial(resolve_images, sandbox))
    karpenter.settle()
    claims = server.request("GET", PATHS["NodeClaim"])["items"]

    project.env["KUBECONFIG"] = str(server.kubeconfig)
    defaults = {"identityLabels": True, "spec": {"kubelet": {"maxPods": 58}}}
    project.configure("prod", defaults=defaults, kubeContext="admin")
    project.pulumi("config set", "prod", "--secret", "--path", "nodeclass:defaults.spec.tags.licence", "hunter2")

    project.write("classes/general.yaml", "mine")
    before = files_of(project)
    assert "[class-file-exists]" in project.nodeclass("adopt", "--stack", "prod", code=1).stderr
    dry = project.nodeclass("adopt", "--stack", "prod", "1.30", "--dry-run", "--format", "json").json
    assert ([each["release"] for each in dry["classes"]], files_of(project)) == ([running], before)

    (project.path / "classes/general.yaml").unlink()
    adopted = project.nodeclass("adopt", "--stack", "prod", "--format", "json").json
    assert {each["name"]: each["nodes"] for each in adopted["classes"]} == {"1.30": 1, "general": 2}
    project.up("prod")

    def rollout(code):
        report = project.nodeclass("rollout", "--stack", "prod", "--fail-on=incomplete", "--format=json", code=code)
        return {each["name"]: (each["state"], codes(each)) for each in report.json["classes"]}

    for name in ("general", "1.30"):
        patch(server, "EC2NodeClass", name, project.manifest("prod", name))
    karpenter.settle()
    assert server.request("GET", PATHS["NodeClaim"])["items"] == claims
    assert rollout(0) == {"general": ("complete", []), "1.30": ("complete", [])}
    assert project.nodeclass("adopt", "--stack", "prod", "--format=json").json["alreadyDeclared"] == ["1.30", "general"]

    def review(*link, code):
        return project.nodeclass("review", "-s", "prod", "--fail-on=replacement", "--format=json", *link, code=code)

    review(code=0)
    assert "context-missing" in review("--context", "admni", code=3).text
    down = write_kubeconfig(tmp_path / "down", name="admin")
    assert "cluster-unreachable" in review("--kubeconfig", down, code=3).text
    project.configure("next", {"general": selecting(f"al2023@{running}")})
    refused = project.nodeclass("promote", "--from", "prod", "--to", "next", "--kubeconfig", down, code=1)
    assert "Connection refused" in refused.stderr

    patch(server, "EC2NodeClass", "general", {"spec": {"detailedMonitoring": True}})
    karpenter.settle()
    assert rollout(3)["general"] == ("unsynced", ["live-settings-differ"])
    (impact,) = (each["impact"] for each in review(code=3).json["classes"] if each["name"] == "general")
    assert (impact["nodes"], [(each["name"], each["mayStart"]) for each in impact["pools"]]) == (2, [("web", 1)])

    environments = "environments: {prod: {pulumi: ., context: admin}, next: {pulumi: .}}"
    project.write(
        "nodeclass.yaml", f"format: 1\n{environments}\nwaves: [{{environments: prod}}, {{environments: next}}]\n"
    )
    states = {name: each["rollout"] for name, each in project.report("status", "--env", "prod").items()}
    assert states == {"general": "unsynced", "1.30": "complete"}
    patch(server, "EC2NodeClass", "general", {"spec": {"amiSelectorTerms": [{"alias": "al2023@latest"}]}})
    karpenter.settle()
    (wave,) = project.nodeclass("promote", "--waves", "--format=json").json["waves"]
    assert (wave["state"], "unsynced" in codes(wave["waits"][0])) == ("waiting", True)
    assert "cluster-unread" in project.nodeclass("promote", "--waves", "--kubeconfig", down, code=1).codes


def test_the_demo_tells_the_whole_story(tool):
    tool("pulumi"), tool("kubernetes")
    command = [sys.executable, "-c", "from nodeclass_sandbox.cli import main; main()", "demo", "--cluster"]
    done = subprocess.run(command, capture_output=True, text=True, timeout=1200)
    assert done.returncode == 0, done.stdout + done.stderr
    adopt, review, deploy, promote, rollback, end = (" ".join(part.split()) for part in done.stdout.split("\n== ")[1:])
    assert "general complete 8 8 0" in adopt
    assert "The same 8 NodeClaims run as before" in adopt
    assert "This replaces 8 nodes" in review
    assert "[node-not-ready]" in deploy
    assert "[failing]" in promote
    assert "[budget-used-up]" in rollback
    assert "general complete 8 8 0" in end
