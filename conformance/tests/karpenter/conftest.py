from tests.manifest.conftest import _planner, plan  # noqa: F401
