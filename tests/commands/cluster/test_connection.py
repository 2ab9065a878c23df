"""Bad options, bad kubeconfigs and servers that misbehave."""

import os
import socket
import subprocess
import sys

import pytest

from nodeclass_provider.adapters.kubernetes import api
from nodeclass_provider.adapters.kubernetes.kubeconfig import load_kubeconfig
from nodeclass_provider.findings import NodeClassError
from tests.commands.cluster.objects import (
    NEW,
    NOBODY_LISTENS,
    claim,
    entries,
    error_of,
    node,
    page,
    run,
    write_kubeconfig,
)


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["--ami", "ami-0bbb"], "not an AMI id"),
        (["--dry-run"], "go with --label"),
        (["--label", "--ami-id-label", "a b"], "not a label key"),
        (["--label", "--ami-id-label", "id", "--instance-id-label", "id"], "different keys"),
    ],
)
def test_bad_options_are_usage_errors(tmp_path, arguments, words):
    result = run(tmp_path / "unread", *arguments)
    assert (result.exit_code, words in result.stderr) == (2, True)


def test_a_missing_kubeconfig_is_named(tmp_path, monkeypatch):
    assert error_of(tmp_path / "absent").startswith(f"--kubeconfig: {tmp_path / 'absent'} does not exist")
    monkeypatch.setenv("KUBECONFIG", str(tmp_path / "absent"))
    assert f"no kubeconfig at {tmp_path / 'absent'}" in error_of(None)


@pytest.mark.parametrize(
    ("text", "words"), [("", "no context"), ("- a", "not a kubeconfig"), ("a: [", "not valid YAML")]
)
def test_a_file_that_is_no_kubeconfig_is_refused(tmp_path, text, words):
    (tmp_path / "config").write_text(text)
    assert words in error_of(tmp_path / "config")


@pytest.mark.parametrize(
    ("overrides", "words"),
    [
        ({"current-context": ""}, "no current context"),
        ({"current-context": "tset"}, "Did you mean 'test'?"),
        ({"clusters": []}, "cannot use the context 'test'"),
        ({"clusters": [3]}, "not a valid kubeconfig"),
    ],
)
def test_a_damaged_kubeconfig_is_explained(tmp_path, overrides, words):
    assert words in error_of(write_kubeconfig(tmp_path / "config", **overrides))


def test_a_cluster_with_no_server_is_refused_before_any_request(tmp_path):
    path = write_kubeconfig(tmp_path / "config", clusters=[{"name": "test", "cluster": {"extensions": []}}])
    with pytest.raises(NodeClassError, match="names no server"):
        load_kubeconfig(path, None)


def test_of_several_files_the_first_chooses_the_context_as_in_kubectl(tmp_path, monkeypatch, serve):
    (tmp_path / "empty").touch()
    paths = [
        tmp_path / "absent",
        tmp_path / "empty",
        serve(lambda *_: page()),
        write_kubeconfig(tmp_path / "b", name="b"),
    ]
    monkeypatch.setenv("KUBECONFIG", os.pathsep.join(map(str, paths)))
    assert run(None).stdout.startswith("Nodes in test\n")


def test_a_failing_credential_command_is_reported_instead_of_going_on_anonymously(tmp_path):
    command = {"command": sys.executable, "args": ["-c", "raise SystemExit('The SSO session has expired')"]}
    user = {"exec": {"apiVersion": "client.authentication.k8s.io/v1beta1", **command}}
    message = error_of(write_kubeconfig(tmp_path / "config", user=user))
    assert "credential command of the context 'test' failed" in message
    assert "The SSO session has expired" in message


def test_an_unreachable_server_is_named(tmp_path):
    message = error_of(write_kubeconfig(tmp_path / "config"))
    assert message.startswith(f"cannot reach {NOBODY_LISTENS}")
    assert "Connection refused" in message


def test_a_silent_server_times_out(tmp_path, monkeypatch):
    monkeypatch.setattr(api, "READ_TIMEOUT_SECONDS", 0.1)
    with socket.create_server(("127.0.0.1", 0)) as silent:
        path = write_kubeconfig(tmp_path / "config", f"http://127.0.0.1:{silent.getsockname()[1]}")
        assert "did not answer within 0.1 s" in error_of(path)


def test_a_login_page_is_not_read_as_an_empty_cluster(serve):
    assert "does not answer like a Kubernetes API server" in error_of(serve(lambda *_: (200, "<html>Sign in</html>")))


def test_empty_pages_and_throttling_lose_no_claim(serve):
    replies = [page(claim(1, NEW), token="a"), (429, {}), page(token="b"), page(claim(2, NEW))]
    tokens = []

    def answer(_method, resource, query):
        if resource != "nodeclaims":
            return 404, "404 page not found"
        tokens.append(query.get("continue"))
        return replies.pop(0)

    assert set(entries(run(serve(answer), "--format", "json"))) == {1, 2}
    assert tokens == [None, ["a"], ["a"], ["b"]]


def test_a_listing_that_breaks_off_gives_no_partial_report(serve):
    def answer(_method, resource, query):
        if "continue" in query:
            return 410, {"message": "the continue token is too old"}
        return page(claim(1, NEW), token="a") if resource == "nodeclaims" else page()

    result = run(serve(answer))
    assert result.stdout == ""
    assert (result.exception.codes, result.exception.may_pass) == (["cluster-error"], True)


def test_labelling_gives_up_on_a_server_that_stops_answering(serve):
    nodes = [node(number) for number in range(200)]
    for each in nodes:
        each["metadata"]["uid"] = "uid"
    tried = set()

    def answer(method, resource, _query):
        if method == "PATCH":
            return tried.add(resource)
        return page(*{"nodeclaims": [claim(number, NEW) for number in range(200)], "nodes": nodes}.get(resource, []))

    result = run(serve(answer), "--label")
    assert "Labels: 200 failed." in result.stdout
    assert "cannot reach" in str(result.exception)
    assert len(tried) < 2 * api.PARALLEL_REQUESTS


def test_importing_the_command_loads_no_heavy_library():
    script = "import sys, nodeclass_provider.commands.nodes, nodeclass_provider.adapters.pulumi.stack_file"
    script += "; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout.split()
    assert {"kubernetes", "urllib3", "rich", "filelock", "boto3", "pulumi"}.isdisjoint(loaded)


def test_two_thousand_claims_fit_a_pull_requests_comment(serve):
    claims = [claim(number, NEW) for number in range(2000)]
    kubeconfig = serve(lambda _method, resource, _query: page(*claims) if resource == "nodeclaims" else page())
    comment = run(kubeconfig, "--format", "markdown").stdout
    assert len(comment) <= 65_000
    assert "Left out to fit a comment" in comment


def test_without_label_only_classes_and_claims_are_listed_and_the_classes_may_be_absent(serve):
    asked = []

    def answer(_method, resource, _query):
        asked.append(resource)
        return page(claim(1, NEW, kind="NodeClass")) if resource == "nodeclaims" else (404, "404 page not found")

    (entry,) = entries(run(serve(answer), "--format", "json")).values()
    assert (entry["class"], entry["state"], entry["instanceId"]) == ("NodeClass/general", "unknown", f"i-{1:017x}")
    assert asked == ["ec2nodeclasses", "nodeclaims"]
