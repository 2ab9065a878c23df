import pytest
from botocore.retries.standard import ExponentialBackoff


@pytest.fixture(autouse=True)
def _pointed_at_the_sandbox(sandbox, tmp_path, monkeypatch):
    for name, value in sandbox.env(tmp_path).items():
        if name.upper().startswith(("AWS_", "BOTO_", "NO_PROXY")):
            monkeypatch.setenv(name, value)


@pytest.fixture(autouse=True)
def _no_pause_between_attempts(monkeypatch):
    monkeypatch.setattr(ExponentialBackoff, "delay_amount", lambda *_: 0)
