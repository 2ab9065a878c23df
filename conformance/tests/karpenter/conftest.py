from tests.core.nodeclass.conftest import _planner, plan  # noqa: F401
