"""examples/terraform, with the provider installed from the wheel."""

import shutil

import pytest
import yaml

from tests.support.project import ROOT, selecting

STAGING = ("-var-file=staging.tfvars",)
PROD = ("-var-file=prod.tfvars", "-var-file=prod.pins.tfvars")


@pytest.fixture
def example(module):
    leftovers = shutil.ignore_patterns(".terraform*", "*.tfstate*", "*.pins.tfvars")
    shutil.copytree(ROOT / "examples" / "terraform", module.path, dirs_exist_ok=True, ignore=leftovers)
    module.run("init")
    return module


def newest_ids(sandbox):
    release = sandbox.releases("al2023")[-1]
    return [sandbox.release_image("al2023", release, architecture=name) for name in ("amd64", "arm64")]


def test_staging_floats_and_prod_keeps_what_staging_had(example, sandbox):
    example.run("fmt", "-check")
    tested = newest_ids(sandbox)
    example.run("workspace", "new", "staging")
    plan = example.run("plan", *STAGING, "-out=plan").stdout
    assert all(image_id in plan for image_id in tested)
    assert "Warning" not in plan
    example.run("apply", "plan")
    assert "No changes" in example.run("plan", *STAGING, "-detailed-exitcode").stdout
    pins = example.outputs()["pins"]
    example.write("prod.pins.tfvars", f"pins = {example.run('output', 'pins').stdout}")

    sandbox.publish_release("al2023")
    plan = " ".join(example.run("plan", *STAGING, "-detailed-exitcode", code=2).stdout.split())
    assert f'- "{tested[0]}"' in plan
    assert f'+ "{newest_ids(sandbox)[0]}"' in plan

    example.run("workspace", "new", "prod")
    example.run("apply", *PROD, "-auto-approve")
    outputs = example.outputs()
    spec = yaml.safe_load(outputs["manifests"]["general"])["spec"]
    assert (spec["role"], spec["amiSelectorTerms"]) == ("KarpenterNodeRole-prod", [{"id": id_} for id_ in tested])
    assert outputs["pins"] == pins
    assert "No changes" in example.run("plan", *PROD, "-detailed-exitcode").stdout


def test_the_manifest_is_the_file_that_pulumi_writes(example, project):
    example.run("apply", *STAGING, "-auto-approve")
    outputs = example.outputs()

    discovery = [{"tags": {"karpenter.sh/discovery": "staging"}}]
    spec = {"role": "KarpenterNodeRole-staging", "subnetSelectorTerms": discovery}
    defaults = {"variant": "standard", "spec": {**spec, "securityGroupSelectorTerms": discovery}}
    extras = {"keyName": "ops", "identityLabels": True, "userDataFile": "general.sh"}
    classes = {
        "general": selecting("al2023@latest", spec={"kubelet": {"maxPods": 110}}, **extras),
        "system": selecting("bottlerocket@latest", architectures=["arm64"], minimumAge="7d"),
    }
    shutil.copy(example.path / "general.sh", project.path)
    # Terraform's pins, so this also shows that one front reads what the other made.
    project.configure("staging", classes, defaults=defaults, pins=outputs["pins"], requirePins=True)
    project.up("staging")

    for name in classes:
        assert outputs["manifests"][name].encode() == (project.path / f"manifests/staging/{name}.yaml").read_bytes()
    assert all(part in outputs["manifests"]["general"] for part in ("authorized_keys", "--node-labels", "sysctl"))
    in_pulumi = project.outputs("staging")["nodeClasses"]
    assert outputs["requirements"] == {name: in_pulumi[name]["requirements"] for name in classes}
