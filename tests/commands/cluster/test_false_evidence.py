"""What must never pass for a finished roll-out: another cluster's snapshot, an early one, and blocked images."""

import json
from datetime import UTC, datetime, timedelta

import pytest
import yaml
from click.testing import CliRunner

from nodeclass_provider.commands.main import main
from tests.commands.cluster.live import codes, only_class
from tests.commands.cluster.objects import page
from tests.support.karpenter_objects import flatten, image, machine, node_class
from tests.support.project import selecting
from tests.terraform.module import FROZEN

DEPLOYED, EARLIER = "v20260714", "v20240625"
GATE = ("--fail-on", "incomplete")


def nodeclass(*arguments):
    return CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)


def now():
    return datetime.now(UTC).replace(microsecond=0)


class Cluster:
    """A cluster under the context `test`, which holds one class and one node."""

    def __init__(self, serve):
        self._objects = []
        self.kubeconfig = serve(self._answer)

    def _answer(self, _method, resource, _query):
        kind = {"ec2nodeclasses": "EC2NodeClass", "nodeclaims": "NodeClaim", "nodes": "Node"}.get(resource)
        return page(*(each for each in self._objects if each["kind"] == kind))

    def holds(self, spec, live_image, node_image=None):
        status = [image(live_image["id"]) | {"name": live_image["name"]}]
        live = node_class(amis=status) | {"spec": spec | {"amiSelectorTerms": [{"id": live_image["id"]}]}}
        self._objects = flatten([live, machine(1, (node_image or live_image)["id"])])

    def save(self, path, **edits):
        nodeclass("rollout", "--kubeconfig", self.kubeconfig, "--context", "test", "--save", path)
        path.write_text(json.dumps(json.loads(path.read_text()) | edits))
        return path


class Workspace:
    """The environment `prod`, whose stand-in for `tofu` prints a stored state."""

    def __init__(self, path):
        self._path, self._state = path, json.loads((FROZEN / "deployment-1/state.json").read_text())
        found = {(each["type"], each["name"]): each["instances"][0]["attributes"] for each in self._state["resources"]}
        self._deployment = found["nodeclass_deployment", "general"]
        self.spec = yaml.safe_load(found["nodeclass_manifest", "general"]["yaml"])["spec"]
        self.image = json.loads(self._deployment["record"]["details"])["images"]["amd64"]
        self.earlier_image = json.loads(self._deployment["history"])["history"][0]["images"]["amd64"]
        (path / "tofu").write_text('#!/bin/sh\nif [ "$1" = state ]; then cat state.json; else echo "* default"; fi\n')
        (path / "tofu").chmod(0o755)
        self.deployed(now() - timedelta(minutes=30))
        self.listed(context="test")

    def deployed(self, at, **history):
        self._deployment["deployed_at"] = at.isoformat()
        self._deployment["history"] = json.dumps(json.loads(self._deployment["history"]) | history)
        (self._path / "state.json").write_text(json.dumps(self._state))

    def listed(self, blocked=(), **link):
        entry = {"terraform": ".", "command": "./tofu", **link}
        fleet = {"format": 1, "environments": {"prod": entry}, "blocked": list(blocked)}
        (self._path / "nodeclass.yaml").write_text(yaml.safe_dump(fleet))


@pytest.fixture
def cluster(serve):
    return Cluster(serve)


