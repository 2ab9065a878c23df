"""`promote` under a fleet file's waves, with stacks in memory."""

from pathlib import Path

import pytest

from nodeclass_provider.findings import NodeClassError
from tests.lifecycle.stacks import A, B, C
from tests.support.project import selecting

FILE = Path("nodeclass.yaml")
ENVIRONMENTS = "{staging: {pulumi: app}, canary: {pulumi: app}, live: {pulumi: app, stack: acme/prod}}"


def write_fleet(*, first="", last="", environments=ENVIRONMENTS):
    waves = f"  - {{environments: staging, {first}}}\n  - {{environments: canary}}\n  - {{environments: live, {last}}}"
    FILE.write_text(f"format: 1\nenvironments: {environments}\nwaves:\n{waves}\n")


@pytest.fixture
def fleet(stacks):
    """Three waves. The first two have gone on from A to C."""
    write_fleet()
    for name in ("staging", "canary"):
        stacks[name].deploy(A, C)
    stacks["prod"].deploy(A)
    return stacks


def last_wave(nodeclass, *options, code=0):
    wave = nodeclass("promote", "--waves", *options, "--format", "json", code=code).json["waves"][-1]
    return wave["state"], [finding["code"] for wait in wave["waits"] for finding in wait["findings"]]


def make_unreadable(stack):
    async def deployed(**_):
        raise NodeClassError.of("", "the backend is down", code="pulumi-failed")

    stack.deployed = deployed


@pytest.mark.parametrize("options", [(), ("--wave", 3)])
@pytest.mark.parametrize("is_deployed", [True, False])
def test_a_rollback_in_any_earlier_wave_holds_the_release(nodeclass, fleet, is_deployed, options):
    fleet["staging"].rollback()
    if is_deployed:
        fleet["staging"].up()
    assert last_wave(nodeclass, *options) == ("waiting", ["source-rolled-back"])
    assert fleet["prod"].pinned() == A
    write_fleet(last="allow: [source-rolled-back]")
    assert last_wave(nodeclass, *options) == ("due", [])


def test_an_exclusion_in_an_earlier_wave_holds_the_release(nodeclass, fleet):
    fleet["staging"].config["defaults"]["exclude"] = [C]
    assert last_wave(nodeclass) == ("waiting", ["source-excluded"])


def test_a_rollback_from_another_release_holds_nothing(nodeclass, fleet):
    fleet["canary"].deploy(B)
    fleet["staging"].rollback()
    assert last_wave(nodeclass) == ("due", [])
    assert fleet["prod"].pinned() == B


def test_an_earlier_wave_that_cannot_be_read_may_have_rolled_back(nodeclass, fleet):
    make_unreadable(fleet["staging"])
    assert last_wave(nodeclass, "--wave", 3, code=1) == ("held", [])
    promote = ("promote", "--from", "canary", "--to", "live")
    assert nodeclass(*promote, code=1).codes == {"history-unknown"}
    assert fleet["prod"].pinned() == A
    nodeclass(*promote, "--allow", "history-unknown")
    assert fleet["prod"].pinned() == C


def test_a_damaged_pin_may_be_a_rollback(nodeclass, fleet):
    fleet["canary"].rollback()
    del fleet["canary"].config["pins"]["general"]["madeFor"]
    assert last_wave(nodeclass, "--wave", 3, code=1) == ("unknown", ["history-unknown"])


def test_a_rollback_in_an_earlier_wave_holds_a_promotion_by_hand(nodeclass, fleet):
    fleet["staging"].rollback()
    assert nodeclass("promote", "--from", "canary", "--to", "live", code=1).codes == {"source-rolled-back"}


@pytest.mark.parametrize("to", [("live",), ("l*",), ("prod", "-C", "app"), ("acme/app/prod", "-C", "app")])
def test_a_hold_refuses_a_promotion_by_any_name_until_it_is_allowed(nodeclass, fleet, to):
    write_fleet(last="hold: Year-end freeze")
    promote = ("promote", "--from", "canary", "--to", *to)
    refusal = nodeclass(*promote, code=1)
    assert refusal.codes == {"on-hold"}
    assert "Year-end freeze" in refusal.stderr
    assert "left as it is" in nodeclass(*promote, "--min-soak", "1s", "--only-soaked").stderr
    assert fleet["prod"].pinned() == A
    assert "Year-end freeze" in nodeclass(*promote, "--allow", "on-hold").stderr
    assert fleet["prod"].pinned() == C


def test_a_wave_cannot_allow_its_own_hold(nodeclass, fleet):
    write_fleet(last="hold: Freeze, allow: [on-hold]")
    assert "waves[2].allow[0]" in nodeclass("promote", "--waves", code=1).stderr


def test_a_hold_on_a_mistyped_name_stops_a_promotion(nodeclass, fleet):
    FILE.write_text(FILE.read_text().replace("environments: live,", "environments: liv, hold: Freeze"))
    assert nodeclass("promote", "--from", "canary", "--to", "live", code=1).codes == {"no-such-environment"}


def test_a_nearer_fleet_file_hides_no_hold_and_no_block(nodeclass, fleet):
    write_fleet(last="hold: Freeze")
    waves = "waves: [{environments: canary}, {environments: prod}]"
    Path("app", FILE).write_text(f"format: 1\nenvironments: {{canary: {{pulumi: .}}, prod: {{pulumi: .}}}}\n{waves}\n")
    promote = ("promote", "--from", "canary", "--to", "prod", "-C", "app")
    assert nodeclass(*promote, code=1).codes == {"on-hold"}
    assert last_wave(nodeclass, "-C", "app") == ("waiting", ["on-hold"])
    FILE.write_text(f"format: 1\nblocked: [{{release: {C}}}]\n")
    assert nodeclass(*promote, "--force", code=1).codes == {"blocked"}
    assert fleet["prod"].pinned() == A


