"""The commands and flags that a message names are run as they are printed, and move no class but the one at issue."""

import re
import shlex
from datetime import datetime
from pathlib import Path

import pytest

from nodeclass_provider.findings import NodeClassError
from nodeclass_provider.lifecycle.environment import EnvironmentData
from tests.lifecycle.stacks import LATEST, A, B, C
from tests.support.catalogue import image
from tests.support.environment import MemoryEnvironment
from tests.support.project import selecting

FLEET = "format: 1\nenvironments: {staging: {pulumi: app}, prod: {pulumi: app}}\n"
GOLDEN = selecting({"name": "golden-*"}, family="AL2023")
PIN, ROLLBACK, PROMOTE = "pin -e prod general", "rollback -e prod general", "promote --from staging --to prod general"


@pytest.fixture
def fleet(stacks):
    """Prod has the classes `general` and `other`, both pinned to A and deployed. Nothing here is to move `other`."""
    Path("nodeclass.yaml").write_text(FLEET)
    stacks["prod"].config["classes"]["other"] = LATEST
    stacks["prod"].deploy(A)
    return stacks


def deploy(stack, *releases):
    for release in releases:
        stack.pin("general", release=release)
        stack.up()


def deploy_golden(stack, *builds):
    stack.config["classes"]["general"] = GOLDEN
    stack.config["pins"].pop("general", None)
    for build in builds:
        stack.aws.add(image(f"golden-x86_64-{build}", 9 - build))
        stack.aws.add(image(f"golden-arm64-{build}", 9 - build, arch="arm64"))
        stack.pin("general")
        stack.up()


def general(stack):
    """Returns the settings of the class, to be edited."""
    classes = stack.config["classes"]
    classes["general"] = dict(classes["general"])
    return classes["general"]


def said(nodeclass, line, finding, code=1):
    """Runs a command, and returns on one line what it printed to stderr, which must have this finding."""
    text = " ".join(nodeclass(*shlex.split(line), code=code).stderr.split())
    assert f"[{finding}]" in text, text
    return text


def command_in(text, verb):
    return re.search(rf"`nodeclass ({verb} [^`]*)`", text)[1]


def flag_in(text, flag):
    return re.search(rf"[Aa]dd ({flag} [\w-]+)", text)[1]


@pytest.fixture
def follow(nodeclass, fleet):
    """Runs a command, deploys prod, and returns what `general` is then pinned to."""

    def run(line):
        nodeclass(*shlex.split(line))
        fleet["prod"].up()
        assert fleet["prod"].pinned("other") == A
        return fleet["prod"].pinned()

    return run


def test_a_class_that_needs_a_pin_can_keep_its_release(nodeclass, fleet, follow):
    prod = fleet["prod"]
    del prod.config["pins"]["general"]
    prod.config["requirePins"] = True
    text = said(nodeclass, "status -e prod", "pin-missing")
    assert "That takes the newest release" in text
    assert follow(f"{command_in(text, 'pin')} {flag_in(text, '--release')}".replace("RELEASE", A)) == A


def test_a_stale_pin_can_keep_its_release(nodeclass, fleet, follow):
    general(fleet["prod"])["variant"] = "nvidia"
    text = said(nodeclass, "status -e prod", "pin-stale")
    assert follow(f"{command_in(text, 'pin')} {flag_in(text, '--release')}") == A


@pytest.mark.parametrize("code", ["pin-damaged", "excluded"])
def test_a_pin_that_cannot_stay_is_made_anew(nodeclass, fleet, follow, code):
    if code == "excluded":
        general(fleet["prod"])["exclude"] = [A]
    else:
        fleet["prod"].config["pins"]["general"]["release"] = C
    text = said(nodeclass, "status -e prod", code)
    assert follow(f"{command_in(text, 'pin')} {flag_in(text, '--release')}".replace("RELEASE", B)) == B


def test_only_the_unused_pin_is_removed(nodeclass, fleet, monkeypatch):
    prod = fleet["prod"]
    prod.config["pins"]["gone"] = prod.config["pins"]["general"]
    text = said(nodeclass, f"{PIN} --release {A}", "pin-unused", code=0)
    removed = {}
    monkeypatch.setattr(prod, "keep_pins", removed.update)
    nodeclass(*shlex.split(command_in(text, "unpin")))
    assert removed == {"gone": None}


def test_a_blocked_pin_goes_back_and_the_block_stays_as_narrow(nodeclass, fleet, follow):
    general(fleet["prod"])["variant"] = "nvidia"
    deploy(fleet["prod"], A, B)
    nodeclass("block", B, "--variant", "nvidia", "--reason", "The driver won't load", "--no-rollback")
    before = Path("nodeclass.yaml").read_text()
    text = said(nodeclass, "review -e prod", "blocked")
    assert follow(command_in(text, "block")) == A
    assert Path("nodeclass.yaml").read_text() == before


