import sys

import pytest
from click.testing import CliRunner

from nodeclass_provider.commands.main import main
from tests.commands.cluster.conftest import serve  # noqa: F401
from tests.commands.fleet.conftest import nodeclass, stacks, withdrawn  # noqa: F401
from tests.components.publishing.conftest import in_process  # noqa: F401


@pytest.fixture
def in_sandbox(sandbox, tmp_path, monkeypatch):
    """Points this process at the sandbox, from an empty repository."""
    for name, value in sandbox.env(tmp_path / "home").items():
        monkeypatch.setenv(name, value)
    monkeypatch.setenv("AWS_MAX_ATTEMPTS", "1")
    monkeypatch.delenv("NODECLASS_FLEET", raising=False)
    # A dynamic provider that fails shortens the tracebacks of its whole process.
    monkeypatch.setattr(sys, "tracebacklimit", 1000, raising=False)
    (tmp_path / "repository/.git").mkdir(parents=True)
    monkeypatch.chdir(tmp_path / "repository")


@pytest.fixture
def command(in_sandbox):
    """Runs `nodeclass` in this process, and returns all that it printed."""

    def run(*arguments, exit_code=1):
        result = CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)
        assert result.exit_code == exit_code, result.output
        return result.output

    return run
