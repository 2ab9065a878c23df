"""State keeps every turn of the last 400 days, and knows where its history is cut."""

import base64
import json
import random
import zlib
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest

from nodeclass_provider.findings import NodeClassError
from nodeclass_provider.lifecycle.deployment_record import after_update
from nodeclass_provider.lifecycle.history import ran_for
from nodeclass_provider.stored.turns import read_history
from tests.support.turns import after_turns, inputs_of

START = datetime(2025, 1, 6, tzinfo=UTC)
DAY = timedelta(days=1)


def releases(*weeks):
    return [inputs_of(week)["release"] for week in weeks]


def test_images_that_come_back_keep_both_turns():
    outputs = after_turns([0, 1, 2, 1], START)
    turns, cut_at = read_history(outputs)
    assert [turn.release for turn in turns] == releases(1, 2, 1, 0)
    assert [ran_for(turns, turn, START + 25 * DAY).days for turn in turns] == [4, 7, 7, 7]
    assert cut_at is None
    assert [entry["release"] for entry in outputs["history"]] == releases(2, 0)


def test_a_history_that_the_plain_list_tells_whole_is_stored_once():
    outputs = after_turns([0, 1, 2], START)
    assert "turns" not in outputs
    assert read_history(outputs).cut_at is None


@pytest.mark.parametrize("seed", range(20))
def test_every_turn_after_the_cut_is_there_and_the_cut_is_older_than_400_days(seed):
    rng = random.Random(seed)
    weeks, step = [0], rng.choice([7, 30, 90]) * DAY
    for _ in range(rng.randrange(1, 25)):
        weeks.append(rng.choice([week for week in range(rng.choice([3, 20])) if week != weeks[-1]]))
    truth = [(START + turn * step, *releases(week)) for turn, week in enumerate(weeks)][::-1]

    turns, cut_at = read_history(after_turns(weeks, START, step))
    kept = [(turn.deployed_at, turn.release) for turn in turns]
    whole = [turn for turn in truth if not cut_at or turn[0] >= cut_at]
    assert kept[: len(whole)] == whole
    assert set(kept) <= set(truth)
    assert cut_at is None or cut_at < truth[0][0] - 400 * DAY
    latest_sets = list(dict.fromkeys(release for _, release in truth))[:11]
    assert set(latest_sets) <= {release for _, release in kept}, "a rollback can still reach ten sets"


@pytest.mark.parametrize(("weeks", "cut_turn"), [([0, 1, 0], 2), (range(13), 2)])
def test_state_without_turns_is_cut_where_its_list_may_lack_one_and_stays_so(weeks, cut_turn):
    old = {key: value for key, value in after_turns(weeks, START).items() if key != "turns"}
    cut_at = START + cut_turn * 7 * DAY
    assert read_history(old).cut_at == cut_at
    assert read_history(after_update(old, inputs_of(40), START + 100 * DAY, "next")).cut_at == cut_at


def test_turns_of_version_1_are_read():
    turns, cut_at = read_history(json.loads(Path(__file__).with_name("frozen-turns-1.json").read_text()))
    assert [turn.release for turn in turns] == ["v20250102", "v20250103", "v20250102", "v20250101"]
    assert (turns[2].deployed_at, turns[2].ended_at, cut_at) == (START + 7 * DAY, START + 14 * DAY, None)
    assert turns[2].images["arm64"].owner == "602401143452"


@pytest.mark.parametrize(
    ("turns", "code"),
    [("not packed", "record-damaged"), (base64.b64encode(zlib.compress(b'{"format": 2}')).decode(), "format-too-new")],
)
def test_turns_that_cannot_be_read_are_refused(turns, code):
    with pytest.raises(NodeClassError) as raised:
        read_history(after_turns([0], START) | {"turns": turns})
    assert list(raised.value.codes) == [code]
