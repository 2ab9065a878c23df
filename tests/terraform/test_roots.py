"""One root module for each cluster: the take-over in the docs, and examples/terraform-roots under its workflow."""

import json
import re
import shutil

import pytest
import yaml

from tests.support.project import NETWORK, ROOT
from tests.terraform.roots import Checkout

pytestmark = pytest.mark.xdist_group("roots")

EXAMPLE = ROOT / "examples/terraform-roots"
BUILT_IN_STEPS = {
    "init": "tofu init -input=false",
    "plan": 'tofu plan -input=false -out "$PLANFILE"',
    "show": 'tofu show -json "$PLANFILE" >"$SHOWFILE"',
    "apply": 'tofu apply -input=false "$PLANFILE"',
}


def blocks(text, language):
    return re.findall(rf"(?s)```{language}\n(.*?)```", text)


def template(**spec):
    metadata = {"name": "general", "labels": {"team": "web"}}
    spec = {**NETWORK, "role": "${role}", "tags": {"team": "web"}, "userData": "#!/bin/bash\necho hello\n", **spec}
    return yaml.safe_dump(
        {"apiVersion": "karpenter.k8s.aws/v1", "kind": "EC2NodeClass", "metadata": metadata, "spec": spec}
    )


def test_three_live_clusters_are_taken_over_by_the_docs_alone(checkout, clusters, sandbox):
    section = (ROOT / "docs/terraform.md").read_text().partition("### From `kubernetes_manifest`")[2].split("\n##")[0]
    (before, after), (at_the_top, in_each_root) = blocks(section, "hcl"), blocks(section, "sh")
    older = sandbox.releases("al2023")[-2]
    templates = {
        "staging": template(amiSelectorTerms=[{"alias": "al2023@latest"}]),
        "canary": template(amiSelectorTerms=[{"alias": f"al2023@{older}"}]),
        "prod": template(amiFamily="AL2023", amiSelectorTerms=[{"id": sandbox.release_image("al2023", older)}]),
    }
    checkout.write("modules/karpenter/main.tf", 'output "node_iam_role_name" { value = "nodes" }')
    for name, text in templates.items():
        checkout.write(f"envs/{name}/general.yaml", text)
        checkout.write(f"envs/{name}/nodes.tf", before)
        checkout.write(
            f"envs/{name}/main.tf",
            f'provider "kubernetes" {{ config_context = "{name}" }}\n'
            'module "karpenter" { source = "../../modules/karpenter" }',
        )
        checkout.sh("tofu init; tofu apply -auto-approve", f"envs/{name}")
    running = {name: (cluster.nodes(), cluster.general()["metadata"]["uid"]) for name, cluster in clusters.items()}
    assert all(nodes for nodes, _ in running.values())

    shutil.copytree(ROOT / "examples/terraform-module", checkout.path / "modules/nodeclass")
    for name, text in templates.items():
        own = after if "alias" in text else re.sub(r"(?m)^ *emit .*\n", "", after)
        checkout.write(f"envs/{name}/nodes.tf", own.replace('"prod"', '"staging"' if name == "staging" else '"prod"'))
    checkout.sh(at_the_top)
    for name in clusters:
        checkout.edit("nodeclass.yaml", f"envs/{name}}}", f"envs/{name}, context: {name}}}")
    for name in clusters:
        said = checkout.sh(in_each_root.replace("--env prod", f"--env {name}"), f"envs/{name}")
        assert "0 destroyed" in said.stdout
    assert {
        name: (cluster.nodes(), cluster.general()["metadata"]["uid"]) for name, cluster in clusters.items()
    } == running
    checkout.sh("nodeclass rollout --env staging --fail-on incomplete")

    # The template still follows what it refers to.
    checkout.edit("modules/karpenter/main.tf", '"nodes"', '"new-nodes"')
    assert "role" in checkout.sh("tofu apply -auto-approve", "envs/prod").stdout
    assert clusters["prod"].general()["spec"]["role"] == "new-nodes"


