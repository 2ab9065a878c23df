"""Under `nodeclass:configOnly`, commands run no program and give what they would with one."""

import asyncio
import json
import os
import re
from contextlib import nullcontext
from unittest.mock import patch

import pytest
from click.testing import CliRunner

from nodeclass_provider.adapters.pulumi.config_program import files_are_enough, is_config_only
from nodeclass_provider.adapters.pulumi.project import Project
from nodeclass_provider.adapters.pulumi.session import open_session
from nodeclass_provider.adapters.pulumi.stack import PulumiStack
from nodeclass_provider.adapters.pulumi.stack_config import StackConfig
from nodeclass_provider.commands import cluster_link
from nodeclass_provider.commands.main import main
from nodeclass_provider.manifest.hashed import METADATA_DEFAULTS
from nodeclass_sandbox.cluster.running import resolve_images
from tests.commands.test_adopt_fleet import files_of
from tests.support.karpenter_objects import MemoryCluster, machine, node_class, pool
from tests.support.project import FROM_CONFIG, NETWORK, selecting, stack_config

LATEST = selecting("al2023@latest")
FLEET = """format: 1
environments: {staging: {pulumi: .}, prod: {pulumi: .}}
waves: [{environments: staging}, {environments: prod}]
"""
TIME = re.compile(r"\d{4}-\d\d-\d\dT[\d:.]+(Z|\+00:00)|(?<=Seconds\": )[\d.]+")


@pytest.fixture
def both_ways(project, tmp_path):
    """Gives the results of some work with the program, and then without it."""
    mark = tmp_path / "the program ran"
    project.write("__main__.py", f"open({str(mark)!r}, 'w').close()\n{FROM_CONFIG}")

    def switch(value):
        for file in project.path.glob("Pulumi.*.yaml"):
            file.write_text(re.sub(r"(configOnly:) \S+", rf"\1 {value}", file.read_text()))

    def run(work):
        switch("false")
        with_program = work()
        mark.unlink(missing_ok=True)
        switch("true")
        without = work()
        assert not mark.exists()
        return with_program, without

    return run


def described(project):
    async def read():
        async with open_session("test") as session:
            return (await PulumiStack(session, Project.find(project.path), "prod").read("files")).declared

    with patch.dict(os.environ, project.env, clear=True):
        return asyncio.run(read())


def test_config_describes_good_and_bad_classes_as_the_program_does(project, sandbox, both_ways):
    sandbox.add_image("golden-al2023-1.33-1")
    source = {"apiVersion": "karpenter.k8s.aws/v1", "kind": "EC2NodeClass", "metadata": {"name": "dumped"}}
    project.write("classes/dumped.yaml", json.dumps(source | {"spec": NETWORK | LATEST["spec"]}))
    project.write("boot.sh", "#!/bin/sh\necho up\n")
    classes = {
        "keyed": LATEST | {"keyName": "ops", "userDataFile": "boot.sh", "metadata": {"name": "other"}},
        "dumped": {"fromFile": "classes/dumped.yaml"},
        "searched": selecting({"name": "golden-*", "owner": "self"}, family="AL2023"),
        "warned": selecting("bottlerocket@latest", spec={"somethingNew": 1}),
        "misspelt": LATEST | {"keyNam": "ops", "exclud": []},
        "no-key": LATEST | {"keyName": "absent"},
        "account": selecting({"name": "golden-*", "owner": "ACCOUNT"}, family="AL2023"),
        "secret": LATEST,
    }
    project.configure("prod", classes, configOnly=True)
    project.pulumi("config set", "prod", "--secret", "--path", "nodeclass:classes.secret.spec.tags.team", "hunter2")
    project.write("Pulumi.prod.yaml", project.read("Pulumi.prod.yaml").replace("ACCOUNT", "012345670123"))
    project.git("init")
    project.commit()

    for shared in ({}, {"nodeclass:allowPlaintextSecrets": True, "nodeclass:deployBranch": "main"}):
        project.write("Pulumi.yaml", f"name: nodes\nruntime: python\nconfig: {json.dumps(shared)}\n")
        with_program, without = both_ways(lambda: described(project))
        failed = {name for name, found in without.classes.items() if found.problems}
        assert failed == {"misspelt", "no-key", "account"} | (set() if shared else {"secret"})
        assert bool(without.files["manifests/prod/other.yaml"].facts) == bool(shared)
        for name in classes:
            assert without.classes[name] == with_program.classes[name], name
        assert without == with_program

    project.configure("prod", {"dumped": classes["dumped"]}, configOnly=True, manifestDir="classes")
    for found in both_ways(lambda: described(project)):
        assert (found.is_complete, len(found.problems)) == (False, 1)
        assert [problem.code for problem in found.classes["dumped"].problems] == ["source-is-output"]


