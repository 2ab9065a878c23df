"""examples/terraform-module with unknown values, saved plans and changed addresses, on real OpenTofu."""

import json
import os
import random
import re
import shutil

import pytest
import yaml

from nodeclass_provider.terraform.launcher import SOURCE
from tests.support.frozen import APRIL, MARCH, MAY, RELEASES, histories, seed
from tests.support.project import NETWORK, ROOT, selecting
from tests.terraform.iam import serving_iam
from tests.terraform.module import FROZEN

OBJECTS = "/apis/karpenter.k8s.aws/v1/ec2nodeclasses"
LATEST = selecting("al2023@latest")
ROOT_MODULE = """
terraform {
  required_providers { nodeclass = { source = "%s" } }
}
provider "nodeclass" { cluster_name = "prod" }
variable "pins" { default = {} }
variable "tag" { default = "one" }
module "nodes" {
  source   = "./modules/nodeclass"
  classes  = jsondecode(file("classes.json"))
  pins     = var.pins
  defaults = { spec = merge(jsondecode(file("network.json")), { role = local.role }) }
  %s
}
"""
FILES, CLUSTER = 'manifest_dir = "manifests"', "apply_to_cluster = true"
KNOWN_ROLE = 'locals { role = "nodes" }'
NEW_ROLE = 'resource "terraform_data" "role" { input = var.tag }\nlocals { role = terraform_data.role.id }'
AWS_ROLE = """
provider "aws" {
  skip_metadata_api_check = true
  endpoints { iam = "%s" }
}
resource "aws_iam_role" "node" {
  name_prefix        = "node-"
  assume_role_policy = jsonencode({ Version = "2012-10-17", Statement = [] })
  tags               = { team = var.tag }
}
locals { role = aws_iam_role.node.name }
"""


@pytest.fixture
def init(module, tool, home_with_plugin, tmp_path):
    """Runs init with no registry."""
    # These are packaged under Terraform's address for them, and OpenTofu asks for its own.
    mirror = tmp_path / "mirror/registry.opentofu.org/hashicorp"

    def init(*providers):
        for name in ("kubernetes", *providers):
            (packaged,) = tool(f"terraform-provider-{name}").glob(f"*/hashicorp/{name}")
            for platform in packaged.glob("*/*"):
                if not (link := mirror / name / platform.relative_to(packaged)).exists():
                    shutil.copytree(platform, link, copy_function=os.symlink)
        module.run("init", f"-plugin-dir={tmp_path}/mirror", f"-plugin-dir={home_with_plugin}/.terraform.d/plugins")

    return init


@pytest.fixture
def root(module, init):
    def root(classes, role, *arguments, providers=()):
        shutil.copytree(ROOT / "examples/terraform-module", module.path / "modules/nodeclass")
        module.write("main.tf", ROOT_MODULE % (SOURCE, "\n  ".join(arguments)) + role)
        module.write("classes.json", json.dumps(classes))
        module.write("network.json", json.dumps(NETWORK))
        environment = {"terraform": ".", "pinsFile": "pins.auto.tfvars.json"}
        module.write("nodeclass.yaml", yaml.safe_dump({"format": 1, "environments": {"prod": environment}}))
        init(*providers)
        return module

    return root


@pytest.fixture
def live(module, apiserver, karpenter_data):
    """Gives the cluster's classes by name."""

    def live():
        found = apiserver.request("GET", OBJECTS)["items"]
        return {each["metadata"]["name"]: each for each in found if each["metadata"]["name"] not in others}

    apiserver.install_crds(karpenter_data / "crds" / "v1.14.1")
    module.env["KUBE_CONFIG_PATH"] = str(apiserver.kubeconfig)
    others = ()
    others = set(live())
    yield live
    for name in live():
        apiserver.request("DELETE", f"{OBJECTS}/{name}")


def ids_of(sandbox, release):
    return [sandbox.release_image("al2023", release, architecture=name) for name in ("amd64", "arm64")]


def ids_in(manifest):
    return [term["id"] for term in manifest["spec"]["amiSelectorTerms"]]


def files(module):
    return {path.stem: yaml.safe_load(path.read_text()) for path in (module.path / "manifests").iterdir()}


def history(module):
    return histories(module.nodeclass("status", "--env", "prod", "--history", "--format", "json").json)


def reviewed(module, *gates, code=0):
    module.write("plan.json", module.run("show", "-json", "plan").stdout)
    arguments = ("--fail-on", ",".join(gates), "--format", "json")
    return module.nodeclass("review", "--plan", "plan.json", *arguments, code=code)


def moved_blocks(said, case):
    """Gives the blocks that a plan's errors offer for a module that was "upgraded" or "renamed"."""
    return "".join(dict.fromkeys(re.findall(rf"was {case}, add [^:]*:\n\n((?:  .*\n)+)", said)))


