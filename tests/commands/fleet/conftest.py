from types import SimpleNamespace

import pytest
from click.testing import CliRunner

from nodeclass_provider.commands import context as environments
from nodeclass_provider.commands.main import main
from tests.lifecycle.stacks import LATEST, two_stacks
from tests.support.environment import MemoryEnvironment, Withdrawals
from tests.support.project import Ran


@pytest.fixture
def nodeclass(tmp_path, monkeypatch):
    """The command, in this process and in an empty repository."""
    (tmp_path / ".git").mkdir()
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("NODECLASS_FLEET", raising=False)

    def run(*arguments, code=0):
        result = CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)
        assert result.exit_code == code, result.output
        return Ran(result.exit_code, result.stdout, result.stderr)

    return run


@pytest.fixture
def withdrawn(monkeypatch):
    """The releases that AWS has withdrawn. A test may add to them."""
    releases = []
    monkeypatch.setattr(environments.CommandContext, "packages", Withdrawals(releases))
    return releases


@pytest.fixture
def stacks(nodeclass, tmp_path, monkeypatch, withdrawn):
    """Three stacks in memory, which commands find in the project `app`, on the tests' clock."""
    (tmp_path / "app").mkdir()
    (tmp_path / "app/Pulumi.yaml").write_text("name: app\nruntime: python\n")
    staging, prod = two_stacks()
    canary = MemoryEnvironment("canary", staging.aws, staging.clock, {"general": LATEST})
    found = {"staging": staging, "canary": canary, "prod": prod}

    def open_stack(_session, project, name, member):
        short_name = name.rpartition("/")[2]
        stack = found[short_name]
        stack.name, stack.folder, stack.blocks = member.name or name, project.root, member.blocks
        return stack

    monkeypatch.setattr(environments, "PulumiStack", open_stack)
    monkeypatch.setattr(
        "nodeclass_provider.adapters.pulumi.session.datetime", SimpleNamespace(now=lambda _zone: staging.clock.wait())
    )
    return found