@pytest.fixture
def same_result(project, sandbox, both_ways, monkeypatch):
    """Checks that a command prints and writes the same both ways, and then takes back what it wrote."""
    spec = NETWORK | {"amiSelectorTerms": [{"alias": "al2023@latest"}], "metadataOptions": METADATA_DEFAULTS}
    amis = resolve_images(sandbox, spec["amiSelectorTerms"])
    objects = []
    for number, name in enumerate(("general", "by-hand")):
        live = node_class(name=name, amis=amis) | {"spec": spec}
        objects += [live, pool(name=name, class_name=name), machine(number, amis[0]["id"], class_name=name)]
    monkeypatch.setattr(cluster_link, "KubernetesCluster", lambda *_: nullcontext(MemoryCluster(objects)))
    monkeypatch.chdir(project.path)

    def files():
        return {path: path.read_text() for path in files_of(project)}

    def run(command):
        before = files()
        result = CliRunner(env=project.env).invoke(main, [*command.split(), "--format=json"], catch_exceptions=False)
        after, written = files(), {}
        for path in before.keys() | after.keys():
            if before.get(path) != after.get(path):
                written[path] = re.sub(r"configOnly: \S+", "", TIME.sub("TIME", after.get(path, "deleted")))
                path.write_text(before[path]) if path in before else path.unlink()
        return result.exit_code, TIME.sub("TIME", result.stdout), TIME.sub("TIME", result.stderr), written

    def check(command, code=0, *, writes=False, shows="general"):
        with_program, without = both_ways(lambda: run(command))
        assert without == with_program, command
        assert (without[0], shows in without[1], bool(without[3])) == (code, True, writes), (command, without)

    return check


def test_each_command_gives_the_same_result(project, sandbox, same_result):
    *_, older, old = sandbox.releases("al2023")
    for stack in ("staging", "prod"):
        project.configure(stack, {"general": LATEST | {"keyName": "ops"}, "gone": LATEST}, configOnly=True)
    project.write("nodeclass.yaml", FLEET)
    project.nodeclass("pin", "--stack", "prod", "--release", older)
    project.up("prod")
    project.nodeclass("pin", "--stack", "prod", "--render")
    project.up("prod")
    new = sandbox.publish_release("al2023")
    project.up("staging")
    project.configure("prod", {"general": LATEST | {"identityLabels": True}, "new": LATEST}, configOnly=True)

    same_result("review --stack prod --context prod")
    same_result("render --stack prod --check", 3)
    same_result("render --stack prod", writes=True)
    same_result("pin --stack prod --render", writes=True)
    same_result("unpin --stack prod general", writes=True)
    same_result("promote general --from staging --to prod --render", writes=True)
    same_result("promote --waves", writes=True)
    same_result("rollback general --stack prod --render", writes=True)
    same_result(f"block {old} --reason broken --render", 1, writes=True)  # It cannot render `gone`.
    same_result("rollout --stack prod --context prod")
    for form in ("", "--history", "--package kernel", f"--advisory CVE-2099-{new[1:]}"):
        same_result(f"status --stack prod {form}")