def test_a_blocked_class_with_no_past_takes_the_newest_release(nodeclass, fleet, follow):
    general(fleet["prod"])["variant"] = "nvidia"
    deploy(fleet["prod"], A)
    text = said(nodeclass, f"block {A} --variant nvidia --reason Bad", "no-earlier-images")
    assert "takes the newest images" in text
    assert follow(command_in(text, "pin")) == C


def test_a_class_with_no_past_is_pinned_instead_of_rolled_back(nodeclass, follow):
    text = said(nodeclass, ROLLBACK, "no-earlier-images")
    assert follow(command_in(text, "pin").replace("RELEASE", B)) == B


def test_a_class_without_an_alias_is_not_told_to_name_a_release(nodeclass, fleet, follow):
    fleet["prod"] = prod = MemoryEnvironment("prod", fleet["prod"].aws, fleet["prod"].clock, {"other": LATEST})
    prod.deploy(A)
    prod.aws.add(image("golden-x86_64-0", 20))
    prod.aws.add(image("golden-arm64-0", 20, arch="arm64"))
    deploy_golden(prod, 1)
    text = said(nodeclass, ROLLBACK, "no-earlier-images")
    assert "select them in the terms" in text
    general(prod).update(selecting({"name": "golden-*-0"}, family="AL2023"))
    assert follow(command_in(text, "pin")) == "golden-x86_64-0"


@pytest.mark.parametrize(
    ("command", "source", "code"),
    [(f"{ROLLBACK} --to", "prod", "no-earlier-images"), (f"{PROMOTE} --release", "staging", "never-ran")],
)
def test_the_deployments_that_are_listed_can_be_named(nodeclass, fleet, follow, command, source, code):
    general(fleet["prod"]).update(GOLDEN)
    deploy_golden(fleet[source], 1, 2)
    listed = re.search(r"It ran:? (.*?)[:.]", said(nodeclass, f"{command} golden-7", code))[1].split(", ")
    (first_build,) = (name for name in listed if name.endswith("-1"))
    assert follow(f"{command} {first_build}") == "golden-x86_64-1"


def test_a_rollback_does_not_offer_what_is_excluded(nodeclass, fleet):
    deploy(fleet["prod"], B, C)
    general(fleet["prod"])["exclude"] = [B]
    assert f"It ran {A}: name one" in said(nodeclass, f"{ROLLBACK} --to v20250101", "no-earlier-images")


def test_a_rollback_after_another_change_names_the_classes(nodeclass, fleet, follow):
    deploy(fleet["prod"], B)
    general(fleet["prod"])["spec"] = LATEST["spec"] | {"tags": {"team": "data"}}
    fleet["prod"].up()
    text = said(nodeclass, "rollback -e prod", "last-update-moved-no-image")
    assert follow(f"rollback -e prod {text.partition('name its classes: ')[2]}") == A


def test_pinning_what_was_rolled_back(nodeclass, fleet, follow):
    deploy(fleet["prod"], C, A)
    text = said(nodeclass, PIN, "rolled-back")
    assert "add it to exclude" in text
    general(fleet["prod"])["exclude"] = [C]
    assert follow(PIN) == B
    del general(fleet["prod"])["exclude"]
    assert follow(f"{PIN} {flag_in(text, '--release')}") == C


def test_pinning_a_dated_alias_that_promotions_have_passed(nodeclass, fleet, follow):
    general(fleet["prod"]).update(selecting(f"al2023@{A}"))
    deploy(fleet["prod"], B)
    stay, go_back = re.findall(r"add (--release \w+)", said(nodeclass, PIN, "downgrade"))
    assert (follow(f"{PIN} {stay}"), follow(f"{PIN} {go_back}")) == (B, A)


def test_pinning_a_withdrawn_release(nodeclass, fleet, follow, withdrawn):
    withdrawn.append(C)
    named = said(nodeclass, f"{PIN} --release {C}", "withdrawn-release")
    assert "Name another release" in named
    assert "add it to exclude" in said(nodeclass, PIN, "withdrawn-release")
    general(fleet["prod"])["exclude"] = [C]
    assert follow(PIN) == B
    del general(fleet["prod"])["exclude"]
    assert follow(f"{PIN} --release {C} {flag_in(named, '--allow')}") == C


