import botocore.session
import pytest
from botocore.loaders import create_loader
from botocore.retries.standard import ExponentialBackoff

_LOADER = create_loader()


@pytest.fixture(autouse=True)
def _pointed_at_the_sandbox(sandbox, tmp_path, monkeypatch):
    for name, value in sandbox.env(tmp_path).items():
        if name.upper().startswith(("AWS_", "BOTO_", "NO_PROXY")):
            monkeypatch.setenv(name, value)


@pytest.fixture(autouse=True)
def _quick_botocore(monkeypatch):
    """No pause between attempts, and EC2's large model is parsed once, not for every connection."""
    monkeypatch.setattr(ExponentialBackoff, "delay_amount", lambda *_: 0)
    monkeypatch.setattr(botocore.session, "create_loader", lambda *_: _LOADER)
