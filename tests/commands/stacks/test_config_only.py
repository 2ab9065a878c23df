"""Under `nodeclass:configOnly`, commands run no program and give what they would with one."""

import asyncio
import json
import os
import re
from unittest.mock import patch

import pytest

from nodeclass_provider.adapters.pulumi.config_program import files_are_enough, is_config_only
from nodeclass_provider.adapters.pulumi.project import Project
from nodeclass_provider.adapters.pulumi.session import open_session
from nodeclass_provider.adapters.pulumi.stack import PulumiStack
from nodeclass_provider.adapters.pulumi.stack_config import StackConfig
from tests.support.project import FROM_CONFIG, NETWORK, selecting, stack_config

LATEST = selecting("al2023@latest")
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


def test_each_command_gives_the_same_result(project, sandbox, both_ways):
    *_, older, old = sandbox.releases("al2023")
    for stack in ("staging", "prod"):
        project.configure(stack, {"general": LATEST | {"keyName": "ops"}, "gone": LATEST}, configOnly=True)
    project.write("nodeclass.yaml", "format: 1\nenvironments:\n  staging: {pulumi: .}\n  prod: {pulumi: .}\n")
    project.nodeclass("pin", "--stack", "prod", "--release", older)
    project.up("prod")
    project.nodeclass("pin", "--stack", "prod", "--render")
    project.up("prod")
    sandbox.publish_release("al2023")
    project.up("staging")
    project.configure("prod", {"general": LATEST | {"identityLabels": True}, "new": LATEST}, configOnly=True)

    commands = {
        "review --stack prod": 0,
        "render --stack prod --check": 3,
        "pin --stack prod --render --dry-run": 0,
        "promote general --from staging --to prod --render --dry-run": 0,
        "rollback general --stack prod --render --dry-run": 0,
        f"block {old} --reason broken --render --dry-run": None,
        "status --stack prod": 0,
    }
    for command, code in commands.items():
        runs = both_ways(lambda: project.nodeclass(*command.split(), "--format", "json", code=code))  # noqa: B023
        with_program, without = ((ran.code, TIME.sub("TIME", ran.text)) for ran in runs)
        assert "general" in runs[1].stdout
        assert without == with_program, command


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
