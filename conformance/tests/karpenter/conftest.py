from tests.conftest import _planner, plan  # noqa: F401
