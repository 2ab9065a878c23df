"""Under a deploy branch, an incident needs git and nothing else: real engine to set up, real git throughout."""

import os
import shutil
import sys
from pathlib import Path

import pytest

from tests.docs.guide import steps_of
from tests.support.project import FROM_CONFIG, ROOT, selecting

FLEET = "format: 1\nenvironments:\n  prod: {pulumi: ., stack: prod}\n"
OWNER = "manifests/prod/.coded.yaml.owner"
BROKEN = "import nothing_here\n"


def program(family):
    spec = {"amiSelectorTerms": [{"alias": f"{family}@latest"}]}
    return f"{FROM_CONFIG}from pulumi_nodeclass import NodeClass\nNodeClass('coded', spec={spec})\n"


def files(project):
    return {file.name: file.read_text() for file in (project.path / "manifests/prod").iterdir()}


def publish(project):
    project.commit()
    project.git("push", "--set-upstream", "origin", "main")
    return project.git("rev-parse", "HEAD")[:12]


def pin(project, release, *names):
    project.nodeclass("pin", "-s", "prod", *names, "--release", release, "--render")
    return publish(project)


def runs(project):
    return {
        name: project.manifest("prod", name)["metadata"]["annotations"]["pulumi-nodeclass/release"]
        for name in ("coded", "general")
    }


@pytest.fixture
def first(project, sandbox, tmp_path):
    """Return the release of the first pin, which is made before main has a commit."""
    project.configure("prod", {"general": selecting("al2023@latest")}, deployBranch="main")
    project.write("__main__.py", program("al2023"))
    project.write("nodeclass.yaml", FLEET)
    project.write(".gitignore", "__pycache__\n")
    project.git("init")
    project.git("init", "--bare", origin := str(tmp_path / "origin"))
    project.git("remote", "add", "origin", origin)
    pin(project, release := sandbox.releases("al2023")[-2])
    return release


def test_the_incident_card_works_with_the_program_broken_and_the_backend_gone(project, sandbox, first, tmp_path):
    bad = sandbox.releases("al2023")[-1]
    project.git("clone", str(tmp_path / "origin"), stale := str(tmp_path / "stale"))
    commit = pin(project, bad)
    project.write("__main__.py", BROKEN)
    publish(project)
    gone = {"PULUMI_BACKEND_URL": f"file://{tmp_path}/gone"}
    no_aws = gone | {"AWS_ACCESS_KEY_ID": "", "AWS_SECRET_ACCESS_KEY": ""}
    block = ("block", bad, "--reason", "bad", "--render")

    assert "Did you mean 'prod'?" in project.nodeclass("rollback", "-s", "prdo", code=1, env=gone).stderr

    # A clone from before the bad release learns of it, and says that it must be brought up to date.
    assert "No environment runs" in project.nodeclass(*block, "-C", stale, "--no-fetch", "--dry-run", env=gone).stdout
    behind = project.nodeclass(*block, "-C", stale, code=1, env=gone)
    assert ("file-diverged" in behind.codes, commit in behind.stderr) == (True, True)

    # A shallow clone knows what each class ran before, but not which of them changed last.
    project.git("clone", "--depth", "1", f"file://{tmp_path}/origin", shallow := str(tmp_path / "shallow"))
    rollback = ("rollback", "-s", "prod", "--render", "-C", shallow)
    assert "Name the classes" in project.nodeclass(*rollback, code=1, env=gone).stderr
    assert first in project.nodeclass(*rollback, "coded", env=gone).stdout

    stopped = project.nodeclass(*block, code=1, env=no_aws)
    assert ("--allow images-unchecked" in stopped.stderr, set(runs(project).values())) == (True, {bad})
    sandbox.calls.clear()
    assert "images-unchecked" in project.nodeclass(*block, "--allow", "images-unchecked", env=no_aws).codes
    assert (set(runs(project).values()), list(sandbox.calls)) == ({first}, [])
    unchecked = files(project), project.pins("prod")
    project.git("reset", "--hard")

    runbook = steps_of((ROOT / "docs/runbooks/bad-release.md").read_text())
    card = "\n".join(step.line for step in runbook if "rollout" not in step.line)  # No cluster is linked here.
    assert len(card.splitlines()) <= 8
    project.git("config", "user.name", "test")
    project.git("config", "user.email", "test@invalid")
    ran = project.run("bash", "-e", "-c", card.replace("v20261101", bad), env=gone)
    assert f"Read origin/main at {project.git('rev-parse', 'HEAD')[:12]}" in ran.stdout
    assert project.git("status", "--short", "--branch") == "## main...origin/main"
    assert (files(project), project.pins("prod")) == unchecked
    assert "rolledBack: true" in project.read(OWNER)

    project.write("__main__.py", program("al2023"))
    project.nodeclass("render", "--check")


def test_what_is_merged_counts_whatever_state_says(project, sandbox, first, tmp_path):
    *_, older, newer = sandbox.releases("bottlerocket")
    project.write("__main__.py", program("al2023"))
    project.nodeclass("pin", "-s", "prod", "--release", sandbox.releases("al2023")[-1], "--render")
    rendered = files(project)
    project.git("restore", "manifests")
    project.up("prod")
    assert files(project) == rendered
    publish(project)

    project.write("__main__.py", program("bottlerocket"))
    commit = pin(project, older, "coded")
    crossing = project.nodeclass("rollback", "-s", "prod", "--render", code=1)
    assert (f"git revert --mainline 1 {commit}" in crossing.stderr, "waive" in crossing.stderr) == (True, False)
    pin(project, newer, "coded")
    status = project.nodeclass("status", "-s", "prod", "--format", "json").json
    coded = status["stacks"][0]["classes"][0]
    assert (coded["name"], coded["deployed"]["release"], coded["available"]["release"]) == ("coded", newer, newer)
    assert status["deployBranches"][0]["commit"] == project.git("rev-parse", "HEAD")

    # A fetch that fails stops nothing, and fails the command.
    shutil.move(tmp_path / "origin", tmp_path / "away")
    unfetched = project.nodeclass("rollback", "-s", "prod", "--render", code=1)
    assert ("git-failed" in unfetched.codes, " ago" in unfetched.stderr, runs(project)["coded"]) == (True, True, older)
    shutil.move(tmp_path / "away", tmp_path / "origin")
    pins = project.pins("prod")
    project.git("reset", "--hard")

    # An owner file of 0.2.0 does not describe the class, and the manifest stands in for it.
    project.write(OWNER, project.read(OWNER).splitlines()[0].replace("owner/3", "owner/1") + "\n")
    project.write("__main__.py", BROKEN)
    publish(project)
    project.nodeclass("rollback", "-s", "prod", "--render", env={"PULUMI_BACKEND_URL": f"file://{tmp_path}/gone"})
    assert (runs(project)["coded"], project.pins("prod")) == (older, pins)


def test_config_only_needs_no_pulumi_and_writes_what_the_program_would(project, sandbox):
    *_, older, newer = sandbox.releases("al2023")
    project.configure("prod", {"general": selecting("al2023@latest")}, deployBranch="main", configOnly=True)
    project.git("init")
    no_pulumi = {"PATH": os.pathsep.join([str(Path(sys.executable).parent), os.defpath])}
    for release in (older, newer):
        project.commit()
        assert not project.nodeclass("pin", "-s", "prod", "--release", release, "--render", env=no_pulumi).codes
    rendered = files(project)
    project.git("restore", "manifests")
    project.nodeclass("render", "-s", "prod", env=no_pulumi)
    assert files(project) == rendered
    project.git("restore", "manifests")
    project.up("prod")
    assert files(project) == rendered
