"""`status` on advisories and on the past, and the warning of a rollback, with a fleet in memory."""

import csv
from dataclasses import replace
from datetime import datetime, timedelta
from types import SimpleNamespace

import pytest

from nodeclass_provider.commands.context import CommandContext
from nodeclass_provider.commands.status_advisory import advisory_report
from nodeclass_provider.lifecycle.exposure import exposures
from nodeclass_provider.lifecycle.turns import all_turns, turn_at
from nodeclass_provider.output import render
from nodeclass_provider.packages.queries import AdvisoryQuery
from tests.findings.test_fleet import write_fleet
from tests.lifecycle.stacks import A, B, C
from tests.support.advisories import source_with, update
from tests.support.environment import run
from tests.support.karpenter_objects import cluster_with, machine, node_class
from tests.support.notes import entry, name_of
from tests.support.project import selecting

CVE, ID = "CVE-2099-0001", "ALAS2023-2099-1"
DAY = 86400


@pytest.fixture
def publish(stacks, tmp_path, monkeypatch):
    """Returns a function that publishes the notes, in which B and C have the fix, and any more advisories."""
    clock = stacks["prod"].clock
    now = SimpleNamespace(now=lambda _zone: clock.now, fromisoformat=datetime.fromisoformat)
    monkeypatch.setattr("nodeclass_provider.commands.status.datetime", now)
    write_fleet({name: {"pulumi": "app"} for name in ("staging", "prod")})

    def publish(*more, mark=""):
        runc = {A: "1.3.1", B: "1.3.3", C: "1.3.4"}
        entries = [entry(r, {"runc": f"{v}-1.amzn2023"}, mark=mark * (r == B)) for r, v in runc.items()]
        source = source_with(tmp_path, entries, update(ID, [CVE], {"runc": "1.3.3-1.amzn2023"}), *more)
        monkeypatch.setattr(CommandContext, "packages", source)
        return source

    publish()
    return publish


def answers(ran):
    return {each["stack"]: (each["exposure"], each["firstFixed"]) for each in ran.json["classes"]}


def test_the_report_ends_in_the_command_that_moves_an_exposed_class_to_the_fix(nodeclass, stacks, publish):
    stacks["prod"].deploy(A)
    stacks["staging"].deploy(C)
    ask = ("status", "--advisory", CVE.lower(), "--fail-on", "exposed")
    assert answers(nodeclass(*ask, "--format", "json", code=3)) == {"prod": ("exposed", B), "staging": ("fixed", B)}
    command = nodeclass(*ask, code=3).stdout.splitlines()[-1].split("`")[1]
    assert command == f"nodeclass pin --env prod general --release {B}"
    nodeclass(*command.split()[1:])
    stacks["prod"].up()
    assert "Next" not in nodeclass(*ask).stdout

    missing = nodeclass("status", "--advisory", "CVE-2099-9999", "--fail-on", "exposed", "--format", "json", code=3)
    assert set(answers(missing).values()) == {("unknown", None)} and "no-advisory" in missing.codes


def test_the_first_fix_passes_over_a_withdrawn_release_but_not_over_an_unlisted_package(nodeclass, stacks, publish):
    stacks["prod"].deploy(A)
    publish(mark="[Recalled] ")
    assert answers(nodeclass("status", "--advisory", ID, "--format", "json")) == {"prod": ("exposed", C)}
    publish(update("ALAS2023-2099-2", [CVE], {"golang": "1.25-1.amzn2023"}))
    assert answers(nodeclass("status", "--advisory", CVE, "--format", "json")) == {"prod": ("exposed", B)}


def test_nodes_that_are_still_on_an_exposed_image_count(stacks, publish):
    stacks["prod"].deploy(A, B)
    deployed = run(stacks["prod"].deployed())
    now, before = (each.ids["amd64"] for each in deployed["general"].history)
    cluster = cluster_with(node_class([now]), machine(1, now), machine(2, before), machine(3, before))
    report = advisory_report("", [run(exposures("prod", deployed, cluster, [AdvisoryQuery(CVE)], publish()))], [])
    assert [(each["exposure"], each["nodes"]) for each in report.data["classes"]] == [("exposed", 2)]
    assert "nodeclass rollout" in render(report, "table")


def test_a_rollback_and_a_block_say_what_they_bring_back_and_go_on(nodeclass, stacks, publish):
    for stack in ("prod", "staging"):
        stacks[stack].deploy(A, B)
    ran = nodeclass("rollback", "--env", "prod")
    assert "advisory-returns" in ran.codes and f"1 advisory (1 important): {ID} in runc" in ran.stderr
    assert ID in nodeclass("block", B, "--reason", "it breaks DNS").text
    assert (stacks["prod"].pinned(), stacks["staging"].pinned()) == (A, A)


@pytest.fixture
def past(stacks, publish):
    """prod has run A, B, A and C for ten days each. Returns the time a number of days after the first began."""
    prod = stacks["prod"]
    for release in (A, B, A, C):
        prod.deploy(release)
        prod.clock.wait(days=10)
    start = run(prod.deployed())["general"].history[-1].deployed_at
    return lambda days: (start + timedelta(days=days)).isoformat()


