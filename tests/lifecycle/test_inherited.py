"""`status` of a class in code, once `nodeclass:defaults.spec` has changed in config."""

from dataclasses import replace

import pytest

from nodeclass_provider.lifecycle.from_config import class_in_code
from nodeclass_provider.lifecycle.inherited import inherited_spec, keys_in_code
from nodeclass_provider.lifecycle.status import read_status
from nodeclass_provider.secrets import Secrets
from nodeclass_provider.settings.classes import StackSettings
from nodeclass_provider.settings.validation import validate
from nodeclass_provider.stored.class_record import ClassRecord, Delivery, read_record, recorded_part
from tests.lifecycle.stacks import LATEST, two_stacks
from tests.support.environment import run
from tests.support.project import NETWORK

DEFAULTS = NETWORK | {"tags": {"team": "a", "cost": "1"}, "kubelet": {"maxPods": 110}}
NO_SECRETS = Secrets()


def record_of(own_spec, secrets=NO_SECRETS):
    own = {"spec": LATEST["spec"] | own_spec}
    keys = keys_in_code(own, secrets)
    inherited = inherited_spec(keys, {"spec": DEFAULTS}, secrets)
    record = ClassRecord(
        name="general",
        object_name="general",
        delivery=Delivery(cluster=True),
        in_code=recorded_part(own),
        keys_in_code=keys,
        inherited_spec=inherited,
    )
    return read_record(record.to_text())


def state_with(record, changes):
    stack, _ = two_stacks()
    stack.up()
    spec = {key: value for key, value in (DEFAULTS | changes).items() if value is not None}
    definition = class_in_code(record, validate(StackSettings, stack.config | {"defaults": {"spec": spec}}), None)
    data = stack.data("config")
    (found,) = run(read_status(data.with_classes(replace(data.declared, classes={"general": definition})))).classes
    return found.state(data.now)


@pytest.mark.parametrize(
    ("in_code", "changes", "state"),
    [
        ({}, {}, "current"),
        ({}, {"kubelet": {"maxPods": 110.0}}, "current"),
        ({}, {"role": "other"}, "pending"),
        ({}, {"tags": None}, "pending"),
        ({}, {"detailedMonitoring": True}, "pending"),
        ({}, {"subnetSelectorTerms": [{"id": "subnet-1"}]}, "pending"),
        ({"role": "own"}, {"role": "other"}, "current"),
        ({"instanceProfile": "own"}, {"role": "other"}, "current"),
        ({"tags": None}, {"tags": {"team": "b"}}, "current"),
        ({"tags": {"team": "own"}}, {"tags": {"team": "b", "cost": "1"}}, "current"),
        ({"tags": {"team": "own"}}, {"tags": {"team": "a", "cost": "2"}}, "pending"),
    ],
)
def test_only_what_the_class_inherits_counts(in_code, changes, state):
    assert state_with(record_of(in_code), changes) == [state]


def test_what_the_record_cannot_tell_is_unknown():
    from_before = record_of({}).model_copy(update={"keys_in_code": None, "inherited_spec": None})
    assert state_with(from_before, {}) == ["unknown"]
    with_a_file = record_of({}).model_copy(update={"settings": {"fromFile": "general.yaml", **LATEST}})
    assert state_with(with_a_file, {"role": "other"}) == ["unknown"]


def test_the_record_holds_nothing_of_a_secret():
    secrets = Secrets(frozenset({("spec", "role"), ("spec", "tags"), ("spec", "userData")}))
    record = record_of({"tags": {"hunter2": "x"}, "userData": "hunter2"}, secrets)
    assert "hunter2" not in record.to_text()
    assert (record.inherited_spec["role"], record.inherited_spec["tags"]) == (None, None)
    assert state_with(record, {}) == ["unknown"]
    assert state_with(record, {"kubelet": {"maxPods": 50}}) == ["pending"]
