"""A class that moves every week keeps a year of turns in a small state."""

import json
from datetime import UTC, datetime, timedelta

from nodeclass_provider.stored.state_format import plain_selection
from tests.support.project import selecting
from tests.support.turns import after_turns


def test_a_year_of_weekly_moves_is_listed_whole_and_stays_under_20_kb(project, sandbox):
    project.configure("dev", {"general": selecting("al2023@latest")})
    project.up("dev")
    state = project.state("dev")
    (selection,) = (
        each for each in state["deployment"]["resources"] if each["type"].endswith("nodeclass:AmiSelection")
    )
    selection["outputs"] = plain_selection(selection["outputs"]) | after_turns(
        range(52), datetime.now(UTC) - timedelta(weeks=52)
    )
    project.write("year.json", json.dumps(state))
    project.pulumi("stack import", "dev", "--file", "year.json")

    project.up("dev")
    # Newer engines add about 4 kB of stack trace to each resource, which grows with the checkout's path.
    resources = [each | {"stackTrace": None} for each in project.state("dev")["deployment"]["resources"]]
    assert len(json.dumps({"deployment": {"resources": resources}}, indent=4)) < 20_000
    assert len(project.report("status", "--history")["general"]["history"]) == 53