REFUSALS = {
    "rolled-back": lambda fleet, _: deploy(fleet["prod"], B, A),
    "downgrade": lambda fleet, _: deploy(fleet["prod"], C),
    "withdrawn-release": lambda _, withdrawn: withdrawn.append(B),
    "too-young": lambda fleet, _: general(fleet["prod"]).update(minimumAge="50d"),
    "source-excluded": lambda fleet, _: general(fleet["staging"]).update(exclude=[B]),
    "source-rolled-back": lambda fleet, _: fleet["staging"].rollback(),
    "not-recommended": lambda fleet, _: fleet["prod"].aws.publish("al2023", A, 60),
}


@pytest.mark.parametrize("code", REFUSALS)
def test_a_refused_promotion_goes_through_with_the_flag_that_it_names(nodeclass, fleet, follow, withdrawn, code):
    fleet["staging"].deploy(A, B)
    REFUSALS[code](fleet, withdrawn)
    assert follow(f"{PROMOTE} {flag_in(said(nodeclass, PROMOTE, code), '--allow')}") == B


@pytest.mark.parametrize("code", ["rolled-back", "withdrawn-release", "source-excluded", "downgrade"])
def test_a_refused_promotion_goes_through_once_the_source_has_moved_on(nodeclass, fleet, follow, withdrawn, code):
    fleet["staging"].deploy(B)
    REFUSALS[code](fleet, withdrawn)
    assert re.search("Promote once staging runs other images|Bring staging up to date", said(nodeclass, PROMOTE, code))
    fleet["staging"].deploy(C)
    assert follow(PROMOTE) == C


@pytest.mark.parametrize(("ahead", "behind"), [("staging", "prod"), ("prod", "staging")])
def test_the_cluster_that_is_behind_is_the_one_to_upgrade(nodeclass, fleet, ahead, behind):
    def upgrade(name, version):
        fleet[name].config["kubernetesVersion"] = version
        fleet[name].deploy(B if name == "staging" else A)
        fleet[name].clock.wait(days=2)

    fleet["staging"].deploy(B)
    upgrade(ahead, "1.34")
    promote = f"{PROMOTE} --min-soak 1d"
    advice = re.search(r"Upgrade (\w+) to Kubernetes ([\d.]+) first", said(nodeclass, promote, "untried-build"))
    assert advice[1] == behind
    upgrade(*advice.groups())
    nodeclass(*promote.split())
    assert fleet["prod"].pinned() == B


def test_a_source_that_has_deployed_nothing_is_told_how_to_deploy(nodeclass, fleet, monkeypatch):
    assert "First run `deploy staging`." in said(nodeclass, PROMOTE, "not-deployed")

    async def read(depth, **_):
        return EnvironmentData(fleet["staging"], fleet["staging"].clock.now, depth, {}, deploy_branch="main")

    monkeypatch.setattr(fleet["staging"], "read", read)
    advice = "run `nodeclass render --env staging`, commit, and merge that into main."
    assert advice in said(nodeclass, PROMOTE, "not-deployed")
    assert advice in said(nodeclass, "rollback -e staging", "not-deployed")


def test_a_block_without_a_rollback_can_be_finished(nodeclass, fleet, follow):
    deploy(fleet["prod"], B)
    block = f"block {B} --reason Bad"
    assert "again without --no-rollback" in said(nodeclass, f"{block} --no-rollback", "blocked", code=0)
    assert follow(block) == A


def test_a_rollback_goes_on_without_aws(nodeclass, fleet, follow, monkeypatch):
    async def unreachable(_record):
        raise NodeClassError.of("", "cannot reach AWS", code="aws-unreachable")

    deploy(fleet["prod"], B)
    monkeypatch.setattr(fleet["prod"], "catalogue", unreachable)
    assert follow(f"{ROLLBACK} {flag_in(said(nodeclass, ROLLBACK, 'aws-unreachable'), '--allow')}") == A


def test_a_promotion_goes_through_at_the_time_that_it_names(nodeclass, fleet, follow):
    fleet["staging"].deploy(B)
    promote = f"{PROMOTE} --min-soak 3d"
    due = re.search(r"promoted from (.*) UTC", said(nodeclass, promote, "not-soaked"))[1]
    fleet["prod"].clock.now = datetime.fromisoformat(f"{due}Z")
    assert follow(promote) == B


def test_resolve_names_its_own_option_for_a_waiver(command):
    resolve = ("resolve", "amazon-eks-node-al2023-x86_64-standard-1.33-*", "-k", "1.32")
    option = re.search(r"--waive [\w-]+", command(*resolve))[0]
    assert "standard-1.33" in command(*resolve, *option.split(), "--format", "json", exit_code=0)
