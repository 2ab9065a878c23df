"""examples/terraform-module, as the docs start with it, and the commands on its workspace."""

import fcntl
import json
import re
import shutil

import yaml

from nodeclass_sandbox import ACCOUNT, BUILDER_ACCOUNT
from tests.support.project import ROOT
from tests.terraform.module import REQUIRED


def release_in(path):
    return yaml.safe_load(path.read_text())["metadata"]["annotations"]["pulumi-nodeclass/release"]


def recorded_in(module):
    (kept,) = (each for each in module.run("state", "pull").json["resources"] if each["type"] == "nodeclass_deployment")
    return kept["instances"][0]["attributes"]


def test_apply_two_releases_and_roll_back(newcomer, sandbox):
    manifest, good = newcomer.path / "manifests/general.yaml", sandbox.releases("al2023")[-1]
    assert "Warning" not in newcomer.run("apply", "-auto-approve").text
    before, bad = manifest.read_bytes(), sandbox.publish_release("al2023")

    assert "general: this replaces nodes: the image changes" in newcomer.run("plan", "-out=plan").stdout
    assert newcomer.nodeclass("review", "--plan", "plan", "--fail-on", "change", code=1).codes == {"not-a-plan"}
    newcomer.write("plan.json", newcomer.run("show", "-json", "plan").stdout)
    gate = ("--fail-on", "replacement", "--format", "json")
    (saved,), (asked,) = (
        newcomer.nodeclass("review", *how, *gate, code=3).json["classes"]
        for how in (("--plan", "plan.json"), ("--env", "prod"))
    )
    assert saved | {"stack": "prod"} == asked
    newcomer.run("apply", "plan")
    assert release_in(manifest) == bad

    newcomer.edit("classes.yaml", "general:", "general: [")
    newcomer.run("workspace", "new", "other")
    (status,) = newcomer.nodeclass("status", "--env", "prod", "--format", "json").json["stacks"][0]["classes"]
    assert status["deployed"]["release"] == bad
    said = newcomer.nodeclass("rollback", "--env", "prod")
    assert "pulumi" not in said.text.lower()
    assert (newcomer.path / ".terraform/environment").read_text() == "other"
    assert release_in(manifest) == bad
    newcomer.edit("classes.yaml", "general: [", "general:")
    newcomer.deploy(said.text)
    assert (release_in(manifest), manifest.read_bytes()) == (good, before)
    assert newcomer.nodeclass("pin", "--env", "prod", code=1).codes == {"rolled-back"}

    newcomer.edit("main.tf", "= var.pins", "= {}")
    assert newcomer.nodeclass("review", "--env", "prod", code=1).codes == {"pin-not-wired"}
    newcomer.nodeclass("unpin", "--env", "prod")
    assert json.loads((newcomer.path / "prod.pins.tfvars.json").read_text()) == {"pins": {}}


def test_a_live_class_is_taken_over_and_a_failed_delivery_records_nothing(newcomer, sandbox, apiserver, karpenter_data):
    apiserver.install_crds(karpenter_data / "crds" / "v1.14.1")
    newcomer.env["KUBE_CONFIG_PATH"] = str(apiserver.kubeconfig)
    name, classes = "from-terraform", "/apis/karpenter.k8s.aws/v1/ec2nodeclasses"
    path, spec = f"{classes}/{name}", yaml.safe_load((newcomer.path / "classes.yaml").read_text())["general"]["spec"]
    live = {"apiVersion": "karpenter.k8s.aws/v1", "kind": "EC2NodeClass", "metadata": {"name": name}, "spec": spec}
    newcomer.write("live.yaml", yaml.safe_dump(apiserver.request("POST", classes, live)))
    newcomer.write("classes.yaml", f"{name}: {{fromFile: live.yaml, emit: alias}}")
    newcomer.edit("main.tf", '"manifests"', '"manifests"\napply_to_cluster = true\nforce_conflicts = true')
    block = re.search(r"(?ms)^ *import \{.*?\}$", (ROOT / "docs/reference/terraform.md").read_text())[0]
    newcomer.write("import.tf", block.replace("general", name))
    try:
        newcomer.run("apply", "-auto-approve")
        good = apiserver.request("GET", path)["spec"]["amiSelectorTerms"]
        assert good == [{"alias": f"al2023@{sandbox.releases('al2023')[-1]}"}]
        recorded = recorded_in(newcomer)
        link = ("--context", "admin", "--kubeconfig", str(apiserver.kubeconfig))
        # No Karpenter runs here, and that is all that is amiss.
        rollout = newcomer.nodeclass("rollout", "--env", "prod", *link, "--fail-on", "incomplete", code=3)
        assert rollout.codes == {"class-unobserved"}

        apiserver.request("PATCH", path, {"spec": {"role": "edited"}})
        newcomer.run("plan", "-out=plan")
        newcomer.write("plan.json", newcomer.run("show", "-json", "plan").stdout)
        assert "role changes" in " ".join(
            newcomer.nodeclass("review", "--plan", "plan.json", "--fail-on", "replacement", code=3).stdout.split()
        )

        # The object takes the new release, and its file cannot be written.
        sandbox.publish_release("al2023")
        shutil.rmtree(newcomer.path / "manifests")
        (newcomer.path / "manifests").write_text("not a folder")
        newcomer.run("apply", "-auto-approve", code=1)
        assert apiserver.request("GET", path)["spec"]["amiSelectorTerms"] != good
        assert recorded_in(newcomer) == recorded

        said = newcomer.nodeclass("rollback", "--env", "prod")
        assert "unrecorded-delivery" in said.codes
        (newcomer.path / "manifests").unlink()
        newcomer.deploy(said.text)
        assert apiserver.request("GET", path)["spec"]["amiSelectorTerms"] == good
    finally:
        apiserver.request("DELETE", path)


