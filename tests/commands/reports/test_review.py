import re
from datetime import timedelta

import pytest
from markdown_it import MarkdownIt

from nodeclass_provider.findings import Finding
from nodeclass_provider.lifecycle.changes import Change, SourceRun
from nodeclass_provider.lifecycle.gates import gates_held
from nodeclass_provider.lifecycle.status import ClassStatus
from nodeclass_provider.manifest.class_state import ClassState
from nodeclass_provider.output import render
from tests.commands.reports.fleet import NOW, change, eks, private, review_of

OLD, NEW = eks("v20261001"), eks("v20261120")
MOVES = {"change", "replacement"}


@pytest.mark.parametrize(
    ("old", "new", "kind", "risks", "conditions"),
    [
        (OLD, OLD, "unchanged", [], set()),
        (OLD, NEW, "upgrade", [], MOVES),
        (NEW, OLD, "downgrade", ["downgrade"], MOVES | {"downgrade"}),
        (OLD, eks("v20261001", region="us-east-1", owner="900889452093"), "other-region", [], MOVES),
        (OLD, eks("v20261120", owner="900889452093"), "upgrade", ["owner-change"], MOVES | {"owner-change"}),
        (OLD, eks("v20261001", variant="nvidia"), "same-release", ["variant-change"], MOVES),
        (OLD, eks("v20261120", architectures=["amd64"]), "upgrade", ["dropped-architecture"], MOVES),
        (private("a", 9), private("b", 2), "upgrade", [], MOVES),
        (private("b", 2), private("a", 9), "downgrade", ["downgrade"], MOVES | {"downgrade"}),
        (private("a", 9), private("b", 2, family="Bottlerocket"), "upgrade", ["family-change"], MOVES),
        (
            private("al2-a", 9, family="Custom"),
            private("al2023-b", 2, family="Custom"),
            "changed",
            ["family-change"],
            MOVES | {"downgrade"},
        ),
        (OLD, None, "unknown", [], MOVES | {"removal", "downgrade", "owner-change"}),
    ],
)
def test_direction_risks_and_gates(old, new, kind, risks, conditions):
    found = Change("prod", "a", ClassState(old), ClassState(new, unknown=[] if new else ["spec"]))
    assert (found.kind, list(found.risks), gates_held(found)) == (kind, risks, conditions)


def test_a_new_or_removed_selection_replaces_nothing_but_is_a_change():
    added, removed = Change("prod", "a", None, ClassState(NEW)), Change("prod", "a", ClassState(OLD), None)
    assert (added.kind, gates_held(added)) == ("added", {"change"})
    assert (list(removed.risks), gates_held(removed)) == (["removed"], {"change", "removal"})


@pytest.mark.parametrize(
    ("status", "conditions", "state"),
    [
        (ClassStatus("a", OLD, None, NEW), ["outdated"], ["outdated"]),
        (ClassStatus("a", NEW, NEW, OLD), [], ["ahead"]),
        (ClassStatus("a", OLD, NEW, NEW), ["outdated"], ["outdated", "pending"]),
        (ClassStatus("a", private("a", 9, days_left=31), None, None), [], ["unknown"]),
        (ClassStatus("a", private("a", 9, days_left=30), None, None), ["expiring"], ["expiring"]),
        (ClassStatus("a", private("a", 9, days_left=-1), None, None), ["deprecated", "expiring"], ["deprecated"]),
        (ClassStatus("a", OLD, OLD, OLD, {"ami-1": "disabled"}), ["unavailable"], ["unavailable"]),
    ],
)
def test_status_conditions(status, conditions, state):
    assert (status.conditions(NOW), status.state(NOW)) == (conditions, state)


@pytest.mark.parametrize(
    "name", ["a|b", "`a`", "[a](http://b)", "<img src=x>", "@octocat", "**a** [red]b[/red]", "![a](b) #1"]
)
def test_an_image_name_stays_plain_text(name):
    hostile = change("a", private("old", 9), private(name, 2), notices=[Finding.warning("", f"about {name}")])
    report = review_of([hostile])
    assert render(report, "table").count(name) == 4

    blocks = MarkdownIt("commonmark").enable("table").parse(render(report, "markdown"))
    shown = [block.children for block in blocks if block.children]
    assert ["".join(token.content for token in inline) for inline in shown].count(name) == 1
    tokens = [token for inline in shown for token in inline]
    assert not {token.type for token in tokens} & {"link_open", "image", "html_inline", "em_open"}
    assert not any("@octocat" in token.content for token in tokens if token.type == "text")


def test_an_escape_sequence_in_a_name_does_not_reach_the_terminal():
    report = review_of([change("a", private("old", 9), private("\x1b[2Jnew", 2))])
    assert "\x1b" not in render(report, "table")


def test_six_classes_that_take_one_release_are_one_row_on_one_screen():
    proof = SourceRun("staging", timedelta(days=3, hours=20))
    report = review_of([change(name, OLD, NEW, source=proof) for name in "abcdef"])
    lines = render(report, "table").splitlines()
    assert len(lines) <= 24
    assert lines[2] == "warning: Nodes will be replaced in: a, b, c, d, e, f."
    before, folded = render(report, "markdown").split("<details>")
    assert "| upgrade, v20261001 to v20261120 | a, b, c, d, e, f | staging | 3d |" in before
    assert "ami-" not in before
    assert folded.count("ami-") == 4


def test_a_kubernetes_change_is_in_the_headline():
    newer = OLD.model_copy(
        update={
            "images": {
                s: i.model_copy(update={"id": i.id + "0", "name": i.name.replace("1.33", "1.34")})
                for s, i in OLD.images.items()
            }
        }
    )
    assert "a: downgrade, v20261001, Kubernetes 1.34 to 1.33" in render(review_of([change("a", newer, OLD)]), "table")


def test_200_classes_fit_a_github_comment_with_the_risky_ones_kept():
    builds = [change(f"class-{n}", private(f"old-{n}", 900 + n), private(f"new-{n}", n)) for n in range(199)]
    text = render(review_of([*builds, change("zz-last", NEW, OLD)]), "markdown")
    shown = len(re.findall(r"(?m)^#+ .*grade, ", text))
    assert len(text) <= 65_536 - 100  # room for a workflow's marker
    assert "zz-last: downgrade" in text
    assert "200 of 200" in text
    assert re.search(rf"(?i)left out.*\b{200 - shown}\b|\b{200 - shown}\b.*left out", text)


def test_a_class_that_stays_and_loses_its_history_is_a_removal():
    lost = Finding.warning("", "Its deployment is destroyed.", code="history-lost")
    found = Change("prod", "a", ClassState(OLD), ClassState(OLD), [lost])
    assert (found.replaces, list(found.risks), gates_held(found)) == ("no", ["history-lost"], {"change", "removal"})
