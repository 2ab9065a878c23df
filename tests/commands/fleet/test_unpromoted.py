"""The gate `unpromoted`, and what else a review reads from the fleet file."""

import json
from dataclasses import replace
from datetime import timedelta

import pytest

from nodeclass_provider.commands import context
from tests.commands.fleet.test_waves_and_holds import ENVIRONMENTS, FILE, make_unreadable
from tests.lifecycle.stacks import LATEST, A, B, C
from tests.support.environment import MemoryEnvironment
from tests.terraform.module import FROZEN


def write_fleet(*, first="", last="", environments=ENVIRONMENTS):
    waves = ["staging, " + first, "canary, soak: 2d", "live, " + last]
    listed = "".join(f"  - {{environments: {wave}}}\n" for wave in waves)
    FILE.write_text(f"format: 1\nenvironments: {environments}\nwaves:\n{listed}")


@pytest.fixture
def fleet(stacks, monkeypatch):
    """Three waves. The first two have just gone on from A to B, and the last has B pinned by hand."""
    monkeypatch.setenv("NODECLASS_RELEASE_NOTES", "off")
    write_fleet()
    for name in ("staging", "canary"):
        stacks[name].deploy(A, B)
    stacks["prod"].deploy(A)
    stacks["prod"].pin(release=B)
    return stacks


@pytest.fixture
def refusals(nodeclass):
    def refusals(*expected, env="live", options=()):
        arguments = ("--env", env, *options, "--fail-on", "unpromoted", "--format", "json")
        classes = nodeclass("review", *arguments, code=3 if expected else 0).json["classes"]
        assert [each["code"] for found in classes for each in found["unpromoted"]] == list(expected)
        return classes[0]

    return refusals


def soak(fleet):
    fleet["prod"].clock.wait(days=3)


def test_it_holds_until_the_wave_before_has_soaked_the_images(nodeclass, fleet, refusals):
    refusals("not-soaked")
    assert f"Not promoted: canary has run {B} for less than 2d" in nodeclass("review", "--env", "live").stdout
    soak(fleet)
    refusals()


def test_it_holds_for_a_release_that_skips_a_wave(fleet, refusals):
    fleet["staging"].deploy(C)
    fleet["prod"].pin(release=C)
    soak(fleet)
    refusals("never-ran")


def test_it_holds_for_builds_that_were_not_soaked(fleet, refusals):
    soak(fleet)
    fleet["prod"].config["kubernetesVersion"] = "1.34"
    fleet["prod"].pin(release=B)
    (refusal,) = refusals("untried-build")["unpromoted"]
    assert refusal["message"] == f"canary ran {B} on Kubernetes 1.33, and live is on 1.34"


def test_a_rollback_in_an_earlier_wave_holds_it_unless_the_wave_allows_that_for_the_class(fleet, refusals):
    soak(fleet)
    fleet["staging"].rollback()
    write_fleet(last="allow: [{code: source-rolled-back, classes: [gpu]}]")
    refusals("source-rolled-back")
    write_fleet(last="allow: [{code: source-rolled-back, classes: [general]}]")
    refusals()


def test_a_hold_stops_new_images_and_no_rollback(fleet, refusals):
    soak(fleet)
    write_fleet(last="hold: Freeze")
    refusals("on-hold")
    fleet["prod"].up()
    refusals()
    fleet["prod"].rollback()
    assert refusals()["change"] == "downgrade"
    fleet["prod"].up()
    fleet["prod"].pin(release=B)
    refusals("on-hold")


def test_the_first_wave_takes_any_images(fleet, refusals):
    fleet["staging"].pin(release=C)
    refusals(env="staging")


def test_a_wave_that_cannot_be_read_holds_it(fleet, refusals):
    soak(fleet)
    make_unreadable(fleet["canary"])
    refusals("pulumi-failed")


def test_a_class_that_the_wave_before_lacks_goes_by_any_class_there(fleet, refusals):
    soak(fleet)
    fleet["prod"].config["classes"]["own"] = LATEST
    refusals("never-ran")
    fleet["prod"].pin("own", release=B)
    refusals()


@pytest.mark.parametrize("options", [("--base", "main"), ("--plan", "plan.json")])
def test_it_cannot_be_asked_of_a_review_that_reads_no_wave(nodeclass, options):
    assert "reads the wave before" in nodeclass("review", *options, "--fail-on", "unpromoted", code=2).stderr


def test_a_saved_plan_shows_its_source_and_soak(nodeclass, stacks, refusals, monkeypatch, tmp_path):
    class Workspace(MemoryEnvironment):
        @property
        def info(self):
            return replace(super().info, tool="terraform", folder=tmp_path / "app", stack="default")

    monkeypatch.setenv("NODECLASS_RELEASE_NOTES", "off")
    canary, plan = stacks["canary"], FROZEN / "deployment-1/plan.json"
    monkeypatch.setattr(context, "TerraformWorkspace", lambda *_: Workspace("live", None, canary.clock, {}))
    write_fleet(environments="{staging: {pulumi: app}, canary: {pulumi: app}, live: {terraform: app}}")
    changes = json.loads(plan.read_text())["resource_changes"]
    after = next(each["change"]["after"] for each in changes if each["address"] == "nodeclass_deployment.general")
    details = json.loads(after["record"]["details"])
    canary.config["kubernetesVersion"] = version = details["context"]["kubernetesVersion"]
    canary.aws.publish("al2023", details["release"], 100, kubernetes=version)
    canary.deploy(details["release"])

    refusals("not-soaked", options=("--plan", plan))
    canary.clock.wait(days=3)
    general = refusals(options=("--plan", plan))
    assert (general["stack"], general["source"]) == ("live", "canary")
    assert timedelta(seconds=general["soakSeconds"]).days == 3
    assert nodeclass("review", "--plan", plan, "--env", "canary", code=1).codes == {"invalid-value"}
    nodeclass("review", "--plan", plan, "--env", "*", code=2)


def test_the_review_of_a_block_names_it_and_its_reason(nodeclass, fleet):
    nodeclass("block", B, "--reason", "Pods lose DNS")
    said = " ".join(nodeclass("review", "--env", "canary", "--fail-on", "unpromoted").stdout.split())
    assert f"{B} is blocked (Pods lose DNS), and is taken out of: general." in said
    assert f"older than those they replace, because {B} is blocked (Pods lose DNS)." in said


def test_a_class_that_an_allowance_names_must_exist(nodeclass, fleet):
    write_fleet(last="allow: [{code: no-ready-node, classes: [genral]}]")
    assert "Did you mean 'general'?" in " ".join(nodeclass("promote", "--waves").stderr.split())


@pytest.mark.parametrize(
    ("entry", "said"),
    [
        ("no-ready-nod", "allow[0]: unknown value"),
        ("{code: on-hold, classes: gpu}", "allow[0].code: unknown value"),
        ("{code: no-ready-node}", "allow[0].classes"),
        ("{code: no-ready-node, classes: []}", "allow[0].classes"),
        ("{code: no-ready-node, clases: [gpu]}", "Did you mean 'classes'?"),
    ],
)
def test_a_mistake_in_an_allowance_is_named(nodeclass, entry, said):
    write_fleet(last=f"allow: [{entry}]")
    assert said in " ".join(nodeclass("promote", "--waves", code=1).stderr.split())
