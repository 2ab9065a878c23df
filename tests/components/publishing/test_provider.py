"""The provider class, called as the engine calls it, over HTTP against the sandbox."""

import random
import threading
import time
from contextlib import suppress

import pytest
from pulumi.runtime.rpc import UNKNOWN

from nodeclass_provider.adapters.aws import parameter_store as store
from nodeclass_provider.adapters.aws.connection import Connection
from nodeclass_provider.dynamic.ssm_alias import SsmAliasProvider
from nodeclass_provider.findings import NodeClassError
from nodeclass_provider.settings.access import Access
from nodeclass_provider.stored.publication import OWNER_TAG
from nodeclass_sandbox import ACCOUNT, BUILDER_ACCOUNT
from tests.components.publishing.parameters import NAME, tags, versions, writes

pytestmark = pytest.mark.usefixtures("in_process")
provider = SsmAliasProvider()
RESOURCE = {"ResourceType": "Parameter", "ResourceId": NAME}


def inputs(image, **changes):
    content = {"parameterName": NAME, "imageId": image, "labels": [], "description": "", "tags": {}, "overwrite": False}
    place = {"region": "us-west-2", "account": ACCOUNT, "access": {"assumeRole": []}}
    return {"format": 1.0, **content, **place, "imageName": "build", "owner": "images/dev/aaaa", **changes}


def refusals(olds, news):
    return " ".join(failure.reason for failure in provider.check(olds, news).failures)


def test_create_labels_the_version_only_once_ssm_has_stored_it(sandbox, ssm, images):
    sandbox.validation_delay = 0.3
    made = provider.create(inputs(images[0], labels=["prod"], description="Workers", tier="Advanced", tags={"a": "b"}))

    assert versions(ssm) == [(images[0], ["prod"])]
    (stored,) = ssm.get_parameter_history(Name=NAME)["Parameters"]
    assert (stored["DataType"], stored["Description"], stored["Tier"]) == ("aws:ec2:image", "Workers", "Advanced")
    assert tags(ssm) == {"a": "b", OWNER_TAG: f"images/dev/aaaa-{made.id}"}
    assert made.outs["version"] == 1


def test_labels_are_moved_but_never_removed_and_need_no_new_version(sandbox, ssm, images):
    made = provider.create(inputs(images[0], labels=["prod", "staging"]))
    state = provider.update(made.id, made.outs, inputs(images[1], labels=["staging"])).outs
    assert versions(ssm) == [(images[0], ["prod"]), (images[1], ["staging"])]

    sandbox.calls.clear()
    state = provider.update(made.id, state, inputs(images[1], labels=["prod"])).outs
    assert writes(sandbox) == ["LabelParameterVersion"]
    assert versions(ssm) == [(images[0], []), (images[1], ["prod", "staging"])]
    assert state["version"] == 2


def test_each_label_of_a_map_keeps_to_its_own_image(sandbox, ssm, images):
    old, new = images
    made = provider.create(inputs(old, labels={"prod": old, "staging": old}))
    state = provider.update(made.id, made.outs, inputs(new, labels={"prod": old, "staging": new})).outs
    assert versions(ssm) == [(old, ["prod"]), (new, ["staging"])]

    sandbox.calls.clear()
    for prod in (new, old):
        state = provider.update(made.id, state, inputs(new, labels={"prod": prod, "staging": new})).outs
    assert writes(sandbox) == ["LabelParameterVersion"] * 2
    assert versions(ssm) == [(old, ["prod"]), (new, ["staging"])]

    ssm.label_parameter_version(Name=NAME, ParameterVersion=2, Labels=["prod"])
    found = provider.read(made.id, state).outs
    assert found["labels"] == {"prod": new, "staging": new}
    assert provider.diff(made.id, found, state).changes


