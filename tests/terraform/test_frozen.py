"""What users have stored. The samples were written by OpenTofu and the release that they are named for."""

import json
import shutil

import pytest

from nodeclass_provider.adapters.terraform.deployment_schema import upgraded
from nodeclass_provider.adapters.terraform.resources import Resources, instances_in
from nodeclass_provider.findings import NodeClassError
from tests.terraform.module import FROZEN


def stored():
    return json.loads((FROZEN / "deployment-1/state.json").read_text())


def restore(module, sample):
    shutil.copytree(FROZEN / sample, module.path, dirs_exist_ok=True)
    (module.path / "state.json").rename(module.path / "terraform.tfstate")


@pytest.mark.quick
def test_a_configuration_and_lock_file_of_0_1_0_change_no_value(module):
    restore(module, "0.1.0")
    (module.path / "lock.hcl").rename(module.path / ".terraform.lock.hcl")
    module.run("init", "-lockfile=readonly")
    module.run("plan", "-var-file=staging.tfvars", "-out=plan")
    changes = [each["change"] for each in module.run("show", "-json", "plan").json["resource_changes"]]
    # All that is new is that the manifests are sensitive.
    assert [(each["actions"], each["before"] == each["after"]) for each in changes] == [(["update"], True)] * 2

    module.write(
        "main.tf", (module.path / "main.tf").read_text().replace("each.value.yaml", "nonsensitive(each.value.yaml)")
    )
    module.run("plan", "-var-file=staging.tfvars", "-detailed-exitcode")


def test_commands_read_deployments_of_version_1():
    state = Resources(instances_in(stored()))
    assert list(state.names.values()) == ["general", "system"]
    general, system = (state.deployed(address, with_delivery=False) for address in state.names)
    assert [entry.release for entry in general.history] == ["v20260714", "v20240625"]
    assert general.history[1].ended_at == general.current.deployed_at
    assert general.history[1].deployed_in == system.current.deployed_in != general.current.deployed_in
    assert (general.file.images.ids, general.file.node_settings) == (general.current.ids, general.node_settings)
    assert (
        state.declared("nodeclass_deployment.general", general.record, None).settings.selectors
        == "alias=al2023@v20260714; architectures=amd64"
    )
    assert (system.object_name, system.file) == (None, None)


@pytest.mark.parametrize(("kind", "counts"), [("terraform_data", False), ("kubectl_manifest", True)])
def test_a_tainted_delivery_counts_if_it_made_an_object(kind, counts):
    state = stored()
    (delivery,) = (each for each in state["resources"] if each["type"] == "terraform_data")
    delivery["type"], delivery["instances"][0]["status"] = kind, "tainted"
    general = Resources(instances_in(state)).deployed("nodeclass_deployment.general", with_delivery=True)
    assert bool(general.file) == counts


@pytest.mark.quick
def test_the_provider_upgrades_an_older_schema_and_keeps_its_history(module):
    restore(module, "deployment-1")
    state = stored()
    for resource in (each for each in state["resources"] if each["type"] == "nodeclass_deployment"):
        resource["instances"][0]["schema_version"] = 0
        resource["instances"][0]["attributes"]["dropped_since"] = True
    module.write("terraform.tfstate", json.dumps(state))
    module.run("init")
    assert "replaces nodes" not in module.run("apply", "-auto-approve", "-var=release=v20260714").text
    now, before = (Resources(instances_in(each)) for each in (module.run("state", "pull").json, stored()))
    for address in before.names:
        kept, old = (json.loads(each.deployments[address]["history"]) for each in (now, before))
        kept.pop("writtenBy", None)
        assert kept == old


def test_a_newer_schema_is_refused():
    with pytest.raises(NodeClassError, match="format-too-new"):
        upgraded(2, {})
