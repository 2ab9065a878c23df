"""`adopt` of three clusters, with the real engine. The clusters are held in memory."""

import json
from contextlib import nullcontext

import pytest
import yaml
from click.testing import CliRunner

from nodeclass_provider.commands import cluster_link
from nodeclass_provider.commands.main import main
from nodeclass_provider.manifest.drift import node_settings
from nodeclass_provider.manifest.hashed import METADATA_DEFAULTS
from nodeclass_sandbox.cluster.running import resolve_images
from tests.support.json_keys import assert_documented
from tests.support.karpenter_objects import MemoryCluster, machine, node_class, pool
from tests.support.project import FROM_CONFIG

STACKS = ("staging", "prod-a", "prod-b")
CLASS = """# Why {name} exists.
apiVersion: karpenter.k8s.aws/v1
kind: EC2NodeClass
metadata:
  name: {name}
spec:
  role: nodes-{stack} # made by the platform team
  amiSelectorTerms: [{{alias: {alias}}}]
  subnetSelectorTerms: [{{tags: {{cluster: {stack}}}}}]
  securityGroupSelectorTerms: [{{tags: {{shared: "yes"}}}}]
"""
FLEET = """format: 1
environments: {staging: {pulumi: .}, prod-a: {pulumi: .}, prod-b: {pulumi: .}}
waves: [{environments: staging}, {environments: "prod-*"}]
"""


def files_of(project):
    found = (
        path for path in project.path.rglob("*") if path.is_file() and not {".git", "__pycache__"} & set(path.parts)
    )
    return {path: path.read_bytes() for path in found}


@pytest.fixture
def clusters(project, sandbox, monkeypatch):
    """Each stack's live classes, which are also in its folder as they were written by hand."""
    newest, earlier = sandbox.releases("al2023")[-1], sandbox.releases("al2023")[-2]
    live, objects = {}, {}
    for stack in STACKS:
        project.configure(stack, defaults=None, manifestDir=f"argo/{stack}", deployBranch="main", kubeContext=stack)
        linux = f"al2023@{newest if stack == 'staging' else earlier}"
        aliases = {"general": linux, "gpu": linux, "batch": "al2023@latest", "edge": linux}
        live[stack], objects[stack] = {}, []
        for number, (name, alias) in enumerate(aliases.items()):
            text = CLASS.format(name=name, stack=stack, alias=alias)
            project.write(f"argo/{stack}/{name}.yaml", text)
            spec = yaml.safe_load(text)["spec"] | {"metadataOptions": METADATA_DEFAULTS}
            amis = resolve_images(sandbox, spec["amiSelectorTerms"])
            live[stack][name] = node_class(name=name, amis=amis) | {"spec": spec}
            node = machine(number, amis[0]["id"], class_name=name)
            objects[stack] += [live[stack][name], pool(name=name, class_name=name), node]
    project.write("nodeclass.yaml", FLEET)
    project.git("init")
    project.commit()
    monkeypatch.setattr(cluster_link, "KubernetesCluster", lambda _, name: nullcontext(MemoryCluster(objects[name])))
    monkeypatch.chdir(project.path)
    return live


@pytest.fixture
def run(project):
    def invoke(*arguments, code=0):
        result = CliRunner(env=project.env).invoke(main, arguments, catch_exceptions=False)
        assert result.exit_code == code, result.output
        return result

    return invoke


def test_one_adopt_and_one_merge_give_a_floating_staging_and_pinned_productions(project, clusters, run, sandbox):
    project.git("switch", "--create", "adopt")
    result = run("adopt", "--env", "*", "--float")
    assert result.stderr == ""
    assert "commit all the files together, and merge into main." in " ".join(result.stdout.split())
    assert result.stdout.count("Next:") == 1

    shared = {path.name: path.read_text() for path in (project.path / "classes").iterdir()}
    assert sorted(shared) == ["batch.yaml", "edge.yaml", "general.yaml", "gpu.yaml"]
    assert all("# Why" in text and "# made by the platform team" in text for text in shared.values())
    config = yaml.safe_load(project.read("Pulumi.prod-a.yaml"))["config"]["nodeclass:classes"]
    assert config["batch"]["spec"] == {"role": "nodes-prod-a", "subnetSelectorTerms": [{"tags": {"cluster": "prod-a"}}]}
    assert config["general"]["spec"]["amiSelectorTerms"] == [{"alias": "al2023@latest"}]
    assert project.pinned("staging") == {}
    assert [project.pinned(stack)["general"] for stack in STACKS[1:]] == [sandbox.releases("al2023")[-2]] * 2
    for stack, classes in clusters.items():
        for name, live in classes.items():
            rendered = yaml.safe_load(project.read(f"argo/{stack}/{name}.yaml"))
            assert node_settings(rendered) == node_settings(live)
            assert resolve_images(sandbox, rendered["spec"]["amiSelectorTerms"]) == live["status"]["amis"]

    run("review", "--env", "prod-a", "--fail-on", "replacement")
    project.commit()
    project.git("switch", "main")
    project.git("merge", "--no-ff", "--no-edit", "adopt")
    status = json.loads(run("status", "--env", "*", "--fail-on", "diverged", "--format", "json").stdout)
    found = [
        [(bool(each["deployed"]), bool(each["pinned"])) for each in stack["classes"]] for stack in status["stacks"]
    ]
    assert found == [[(True, False)] * 4, [(True, True)] * 4, [(True, True)] * 4]


def test_a_later_cluster_shares_the_file_and_a_failure_puts_everything_back(project, clusters, run):
    before = files_of(project)
    project.write("__main__.py", "")
    assert "does not write argo/staging/gpu.yaml" in run("adopt", "gpu", "-s", "staging", code=1).stderr
    project.write("__main__.py", FROM_CONFIG)
    run("adopt", "-s", "staging", "-s", "prod-a", "--dry-run")
    assert files_of(project) == before

    run("adopt", "gpu", "batch", "-s", "staging")
    project.write("argo/prod-a/batch.yaml", project.read("argo/prod-a/batch.yaml") + "  tags: {a: b} # only here\n")
    second = run("adopt", "gpu", "batch", "-s", "prod-a", "--format", "json")
    report = json.loads(second.stdout)
    assert_documented("adopt", report, also=report["stacks"][0])
    files = [each["file"] for each in report["classes"]]
    assert files == ["classes/gpu.yaml", "classes/prod-a/batch.yaml"]
    assert "# only here" in project.read(files[1])
    assert "batch: its manifest differs from the live class in tags" in second.stderr

    project.write("argo/prod-a/gpu.yaml", project.read("argo/prod-a/gpu.yaml").replace("nodes-prod-a", "edited"))
    assert "would also change argo/prod-a/gpu.yaml" in run("adopt", "edge", "-s", "prod-a", code=1).stderr
