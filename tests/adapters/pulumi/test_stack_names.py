"""Which stacks a command takes when it names none. A script stands in for `pulumi stack ls`."""

import asyncio
import json

import pytest

from nodeclass_provider.adapters.pulumi.project import Project
from nodeclass_provider.adapters.pulumi.session import open_session
from nodeclass_provider.adapters.pulumi.stack_names import stack_names
from nodeclass_provider.findings import NodeClassError

ON_GIT = "nodeclass:deployBranch: main"


@pytest.fixture
def names(tmp_path, monkeypatch):
    """Gives the stacks and the notices. `listed` is None for a backend that is gone."""
    (tmp_path / "Pulumi.yaml").write_text("name: nodes\n")
    monkeypatch.setenv("PATH", str(tmp_path))

    async def read():
        async with open_session("test") as session:
            return await stack_names(session, Project.find(tmp_path)), [str(each) for each in session.branches.notices]

    def run(listed, **files):
        for stack, config in files.items():
            (tmp_path / f"Pulumi.{stack}.yaml").write_text(f"config:\n  {config}\n")
        answer = f"echo '{json.dumps([{'name': name} for name in listed or ()])}'"
        (tmp_path / "pulumi").write_text(f"#!/bin/sh\n{'echo error: gone >&2; exit 1' if listed is None else answer}\n")
        (tmp_path / "pulumi").chmod(0o755)
        return asyncio.run(read())

    return run


@pytest.mark.parametrize(
    ("listed", "taken"),
    [
        (["prod", "qa"], ["prod", "qa"]),
        (["acme/prod", "acme/qa"], ["acme/prod", "acme/qa"]),
        (["prod", "qa", "other/live"], ["prod", "qa"]),
        (["acme/prod", "other/live"], ["acme/prod"]),
        (["mine", "acme/prod"], ["acme/prod", "mine"]),
    ],
)
def test_another_organisations_project_of_the_same_name_is_left_out(names, listed, taken):
    assert names(listed, prod="") == (taken, [])


def test_two_organisations_have_a_stack_of_one_name(names):
    taken, (note,) = names(["prod", "other/prod"], prod="")
    assert (taken, "other/prod" in note) == (["prod"], True)
    with pytest.raises(NodeClassError, match="acme/prod, other/prod") as raised:
        names(["other/prod", "acme/prod"])
    assert raised.value.codes == ["ambiguous-name"]


def test_a_stack_with_a_deploy_branch_needs_no_backend(names):
    with pytest.raises(NodeClassError, match="gone"):
        names(None, dev="", broken="[")
    taken, (warning,) = names(None, prod=ON_GIT)
    assert (taken, "gone" in warning) == (["broken", "dev", "prod"], True)
    assert names(["dev"]) == (["dev", "prod"], [])
    assert names(["acme/dev", "acme/prod"]) == (["acme/dev", "acme/prod"], [])