def test_what_keeps_a_command_from_the_workspace_is_named(module):
    def refused(*arguments):
        return module.nodeclass(*arguments, code=1).codes

    review = ("review", "--fail-on", "replacement", "--env")
    environments = {"prod": {"terraform": "."}, "typo": {"terraform": ".", "workspace": "defualt"}}
    environments["wrapped"] = {"terraform": ".", "command": "./absent"}
    module.write("nodeclass.yaml", json.dumps({"format": 1, "environments": environments}))
    module.write("main.tf", REQUIRED + 'data "nodeclass_ami" "any" { alias = "al2023@latest" }')
    assert refused(*review, "prod") == refused("status", "--env", "prod") == {"init-needed"}
    assert refused(*review, "wrapped") == {"tool-missing"}

    module.run("init")
    assert refused(*review, "typo") == {"no-such-workspace"}
    assert not (module.path / "terraform.tfstate.d").exists()
    module.edit("main.tf", "data", 'provider "nodeclass" { kubernetes_version = "1.33" }\ndata')
    with (module.path / "terraform.tfstate").open("w") as state:
        fcntl.lockf(state, fcntl.LOCK_EX)
        assert refused(*review, "prod") == {"no-deployment"}, "a lock does not stop its plan"


def test_a_plan_says_how_to_stay_on_a_release_and_how_to_read_a_hidden_error(newcomer, sandbox):
    newcomer.run("apply", "-auto-approve")
    sandbox.publish_release("al2023")
    (warning,) = newcomer.diagnostics("plan")
    advice = re.search(r"`nodeclass (.*)`", warning["detail"])[1]
    newcomer.nodeclass(*advice.replace("NAME", "prod").split())
    assert newcomer.diagnostics("plan", "-var-file=prod.pins.tfvars.json") == []

    newcomer.edit("classes.yaml", "KarpenterNodeRole-prod", "${role}")
    assert "show_values = true" in newcomer.diagnostics("plan", code=1)[0]["summary"]
    newcomer.edit("main.tf", "= var.pins", "= var.pins\nshow_values = true")
    assert "${role}" in newcomer.diagnostics("plan", code=1)[0]["summary"]


def test_an_encrypted_image_of_another_account_is_warned_of_when_it_is_first_taken(newcomer, sandbox):
    def publish(number):
        image = sandbox.add_image(f"own-{number}", owner=BUILDER_ACCOUNT, shared_with=[ACCOUNT], encrypted=True)
        sandbox.put_parameter("/own", image)

    def warned(*command):
        found = newcomer.diagnostics(*command)
        return {each["address"].split(".")[-2] for each in found if "[foreign-encryption]" in each["summary"]}

    newcomer.edit("classes.yaml", "[{alias: al2023@latest}]", "[{ssmParameter: /own}]\n    amiFamily: AL2023")
    newcomer.write(
        "source.tf",
        """
        data "nodeclass_manifest" "own" {
          name     = "own"
          settings = yamldecode(file("classes.yaml")).general
          file     = "own.yaml"
        }
        resource "nodeclass_deployment" "own" { record = data.nodeclass_manifest.own.record }
        """,
    )
    publish(1)
    assert warned("apply", "-auto-approve") == {"nodeclass_class", "nodeclass_deployment"}
    assert warned("plan") == set()
    assert "foreign-encryption" not in newcomer.nodeclass("review", "--env", "prod").text
    publish(2)
    assert warned("plan") == {"nodeclass_class", "nodeclass_deployment"}
    assert "foreign-encryption" in newcomer.nodeclass("review", "--env", "prod").text
