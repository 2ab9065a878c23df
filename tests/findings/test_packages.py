"""What the release notes add to a review and to `status --package`."""

import pytest

from nodeclass_provider.commands.context import CommandContext
from nodeclass_provider.lifecycle.changes import Review
from nodeclass_provider.lifecycle.review import with_packages
from tests.findings.asserts import assert_found, assert_printed
from tests.findings.test_fleet import write_fleet
from tests.lifecycle.stacks import A, B, two_stacks
from tests.support.environment import run
from tests.support.notes import entry, source_of


@pytest.fixture
def notes(tmp_path):
    return source_of(tmp_path, entry(B, {"runc": "1.3.3"}, mark="[Recalled] "), entry(A, {"runc": "1.3.1"}))


def test_a_review_names_a_release_that_aws_withdrew(notes):
    stack, _ = two_stacks()
    stack.deploy(A)
    stack.pin(release=B)
    (change,) = run(with_packages(Review(list(stack.review().values()), []), notes)).changes
    assert_found(change.risks.values(), "withdrawn", B)


def test_a_misspelt_package_does_not_pass_for_one_that_nobody_runs(nodeclass, stacks, notes, monkeypatch):
    monkeypatch.setattr(CommandContext, "packages", notes)
    write_fleet({"staging": {"pulumi": "app"}})
    stacks["staging"].deploy(A)
    text = nodeclass("status", "--package", "rnuc").text
    assert_printed(text, "package-not-listed", "--package", "rnuc", "Did you mean 'runc'?")
