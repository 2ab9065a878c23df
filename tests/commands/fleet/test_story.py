"""The example fleet on the real engine: a release goes through its waves, and one block takes it back."""

import os
import shutil
import signal
import subprocess
import time

import psutil
import yaml

from tests.support import fork_server
from tests.support.project import ROOT

OLD = "v20260714"
REASON = 'Pods lose "DNS" | again\n$(reboot) <b>'
STACKS = {
    "staging": ("platform", "staging", "us-west-2"),
    "canary": ("platform", "canary", "us-west-2"),
    "pay-use1": ("payments", "prod-use1", "us-east-1"),
    "pay-euw1": ("payments", "prod-euw1", "eu-west-1"),
}


class Fleet:
    def __init__(self, project, sandbox):
        self.project, self.sandbox = project, sandbox

    def up(self, *names, **options):
        return [self.project.up(STACKS[name][1], "--cwd", STACKS[name][0], **options) for name in names][-1]

    def json(self, *arguments, **options):
        return self.project.nodeclass(*arguments, "--format", "json", **options).json

    def edit(self, name, old, new):
        assert old in self.project.read(name)
        self.project.write(name, self.project.read(name).replace(old, new))

    def files(self):
        return {file: file.read_bytes() for file in self.project.path.rglob("*.yaml")}

    def delivered(self):
        """The release of each manifest, told by the id that it has in its region."""
        found = []
        for folder, stack, region in STACKS.values():
            manifest = yaml.safe_load(self.project.read(f"{folder}/manifests/{stack}/general.yaml"))
            releases = self.sandbox.releases("al2023", region)
            ids = {self.sandbox.release_image("al2023", each, region=region): each for each in releases}
            found.append(ids[manifest["spec"]["amiSelectorTerms"][0]["id"]])
        return found

    def waves(self, **options):
        found = self.json("promote", "--waves", **options)
        return found["environments"], [wave["state"] for wave in found["waves"]]

    def kill_a_block_midway(self, release, stack):
        """Once another environment is mended, and while Pulumi is still asked for this one."""
        real, project = shutil.which("pulumi", path=self.project.env["PATH"]), self.project
        project.write("../bin/pulumi", f'#!/bin/sh\ncase "$*" in *={stack}*) exec sleep 300;; esac\nexec {real} "$@"\n')
        (project.path / "../bin/pulumi").chmod(0o755)
        env = project.env | {"PATH": f"{project.path.parent / 'bin'}{os.pathsep}{project.env['PATH']}"}
        env.pop(fork_server.VARIABLE, None)  # The command's children must be found under its own process.
        with psutil.Popen(
            ["nodeclass", "block", release, "--reason", REASON], cwd=project.path, env=env, stderr=subprocess.DEVNULL
        ) as run:
            while release in project.read("platform/Pulumi.canary.yaml"):
                assert run.poll() is None
                time.sleep(0.01)
            run.suspend()
            children = run.children(recursive=True)
            run.kill()
            psutil.wait_procs(children, timeout=0)
            for child in filter(psutil.Process.is_running, children):
                child.kill()
        assert run.returncode == -signal.SIGKILL


def test_a_release_goes_through_the_waves_and_one_block_takes_it_back(project, sandbox):
    fleet, (*_, before, new) = Fleet(project, sandbox), sandbox.releases("al2023")
    (project.path / "Pulumi.yaml").unlink()
    project.copy_from(ROOT / "examples/fleet")
    for folder, stack, _ in STACKS.values():
        project.run("pulumi", "stack", "init", stack, "--cwd", folder)
    fleet.up(*STACKS)
    assert fleet.delivered() == [new, OLD, OLD, OLD]

    files = fleet.files()
    (wait,) = fleet.json("promote", "--waves")["waves"][0]["waits"]
    assert (wait["environment"], wait["findings"][0]["code"]) == ("canary", "not-soaked")
    assert wait["until"]
    assert fleet.files() == files

    fleet.edit("nodeclass.yaml", "soak: 2d", "soak: 0s")
    fleet.edit("nodeclass.yaml", "soak: 3d", "soak: 0s")
    assert fleet.waves() == (["canary"], ["due", "current"])
    assert fleet.waves() == ([], ["current", "current"]), "a pin that is not deployed proves nothing"
    fleet.up("canary")
    assert fleet.waves() == (["pay-use1", "pay-euw1"], ["current", "due"])
    fleet.up("pay-use1", "pay-euw1")
    assert fleet.delivered() == [new] * 4

    # A bad night: both programs are broken, an entry leads nowhere, and the first try is killed.
    programs = {name: project.read(name) for name in ("platform/__main__.py", "payments/__main__.py")}
    for name in programs:
        project.write(name, "raise SystemExit(1)\n")
    fleet.edit("nodeclass.yaml", "environments:\n", "environments:\n  lost: {pulumi: nowhere}\n")
    fleet.kill_a_block_midway(new, "prod-euw1")
    assert new in project.read("payments/Pulumi.prod-euw1.yaml")
    blocked = fleet.json("block", new, "--reason", REASON, code=1)
    assert (blocked["added"], blocked["environments"], blocked["failed"]) == (False, list(STACKS), ["lost"])
    assert yaml.safe_load(project.read("nodeclass.yaml"))["blocked"] == [{"release": new, "reason": REASON}]

    exposed = fleet.json("status", "--package", "runc>=1.3", code=1)
    assert [each["stack"] for each in exposed["classes"]] == list(STACKS)
    fleet.edit("nodeclass.yaml", "  lost: {pulumi: nowhere}\n", "")
    assert project.nodeclass("status", "--fail-on", "blocked", code=3).stdout.count("BLOCKED") == 4

    for name, text in programs.items():
        project.write(name, text)
    files = fleet.files()
    assert project.nodeclass("promote", "--from", "staging", "--to", "canary", "--force", code=1).codes == {"blocked"}
    assert project.nodeclass("pin", "--env", "pay-use1", "--release", new, "--force", code=1).codes == {"blocked"}
    assert fleet.waves()[0] == []
    assert fleet.files() == files

    for each in blocked["matrix"]:
        project.run("sh", "-c", f"{each['command']} --yes --skip-preview")
    assert fleet.delivered() == [before, OLD, OLD, OLD]
    status = fleet.json("status", "--history", "--fail-on", "blocked")
    assert [turn["images"]["release"] for turn in status["stacks"][3]["classes"][0]["history"]] == [OLD, new, OLD]
    assert status["matrix"] == []

    fleet.edit("platform/Pulumi.staging.yaml", "al2023@latest", f"al2023@{new}")
    assert "blocked" in fleet.up("staging", fails=True).codes
    fleet.edit("platform/Pulumi.staging.yaml", f"al2023@{new}", "al2023@latest")

    sandbox.withdraw_release(before)
    (wait,) = fleet.json("promote", "--waves", "--wave", "2")["waves"][0]["waits"]
    assert wait["findings"][0]["code"] == "withdrawn-release"

    project.nodeclass("unblock", new)
    available = [each["classes"][0]["available"]["release"] for each in fleet.json("status")["stacks"]]
    assert available == [new] * 4, "no class's record has kept the block"
