"""The command that answers an audit, on real git and with the sandbox's advisories."""

import csv
from datetime import UTC, datetime, timedelta

from nodeclass_provider.lifecycle.turns import all_turns
from nodeclass_provider.stored.turns import read_history
from tests.support.project import selecting
from tests.support.turns import after_turns


def test_who_was_exposed_last_quarter_and_for_how_long(project, sandbox):
    *_, older, old, fixed = sandbox.releases("al2023")
    project.write(".gitignore", "__pycache__\n")
    project.write("nodeclass.yaml", "format: 1\nenvironments: {staging: {pulumi: .}, prod: {pulumi: .}}\n")
    project.git("init")
    for stack in ("staging", "prod"):
        project.configure(stack, {"general": selecting("al2023@latest")}, deployBranch="main")

    def commit(day):
        project.env |= dict.fromkeys(("GIT_AUTHOR_DATE", "GIT_COMMITTER_DATE"), f"{day}T00:00:00Z")
        project.commit()
        return project.git("rev-parse", "--short=12", "HEAD")

    def merge(day, release, *stacks):
        project.nodeclass("pin", *(f"--stack={stack}" for stack in stacks), "--release", release, "--render")
        return commit(day)

    commit("2026-05-01")
    first = merge("2026-06-01", older, "staging", "prod")
    merge("2026-07-11", fixed, "staging")
    second = merge("2026-07-15", old, "prod")
    merge("2026-07-31", fixed, "prod")
    rollback = merge("2026-09-26", old, "prod")
    exposed, _ = project.nodeclass("status", "--advisory", f"CVE-2099-{fixed[1:]}", "--format", "json").json["classes"]
    assert exposed["command"] == f"nodeclass pin --stack prod general --release {fixed} --render"
    merge("2026-10-05", fixed, "prod")

    window = ("--history", "--since", "2026-07-01", "--as-of", "2026-10-01")
    arguments = ("status", "--all", "--advisory", f"CVE-2099-{fixed[1:]}", *window)
    sandbox.calls.clear()
    text = project.nodeclass(*arguments).stdout
    assert "Exposed: staging/general for 10d, prod/general for 35d." in text
    rows = csv.DictReader(project.nodeclass(*arguments, "--format", "csv").stdout.splitlines())
    assert [(row["environment"], row["from"][:10], row["until"][:10], row["deployedIn"]) for row in rows] == [
        ("staging", "2026-07-01", "2026-07-11", first),
        ("prod", "2026-07-01", "2026-07-31", f"{first} {second}"),
        ("prod", "2026-09-26", "2026-10-01", rollback),
    ]
    assert sandbox.calls == []


def test_what_git_cannot_prove_never_shortens_an_exposure():
    start, day = datetime(2026, 7, 1, tzinfo=UTC), timedelta(days=1)
    current, tried, first = (
        turn.model_copy(update={"known_run": timedelta(0), "is_certain": index != 1})
        for index, turn in enumerate(read_history(after_turns([0, 1, 2], start)).turns)
    )
    turns = all_turns([current, tried, first], None, start + 20 * day)
    assert [(turn.deployment, (turn.end - turn.start).days) for turn in turns] == [(first, 7), (None, 7), (current, 6)]
