"""Pins that are damaged, stale, too new or left over, and commands that cannot run."""

import copy
import os
import sys
from pathlib import Path

import yaml

from tests.support.pin_files import edit_pins
from tests.support.project import ROOT, selecting

LATEST = selecting("al2023@latest", variant="standard")
GOOD = yaml.safe_load((ROOT / "Pulumi.prod.yaml").read_text())["config"]["nodeclass:pins"]["general"]


def test_each_bad_pin_says_what_to_do(project):
    typo = copy.deepcopy(GOOD)
    typo["images"]["amd64"]["id"] = "ami-04b5e8d5b3760b68z"
    pins = {
        "damaged": typo,
        "edited": GOOD | {"release": "v20261201"},
        "stale": GOOD | {"madeFor": GOOD["madeFor"] | {"kubernetesVersion": "1.32"}},
        "newer": {"format": 2, "anything": "else"},
    }
    project.configure("prod", dict.fromkeys(pins, LATEST))
    edit_pins(project.path / "Pulumi.prod.yaml", pins | {"stal": GOOD})

    said = project.preview("prod", fails=True).text
    assert "damaged: pin.images.amd64.id: 'ami-04b5e8d5b3760b68z' is not an AMI id" in said
    assert "Restore it from git, or run `nodeclass pin --stack prod damaged`" in said
    assert "edited: pin: says release v20261201, but its images are of v20260714" in said
    assert "stale: pin: was made for Kubernetes 1.32, which is now 1.33" in said
    assert "newer: pin.format: is 2" in said
    assert "nodeclass:pins.stal: no class has this name" in said

    before = project.read("Pulumi.prod.yaml")
    assert "Upgrade pulumi-nodeclass" in project.nodeclass("pin", "--stack", "prod", code=1).stderr
    assert "Did you mean 'stale'?" in project.nodeclass("pin", "--stack", "prod", "stlae", code=1).stderr
    assert project.read("Pulumi.prod.yaml") == before

    project.nodeclass("unpin", "--stack", "prod", "newer", "stal")
    project.nodeclass("pin", "--stack", "prod", "--release", "20260714")
    assert yaml.safe_load(project.read("Pulumi.prod.yaml"))["config"]["nodeclass:pins"] == dict.fromkeys(pins, GOOD)


def test_commands_that_cannot_run_say_why(project, tmp_path):
    project.write("Pulumi.prod.yaml", (ROOT / "Pulumi.prod.yaml").read_text())
    no_pulumi = {"PATH": os.fspath(Path(sys.executable).parent)}
    assert "`pulumi` command is not on PATH" in project.nodeclass("pin", "-s", "prod", code=1, env=no_pulumi).stderr
    assert "there is no stack named prod" in project.nodeclass("rollback", "-s", "prod", code=1).stderr
    assert "Did you mean 'prod'?" in project.nodeclass("pin", "-s", "prd", code=1).stderr
    assert "there is no Pulumi.yaml" in project.nodeclass("status", "--cwd", tmp_path, code=1).stderr
    assert "Did you mean 'general'?" in project.nodeclass("unpin", "-s", "prod", "genral", code=1).stderr
    assert "requirePins: is on in prod" in project.nodeclass("unpin", "-s", "prod", "--dry-run", env=no_pulumi).stderr
    assert (
        "not a duration" in project.nodeclass("promote", "--from", "a", "--to", "b", "--min-soak", "3", code=2).stderr
    )
    assert project.read("Pulumi.prod.yaml") == (ROOT / "Pulumi.prod.yaml").read_text()


def test_a_secret_from_stack_config_stays_out_of_what_the_commands_print(project):
    project.configure("prod", {"general": LATEST})
    project.pulumi("config set", "prod", "--secret", "--path", "nodeclass:classes.general.keyName", "hunter2")
    said = project.nodeclass("review", "--stack", "prod", code=1).text
    assert "general: keyName: " in said
    assert "[key-pair-missing]" in said
    assert "hunter2" not in said


def test_secret_selectors_stay_out_of_the_pin(project, sandbox):
    image = sandbox.add_image("golden")
    sandbox.put_parameter("/hunter2", image)
    program = "import pulumi, pulumi_nodeclass as n\n"
    program += "n.AmiSelection('a', ami_selector_terms=[{'ssmParameter': pulumi.Output.secret('/hunter' + '2')}])\n"
    project.write("__main__.py", program)
    project.configure("prod", requirePins=True)
    project.nodeclass("pin", "--stack", "prod")
    assert image in project.preview("prod").text
    assert "hunter2" not in project.read("Pulumi.prod.yaml")