def atlantis(clone, stage, name):
    """Runs a stage of the example's workflow as Atlantis does, and returns the first failure or the last step."""
    config = yaml.safe_load((clone.path / "atlantis.yaml").read_text())
    (project,) = (each for each in config["projects"] if each["name"] == name)
    folder = clone.path / project["dir"]
    env = {"PROJECT_NAME": name, "BASE_BRANCH_NAME": "main", "DIR": str(folder)}
    env |= {"PLANFILE": f"{folder}/{name}.tfplan", "SHOWFILE": f"{folder}/{name}.json"}
    for step in config["workflows"][project["workflow"]][stage]["steps"]:
        script = BUILT_IN_STEPS[step] if isinstance(step, str) else step.get("run") or step["env"]["command"]
        ran = clone.attempt(script, project["dir"], env)
        if ran.code:
            break
        if isinstance(step, dict) and "env" in step:
            env[step["env"]["name"]] = ran.stdout.strip()
    return ran


def test_the_example_promotes_through_its_atlantis_workflow(checkout, clusters, sandbox, tmp_path):
    readme = (EXAMPLE / "README.md").read_text()
    upstream = Checkout(tmp_path / "upstream", checkout.env)
    shutil.copytree(ROOT / "examples/terraform-module", upstream.path / "examples/terraform-module")
    commit = upstream.sh("git init -q; git add .; git commit -qm Module; git rev-parse HEAD").stdout.strip()
    source = re.sub(r"https://\S+?\.git(?=//)", upstream.path.as_uri(), blocks(readme, "hcl")[0])

    shutil.copytree(EXAMPLE, checkout.path, dirs_exist_ok=True)
    assert (EXAMPLE / "modules/nodes/../../../terraform-module/main.tf").is_file()
    checkout.edit("modules/nodes/main.tf", 'source = "../../../terraform-module"\n', source.replace("COMMIT", commit))
    for name in ("staging", "prod"):
        backend = {"terraform": {"backend": {"local": {"path": str(tmp_path / f"{name}.tfstate")}}}}
        checkout.write(f"envs/{name}/backend_override.tf.json", json.dumps(backend))
    checkout.write(".gitignore", ".terraform/\n")
    init, pin, promote = blocks(readme, "sh")[0].splitlines()
    checkout.sh(f"{init}\n{pin}\ngit add .; git commit -m Start")

    def pull_request(name):
        checkout.sh(f"git clone . {tmp_path / name}")
        return Checkout(tmp_path / name, checkout.env)

    def succeeds(ran):
        assert ran.code == 0, ran.text
        return ran

    first = pull_request("first")
    succeeds(atlantis(first, "plan", "staging"))
    succeeds(atlantis(first, "apply", "staging"))
    release = sandbox.releases("al2023")[-1]
    assert list(clusters["staging"].nodes().values()) == [sandbox.release_image("al2023", release)]

    # This pin skips the soak.
    checkout.sh("nodeclass pin --env prod; git add .; git commit -m Early")
    second = pull_request("second")
    assert release in succeeds(atlantis(second, "plan", "prod")).stdout
    held = atlantis(second, "apply", "prod")
    assert (held.code, "unpromoted" in held.text) == (3, True), held.text

    # The soak is over, and the same pin is what a promotion gives. But the base branch has blocked it since.
    for each in (checkout, second):
        each.edit("nodeclass.yaml", ", soak: 2d", "")
    pins = checkout.path / "envs/prod/nodeclass.auto.tfvars.json"
    early = pins.read_text()
    pins.unlink()
    checkout.sh(promote)
    assert pins.read_text() == early
    checkout.write("nodeclass.yaml", f"format: 1\nblocked: [{{release: {release}, reason: Bad}}]\n")
    checkout.sh("git commit -am Block")
    stopped = atlantis(second, "apply", "prod")
    assert (stopped.code, "Bad" in stopped.text) == (3, True), stopped.text
    assert clusters["prod"].nodes() == {}

    checkout.sh("git revert --no-edit HEAD")
    succeeds(atlantis(second, "apply", "prod"))
    assert list(clusters["prod"].nodes().values()) == [sandbox.release_image("al2023", release)]
