"""examples/terraform, with the provider installed from the wheel."""

import os
import shutil

import pytest
import yaml

from tests.support.project import ROOT, selecting

STAGING = ("-var-file=staging.tfvars",)
PROD = ("-var-file=prod.tfvars", "-var-file=prod.pins.tfvars.json")


@pytest.fixture
def example(module):
    leftovers = shutil.ignore_patterns(".terraform*", "*.tfstate*", "*.pins.tfvars*")
    shutil.copytree(ROOT / "examples" / "terraform", module.path, dirs_exist_ok=True, ignore=leftovers)
    module.run("init")
    return module


def newest_ids(sandbox):
    release = sandbox.releases("al2023")[-1]
    return [sandbox.release_image("al2023", release, architecture=name) for name in ("amd64", "arm64")]


def test_staging_floats_and_prod_keeps_what_staging_had(example, sandbox):
    example.run("fmt", "-check", ".", str(ROOT / "examples/terraform-module"))
    tested = newest_ids(sandbox)
    example.run("workspace", "new", "staging")
    applied = example.run("apply", *STAGING, "-auto-approve").stdout
    assert all(image_id in applied for image_id in tested)
    assert "Warning" not in applied
    pins = example.outputs()["pins"]

    sandbox.publish_release("al2023")
    plan = " ".join(example.run("plan", *STAGING, "-detailed-exitcode", code=2).stdout.split())
    assert f'- "{tested[0]}"' in plan
    assert f'+ "{newest_ids(sandbox)[0]}"' in plan

    example.run("workspace", "new", "prod")
    example.nodeclass("promote", "--from", "staging", "--to", "prod")
    example.run("apply", *PROD, "-auto-approve")
    outputs = example.outputs()
    assert (outputs["image_ids"]["general"], outputs["pins"]) == (tested, pins)
    assert "No changes" in example.run("plan", *PROD, "-detailed-exitcode").stdout


def test_a_release_crosses_between_the_tools_and_one_block_mends_both(example, project, sandbox):
    def release(environment):
        return project.report("status", "--env", environment)["general"]["deployed"]["release"]

    def assert_same_files():
        manifests = example.outputs()["manifests"]
        for name in classes:
            assert manifests[name].encode() == (project.path / f"manifests/stack/{name}.yaml").read_bytes()
        assert all(part in manifests["general"] for part in ("authorized_keys", "--node-labels", "sysctl"))

    discovery = [{"tags": {"karpenter.sh/discovery": "prod"}}]
    spec = {"role": "KarpenterNodeRole-prod", "subnetSelectorTerms": discovery}
    defaults = {"variant": "standard", "spec": {**spec, "securityGroupSelectorTerms": discovery}}
    extras = {"keyName": "ops", "identityLabels": True, "userDataFile": "general.sh"}
    classes = {
        "general": selecting("al2023@latest", spec={"kubelet": {"maxPods": 110}}, **extras),
        "system": selecting("bottlerocket@latest", architectures=["arm64"], minimumAge="7d"),
    }
    shutil.copy(example.path / "general.sh", project.path)
    project.configure("stack", classes, defaults=defaults, kubernetesVersion=None, clusterName="prod")
    workspace = {"terraform": "module", "varFiles": ["module/prod.tfvars"], "pinsFile": "module/prod.pins.tfvars.json"}
    fleet = {"format": 1, "environments": {"stack": {"pulumi": "project"}, "workspace": workspace}}
    fleet["waves"] = [{"environments": ["stack"]}, {"environments": ["workspace"]}]
    (example.path / "nodeclass.yaml").unlink()
    (example.path.parent / "nodeclass.yaml").write_text(yaml.safe_dump(fleet))
    project.env = example.env | {"PATH": os.pathsep.join((example.env["PATH"], project.env["PATH"]))}

    good = sandbox.releases("al2023")[-1]
    project.up("stack")
    project.nodeclass("promote", "--waves")
    example.run("apply", *PROD, "-auto-approve")
    assert_same_files()

    bad = sandbox.publish_release("al2023")
    project.nodeclass("pin", "--env", "workspace", "general")
    example.run("apply", *PROD, "-auto-approve")
    project.nodeclass("promote", "--from", "workspace", "--to", "stack")
    project.up("stack")
    assert release("stack") == release("workspace") == bad
    shutil.copy(example.path / "prod.pins.tfvars.json", example.path / "stale.tfvars.json")

    project.nodeclass("block", bad, "--reason", "Pods lose DNS")
    assert project.pinned("stack")["general"] == good
    assert "Pods lose DNS" in example.run("plan", *PROD, "-var-file=stale.tfvars.json", code=1).text
    example.run("apply", *PROD, "-auto-approve")
    project.up("stack")
    assert example.outputs()["pins"]["general"]["release"] == good
    assert_same_files()
