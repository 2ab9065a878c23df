import sys

import pytest

from nodeclass_provider.dynamic import accounts


@pytest.fixture
def ssm(sandbox):
    return sandbox.client("ssm")


@pytest.fixture
def images(sandbox):
    return [sandbox.add_image(f"build-{number}") for number in (1, 2)]


@pytest.fixture
def in_process(sandbox, monkeypatch, tmp_path):
    """This process stands in for the provider's host, and is left as it was."""
    for name, value in sandbox.env(tmp_path).items():
        monkeypatch.setenv(name, value)
    monkeypatch.setenv("AWS_MAX_ATTEMPTS", "1")
    monkeypatch.setattr(sys, "tracebacklimit", 1000, raising=False)
    monkeypatch.setattr("nodeclass_provider.adapters.aws.parameter_store._FIRST_PAUSE", 0.01)
    sandbox.validation_delay = 0.02
    yield
    accounts._connection.cache_clear()
