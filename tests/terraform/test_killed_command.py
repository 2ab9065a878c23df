"""A command that is killed outright during its plan leaves no process and no scratch folder."""

import json

import pytest

from tests.engine.test_killed_command import left_after_killing

CONFIGURATION = """
provider "nodeclass" { kubernetes_version = "1.33" }
data "nodeclass_ami" "general" { alias = "al2023@latest" }
resource "nodeclass_deployment" "general" { record = data.nodeclass_ami.general.record }
"""


@pytest.mark.plain_processes
def test_during_a_plan(module, sandbox):
    module.write("nodeclass.yaml", json.dumps({"format": 1, "environments": {"prod": {"terraform": "."}}}))
    module.declare(CONFIGURATION)
    sandbox.latency = 5
    command = ["nodeclass", "review", "--env", "prod"]
    assert left_after_killing(command, module.path, module.env, lambda: sandbox.calls) == []
