import pytest


@pytest.fixture
def empty(sandbox):
    sandbox.reset(seed=False)
    return sandbox


@pytest.fixture(scope="session")
def ec2(_running_sandbox):
    return _running_sandbox.client("ec2")


@pytest.fixture(scope="session")
def ssm(_running_sandbox):
    return _running_sandbox.client("ssm")