def test_any_series_of_maps_and_failures_ends_as_the_last_says_and_no_label_strays(sandbox, ssm):
    sandbox.validation_delay = 0
    pool, chance = [sandbox.add_image(f"pool-{number}") for number in range(8)], random.Random(1)
    state, before = inputs(pool[0]), {}

    def labelled():
        return {label: value for value, labels in versions(ssm) for label in labels}

    for _ in range(12):
        labels = {label: chance.choice(pool) for label in chance.sample(["dev", "staging", "prod"], 2)}
        wanted = inputs(chance.choice(pool), labels=labels)
        sandbox.inject("deny", action=chance.choice(["PutParameter", "LabelParameterVersion", "Nothing"]))
        with suppress(RuntimeError):
            provider.update("id", state, wanted)
        assert all(image in (before.get(label), labels.get(label)) for label, image in labelled().items())

        sandbox.clear_faults()
        state = provider.update("id", state, wanted).outs
        assert labelled() == (before := before | labels)
        assert versions(ssm)[-1][0] == wanted["imageId"]
        assert provider.read("id", state).outs == state


def test_a_label_never_goes_to_a_version_that_the_same_update_pushes_out(sandbox, ssm, images):
    made = provider.create(inputs(images[0]))
    for _ in range(99):
        sandbox.put_parameter(NAME, "ami-1")
    provider.update(made.id, made.outs, inputs(images[1], labels={"prod": images[0]}))
    assert [ssm.get_parameter(Name=name)["Parameter"]["Value"] for name in (f"{NAME}:prod", NAME)] == images


def test_a_value_that_ssm_drops_fails_in_bounded_time_and_moves_no_label(sandbox, ssm, images, monkeypatch):
    made = provider.create(inputs(images[0], labels=["prod"]))
    sandbox.update_image(images[1], state="disabled")
    monkeypatch.setattr(store, "VALIDATION_SECONDS", 0.2)
    with pytest.raises(RuntimeError, match=r"had not stored the image as version 2 after 0\.2 seconds"):
        provider.update(made.id, made.outs, inputs(images[1], labels=["prod"]))
    assert versions(ssm) == [(images[0], ["prod"])]


def test_a_version_that_another_writer_took_gets_no_label(sandbox, ssm, images):
    made = provider.create(inputs(images[0], labels=["prod"]))
    sandbox.validation_delay = 60
    sandbox.calls.clear()

    def write_during_validation():
        deadline = time.monotonic() + 10
        while not writes(sandbox) and time.monotonic() < deadline:
            time.sleep(0.01)
        time.sleep(0.1)
        sandbox.put_parameter(NAME, "ami-0bad")

    (rival := threading.Thread(target=write_during_validation)).start()
    with pytest.raises(RuntimeError, match="another write took version 2"):
        provider.update(made.id, made.outs, inputs(images[1], labels=["prod"]))
    rival.join()
    assert versions(ssm) == [(images[0], ["prod"]), ("ami-0bad", [])]


def test_a_label_that_ssm_reports_as_invalid_is_an_error(images):
    provider.create(inputs(images[0]))
    parameter = store.ParameterStore(Connection(Access()), NAME)
    with pytest.raises(NodeClassError, match="refused to label it 1st"):
        parameter.move_labels(["1st"], store.ParameterVersion(1, "aws"))


def test_a_label_on_the_oldest_of_100_versions_is_explained(sandbox, images):
    made = provider.create(inputs(images[0], labels=["prod"]))
    for _ in range(99):
        sandbox.put_parameter(NAME, images[0])
    assert provider.read(made.id, made.outs).outs["version"] == 100
    with pytest.raises(RuntimeError, match="a label keeps SSM from dropping the oldest"):
        provider.update(made.id, made.outs, inputs(images[1]))


def test_only_tags_that_the_program_had_set_are_removed(ssm, images):
    made = provider.create(inputs(images[0], tags={"old": "1", "kept": "1"}))
    ssm.add_tags_to_resource(**RESOURCE, Tags=[{"Key": "cost-centre", "Value": "7"}])
    provider.update(made.id, provider.read(made.id, made.outs).outs, inputs(images[0], tags={"kept": "2"}))
    assert tags(ssm) == {"kept": "2", "cost-centre": "7", OWNER_TAG: f"images/dev/aaaa-{made.id}"}
    assert len(versions(ssm)) == 1


def test_an_advanced_parameter_stays_advanced(ssm, images):
    first = inputs(images[0], tier="Advanced")
    made = provider.create(first)
    assert "cannot move it back" in refusals(first, inputs(images[0], tier="Standard"))
    provider.update(made.id, made.outs, inputs(images[1]))
    assert ssm.describe_parameters()["Parameters"][0]["Tier"] == "Advanced"


