"""`init` in a repository of Terraform root modules."""

from pathlib import Path

import yaml

US = 'provider "nodeclass" {}'
AWS = 'provider "aws" {}\n'


def environments_after_init(nodeclass, files):
    for name, text in files.items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text(text)
    said = nodeclass("init")
    return yaml.safe_load(Path("nodeclass.yaml").read_text())["environments"], " ".join(said.stderr.split())


def test_roots_that_use_us_are_listed_and_modules_are_not(nodeclass):
    found, warnings = environments_after_init(
        nodeclass,
        {
            "envs/staging/main.tf": US,
            "envs/staging/.terraform/modules/copy/main.tf": US,
            "envs/staging/terraform.tfvars": "",
            "eu/prod/main.tofu": AWS + 'module "a" { source = "../../modules/cluster" }',
            "us/prod/main.tf": AWS + 'module "a" { source = "git::https://git.invalid/pulumi-nodeclass.git//m" }',
            "my lab/main.tf.json": '{"provider": {"nodeclass": {}}}',
            "modules/cluster/main.tf": AWS + 'module "a" { source = "../nodes/" }',
            "modules/nodes/main.tf": 'data "nodeclass_manifest" "a" {}',
            "modules/unused/main.tf": 'data "nodeclass_manifest" "a" {}',
            "dns/main.tf": f"{AWS}# {US}\n/* pulumi-nodeclass */",
            "by-hand/main.tf": AWS + 'resource "kubectl_manifest" "nodeclass" {}',
            "app/Pulumi.yaml": "name: app\nruntime: python\n",
            "app/Pulumi.staging.yaml": "config: {nodeclass:requirePins: true}\n",
        },
    )
    assert found == {
        "staging": {"pulumi": "app", "stack": "staging"},
        "staging-2": {"terraform": "envs/staging"},
        "eu-prod": {"terraform": "eu/prod"},
        "us-prod": {"terraform": "us/prod"},
        "my-lab": {"terraform": "my lab"},
    }
    assert warnings == ""


def test_workspaces_and_existing_pins_are_kept_and_other_variables_are_named(nodeclass):
    found, warnings = environments_after_init(
        nodeclass,
        {
            "one/main.tf": US,
            "one/mine.tfvars.json": '{"pins": {}}',
            "two/main.tf": US,
            "two/terraform.tfstate.d/blue/terraform.tfstate": "",
            "two/blue.tfvars": "",
            "two/green.tfvars": "",
        },
    )
    assert found == {
        "one": {"terraform": "one", "pinsFile": "one/mine.tfvars.json"},
        "blue": {
            "terraform": "two",
            "workspace": "blue",
            "varFiles": ["two/blue.tfvars"],
            "pinsFile": "two/blue.pins.tfvars.json",
        },
    }
    assert "no environment uses these variables files: two/green.tfvars." in warnings
