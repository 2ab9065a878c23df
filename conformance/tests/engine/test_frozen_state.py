"""`frozen/applied-1` is a stack that release 5a7842c applied to the current context. Never regenerate it."""

from datetime import UTC, datetime
from pathlib import Path

import pytest

from conformance.tests.engine.conftest import CLASSES

SAMPLE = Path(__file__).parent / "frozen" / "applied-1"


def seed(sandbox):
    sandbox.reset(seed=False)
    age = (datetime.now(UTC) - datetime(2026, 3, 1, microsecond=300_000, tzinfo=UTC)).total_seconds() / 86400
    sandbox.add_image("golden-1", image_id="ami-000000000000000a1", age_days=age)


@pytest.mark.parametrize("engine", ["oldest", "current"])
def test_it_stops_until_its_cluster_is_named_and_then_nothing_changes(
    applying_on, engines, engine, sandbox, apiserver, live
):
    seed(sandbox)
    project = applying_on(getattr(engines, engine))
    project.copy_from(SAMPLE)
    project.init("dev")
    project.pulumi("stack import", "dev", "--file", "state.json")
    for resource in project.resources("dev", "EC2NodeClass").values():
        apiserver.request("POST", CLASSES, resource["inputs"])
    before = live()
    assert before.keys() == {"general", "c00"}

    assert "[cluster-not-named]" in project.preview("dev", fails=True).text
    project.pulumi("config set", "dev", "kubernetes:context", "admin")
    project.pulumi("up", "dev", "--yes", "--expect-no-changes")
    assert live() == before