EDITS = {
    "value": lambda ssm, old, new: ssm.put_parameter(Name=NAME, Value=new, Overwrite=True, DataType="text"),
    "data type": lambda ssm, old, new: ssm.put_parameter(
        Name=NAME, Value=old, Overwrite=True, DataType="text", Description="Workers"
    ),
    "label": lambda ssm, *_: ssm.unlabel_parameter_version(Name=NAME, ParameterVersion=1, Labels=["prod"]),
    "tag": lambda ssm, *_: ssm.add_tags_to_resource(**RESOURCE, Tags=[{"Key": "team", "Value": "other"}]),
    "owner tag": lambda ssm, *_: ssm.remove_tags_from_resource(**RESOURCE, TagKeys=[OWNER_TAG]),
}


@pytest.mark.parametrize("edit", EDITS)
def test_refresh_sees_an_outside_edit_and_the_next_update_mends_it(ssm, images, edit):
    wanted = inputs(images[0], labels=["prod"], description="Workers", tags={"team": "images"})
    made = provider.create(wanted)
    assert provider.read(made.id, made.outs).outs == made.outs

    EDITS[edit](ssm, *images)
    found = provider.read(made.id, made.outs).outs
    assert not refusals(wanted, wanted)
    diff = provider.diff(made.id, found, wanted)
    assert (diff.changes, diff.replaces) == (True, [])

    mended = provider.update(made.id, found, wanted).outs
    assert versions(ssm)[-1] == (images[0], ["prod"])
    assert provider.read(made.id, mended).outs == mended
    assert not provider.diff(made.id, mended, wanted).changes


def test_a_value_that_is_no_image_id_stays_out_of_the_state(sandbox, images):
    made = provider.create(inputs(images[0]))
    sandbox.put_parameter(NAME, "hunter2")
    assert provider.read(made.id, made.outs).outs["imageId"] == "not an AMI id"


def test_a_deleted_parameter_leaves_the_state_and_deletes_without_fault(sandbox, images):
    made = provider.create(inputs(images[0]))
    sandbox.remove_parameter(NAME)
    provider.delete(made.id, made.outs)
    assert provider.read(made.id, made.outs).id == ""


def test_a_denied_read_is_not_taken_for_a_deletion(sandbox, images):
    made = provider.create(inputs(images[0]))
    sandbox.inject("deny", action="GetParameter")
    with pytest.raises(RuntimeError, match="access denied to ssm:GetParameter"):
        provider.read(made.id, made.outs)


def test_somebody_elses_parameter_is_taken_over_only_with_overwrite(sandbox, ssm, images):
    sandbox.put_parameter(NAME, images[0])
    assert "this stack did not create it" in refusals({}, inputs(images[0]))
    with pytest.raises(RuntimeError, match="overwrite=True"):
        provider.create(inputs(images[1]))
    assert not writes(sandbox)

    provider.create(inputs(images[1], overwrite=True))
    assert [value for value, _ in versions(ssm)] == images


def test_a_stack_that_lost_its_parameter_to_another_neither_writes_nor_deletes_it(ssm, images):
    ours = inputs(images[0])
    made = provider.create(ours)
    provider.create(inputs(images[1], owner="images/prod/aaaa", overwrite=True))

    assert "the stack images/prod publishes it" in refusals(ours, ours)
    assert provider.read(made.id, made.outs).id == ""
    provider.delete(made.id, made.outs)
    assert versions(ssm)[-1][0] == images[1]


def test_a_parameter_that_somebody_made_anew_is_not_ours(sandbox, ssm, images):
    made = provider.create(inputs(images[0]))
    sandbox.remove_parameter(NAME)
    sandbox.put_parameter(NAME, "theirs")
    with pytest.raises(RuntimeError, match="this stack did not create it"):
        provider.update(made.id, made.outs, inputs(images[1]))
    provider.delete(made.id, made.outs)
    assert versions(ssm) == [("theirs", [])]


def test_a_secure_string_is_never_overwritten(sandbox, images):
    sandbox.put_parameter(NAME, "hunter2", type="SecureString")
    assert "exists as a SecureString" in refusals({}, inputs(images[0], overwrite=True))


