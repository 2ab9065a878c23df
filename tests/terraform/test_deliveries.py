"""A delivery that an apply creates or changes, while the class's own settings stay as they are."""

import json
import shutil

import pytest
from click.testing import CliRunner

from nodeclass_provider.commands.main import main
from tests.terraform.module import FROZEN

FILE = "manifests/general.yaml"
GATE = ("--fail-on", "replacement", "--format", "json")


def reviews(module, code):
    """Return the text of a plan, and the class as `review --plan` and `review --env` report it."""
    said = " ".join(module.run("plan", "-out=plan").stdout.split())
    module.write("plan.json", module.run("show", "-json", "plan").stdout)
    ways = (("--plan", "plan.json"), ("--env", "prod"))
    return said, [module.nodeclass("review", *how, *GATE, code=code).json["classes"][0] for how in ways]


def status(module, code):
    return module.nodeclass("status", "--env", "prod", "--fail-on", "diverged", code=code).text


def test_a_file_that_was_put_back_or_removed_is_a_change(newcomer, sandbox):
    manifest = newcomer.path / FILE
    newcomer.run("apply", "-auto-approve")
    earlier = manifest.read_text()
    sandbox.publish_release("al2023")
    assert newcomer.run("apply", "-auto-approve").text.count("[replaces-nodes]") == 1
    deployed = manifest.read_text()

    manifest.write_text(earlier)
    said, found = reviews(newcomer, code=3)
    assert f"general: this replaces nodes: against {FILE}, the image changes" in said
    assert [(each["replacesNodes"], FILE in json.dumps(each)) for each in found] == [("yes", True)] * 2
    assert f"{FILE} disagrees with state" in status(newcomer, code=3)

    manifest.unlink()
    said, found = reviews(newcomer, code=3)
    assert f"whether this replaces nodes is unknown: {FILE}" in said
    assert [(each["replacesNodes"], FILE in json.dumps(each)) for each in found] == [("unknown", True)] * 2
    assert "[file-missing]" in status(newcomer, code=3)

    manifest.write_text(f"# Reviewed.\n{deployed}")
    assert "Warning" not in reviews(newcomer, code=0)[0]
    status(newcomer, code=0)

    manifest.write_text(deployed)
    newcomer.edit("main.tf", '"manifests"', '"elsewhere"')
    assert all("elsewhere/general.yaml" in json.dumps(each) for each in reviews(newcomer, code=3)[1])


def test_a_file_that_is_added_to_a_deployed_class_is_a_change(newcomer, home_with_plugin, tmp_path):
    """The configuration does not tell the data source of the file, like earlier copies of the module."""
    shutil.copytree(FROZEN / "0.2.0/modules", newcomer.path / "modules", dirs_exist_ok=True)
    newcomer.run("init", f"-plugin-dir={tmp_path}/mirror", f"-plugin-dir={home_with_plugin}/.terraform.d/plugins")
    module = newcomer.path / "modules/nodeclass/main.tf"
    lines = [line for line in module.read_text().splitlines() if not line.startswith("  file = ")]
    module.write_text("\n".join(lines))
    newcomer.run("apply", "-auto-approve")
    newcomer.run("state", "rm", "module.nodes.local_sensitive_file.class")
    assert [each["replacesNodes"] for each in reviews(newcomer, code=3)[1]] == ["unknown"] * 2

    newcomer.run("apply", "-auto-approve")
    newcomer.edit("modules/nodeclass/main.tf", "  settings ", f'  file = "{FILE}"\n  settings ')
    newcomer.run("plan", "-detailed-exitcode")


@pytest.fixture
def plan():
    """A plan that leaves every class as it is, and the change of the resource that delivers `general`."""
    plan = json.loads((FROZEN / "deployment-1/plan.json").read_text())
    changes = {each["address"]: each["change"] for each in plan["resource_changes"]}
    deployment = changes["nodeclass_deployment.general"]
    deployment.update(actions=["no-op"], before=deployment["before"] | {"record": deployment["after"]["record"]})
    return plan, changes["terraform_data.general"]


def replaces(plan):
    result = CliRunner().invoke(main, ["review", "--plan", "-", *GATE], input=json.dumps(plan), catch_exceptions=False)
    return {each["name"]: each["replacesNodes"] for each in json.loads(result.stdout)["classes"]}


def test_any_delivery_that_is_created_for_a_deployed_class_is_unknown(plan):
    plan, delivery = plan
    delivery.update(actions=["create"], before=None)
    assert replaces(plan)["general"] == "unknown"


def test_a_manifest_is_found_among_other_documents(plan):
    plan, delivery = plan
    delivery["before"]["triggers_replace"] += "---\nkind: NodePool\n"
    assert replaces(plan)["general"] == "yes"


def test_each_of_two_modules_is_compared_with_its_own_delivery(plan):
    plan, _ = plan
    (deployment,) = (each for each in plan["resource_changes"] if each["address"] == "nodeclass_deployment.general")
    other = "module.east.nodeclass_deployment.general"
    plan["resource_changes"].append(deployment | {"address": other, "module_address": "module.east"})
    assert replaces(plan) == {"nodeclass_deployment.general": "yes", other: "no", "system": "no"}
