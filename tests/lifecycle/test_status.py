"""What `status` says of a class's past, and of a pin that has passed its alias."""

from dataclasses import replace

from nodeclass_provider.commands.status import status_report
from nodeclass_provider.lifecycle.status import StackStatus
from nodeclass_provider.output import render
from tests.lifecycle.stacks import A, B, C, two_stacks
from tests.support.project import selecting


def test_the_history_has_every_turn_with_its_update_and_says_where_it_is_cut():
    stack, _ = two_stacks()
    for release in (A, B, C, B):
        stack.deploy(release)
        stack.clock.wait(days=4)
    status = stack.status()["general"]

    def report(status):
        return status_report([StackStatus("prod", [status])], stack.clock.now, history=True)

    turns = report(status).data["stacks"][0]["classes"][0]["history"]
    assert [(turn["images"]["release"], turn["ranSeconds"] // 86400) for turn in turns] == [
        (B, 4),
        (C, 4),
        (B, 4),
        (A, 4),
    ]
    text = render(report(status), "table", width=200)
    assert all(turn["deployedIn"] in text for turn in turns) and "is cut" not in text
    cut = report(replace(status, history_cut_at=turns[-1]["deployedAt"]))
    assert f"prod/general is unknown before {turns[-1]['deployedAt']:%Y-%m-%d}" in render(cut, "table", width=200)


def test_a_pin_that_has_passed_its_dated_alias_is_outdated_once_there_is_a_newer_release():
    stack, _ = two_stacks({"general": selecting(f"al2023@{A}")})
    seen = []
    for release in (A, B, C):
        stack.deploy(release)
        status = stack.status()["general"]
        seen.append((status.state(stack.clock.now), status.available.release))
    assert seen == [(["current"], A), (["outdated"], C), (["ahead"], A)]