@pytest.mark.parametrize("owner", ["images/dev/bbbb", "images/dev/aaaa"], ids=["renamed", "replaced"])
def test_the_old_resource_leaves_the_parameter_to_its_successor(ssm, images, owner):
    old = provider.create(inputs(images[0], labels=["prod"]))
    new = provider.create(inputs(images[0], labels=["prod"], owner=owner))
    provider.delete(old.id, provider.read(old.id, old.outs).outs)
    assert versions(ssm) == [(images[0], ["prod"])]
    provider.delete(new.id, new.outs)
    assert versions(ssm) == []


@pytest.mark.parametrize("step", ["PutParameter", "LabelParameterVersion", "AddTagsToResource"])
def test_a_create_that_was_cut_off_is_finished_by_the_next(sandbox, ssm, images, step):
    wanted = inputs(images[0], labels=["prod"])
    sandbox.inject("deny", action=step, times=1)
    with pytest.raises(RuntimeError, match=step):
        provider.create(wanted)

    assert not refusals({}, wanted)
    made = provider.create(wanted)
    assert versions(ssm) == [(images[0], ["prod"])]
    assert provider.read(made.id, made.outs).outs == made.outs


def test_a_create_that_was_cut_off_during_validation_is_finished_by_the_next(sandbox, ssm, images, monkeypatch):
    wanted = inputs(images[0], labels=["prod"])
    sandbox.validation_delay = 0.4
    with monkeypatch.context() as patch, pytest.raises(RuntimeError, match="had not stored"):
        patch.setattr(store, "VALIDATION_SECONDS", 0)
        provider.create(wanted)

    made = provider.create(wanted)
    assert versions(ssm)[-1] == (images[0], ["prod"])
    assert provider.read(made.id, made.outs).outs == made.outs


@pytest.mark.parametrize(
    ("change", "replaces"),
    [
        ({"parameterName": "other"}, ["parameterName"]),
        ({"parameterName": "/worker"}, []),
        ({"parameterName": UNKNOWN}, ["parameterName"]),
        ({"region": "eu-west-1"}, ["region"]),
        ({"account": BUILDER_ACCOUNT}, ["account"]),
        ({"access": {"profile": "ci"}}, []),
        (dict.fromkeys(("imageId", "region", "account"), UNKNOWN), []),
        (dict.fromkeys(("access", "region", "account"), UNKNOWN), ["region", "account"]),
    ],
)
def test_only_another_parameter_is_a_replacement_and_it_is_created_first(change, replaces):
    olds = inputs("ami-1", parameterName="worker")
    diff = provider.diff("id", olds, olds | change)
    assert (diff.changes, diff.replaces, diff.delete_before_replace) == (True, replaces, False)


def test_settings_that_old_state_never_recorded_are_no_change_until_it_has_them():
    role = {"roleArn": "arn"}
    olds = inputs("ami-1", access={"assumeRole": [role]})
    access = {"assumeRole": [{**role, "policy": "{}"}], "useFipsEndpoint": True}
    news = olds | {"accessFormat": 2.0, "access": access, "owner": "acme/images/dev/aaaa"}
    assert not provider.diff("id", olds, news).changes
    assert provider.diff("id", news, news | {"access": olds["access"]}).changes


def test_a_forbidden_account_is_not_written_to(sandbox, images):
    with pytest.raises(RuntimeError, match="account-not-allowed"):
        provider.create(inputs(images[0], access={"forbiddenAccountIds": [ACCOUNT]}))
    assert {call.service for call in sandbox.calls} == {"sts"}


def test_an_old_mark_is_not_claimed_by_a_namesake_stack_of_another_organisation(images):
    olds = inputs(images[0])
    provider.create(olds)
    assert not refusals(olds, inputs(images[1], owner="acme/images/dev/aaaa"))
    assert refusals({}, inputs(images[1], owner="alice/images/dev/aaaa"))


def test_another_accounts_credentials_touch_nothing(sandbox, images):
    with pytest.raises(RuntimeError, match=f"belongs to {BUILDER_ACCOUNT}"):
        provider.delete("id", inputs(images[0], account=BUILDER_ACCOUNT))
    assert [call.service for call in sandbox.calls] == ["sts"]


def test_state_of_a_newer_format_is_refused(images):
    assert "Upgrade pulumi-nodeclass" in refusals(inputs(images[0], format=2.0), inputs(images[0]))
