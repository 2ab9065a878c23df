"""Links that fail: a cluster that is down or drops out, and snapshots that are old or damaged."""

import json
import os
import pty
import re
import subprocess
import sys
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest

from nodeclass_provider.adapters.kubernetes import snapshot
from nodeclass_provider.adapters.kubernetes.snapshot import save_snapshot
from nodeclass_provider.cluster.link import ClusterLink
from nodeclass_provider.commands.cluster_link import read_cluster
from nodeclass_provider.findings import NodeClassError
from tests.commands.cluster.live import codes, only_class, run_rollout
from tests.commands.cluster.objects import page, write_kubeconfig
from tests.support.json_keys import assert_documented
from tests.support.karpenter_objects import NEW, OLD, cluster_with, machine, node_class

FROZEN = Path(__file__).parent / "frozen" / "snapshot-1.json"


def saved(tmp_path, **age):
    path = tmp_path / "prod.json"
    save_snapshot(cluster_with(node_class(), machine(1, NEW), now=datetime.now(UTC) - timedelta(**age)), path)
    return path


@pytest.mark.parametrize(
    "arguments",
    [
        [],
        ["--context", ""],
        ["--context", "a", "--snapshot", "b"],
        ["--snapshot", "b", "--wait"],
        ["--snapshot", "b", "--save", "c"],
        ["--context", "a", "--timeout", "5m"],
        ["--context", "a", "--node-timeout", "15"],
    ],
)
def test_options_that_cannot_be_meant_are_usage_errors(arguments):
    assert run_rollout(*arguments).exit_code == 2


def test_the_current_context_is_never_taken_for_a_link(tmp_path):
    with pytest.raises(NodeClassError, match="cluster-not-linked"):
        read_cluster(ClusterLink(kubeconfig=write_kubeconfig(tmp_path / "config")))


@pytest.mark.parametrize(("context", "code"), [("test", "cluster-unreachable"), ("tset", "context-missing")])
def test_a_link_that_fails_holds_every_gate_and_names_the_cause(tmp_path, context, code):
    link = "--kubeconfig", write_kubeconfig(tmp_path / "config"), "--context", context
    assert run_rollout(*link).exception.codes == [code]
    for gate in (["--fail-on", "failing"], ["--fail-on", "incomplete"], ["--wait", "--timeout", "0.1s"]):
        result = run_rollout(*link, *gate)
        assert (result.exit_code, result.stdout, f"[{code}]" in result.stderr) == (3, "", True)


def test_waiting_outlasts_a_server_that_drops_out_and_comes_back(serve):
    up = page(node_class())
    replies = [None, None, up, None, None, (401, {}), (403, {}), (404, {}), (500, {}), up]

    def answer(_method, resource, _query):
        if resource == "ec2nodeclasses":
            return replies.pop(0)
        claim, node = machine(1, OLD if replies else NEW)
        return page(*{"nodeclaims": [claim], "nodes": [node]}.get(resource, []))

    result = run_rollout("--kubeconfig", serve(answer), "--context", "test", "--wait", "--format", "json")
    assert (result.exit_code, only_class(result)["state"], replies) == (0, "complete", [])
    assert "trying again: cannot reach" in result.stderr


@pytest.mark.parametrize("hours", [1.1, -1])
def test_a_snapshot_that_is_too_old_or_from_the_future_is_unknown(tmp_path, hours):
    result = run_rollout("--snapshot", saved(tmp_path, hours=hours), "--fail-on", "failing")
    assert (result.exit_code, "[snapshot-stale]" in result.stderr) == (3, True)


def test_a_snapshot_may_be_older_where_that_is_asked_for(tmp_path):
    assert (
        run_rollout("--snapshot", saved(tmp_path, hours=2), "--snapshot-age=3h", "--fail-on=incomplete").exit_code == 0
    )


@pytest.mark.parametrize(
    ("damage", "words"),
    [
        (lambda text: text[:200], "cut short"),
        (lambda text: "", "not JSON"),
        (lambda text: '{"classes": []}', "another kind"),
        (lambda text: text.replace('"format": 1', '"format": 2'), "reads only format 1"),
        (lambda text: text.replace('"claims"', '"clams"'), "claims: is missing"),
        (lambda text: text.replace('Z"', '"'), "damaged"),
        (lambda text: text + " " * 5000, "larger than the limit"),
    ],
)
def test_a_damaged_snapshot_is_refused_with_the_cause(tmp_path, monkeypatch, damage, words):
    monkeypatch.setattr(snapshot, "MAX_SNAPSHOT_BYTES", 5000)
    path = saved(tmp_path)
    path.write_text(damage(path.read_text()))
    error = run_rollout("--snapshot", path).exception
    assert (error.codes, words in str(error)) == (["snapshot-invalid"], True)


def test_saving_replaces_a_snapshot_and_no_other_file(tmp_path):
    first = saved(tmp_path, hours=1).read_text()
    assert saved(tmp_path).read_text() != first
    config = write_kubeconfig(tmp_path / "config")
    assert run_rollout("--kubeconfig", config, "--context", "test", "--save", config).exception.codes == [
        "snapshot-invalid"
    ]
    assert "clusters" in json.loads(config.read_text())


def test_format_1_still_opens_whole():
    stored = json.loads(FROZEN.read_text())
    link = ClusterLink(snapshot=FROZEN)
    opened = read_cluster(link, now=datetime.fromisoformat(stored["takenAt"]))
    assert opened.to_plain() == {key: value for key, value in stored.items() if key not in ("kind", "format")}


def test_format_1_still_gives_the_same_verdict(tmp_path):
    # Later keys do no harm. Only the time is made fresh.
    fresh = json.loads(FROZEN.read_text()) | {"takenAt": datetime.now(UTC).isoformat(), "later": 1}
    (tmp_path / "fresh.json").write_text(json.dumps(fresh))
    result = run_rollout("--snapshot", tmp_path / "fresh.json", "--format", "json", "general")
    assert_documented("rollout", json.loads(result.stdout))
    entry = only_class(result)
    assert (entry["state"], entry["nodes"]) == (
        "progressing",
        {"current": 1, "outdated": 3, "reasons": {"AMIDrift": 3}},
    )
    assert {"pdb-blocks", "node-do-not-disrupt"} <= set(codes(entry))


def test_on_a_terminal_waiting_keeps_one_live_line(serve):
    claim, node = machine(1, OLD)
    held = {"ec2nodeclasses": [node_class()], "nodeclaims": [claim], "nodes": [node]}
    kubeconfig = serve(lambda _method, resource, _query: page(*held.get(resource, [])))
    command = [sys.executable, "-c", "from nodeclass_provider.commands.rollout import rollout; rollout()"]
    command += ["--kubeconfig", kubeconfig, "--context", "test", "--wait", "--timeout", "1s"]
    ours, theirs = pty.openpty()
    environment, shown = os.environ | {"TERM": "xterm", "COLUMNS": "200"}, b""
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=theirs, env=environment) as process:
        os.close(theirs)
        with os.fdopen(ours, "rb", buffering=0) as terminal, suppress(OSError):
            while chunk := terminal.read(4096):
                shown += chunk
    assert process.returncode == 3
    assert re.search(rb"\x1b\[2K[^\n]*general: progressing, 0 ready on its images, 1 outdated", shown)