@pytest.mark.parametrize(
    ("settings", "field"),
    [
        ({"last": "soak: 2d"}, "waves[2].soak"),
        ({"first": "allow: [downgrade]"}, "waves[0].allow"),
        ({"first": "hold: Freeze"}, "waves[0].hold"),
    ],
)
def test_a_setting_that_does_nothing_for_its_wave_is_named(nodeclass, fleet, settings, field):
    write_fleet(**settings)
    ran = nodeclass("promote", "--waves", "--format", "json")
    assert [each["field"] for each in ran.json["findings"] if each["code"] == "waves-invalid"] == [field]
    assert field in ran.stderr
    assert fleet["prod"].pinned() == C


@pytest.mark.parametrize("why", ["not soaked", "rolled back", "withdrawn", "on hold"])
def test_a_floating_class_with_nothing_due_is_pinned_to_what_it_runs(nodeclass, fleet, withdrawn, why):
    fleet["prod"].config["pins"].clear()
    if why == "not soaked":
        FILE.write_text(FILE.read_text().replace("{environments: canary}", "{environments: canary, soak: 999d}"))
        fleet["prod"].deploy(B)
        fleet["prod"].config["pins"].clear()
    elif why == "rolled back":
        fleet["canary"].rollback()
    elif why == "withdrawn":
        withdrawn.append(C)
    else:
        write_fleet(last="hold: Freeze")
    assert nodeclass("promote", "--waves", "--wave", 3, "--format", "json").json["environments"] == ["live"]
    assert fleet["prod"].pinned() == (B if why == "not soaked" else A)
    assert nodeclass("promote", "--waves", "--wave", 3, "--format", "json").json["environments"] == []


def test_a_floating_class_is_pinned_behind_a_wave_that_has_deployed_nothing(nodeclass, stacks):
    write_fleet()
    stacks["prod"].up()
    ran = nodeclass("promote", "--waves")
    assert stacks["prod"].pinned() == C
    assert "canary/general: has no pin and was never deployed" in ran.stderr


def test_a_class_that_names_its_release_or_is_in_no_earlier_wave_gets_no_pin(nodeclass, fleet):
    prod = fleet["prod"]
    prod.config["classes"] = {"general": selecting(f"al2023@{A}"), "own": selecting("al2023@latest")}
    prod.config["pins"].clear()
    prod.up()
    fleet["canary"].rollback()
    assert last_wave(nodeclass) == ("waiting", ["source-rolled-back"])
    assert prod.config["pins"] == {}


@pytest.mark.parametrize(
    "entry",
    [
        "{pulumi: app, stack: acme/prod}",
        "{pulumi: ./app/, stack: prod}",
        "{pulumi: link, stack: acme/app/prod}",
        "{pulumi: app, stack: other/prod}",
        "{pulumi: twin, stack: prod}",
    ],
)
def test_one_stack_under_two_names_is_refused(nodeclass, fleet, entry):
    Path("link").symlink_to("app")
    Path("twin").mkdir()
    Path("twin/Pulumi.yaml").write_text("name: twin\nruntime: python\nstackConfigDir: ../app\n")
    write_fleet(last="hold: Freeze", environments=f"{ENVIRONMENTS[:-1]}, again: {entry}}}")
    FILE.write_text(FILE.read_text().replace("{environments: canary}", "{environments: [canary, again]}"))
    for command in (["promote", "--waves"], ["pin", "-e", "again"], ["pin", "-s", "prod", "-C", "app"]):
        refusal = nodeclass(*command, code=1)
        assert refusal.codes == {"conflicting-settings"}
        assert "live and again" in refusal.stderr
    assert fleet["prod"].pinned() == A


@pytest.mark.parametrize(
    ("prod", "staging"),
    [
        ("pinsFile: tf/pins.json", "workspace: staging, pinsFile: tf/pins.json"),
        ("pinsFile: tf/pins.json", "workspace: staging, pinsFile: ./link/../tf/pins.json"),
        ("pinsFile: tf/pins.json", "workspace: staging, pinsFile: link/pins.json"),
        ("varFiles: [tf/pins.json]", "workspace: staging, pinsFile: tf/pins.json"),
        ("varFiles: []", "workspace: staging, pinsFile: tf/pins.auto.tfvars.json"),
        ("pinsFile: tf/a.auto.tfvars.json", "workspace: staging, pinsFile: tf/b.auto.tfvars.json"),
        ("pinsFile: tf/prod.json", "workspace: default, command: tofu, pinsFile: tf/pins.json"),
    ],
)
def test_two_workspaces_that_would_share_their_pins_are_refused(nodeclass, prod, staging):
    Path("tf").mkdir()
    Path("link").symlink_to("tf")
    entries = f"  prod: {{terraform: tf, {prod}}}\n  staging: {{terraform: link, {staging}}}\n"
    FILE.write_text(f"format: 1\nenvironments:\n{entries}")
    for command in (["unpin", "-e", "staging"], ["status"], ["block", C, "--reason", "Bad"]):
        assert nodeclass(*command, code=1).codes == {"conflicting-settings"}
    assert C in FILE.read_text(), "the block is written all the same"
