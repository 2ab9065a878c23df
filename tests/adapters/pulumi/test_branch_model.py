"""On real git, every answer about a deploy branch is the true one, a shorter soak, or "unknown".

BRANCH_HISTORIES=2000 plays that many histories in place of the quick share.
"""

import os
import random
import shutil
from datetime import timedelta

import pytest

from nodeclass_provider.adapters.git import Repository
from nodeclass_provider.adapters.git_branch import find_branch
from nodeclass_provider.adapters.pulumi.branch import Clone
from nodeclass_provider.adapters.pulumi.project import Project
from nodeclass_provider.findings import NodeClassError
from nodeclass_provider.lifecycle.history import ran_for, rolled_back_from
from nodeclass_provider.lifecycle.merged import doubts_about_rollbacks, doubts_about_soak
from nodeclass_provider.lifecycle.rollback import doubts_about_target, rollback_target
from nodeclass_provider.settings.classes import SelectionSettings
from nodeclass_provider.settings.validation import validate
from tests.support.branch_model import MERGES, PULLS, RELEASES, SQUASHES, START, Team

A, B, C, *_ = RELEASES
SETTINGS = validate(SelectionSettings, {"spec": {"amiSelectorTerms": [{"alias": "al2023@latest"}]}})
UNKNOWN = "unknown"
NO_TIME = timedelta(0)


@pytest.fixture(autouse=True)
def _no_git_settings(monkeypatch):
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", os.devnull)


def read(team, folder, **clone):
    team.clone(folder, **clone)
    with Repository(folder, field="") as repository:
        branch = find_branch(repository, "main", team.now)
        found = Clone(repository).deployed_on(
            branch, Project.find(folder), [folder / "manifests"], "nodes/prod", "us-west-2"
        )
    return found.get("general")


def soak(state, team):
    return ran_for(state.history, state.current, team.now)


def left(state):
    return {entry.release for entry in rolled_back_from(state)}


def target(state):
    """The release that a rollback takes, None if it finds none, or UNKNOWN if it says so."""
    try:
        entry, _ = rollback_target("prod", state, None, SETTINGS)
    except NodeClassError as error:
        return UNKNOWN if error.codes == ["history-unknown"] or doubts_about_rollbacks(state) else None
    return UNKNOWN if doubts_about_target(entry) or doubts_about_rollbacks(state) else entry.release


def play(rng, *, only_merges):
    team, branches = Team(old_owner_files=rng.random() < 0.2), []
    for _ in range(rng.randint(2, 12)):
        if not branches or rng.random() < 0.4:
            branches.append(team.branch())
        work = rng.choice(branches)
        for _ in range(rng.randint(1, 3)):
            team.wait(hours=rng.randint(1, 60))
            step = rng.choice(["pin"] * 4 + ["edit", "revert", "move", "other", "pull", "rebase"])
            if step == "pin" or not work.head.files.release:
                team.pin(work, rng.choice(RELEASES))
            elif step == "edit":
                team.edit_by_hand(work, rng.choice(RELEASES))
            elif step == "revert":
                team.revert(work)
            elif step == "move":
                team.move(work, rng.choice(["manifests", "moved", "clusters/prod"]))
            elif step == "other":
                team.change(work, work.head.files)
            elif step == "pull":
                team.pull(work, rng.choice(PULLS))
            else:
                team.rebase(work)
        team.wait(hours=rng.randint(1, 60))
        end = rng.choice(["merge", "squash", "drop", "later", *([] if only_merges else ["pull", "pull", "rebase"])])
        if end == "later" or not work.own:
            continue
        branches.remove(work)
        if end == "merge":
            team.merge(work, rng.choice([*MERGES, *([] if only_merges else ["Take the new images"])]))
        elif end == "squash":
            team.squash(work, rng.choice([*SQUASHES, *([] if only_merges else ["Take the new images"])]))
        elif end != "drop":
            work = team.pull(work, rng.choice(PULLS)) if end == "pull" else team.rebase(work)
            team.wait(hours=rng.randint(0, 60))
            team.fast_forward(work)
    team.wait(hours=rng.randint(1, 200))
    return team