def changed_types(module):
    changes = module.run("show", "-json", "plan").json["resource_changes"]
    return {each["type"] for each in changes if each["change"]["actions"] not in (["no-op"], ["read"])}


def test_a_new_root_creates_its_role_and_a_live_one_tags_it(root, live, sandbox):
    planned = ids_of(sandbox, sandbox.releases("al2023")[-1])
    with serving_iam() as (url, roles):
        arguments = (CLUSTER, FILES, "depends_on = [aws_iam_role.node]")
        module = root({"general": LATEST | {"keyName": "ops"}}, AWS_ROLE % url, *arguments, providers=["aws"])
        shown = module.run("plan", "-out=plan").stdout
        assert all(f'"{image_id}"' in shown for image_id in planned)
        module.run("apply", "plan")
        (role,) = roles
        for manifest in (live()["general"], files(module)["general"]):
            assert (ids_in(manifest), manifest["spec"]["role"]) == (planned, role)

        before = live()
        said = module.run("apply", "-var=tag=two", "-auto-approve").text
        assert "Plan: 0 to add, 1 to change, 0 to destroy" in said
        assert "Warning" not in said
        assert (roles[role]["tags"], live()) == ({"team": "two"}, before)


def test_under_depends_on_an_apply_delivers_the_images_of_its_plan(root, sandbox):
    module = root({"general": LATEST}, NEW_ROLE, FILES, "depends_on = [terraform_data.role]")
    module.run("plan", "-out=plan")
    planned = sandbox.releases("al2023")[-1]
    sandbox.publish_release("al2023")
    kept = module.path / ".terraform/nodeclass"
    kept.rename(kept.with_name("elsewhere"))
    state = module.path / "terraform.tfstate"
    assert "inconsistent final plan" in module.run("apply", "plan", code=1).text
    assert not (module.path / "manifests").exists()

    state.unlink()
    kept.with_name("elsewhere").rename(kept)
    module.run("apply", "plan")
    assert ids_in(files(module)["general"]) == ids_of(sandbox, planned)


def test_with_an_unknown_role_a_missing_pin_stops_the_plan_and_can_be_made(root, sandbox):
    module = root({"general": LATEST}, NEW_ROLE, FILES, "require_pins = true", "depends_on = [terraform_data.role]")
    assert "[pin-missing]" in module.run("plan", code=1).text
    module.nodeclass("pin", "--env", "prod")
    release = sandbox.releases("al2023")[-1]
    sandbox.publish_release("al2023")
    module.run("plan", "-out=plan")
    (saved,) = reviewed(module, "downgrade", "owner-change").json["classes"]
    (asked,) = module.nodeclass("review", "--env", "prod", "--format", "json").json["classes"]
    assert saved | {"stack": "prod"} == asked
    assert release in json.dumps(saved)
    module.run("apply", "plan")
    assert ids_in(files(module)["general"]) == ids_of(sandbox, release)

    module.run("plan", "-replace=terraform_data.role", "-out=plan")
    assert "spec.role" in reviewed(module, "replacement", code=3).stdout
    reviewed(module, "downgrade", "owner-change")

    module.write("classes.json", json.dumps({"main": LATEST | {"metadata": {"name": "general"}}}))
    module.edit("main.tf", "require_pins = true", "")
    assert "[pin-left-behind]" in module.run("plan", code=1).text
    module.write("classes.json", json.dumps({"other": LATEST}))
    assert "No class has the pin general [pin-unused]" in module.run("plan", code=1).text


def test_a_saved_plan_ignores_a_release_and_obeys_a_block(root, live, sandbox):
    module = root({"general": LATEST}, KNOWN_ROLE, CLUSTER, FILES)
    module.run("plan", "-out=plan")
    good = sandbox.releases("al2023")[-1]
    bad = sandbox.publish_release("al2023")
    # So this plan can be applied on another machine.
    assert not (module.path / ".terraform/nodeclass").exists()
    module.run("apply", "plan")
    before = live(), files(module)
    assert [ids_in(each["general"]) for each in before] == [ids_of(sandbox, good)] * 2

    assert f"{good} => {bad}" in module.run("plan", "-out=plan").stdout
    module.edit("nodeclass.yaml", "format: 1", f"format: 1\nblocked: [{{release: {bad}, reason: Pods lose DNS}}]")
    said = " ".join(module.run("apply", "plan", code=1).text.split())
    assert "Pods lose DNS" in said
    assert "Plan again" in said
    assert (live(), files(module)) == before
    assert history(module) == {"prod/general": [good]}


