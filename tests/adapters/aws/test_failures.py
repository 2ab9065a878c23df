"""Retries, time-outs, and a message of its own for each way in which AWS can fail."""

import socket

import pytest

from nodeclass_provider.adapters.aws.connection import CALLS_AT_ONCE, Connection, RetryPolicy
from nodeclass_provider.findings import NodeClassError
from nodeclass_provider.settings.access import Access
from nodeclass_sandbox import BUILDER_ACCOUNT
from tests.adapters.aws.runs import HASTY, RETRY_POLICY, connect, counted, error_text, finish, ids, run
from tests.support.catalogue import settings_for

ALIAS = settings_for("al2023@latest")
ACTIONS = ("ssm:GetParameters", "ec2:DescribeImages", "sts:GetCallerIdentity", "eks:DescribeCluster")
CODES = {
    "deny": "access-denied",
    "throttle": "aws-throttled",
    "server-error": "aws-unreachable",
    "expired": "no-credentials",
    "reset": "aws-unreachable",
}


@pytest.mark.parametrize("action", ACTIONS)
@pytest.mark.parametrize("fault", CODES)
def test_a_lasting_fault_is_named_and_never_reads_as_absence(sandbox, fault, action):
    sandbox.inject(fault, action=action[4:])
    (error,) = run(ALIAS, cluster_name="prod")
    assert {(p.code, p.facts["action"], p.facts["region"]) for p in error.problems} == {
        (CODES[fault], action, "us-west-2")
    }


def test_another_region_is_tried_once_and_its_outage_is_its_own(sandbox):
    connection = Connection(Access(), None, RETRY_POLICY)
    sandbox.inject("server-error", times=1)
    with pytest.raises(NodeClassError) as raised:
        connection.call("ec2", "DescribeImages", region="eu-west-1", Owners=["self"])
    assert raised.value.problems[0].facts["region"] == "eu-west-1"
    assert connection.call("ec2", "DescribeImages", Owners=["self"])["Images"]
    assert [call.region for call in sandbox.calls] == ["eu-west-1", "us-west-2"]


def test_concurrent_writes_to_a_parameter_are_throttling(sandbox):
    def write():
        return Connection(Access(), None, RETRY_POLICY).call("ssm", "PutParameter", Name="/a", Value="b", Type="String")

    sandbox.inject("busy", times=RETRY_POLICY.attempts - 1)
    assert write()["Version"] == 1

    sandbox.calls.clear()
    sandbox.inject("busy")
    with pytest.raises(NodeClassError) as raised:
        write()
    assert raised.value.codes == ["aws-throttled"]
    assert counted(sandbox) == {"PutParameter": RETRY_POLICY.attempts}


@pytest.mark.parametrize("action", ACTIONS)
@pytest.mark.parametrize("fault", ["throttle", "server-error", "reset"])
def test_a_passing_fault_is_retried(sandbox, fault, action):
    sandbox.inject(fault, action=action[4:], times=RETRY_POLICY.attempts - 1)
    assert len(ids(*run(ALIAS, cluster_name="prod"))) == 2
    assert counted(sandbox)[action[4:]] == RETRY_POLICY.attempts


@pytest.mark.parametrize("fault", ["deny", "expired"])
def test_a_refusal_is_not_retried(sandbox, fault):
    sandbox.inject(fault, action="DescribeImages")
    error_text(*run(ALIAS))
    assert counted(sandbox)["DescribeImages"] == 1


def test_a_call_that_hangs_times_out_on_each_attempt(sandbox):
    sandbox.inject("hang", action="DescribeImages")
    with pytest.raises(NodeClassError, match="ec2:DescribeImages in us-west-2 timed out on all 2 attempts"):
        finish(connect(HASTY).images(["ami-1"]))
    assert counted(sandbox)["DescribeImages"] == 2


def test_waiting_batches_do_not_sit_through_an_outage_again(sandbox):
    sandbox.inject("server-error", action="GetParameters")
    results = run(*(settings_for({"ssmParameter": f"/class/{number}"}) for number in range(400)))
    assert all("AWS failed on ssm:GetParameters" in error_text(result) for result in results)
    assert counted(sandbox)["GetParameters"] <= CALLS_AT_ONCE * RETRY_POLICY.attempts


def test_an_outage_of_ssm_spares_the_classes_that_do_not_use_it(sandbox):
    sandbox.inject("throttle", action="GetParameters")
    failed, spared = run(ALIAS, settings_for({"name": "worker-*"}))
    assert "throttled" in error_text(failed)
    assert len(ids(spared)) == 2


def test_absent_disabled_unshared_and_wrong_region_each_read_differently(sandbox):
    expected = {
        "does not exist in us-west-2": {"ssmParameter": "/absent"},
        "is disabled": {"id": sandbox.add_image("off", state="disabled")},
        "It may be in another region": {"id": sandbox.add_image("far", region="eu-west-1")},
        "is in eu-west-1": {"ssmParameter": sandbox.put_parameter("/far", "ami-1", region="eu-west-1")},
        "must also exist": {"ssmParameter": sandbox.put_parameter("/private", "ami-1", account=BUILDER_ACCOUNT)},
    }
    texts = map(error_text, run(*map(settings_for, expected.values())))
    assert [[phrase for phrase in expected if phrase in text] for text in texts] == [[phrase] for phrase in expected]


def test_an_endpoint_where_nothing_listens_is_named(monkeypatch):
    with socket.socket() as unheard:
        unheard.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{unheard.getsockname()[1]}"
        monkeypatch.setenv("AWS_ENDPOINT_URL", url)
        text = error_text(*run(ALIAS))
    assert "cannot reach AWS" in text
    assert url in text


def test_an_endpoint_that_is_no_url_points_at_the_variable(monkeypatch):
    monkeypatch.setenv("AWS_ENDPOINT_URL", "not a url")
    assert "AWS_ENDPOINT_URL" in error_text(*run(ALIAS))


@pytest.mark.parametrize(("value", "attempts"), [("2", 2), ("0", 6), ("many", 6), ("", 6)])
def test_the_standard_variable_sets_the_attempts(monkeypatch, value, attempts):
    monkeypatch.setenv("AWS_MAX_ATTEMPTS", value)
    assert RetryPolicy.from_environment().attempts == attempts