@pytest.mark.parametrize("seed", range(int(os.environ.get("BRANCH_HISTORIES", "30"))))
def test_every_answer_is_true_or_a_shorter_soak_or_unknown(seed, tmp_path):
    rng, only_merges = random.Random(seed), seed % 3 == 0
    team = play(rng, only_merges=only_merges)

    def some_time(until):
        return START + timedelta(minutes=rng.randint(0, int((until - START).total_seconds() // 60)))

    fetched = max(some_time(team.now), some_time(team.now)) if rng.random() < 0.25 else team.now
    depth = rng.choice([None, None, None, 1, 3])
    seen = [some_time(fetched) for _ in range(0 if depth else rng.choice([0, 0, 3, 30]))]
    state, turns = read(team, tmp_path / "clone", fetched=fetched, seen=seen, depth=depth), team.turns(fetched)
    shutil.rmtree(tmp_path / "clone")
    if not turns:
        assert state is None
        return

    newest_first = list(dict.fromkeys(release for release, _, _ in reversed(turns)))
    rolled_back = {each for at, each in enumerate(newest_first) if any(later < each for later in newest_first[:at])}
    true_target = next((each for each in newest_first[1:] if each not in rolled_back), None)
    true_runs = [(release, end - start) for release, start, end in reversed(turns)]
    runs = [(entry.release, ran_for(state.history, entry, team.now)) for entry in state.history]

    assert state.current.release == newest_first[0]
    assert soak(state, team) <= true_runs[0][1]
    for entry, (release, run) in zip(state.history, runs, strict=True):
        if entry.is_certain or run:
            assert any(release == each and run <= true_run for each, true_run in true_runs)
    assert target(state) in (true_target, UNKNOWN)
    if not state.history_gap:
        doubted = " ".join(note.message for note in doubts_about_rollbacks(state))
        assert all(release in doubted for release in left(state) ^ rolled_back)
    if only_merges and not depth:
        assert (runs, left(state), target(state)) == (true_runs, rolled_back, true_target)
        assert not doubts_about_soak(state, fetched)


@pytest.fixture
def team():
    """Main has had the first release for a day."""
    team = Team()
    team.wait(days=1)
    team.merge(team.pin(team.branch(), A))
    team.wait(days=1)
    return team


def test_a_release_that_was_only_tried_on_a_branch_never_ran(team, tmp_path):
    work = team.pin(team.branch(), B)
    team.wait(days=9)
    team.pin(work, C)
    team.wait(days=1)
    team.fast_forward(work)
    state = read(team, tmp_path / "now")
    assert ([entry.release for entry in state.history], soak(state, team), target(state)) == ([C, A], NO_TIME, A)
    assert "counts from" in doubts_about_soak(state, team.now)[0].message

    pushed = team.now
    team.wait(days=1)
    assert soak(read(team, tmp_path / "reflog", seen=[pushed]), team) == timedelta(days=1)
    team.merge(team.change(team.branch(), team.main.files))
    team.wait(days=2)
    assert soak(read(team, tmp_path / "merge"), team) == timedelta(days=2)


@pytest.mark.parametrize("subject", [*PULLS, "Catch up"])
@pytest.mark.parametrize("by_revert", [False, True])
def test_a_rollback_outlives_a_pull_and_a_push(team, tmp_path, subject, by_revert):
    older = team.change(team.branch(), team.main.files)
    team.merge(team.pin(team.branch(), B))
    team.wait(days=1)
    team.fast_forward(team.revert(team.branch()) if by_revert else team.pin(team.branch(), A))
    team.wait(days=1)
    team.fast_forward(team.pull(older, subject))
    assert left(read(team, tmp_path)) == {B}


@pytest.mark.parametrize(("depth", "old_owner_files"), [(None, False), (None, True), (1, False)])
def test_history_moves_with_the_manifest(tmp_path, depth, old_owner_files):
    team = Team(old_owner_files=old_owner_files)
    for release in (A, C, B):
        team.wait(days=1)
        team.squash(team.pin(team.branch(), release))
    team.squash(team.move(team.branch(), "elsewhere/prod"))
    state = read(team, tmp_path, depth=depth)
    assert (left(state), rollback_target("prod", state, None, SETTINGS)[0].release) == ({C}, A)
    assert bool(state.history_gap) == bool(depth)
    assert old_owner_files or {entry.images["amd64"].owner for entry in state.history} == {"602401143452"}


def test_a_soak_ends_at_the_last_fetch_and_every_turn_is_kept(team, tmp_path):
    for release in (B, C, B):
        team.merge(team.pin(team.branch(), release))
        team.wait(days=2)
    fetched = team.now
    team.wait(days=5)
    state = read(team, tmp_path, fetched=fetched)
    runs = [(entry.release, ran_for(state.history, entry, team.now).days) for entry in state.history]
    assert runs == [(B, 2), (C, 2), (B, 2), (A, 1)]


def test_a_wrong_clock_on_another_commit_costs_no_soak(team, tmp_path):
    team.wait(days=30)
    ahead = team.change(team.branch(), team.main.files)
    team.wait(days=-30)
    team.fast_forward(ahead)
    team.merge(team.pin(team.branch(), B))
    team.wait(days=2)
    assert soak(read(team, tmp_path), team) == timedelta(days=2)
