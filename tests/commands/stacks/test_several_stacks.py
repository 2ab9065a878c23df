"""Stacks are told apart, and none that is named is passed over."""

from tests.support.project import selecting, stack_config

LATEST = selecting("al2023@latest")


def test_a_rollback_moves_every_stack_that_is_named(project, sandbox):
    *_, old, new = sandbox.releases("al2023")
    for stack in ("a", "b"):
        project.configure(stack, {"general": LATEST})
        for release in (old, new):
            sandbox.recommend("al2023", release)
            project.up(stack)
    project.nodeclass("rollback", "--stack", "a", "--stack", "b")
    assert project.pinned("a") == project.pinned("b") == {"general": old}


def test_a_hint_names_the_stack_with_its_organisation(mocked):
    program = "pulumi.runtime.settings.SETTINGS.organization = 'acme'\nfrom_config()"
    said = mocked(program, stack_config("prod", {"general": LATEST}, requirePins=True)).error
    assert "nodeclass pin --stack acme/project/stack general" in said
