import pytest

from tests.support.planning import Planner


@pytest.fixture(scope="session")
def _planner(_running_sandbox, tmp_path_factory):
    return Planner(_running_sandbox, tmp_path_factory.mktemp("planner"))


@pytest.fixture
def plan(sandbox, _planner):
    return _planner
