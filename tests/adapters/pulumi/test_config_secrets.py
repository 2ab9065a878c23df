import json

import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

from nodeclass_provider.adapters.pulumi.config_secrets import ConfigSecrets, find_stack_file
from nodeclass_provider.findings import Finding
from nodeclass_provider.settings.validation import leaves
from tests.support.project import selecting

CLASSES, DEFAULTS = "nodeclass:classes", "nodeclass:defaults"
SECURE = {"secure": "v1:c2FsdA==:Y2lwaGVy"}


@pytest.fixture(scope="module")
def find(tmp_path_factory):
    file = tmp_path_factory.mktemp("stack") / "Pulumi.dev.yaml"

    def secrets(received, written, keys=None, **more):
        file.write_text(written if isinstance(written, str) else yaml.safe_dump({"config": written, **more}))
        config = {key: value if isinstance(value, str) else json.dumps(value) for key, value in received.items()}
        return ConfigSecrets(config, config if keys is None else keys, file)

    return secrets


def classes(user_data, **more):
    return {
        CLASSES: {"a": selecting("al2023@latest", spec={"userData": user_data}), "b": selecting("al2@latest", **more)}
    }


def test_one_secure_value_makes_only_its_own_class_secret(find):
    found = find(classes("hunter2"), classes(SECURE))
    own = found.of_class("a", {}, from_config=True)
    assert (own.locations, own.texts) == ({("spec", "userData")}, {"hunter2"})
    assert not found.of_class("b", {}, from_config=True)
    assert not found.of_class("a", {}, from_config=False)


def test_a_key_that_pulumi_does_not_call_secret_has_none(find):
    assert find(classes("plain"), {}, keys=()).locations == {}


def test_what_an_environment_adds_beside_the_files_secrets_is_secret_too(find):
    found = find(classes("hunter2", keyName="from-esc"), classes(SECURE), environment=["shared"])
    assert found.of_class("b", {}, from_config=True).locations == {("keyName",)}


@pytest.mark.parametrize(
    "written", [{}, "config: [", "<<<<<<< HEAD\n", "", "- a\n", {CLASSES: SECURE}, classes("hunter2")]
)
def test_everything_is_secret_where_the_file_proves_nothing(find, written):
    found = find(classes("hunter2"), written)
    for name in "ab":
        secrets = found.of_class(name, {}, from_config=True)
        assert "xyzzy" not in str(secrets.conceal(Finding("spec.amiSelectorTerms[0].alias", "is xyzzy")))
    assert "hunter2" in found.of_class("a", {}, from_config=True).texts


def test_a_program_may_have_no_stack_file(tmp_path):
    assert find_stack_file(tmp_path, "dev") is None
    (tmp_path / "Pulumi.yaml").write_text("name: nodes\nmain: src\nstackConfigDir: stacks\n")
    (tmp_path / "src").mkdir()
    file = find_stack_file(tmp_path / "src", "dev")
    assert file == tmp_path.resolve() / "stacks/Pulumi.dev.yaml"
    for missing in (file, None):
        found = ConfigSecrets({CLASSES: '{"a": {"keyName": "ops"}}'}, [CLASSES], missing)
        assert found.locations == {CLASSES: [("a", "keyName")]}


@pytest.mark.parametrize(
    ("secret", "own", "inherited"),
    [
        ({"spec": {"userData": "X"}}, {"spec": {"role": "r"}}, True),
        ({"spec": {"userData": "X"}}, {"spec": {"userData": "own"}}, False),
        ({"spec": {"userData": "X"}}, {"spec": {"userData": None}}, False),
        ({"spec": {"userData": "X"}}, {"userDataFile": "own.sh"}, False),
        ({"spec": {"userData": "X"}}, {"userDataFile": ""}, True),
        ({"spec": {"userData": "X"}}, {"spec": object()}, True),
        ({"userDataFile": "X"}, {"spec": {"userData": "own"}}, False),
        ({"spec": {"role": "X"}}, {"spec": {"instanceProfile": "own"}}, False),
        ({"spec": {"tags": {"a": "X"}}}, {"spec": {"tags": {"b": "own"}}}, True),
        ({"spec": {"subnetSelectorTerms": [{"id": "X"}]}}, {"spec": {"subnetSelectorTerms": []}}, False),
        ({"exclude": ["X"]}, {"exclude": []}, True),
    ],
)
def test_a_secret_of_the_defaults_reaches_the_classes_that_inherit_it(find, secret, own, inherited):
    written = json.loads(json.dumps(secret).replace('"X"', json.dumps(SECURE)))
    assert bool(find({DEFAULTS: secret}, {DEFAULTS: written}).of_class("a", own, from_config=False)) == inherited


def test_an_unknown_value_hides_nothing_and_a_selection_inherits_only_its_images(find):
    found = find({DEFAULTS: {"spec": {"tags": {"a": "hunter2"}}}}, {DEFAULTS: {"spec": {"tags": {"a": SECURE}}}})
    assert found.of_class("a", {"spec": {"tags": None}}, from_config=False, unknown=[("spec", "tags")])
    assert not found.of_class("a", {}, from_config=False, is_class=False)


def test_secrets_under_other_keys_are_masked_and_make_no_class_secret(find):
    received = {"aws:token": "hunter2", "nodeclass:requirePins": "swordfish"}
    found = find(received, dict.fromkeys(received, SECURE))
    secrets = found.of_class("a", {}, from_config=True)
    assert (bool(secrets), secrets.mask("bad token hunter2")) == (False, "bad token [secret]")
    assert "sword" not in str(found.of_stack.conceal(Finding("nodeclass:requirePins", "got 'sword…'")))


def trees(leaf):
    return st.recursive(
        leaf, lambda t: st.lists(t, max_size=2) | st.dictionaries(st.sampled_from("abc"), t), max_leaves=6
    )


@settings(max_examples=100, derandomize=True, deadline=None)
@given(trees(st.sampled_from(["plain", "hunter2", 7])), trees(st.sampled_from(["plain", "other", 7, SECURE])))
def test_whatever_the_file_holds_a_value_that_it_lacks_is_secret(find, received, written):
    found = find({CLASSES: {"a": received}}, {CLASSES: {"a": written}}).of_class("a", {}, from_config=True)
    for at, value in leaves(received):
        assert value != "hunter2" or any(at[: len(secret)] == secret for secret in found.locations)
