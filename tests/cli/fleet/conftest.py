import pytest
from click.testing import CliRunner

from nodeclass_provider.cli.main import main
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