def test_as_of_tells_what_was_deployed_then(nodeclass, past):
    def deployed(days):
        (found,) = nodeclass("status", "-e", "prod", "--as-of", past(days), "--format", "json").json["stacks"][0][
            "classes"
        ]
        return found["deployed"]["release"] if found["deployed"] else found["state"]

    assert [deployed(days) for days in (-1, 0, 15, 25, 39)] == [["not deployed"], A, B, A, C]
    for days, code in ((25, 3), (15, 0)):
        nodeclass("status", "--as-of", past(days), "--advisory", CVE, "--fail-on", "exposed", code=code)
        nodeclass("status", "--as-of", past(days), "--package", "runc<1.3.3", "--fail-on", "package", code=code)
    nodeclass("status", "--as-of", past(25), "--max-age", "80d", "--fail-on", "age", code=3)
    nodeclass("status", "--as-of", past(15), "--max-age", "80d", "--fail-on", "age")


def test_periods_of_exposure_are_clipped_to_the_window(nodeclass, past):
    window = ("status", "--history", "--since", past(4), "--as-of", past(23))
    for question, key, word in (("--advisory", "exposure", "exposed"), ("--package", "runs", "yes")):
        ask = (*window, question, CVE if key == "exposure" else "runc<1.3.3")
        rows = list(csv.DictReader(nodeclass(*ask, "--format", "csv").stdout.splitlines()))
        assert [(row[key], row["images"], round(int(row["seconds"]) / DAY)) for row in rows] == [
            (word, A, 6),
            (word, A, 3),
        ]
    chart = nodeclass(*window, "--advisory", CVE, "--format", "markdown").stdout
    assert (chart.count(f"{A} :crit"), chart.count(f"{B} :2")) == (2, 1)
    turns = list(
        csv.DictReader(nodeclass("status", "--history", "--since", "15d", "--format", "csv").stdout.splitlines())
    )
    assert [turn["images"] for turn in turns] == [C, A]
    nodeclass("status", "--history", "--since", "9d", "--advisory", CVE, "--fail-on", "exposed")


def test_the_time_before_a_cut_is_unknown(nodeclass, stacks, past, monkeypatch):
    whole = run(stacks["prod"].deployed())["general"]
    cut = replace(whole, history=whole.history[:1], history_cut_at=whole.current.deployed_at)

    async def deployed():
        return {"general": cut}

    monkeypatch.setattr(stacks["prod"], "deployed", deployed)
    ask = ("status", "--advisory", CVE, "--fail-on", "exposed", "--format", "json")
    assert answers(nodeclass(*ask, "--as-of", past(15), code=3)) == {"prod": ("unknown", None)}
    (found,) = nodeclass(*ask, "--history", "--since", past(20), code=3).json["classes"]
    assert [(each["exposure"], each["seconds"] // DAY) for each in found["periods"]] == [("unknown", 10)]
    assert "unknown" in nodeclass("status", "--as-of", past(15), "--format", "csv").stdout

    # Older state kept each set of images once, so a turn may be missing between two that it has.
    holed, now = [whole.history[0], whole.history[2]], stacks["prod"].clock.now
    turns = all_turns(holed, cut.history_cut_at, now)
    assert [turn.deployment and turn.deployment.release for turn in turns] == [None, B, None, C]
    assert turn_at(holed, cut.history_cut_at, datetime.fromisoformat(past(25)), now).deployment is None


def test_the_age_gate_holds_for_an_older_image_and_for_one_of_unknown_age(nodeclass, stacks, publish):
    stacks["prod"].deploy(B)
    gate = ("status", "-e", "prod", "--fail-on", "age", "--format", "csv", "--max-age")
    assert nodeclass(*gate, "30d", code=3).stdout.endswith("outdated old\n")
    nodeclass(*gate, "45d")
    status = replace(stacks["prod"].status()["general"], max_age=timedelta(days=45))
    undated = {image.id: image.model_copy(update={"created": None}) for image in status.deployed.images.values()}
    assert "age" in replace(status, deployed=status.deployed.described_by(undated)).conditions(stacks["prod"].clock.now)


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        ("--advisory 2025-31133", "is no CVE"),
        (f"--advisory {CVE} --fail-on outdated", "takes only exposed"),
        (f"--advisory {CVE} --package runc", "goes without"),
        ("--fail-on exposed", "goes with --advisory"),
        ("--fail-on age", "goes with --max-age"),
        ("--since 90d", "goes with --history"),
        ("--history --since 1d --as-of 2d", "must be before"),
        ("--as-of yesterday", "is not a time"),
        ("--as-of 2999-01-01", "in the future"),
        ("--as-of 2d --fail-on outdated", "takes only age"),
    ],
)
def test_wrong_usage(nodeclass, arguments, said):
    assert said in nodeclass("status", *arguments.split(), code=2).stderr


def test_a_class_without_an_alias_is_given_no_command_that_would_fail(nodeclass, stacks, publish):
    prod, settings = stacks["prod"], selecting({"name": name_of(A)}, family="AL2023")
    prod.config["classes"]["general"] = settings
    declared = run(prod.declared())
    found = declared.classes["general"]
    recorded = replace(found, record=found.record.model_copy(update={"settings": settings}))
    prod.up(declared=replace(declared, classes={"general": recorded}))
    text = " ".join(nodeclass("status", "--advisory", CVE).stdout.split())
    assert f"exposed {B}" in text and text.endswith("in the settings of prod/general.")
