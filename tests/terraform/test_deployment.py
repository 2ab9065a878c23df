"""The record and the resource, through the provider's handlers and without Terraform."""

import json
from collections import Counter
from datetime import timedelta

import pytest
from tf.types import Unknown
from tf.utils import Diagnostics

from nodeclass_provider.adapters.terraform.record import TerraformRecord, after_apply, read_deployed
from nodeclass_provider.lifecycle.history import rolled_back_from
from nodeclass_provider.manifest.drift import patched_in
from nodeclass_provider.stored.turns import EARLIER_SETS_KEPT
from nodeclass_provider.terraform.handlers import Handlers
from nodeclass_sandbox import PROD_ACCOUNT
from tests.support.catalogue import NOW
from tests.support.project import NETWORK, selecting

OLD, NEW = "al2023@v20260714", "al2023@latest"


def call(handler, *arguments):
    diags = Diagnostics()
    return handler(diags, *arguments), diags.diagnostics


def configured(**settings):
    handlers = Handlers()
    assert call(handlers.configure, {"region": "us-west-2", "kubernetes_version": "1.33", **settings}) == (None, [])
    return handlers


@pytest.fixture
def provider(signed_in):
    return configured()


def record(provider, *terms, pin=None, **settings):
    config = {"name": "general", "settings": selecting(*terms, **settings), "defaults": {"spec": NETWORK}, "pin": pin}
    results, said = call(provider.read_source, "nodeclass_manifest", config)
    assert results, [each.summary for each in said]
    return results["record"]


def planned(provider, old, new):
    state, _ = call(provider.apply_deployment, None, {"record": old})
    return call(provider.plan_deployment, state, state | {"record": new})


def test_a_record_holds_no_user_data_and_nothing_that_signs_in(signed_in):
    role = {"role_arn": f"arn:aws:iam::{PROD_ACCOUNT}:role/read", "external_id": "hunter1"}
    spec = {"userData": "#!/bin/bash\necho hunter2\n", "tags": {"token": "hunter3"}}
    found = record(configured(assume_role=role), NEW, spec=spec)
    assert "hunter" not in json.dumps(found)
    kept = TerraformRecord.read(found).record
    assert kept.arguments["assumeRole"][0]["roleArn"] == role["role_arn"]
    assert kept.has_aws_provider, "commands must know to ask the configuration for the rest"


@pytest.mark.parametrize(
    ("alias", "settings", "words"),
    [
        (NEW, {}, "this replaces nodes: the image changes (amd64, arm64)"),
        (OLD, {"spec": {"tags": {"team": "hunter2"}}}, "this replaces nodes: tags changes"),
        (OLD, {"keyName": "ops"}, "the SSH key changes"),
        (OLD, {"spec": {"subnetSelectorTerms": [{"tags": {"a": "b"}}]}}, "this may replace nodes: subnetSelectorTerms"),
        (OLD, {"minimumAge": "1d", "metadata": {"labels": {"team": "a"}}}, None),
    ],
)
def test_a_plan_warns_only_if_nodes_go_and_says_why(provider, alias, settings, words):
    after, said = planned(provider, record(provider, OLD), record(provider, alias, **settings))
    assert [each.severity for each in said] == (["warning"] if words else [])
    assert all(words in each.summary and "hunter2" not in str(each) for each in said)
    assert (after["deployed_at"] is Unknown) == (alias == NEW)


def test_state_keeps_which_fields_are_patched_and_a_change_of_one_may_replace_nodes(provider):
    plain, listed = record(provider, OLD), record(provider, OLD, patchedFields=["role"])
    assert planned(provider, plain, listed)[1] == []
    state, _ = call(provider.apply_deployment, None, {"record": listed})
    assert patched_in(read_deployed(state).node_settings) == ["role"]
    _, (warning,) = planned(provider, listed, record(provider, OLD, patchedFields=["role"], spec={"role": "other"}))
    assert "this may replace nodes: role changes" in warning.summary