def test_no_rename_removal_target_or_move_touches_another_class(root, live, sandbox, init):
    objects = {name: name for name in ("a", "b", "c", "d")}
    module = root(dict.fromkeys(objects, LATEST), KNOWN_ROLE, CLUSTER, FILES)
    module.run("apply", "-auto-approve")
    releases = [sandbox.releases("al2023")[-1], sandbox.publish_release("al2023")][::-1]
    module.run("apply", "-auto-approve")
    uids = {name: each["metadata"]["uid"] for name, each in live().items()}
    address, chance = "module.nodes", random.Random(7)

    def declare():
        classes = {key: LATEST | {"metadata": {"name": name}} for key, name in objects.items()}
        module.write("classes.json", json.dumps(classes))

    for step in chance.sample(["rename", "remove", "target", "move"], 4):
        key = chance.choice(sorted(objects))
        if step == "rename":
            objects[f"{key}-renamed"] = objects.pop(key)
            declare()
            assert "Warning" not in module.run("plan", "-out=plan").text
            reviewed(module, "replacement", "removal")
        elif step == "remove":
            del objects[key]
            declare()
            assert f"{key}: this deletes its history [history-lost]" in module.run("plan", "-out=plan").stdout
        elif step == "target":
            target = f'-target={address}.module.class["{objects.pop(key)}"].kubernetes_manifest.this[0]'
            module.run("destroy", target, "-auto-approve")
            declare()
            module.run("plan", "-out=plan")
        else:
            module.edit("main.tf", 'module "nodes"', 'module "karpenter"')
            init()
            said = module.run("plan", code=1).text
            assert "and its history, and creates it again at another address [moved-block-missing]" in said
            address = "module.karpenter"
            module.write("moved.tf", moved_blocks(said, "renamed"))
            module.run("plan", "-out=plan")
        module.run("apply", "plan")
        assert {name: each["metadata"]["uid"] for name, each in live().items()} == {
            name: uids[name] for name in objects.values()
        }, step
        assert {key: each["metadata"]["name"] for key, each in files(module).items()} == objects, step
        assert history(module) == {f"prod/{key}": releases for key in objects}, step


def test_a_state_of_the_module_of_0_2_0_moves_over_with_the_blocks_that_are_printed(module, init, sandbox):
    seed(sandbox, ("v20260201", *RELEASES))
    shutil.copytree(FROZEN / "0.2.0", module.path, dirs_exist_ok=True, ignore=shutil.ignore_patterns("modules"))
    shutil.copytree(ROOT / "examples/terraform-module", module.path / "modules/nodeclass")
    (module.path / "state.json").rename(module.path / "terraform.tfstate")
    init("local")
    written, pins = files(module), "-var-file=prod.pins.tfvars.json"

    module.write("moved.tf", moved_blocks(module.run("plan", pins, code=1).text, "upgraded"))
    assert "Warning" not in module.run("plan", pins, "-out=plan").text
    assert changed_types(module) == {"nodeclass_class"}
    reviewed(module, "change")
    assert "0 destroyed" in module.run("apply", "plan").stdout
    assert files(module) == written
    moved = {f"prod/{name}": [MAY, APRIL, MARCH] for name in ("floating", "general")}
    assert history(module) == moved | {"prod/steady": [MARCH]}
    module.run("plan", pins, "-detailed-exitcode")

    # What the first release with these resources stored at this point. Never regenerate the sample: add a new one.
    shutil.copy(FROZEN / "class-1/state.json", module.path / "terraform.tfstate")
    assert "Warning" not in module.run("plan", pins, "-detailed-exitcode").text


def test_a_live_object_of_the_module_of_0_2_0_outlives_the_move_and_unknown_values(module, live, init, sandbox):
    shutil.copytree(FROZEN / "0.2.0/modules", module.path / "modules")
    module.write("main.tf", ROOT_MODULE % (SOURCE, CLUSTER) + KNOWN_ROLE)
    module.write("classes.json", json.dumps({"key": LATEST | {"metadata": {"name": "object", "labels": {"a": "b"}}}}))
    module.write("network.json", json.dumps(NETWORK))
    init("local")
    module.run("apply", "-auto-approve")
    before = live()

    shutil.copytree(ROOT / "examples/terraform-module", module.path / "modules/nodeclass", dirs_exist_ok=True)
    init("local")
    module.write("moved.tf", moved_blocks(module.run("plan", code=1).text, "upgraded"))
    assert "Plan: 1 to add, 0 to change, 0 to destroy" in module.run("apply", "-auto-approve").stdout

    # Not even the images are known in this plan.
    module.edit("main.tf", "defaults = {", "defaults = { minimumAge = terraform_data.age.output,")
    module.write("age.tf", 'resource "terraform_data" "age" { input = "0d" }')
    assert "whether this replaces nodes is unknown" in module.run("plan", "-out=plan").stdout
    assert reviewed(module, "replacement", code=3).json["classes"][0]["name"] == "key"
    assert "0 destroyed" in module.run("apply", "plan").stdout
    assert live() == before

    module.run("plan", "-destroy", "-out=plan")
    assert reviewed(module, "removal", code=3).json["classes"][0]["change"] == "removed"
    module.run("apply", "plan")
    assert live() == {}