@pytest.fixture
def prod(cluster, tmp_path, monkeypatch):
    """Its roll-out is complete."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("KUBECONFIG", str(cluster.kubeconfig))
    workspace = Workspace(tmp_path)
    cluster.holds(workspace.spec, workspace.image)
    return workspace


@pytest.mark.parametrize("in_fleet_file", [False, True])
def test_a_snapshot_of_another_context_is_refused(prod, cluster, tmp_path, in_fleet_file):
    path = cluster.save(tmp_path / "saved.json")
    option, entry = ((), {"snapshot": path.name}) if in_fleet_file else (("--snapshot", path), {})
    prod.listed(context="test", **entry)
    assert nodeclass("rollout", "--env", "prod", *option, *GATE).exit_code == 0

    prod.listed(context="prod-eu", **entry)
    result = nodeclass("rollout", "--env", "prod", *option, *GATE)
    assert (result.exit_code, result.stdout) == (3, "")
    assert all(word in result.stderr for word in ("'test'", "'prod-eu'", "[snapshot-invalid]"))


def test_an_environment_without_a_context_takes_any_snapshot(prod, cluster, tmp_path):
    prod.listed()
    assert nodeclass("rollout", "-e", "prod", "--snapshot", cluster.save(tmp_path / "saved.json"), *GATE).exit_code == 0


@pytest.mark.parametrize("changed", ["images", "settings"])
def test_a_snapshot_from_before_the_deployment_is_stale(prod, cluster, tmp_path, changed):
    path = cluster.save(tmp_path / "saved.json", takenAt=(now() - timedelta(minutes=10)).isoformat())
    assert nodeclass("rollout", "--env", "prod", "--snapshot", path, *GATE).exit_code == 0

    later = now() - timedelta(minutes=9)
    if changed == "images":
        prod.deployed(later)
    else:
        change = {"fields": ["subnetSelectorTerms"], "at": later.isoformat(), "in": "later"}
        prod.deployed(later - timedelta(days=1), settingsChange=change)
    result = nodeclass("rollout", "--env", "prod", "--snapshot", path, *GATE)
    assert (result.exit_code, "[snapshot-stale]" in result.stderr) == (3, True)


def test_a_saved_plan_is_not_reviewed_with_a_snapshot_from_before_its_state(prod, cluster, tmp_path):
    path = cluster.save(tmp_path / "saved.json", takenAt=(now() - timedelta(minutes=10)).isoformat())
    plan = json.loads((FROZEN / "deployment-1/plan.json").read_text())
    for each in plan["resource_changes"]:
        if each["type"] == "nodeclass_deployment":
            each["change"]["before"]["deployed_at"] = now().isoformat()
    (tmp_path / "plan.json").write_text(json.dumps(plan))
    result = nodeclass("review", "--plan", "plan.json", "--snapshot", path, "--fail-on", "downgrade")
    assert (result.exit_code, "[snapshot-stale]" in result.output) == (3, True)


def test_every_command_refuses_a_snapshot_that_shows_nothing_of_a_stack(project, cluster, sandbox):
    release = sandbox.releases("al2023")[-1]
    classes = {"general": selecting(f"al2023@{release}", architectures=["amd64"])}
    project.configure("prod", classes, kubeContext="test")
    project.configure("next", classes)
    before = now() - timedelta(seconds=1)
    project.up("prod")
    spec = project.manifest("prod", "general")["spec"]
    cluster.holds(spec, {"id": spec["amiSelectorTerms"][0]["id"], "name": ""})
    project.write("nodeclass.yaml", "format: 1\nenvironments: {prod: {pulumi: ., snapshot: saved.json}}\n")
    path = cluster.save(project.path / "saved.json")
    assert project.report("status", "--env", "prod")["general"]["rollout"] == "complete"

    for code, edit in (("snapshot-stale", {"takenAt": before.isoformat()}), ("snapshot-invalid", {"context": "dev"})):
        cluster.save(path, **edit)
        for exit_code, *command in (
            (3, "review", "--stack", "prod", "--snapshot", str(path), "--fail-on", "replacement"),
            (1, "promote", "--from", "prod", "--to", "next", "--dry-run"),
            (1, "status", "--env", "prod"),
            (3, "status", "--env", "prod", "--package", "kernel", "--fail-on", "package"),
        ):
            assert code in project.nodeclass(*command, code=exit_code).text, command


@pytest.mark.parametrize("gate", [GATE, ("--fail-on", "failing"), ("--wait", "--timeout", "5s")])
@pytest.mark.parametrize("subject", [("--env", "prod"), ("--context", "test")])
def test_a_class_on_a_blocked_release_is_never_complete(prod, subject, gate):
    prod.listed([{"release": DEPLOYED, "reason": "kubelet crashes"}], context="test")
    result = nodeclass("rollout", *subject, *gate, "--format", "json")
    entry = only_class(result)
    assert (result.exit_code, entry["state"], codes(entry)) == (3, "failing", ["blocked"])
    assert f"{DEPLOYED} is blocked (kubelet crashes)" in entry["findings"][0]["message"]


@pytest.mark.parametrize("key", ["id", "name"])
def test_a_blocked_image_is_known_although_the_cluster_names_no_owner(prod, key):
    prod.listed([{"image": prod.image[key], "owner": "amazon"}])
    assert codes(only_class(nodeclass("rollout", "--context", "test", "--format", "json"))) == ["blocked"]


def test_a_roll_out_that_leaves_a_blocked_release_goes_on(prod, cluster):
    def look():
        result = nodeclass("rollout", "--env", "prod", "--fail-on", "failing", "--format", "json")
        entry = only_class(result)
        return result.exit_code, entry["state"], "blocked" in codes(entry)

    prod.listed([{"release": EARLIER}], context="test")
    assert look() == (0, "complete", False)
    cluster.holds(prod.spec, prod.earlier_image)
    assert look() == (0, "unsynced", True)
    cluster.holds(prod.spec, prod.image, prod.earlier_image)
    assert look() == (0, "progressing", True)


def test_status_holds_on_a_block_until_its_last_node_is_gone(prod, cluster, sandbox, tmp_path, monkeypatch):
    for name, value in sandbox.env(tmp_path / "home").items():
        if name.startswith("AWS_"):
            monkeypatch.setenv(name, value)

    def status(*options):
        return nodeclass("status", "--env", "prod", "--fail-on", "blocked", *options)

    prod.listed([{"release": EARLIER}], context="test")
    passing = status()
    assert passing.exit_code == 0, passing.output
    cluster.holds(prod.spec, prod.image, prod.earlier_image)
    result = status("--format", "json")
    assert (result.exit_code, "with 1 node to go" in " ".join(result.stderr.split())) == (3, True)
    assert json.loads(result.stdout)["matrix"] == []


@pytest.mark.parametrize("output", ["table", "json", "csv"])
def test_a_history_says_that_it_lacks_removed_classes(prod, output):
    result = nodeclass("status", "--env", "prod", "--history", "--as-of", "1s", "--format", output)
    assert "Classes that were removed are not listed" in " ".join(result.stderr.split())