def test_a_new_class_plans_while_its_newest_build_has_only_one_architecture(provider, sandbox):
    built = {sandbox.add_image(f"own-{cpu}-1", architecture=cpu, age_days=9) for cpu in ("x86_64", "arm64")}
    sandbox.add_image("own-x86_64-2", age_days=0.01)
    found = TerraformRecord.read(record(provider, {"name": "own-*"}, family="AL2023"))
    assert set(found.state.images.ids.values()) == built


def test_an_unknown_record_is_not_called_safe(provider):
    after, (warning,) = planned(provider, record(provider, OLD), Unknown)
    assert warning.summary == "general: whether this replaces nodes is unknown [value-unknown]"
    assert after["deployed_at"] is after["history"] is Unknown


def test_a_floating_class_cannot_lose_an_architecture_unasked(provider, sandbox):
    both = [{"id": sandbox.release_image("al2023", "v20260714", architecture=each)} for each in ("amd64", "arm64")]
    old = record(provider, *both, family="AL2023")
    _, (error,) = planned(provider, old, record(provider, both[0], family="AL2023"))
    assert (error.severity, "[architecture-missing]" in error.summary) == ("error", True)
    _, (warning,) = planned(provider, old, record(provider, both[0], family="AL2023", architectures=["amd64"]))
    assert "no image is left for arm64" in warning.summary


@pytest.mark.parametrize("details", ["", "[]", "{}", '{"record": "{}"}', '{"format": 2}'])
def test_a_record_from_elsewhere_is_refused(provider, details):
    _, (error,) = call(provider.check_deployment, {"record": {"ids": [], "details": details}})
    assert ("[format-too-new]" if "2" in details else "[record-damaged]") in error.summary


def test_the_history_is_that_of_a_stack(provider, sandbox):
    releases = [sandbox.publish_release("al2023") for _ in range(EARLIER_SETS_KEPT + 2)]
    records = [record(provider, f"al2023@{release}") for release in releases]
    tagged = record(provider, f"al2023@{releases[-2]}", spec={"tags": {"team": "a"}})
    state = None
    for day, each in enumerate([*records, records[-2], tagged]):
        state = after_apply(state, each, NOW + timedelta(days=day), f"apply-{day}")
    deployed = read_deployed(state)
    assert [entry.release for entry in deployed.history] == [releases[-2], *reversed(releases)]
    assert [entry.release for entry in rolled_back_from(deployed)] == [releases[-1]]
    assert deployed.current.deployed_at - deployed.current.first_deployed_at == timedelta(days=2)
    assert (deployed.settings_change.fields, deployed.settings_change.update) == (["tags"], "apply-13")


def test_a_plan_stops_at_a_fleet_file_that_it_cannot_read(signed_in, tmp_path):
    (tmp_path / "nodeclass.yaml").write_text("format: 1\nblocked: [{release: latest}]\n")
    _, (error,) = call(Handlers().configure, {})
    assert "nodeclass.yaml, line 2: blocked[0].release" in error.summary


def test_what_is_read_ahead_takes_two_rounds_and_changes_no_answer(signed_in, sandbox):
    def read(handlers, name):
        return call(handlers.read_source, "nodeclass_ami", {"ssm_parameter": name})

    names, pinned = [f"/team/{number}" for number in range(25)], sandbox.add_image("pinned")
    for name in names:
        sandbox.put_parameter(name, sandbox.add_image(f"team{name}"))
    plain = read(configured(read_ahead=Unknown), names[0])
    sandbox.calls.clear()

    provider = configured(read_ahead=[*names, "/absent", pinned])
    answers = [read(provider, name) for name in names]
    assert answers[0] == plain
    assert all(results and not said for results, said in answers)
    assert call(provider.read_source, "nodeclass_ami", {"image_id": pinned})[0]["ids"] == [pinned]
    assert "does not exist" in read(provider, "/absent")[1][0].summary
    calls = Counter(each.action for each in sandbox.calls)
    assert (calls["GetParameters"], calls["DescribeImages"]) == (3, 2)

    (refusal,) = call(Handlers().configure, {"read_ahead": ["al2023@latest"]})[1]
    assert refusal.summary.startswith("read_ahead[0]: 'al2023@latest' is not an SSM parameter")
