"""The schema for editors stays in step with the models."""

import json

import pytest
import yaml
from jsonschema import Draft202012Validator

from tests.support.project import ROOT, selecting, stack_config
from tools.stack_config_schema import stack_config_schema

SCHEMA = json.loads((ROOT / "docs/stack-config.schema.json").read_text())
STACK_FILES = sorted([*ROOT.glob("Pulumi.*.yaml"), *ROOT.glob("examples/*/Pulumi.*.yaml")])


def errors(document):
    return [error.message for error in Draft202012Validator(SCHEMA).iter_errors(document)]


def test_the_published_schema_is_the_generated_one():
    Draft202012Validator.check_schema(SCHEMA)
    assert stack_config_schema() == SCHEMA, "run `make schema`"


@pytest.mark.parametrize("file", STACK_FILES, ids=lambda file: str(file.relative_to(ROOT)))
def test_our_own_stack_files_fit_it(file):
    assert errors(yaml.safe_load(file.read_text())) == []


def test_secrets_and_new_karpenter_fields_fit_it():
    general = selecting("al2023@latest", spec={"userData": {"secure": "v1:abc"}, "warpDrive": 9})
    assert errors({"config": stack_config("dev", {"general": general})}) == []


@pytest.mark.parametrize(
    "config",
    [
        stack_config("dev", requirePin=True),
        stack_config("dev", {"a": selecting("al2023@latest", keyname="ops")}),
        stack_config("dev", {"a": selecting({"alais": "al2023@latest"})}),
        stack_config("dev", {"a": selecting("al2023@latest", emit="names")}),
        stack_config("dev", pins={"a": {"format": 1}}),
    ],
)
def test_a_typo_does_not(config):
    assert errors({"config": config})
