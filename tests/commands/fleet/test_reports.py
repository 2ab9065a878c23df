"""What the fleet's commands print: the order, the next steps, and the JSON keys that the reference lists."""

from pathlib import Path

import yaml

from tests.commands.fleet.test_advisories import CVE, publish  # noqa: F401
from tests.lifecycle.stacks import A, B, C
from tests.support.json_keys import assert_documented

NAMES = ("canary", "prod", "staging")
WAVES = [
    {"environments": ["staging"], "soak": "1d"},
    {"environments": ["canary"], "soak": "9d"},
    {"environments": ["prod"]},
]


def deploy(stacks, *releases):
    environments = {name: {"pulumi": "app"} for name in NAMES}
    Path("nodeclass.yaml").write_text(yaml.safe_dump({"format": 1, "environments": environments, "waves": WAVES}))
    for release in releases:
        for stack in stacks.values():
            stack.deploy(release)


def test_status_lists_the_fleet_in_the_order_of_its_waves(nodeclass, stacks):
    deploy(stacks, A)
    listed = nodeclass("status", "--format", "json").json["stacks"]
    assert [each["name"] for each in listed] == ["staging", "canary", "prod"]


def test_a_block_warns_once_of_an_advisory_that_comes_back_everywhere(nodeclass, stacks, publish):  # noqa: F811
    deploy(stacks, A, B)
    ran = nodeclass("block", B, "--reason", "Bad", "--format", "json")
    (warning,) = [line for line in ran.stderr.splitlines() if "[advisory-returns]" in line]
    assert warning.startswith("warning: canary/general, prod/general, staging/general: ")
    assert [finding["code"] for finding in ran.json["findings"]].count("advisory-returns") == 3
    assert_documented("block", ran.json)
    assert_documented("unblock", nodeclass("unblock", B, "--format", "json").json)


def test_the_reference_has_the_json_keys_of_the_commands_that_write_pins(nodeclass, stacks):
    deploy(stacks, A, B)
    stacks["staging"].deploy(C)
    stacks["staging"].clock.wait(days=2)
    assert_documented("promote", nodeclass("promote", "--waves", "--format", "json").json)
    for name in ("rollback", "pin", "unpin"):
        assert_documented(name, nodeclass(name, "--env", "prod", "--dry-run", "--format", "json").json)


def test_the_reference_has_the_json_keys_of_init(nodeclass, stacks):
    Path("app/Pulumi.prod.yaml").write_text("config: {nodeclass:requirePins: true}\n")
    assert_documented("init", nodeclass("init", "--format", "json").json)


def test_the_reference_has_the_json_keys_of_status(nodeclass, stacks, publish):  # noqa: F811
    deploy(stacks, A)
    asked = ("", "--history", "--as-of 0s", "--package runc", f"--advisory {CVE}", f"--advisory {CVE} --history")
    assert_documented("status", *(nodeclass("status", *each.split(), "--format", "json").json for each in asked))
