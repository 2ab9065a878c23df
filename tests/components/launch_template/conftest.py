import pytest

_STACK = {"aws:region": "us-west-2", "nodeclass:clusterName": "staging"}


@pytest.fixture
def run(mocked):
    def run(source, config=None, **options):
        """A config value of None takes that key out of the usual stack."""
        return mocked(source, {k: v for k, v in (_STACK | (config or {})).items() if v is not None}, **options)

    return run


@pytest.fixture
def latest(sandbox):
    def latest(family="al2023", **build):
        return sandbox.release_image(family, sandbox.releases(family)[-1], **build)

    return latest
