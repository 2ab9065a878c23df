"""Fleet files that do not fit the folders, and names that do not fit the fleet file."""

import json
from pathlib import Path

import pytest

from tests.findings.asserts import assert_printed
from tests.lifecycle.stacks import A, B


def write_fleet(environments, path="nodeclass.yaml"):
    Path(path).parent.mkdir(exist_ok=True)
    Path(path).write_text(json.dumps({"format": 1, "environments": environments}))


@pytest.mark.usefixtures("stacks")
def test_a_pattern_cannot_be_the_source_of_a_promotion_if_it_matches_several(nodeclass):
    write_fleet({"staging": {"pulumi": "app"}, "canary": {"pulumi": "app"}})
    text = nodeclass("promote", "--from", "*", "--to", "canary", code=1).text
    assert_printed(text, "several-environments", "staging, canary", "Name one")


@pytest.mark.usefixtures("stacks")
def test_a_name_cannot_stand_for_a_stack_and_for_another_environment(nodeclass):
    write_fleet({"staging": {"pulumi": "app", "stack": "canary"}, "prod": {"pulumi": "app"}})
    Path("app/Pulumi.staging.yaml").touch()
    text = nodeclass("promote", "--from", "staging", "--to", "prod", "--cwd", "app", code=1).text
    assert_printed(text, "ambiguous-name", "staging is a stack of app", "Use the stack's name in that file")


def test_a_block_names_the_stacks_that_it_does_not_reach(nodeclass, stacks):
    write_fleet({"staging": {"pulumi": "../app"}}, "fleet/nodeclass.yaml")
    Path("app/Pulumi.prod.yaml").touch()
    stacks["staging"].deploy(A)
    text = nodeclass("block", B, "--reason", "DNS fails", "--cwd", "fleet").text
    assert_printed(text, "block-unseen", "staging", "Set NODECLASS_FLEET")
    assert_printed(text, "not-in-fleet", "were not rolled back: prod")


def test_render_says_that_an_environment_has_no_files(nodeclass, stacks):
    write_fleet({"staging": {"pulumi": "app"}})
    findings = nodeclass("render", "--env", "staging", "--format", "json").json["findings"]
    assert [(each["code"], "`deploy staging`" in each["message"]) for each in findings] == [("no-file", True)]