def test_adopt_gives_the_same_result(project, same_result):
    project.configure("prod", {"other": LATEST}, configOnly=True, deployBranch="main")
    project.git("init")
    project.nodeclass("render")
    project.commit()
    same_result("adopt --stack prod --context prod", writes=True, shows="manifests/prod/by-hand.yaml")


def test_with_a_deploy_branch_no_command_runs_pulumi(project, tmp_path):
    project.configure("prod", {"general": LATEST}, configOnly=True, deployBranch="main")
    project.git("init")
    project.commit()
    (folder := tmp_path / "bin").mkdir()
    (folder / "pulumi").write_text(f'#!/bin/sh\necho "$@" >>"{folder}/calls"\nexit 1\n')
    (folder / "pulumi").chmod(0o755)
    project.env["PATH"] = f"{folder}{os.pathsep}{project.env['PATH']}"

    project.nodeclass("pin", "--stack", "prod", "--render")
    project.commit()
    for command in ("review", "render --check", "status"):
        project.nodeclass(*command.split(), "--stack", "prod")
    assert "general" in project.nodeclass("status").stdout
    assert project.image_ids("prod", "general")
    assert not (folder / "calls").exists(), (folder / "calls").read_text()


@pytest.mark.parametrize(
    ("program", "named"),
    [
        ("from_config(); NodeClass('b', spec={})", "b: chooses images in code"),
        ("AmiSelection('b', ami_selector_terms=[{'alias': 'al2023@latest'}])", "b: chooses images in code"),
        ("from_config(); ManifestFile('b', path='b.yaml', manifest='')", "b: is a ManifestFile in code"),
        ("from_config(pulumi.ResourceOptions(retain_on_delete=True))", "opts.retain_on_delete"),
        ("from_config(pulumi.ResourceOptions(transformations=[lambda _: None]))", "opts.transformations"),
        ("from_config(pulumi.ResourceOptions(parent=pulumi.ComponentResource('a:b:C', 'c')))", "opts.parent"),
    ],
)
def test_the_program_refuses_what_config_does_not_show(mocked, program, named):
    error = mocked(program, stack_config("prod", {"a": LATEST}, configOnly=True)).error
    assert named in error
    assert "[config-only]" in error


def test_the_program_takes_options_that_change_no_class(mocked):
    program = "from_config(pulumi.ResourceOptions(protect=True, depends_on=[pulumi.ComponentResource('a:b:C', 'c')]))"
    result = mocked(program, stack_config("prod", {"a": LATEST}, configOnly=True))
    assert not result.error
    assert "ami-" in result.one("pulumi-python:dynamic/nodeclass:ManifestFile").inputs["content"]


@pytest.mark.parametrize(
    ("more", "needs_no_preview", "needs_no_pulumi"),
    [
        ("  a:b: {size: 20, ratio: 1.5, version: '1.30', day: '2026-01-02', disk: 20Gi}", True, True),
        ("  a:b: {owner: 012345670123}", True, False),
        ("  a:b:\n    - 2026-01-02 # a day", True, False),
        ("  a:b: [2026-01-02T10:00:00Z]", True, False),
        ("  a:b: 1.30", True, False),
        ("environment: [aws]", False, False),
    ],
)
def test_pulumi_is_asked_where_the_file_does_not_tell_all(tmp_path, more, needs_no_preview, needs_no_pulumi):
    (tmp_path / "Pulumi.yaml").write_text("name: nodes\n")
    (tmp_path / "Pulumi.prod.yaml").write_text(f"config:\n  nodeclass:configOnly: true\n{more}\n")
    config = StackConfig(project := Project.find(tmp_path), "prod", None, None)
    assert (is_config_only(config), files_are_enough(project, config)) == (needs_no_preview, needs_no_pulumi)
