"""The layers that `from_config` puts under and over a stack's config."""

import json

import pytest
import yaml

from nodeclass_provider.stored.state_format import plain_selection
from tests.support.mocked import SELECTION, UNKNOWN
from tests.support.project import NETWORK, selecting, stack_config

FILE = "pulumi-python:dynamic/nodeclass:ManifestFile"
LATEST = selecting("al2023@latest")
NO_ROLE = {"spec": {key: value for key, value in NETWORK.items() if key != "role"}}


@pytest.fixture
def run(mocked):
    def run(arguments, classes=None, *, preview=False, defaults=NO_ROLE, **settings):
        config = stack_config("dev", classes or {"general": LATEST}, defaults=defaults, **settings)
        return mocked(f"import asyncio\nfrom_config({arguments})", config, preview=preview)

    return run


def spec(result, name):
    assert not result.error, result.error
    return yaml.safe_load(result.one(FILE, name).inputs["content"])["spec"]


def test_defaults_lie_under_config_and_overrides_over_it(run):
    in_config = {"spec": NO_ROLE["spec"] | {"tags": {"a": "stack", "b": "stack"}}}
    classes = {
        "general": selecting("al2023@latest", spec={"tags": {"b": "class", "c": "class"}}),
        "profiled": selecting("al2023@latest", spec={"instanceProfile": "own", "tags": None}),
    }
    result = run(
        "defaults={'spec': {'role': asyncio.sleep(0, 'Nodes'), 'tags': {'a': 'code', 'd': 'code', 'e': 'code'}}},"
        "overrides={'general': {'spec': {'tags': {'c': Output.from_input('over'), 'e': None}}},"
        "           'profiled': Output.from_input({'spec': {'tags': {'only': 'this'}}})}",
        classes,
        defaults=in_config,
    )
    general, profiled = spec(result, "general"), spec(result, "profiled")
    assert (general["role"], general["tags"]) == ("Nodes", {"a": "stack", "b": "class", "c": "over", "d": "code"})
    assert ("role" in profiled, profiled["tags"]) == (False, {"only": "this"})


def test_an_unknown_value_hides_only_what_it_may_change(run):
    classes = {"general": LATEST, "vague": LATEST, "own": selecting("al2023@latest", spec={"role": "r"})}
    result = run(
        "defaults={'spec': {'role': unknown}}, overrides={'vague': {'exclude': unknown}}", classes, preview=True
    )
    assert plain_selection(result.one(SELECTION, "general").inputs)["images"].keys() == {"amd64", "arm64"}
    assert result.one(FILE, "general").inputs["content"] == UNKNOWN
    assert spec(result, "own")["role"] == "r"
    assert plain_selection(result.one(SELECTION, "vague").inputs)["images"] == UNKNOWN


@pytest.mark.parametrize("defaults", ["unknown", "{'spec': unknown}", "{'spec': {'role': 'r'}, 'exclude': unknown}"])
def test_an_unknown_default_that_may_choose_images_hides_them_and_is_no_mistake(run, defaults):
    result = run(f"defaults={defaults}", {"general": LATEST | {"exclude": ["v20200101"]}}, preview=True)
    assert (result.error, plain_selection(result.one(SELECTION).inputs)["images"]) == ("", UNKNOWN)


def test_no_layer_brings_back_what_another_excludes(run, sandbox):
    *_, left, first, second, third = sandbox.releases("al2023")
    result = run(
        f"defaults={{'spec': {{'role': 'r'}}, 'exclude': [{first!r}]}},"
        f"overrides={{'general': {{'exclude': [{third!r}]}}}}",
        {"general": LATEST | {"exclude": [second]}},
    )
    assert plain_selection(result.one(SELECTION).inputs)["release"] == left


def test_a_secret_reaches_only_the_classes_that_inherit_it(run):
    classes = {"general": LATEST, "own": LATEST | {"keyName": "", "spec": LATEST["spec"] | {"role": "r"}}}
    arguments = "defaults={'spec': {'role': Output.secret('hunter2')}, 'keyName': Output.secret('ops')}"
    refusal = run(arguments, classes).error
    assert refusal.startswith("general: ") and "[plaintext-secret]" in refusal and "hunter2" not in refusal

    result = run(arguments, classes, allowPlaintextSecrets=True)
    assert "hunter2" in result.one(FILE, "general").inputs["content"]["secret"]
    assert '"ops"' in result.one(SELECTION, "general").inputs["record"]["secret"]
    assert spec(result, "own")["role"] == "r"
    assert json.loads(result.one(SELECTION, "own").inputs["record"])["aroundConfig"]["defaults"] == {"spec": {}}


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        ("overrides={'genral': {}}", ["overrides.genral: ", "[no-such-class]", "Did you mean 'general'?"]),
        ("overrides=unknown", ["overrides: expected a plain map"]),
        ("defaults={'key_name': 'ops'}", ["defaults.key_name: ", "Did you mean 'keyName'?"]),
        ("defaults={'spec': {'rol': Output.from_input('r')}}", ["spec.rol: ", "'role'"]),
        ("overrides={'general': Output.from_input('r')}", ["overrides.general: expected a map"]),
        ("overrides={'general': {'metadata': {'name': 'other'}}}", ["overrides.general.metadata: "]),
    ],
)
def test_a_mistake_is_named_and_nothing_is_delivered(run, arguments, said):
    result = run(arguments, defaults={"spec": NETWORK})
    assert [words for words in said if words not in result.error] == [], result.error
    assert not [each for each in result.resources if each.type == FILE]


@pytest.mark.parametrize("argument", ["defaults={'keyName': unknown}", "overrides={'general': unknown}"])
def test_config_only_refuses_a_layer(run, argument):
    error = run(argument, configOnly=True).error
    assert error.startswith(f"from_config: {argument.partition('=')[0]}: ") and "[config-only]" in error


def test_config_only_takes_empty_layers(run):
    assert not run("defaults={}, overrides={'general': {}}", configOnly=True, defaults={"spec": NETWORK}).error
