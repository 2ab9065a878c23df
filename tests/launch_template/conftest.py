import pytest

from tests.launch_template.mocked import run_mocked

_STACK = {"aws:region": "us-west-2", "nodeclass:clusterName": "staging"}


@pytest.fixture
def run(sandbox, tmp_path):
    def run(source, config=None, *, preview=False, env=None):
        """A config value of None takes that key out of the usual stack."""
        merged = {key: value for key, value in (_STACK | (config or {})).items() if value is not None}
        return run_mocked(source, merged, sandbox.env(tmp_path / "home") | (env or {}), tmp_path, preview)

    return run


@pytest.fixture
def latest(sandbox):
    def latest(family="al2023", **build):
        return sandbox.release_image(family, sandbox.releases(family)[-1], **build)

    return latest
