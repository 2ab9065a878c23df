"""The GitHub workflows: actionlint reads them, and bash runs their scripts with a stand-in for `gh`."""

import json
import subprocess
from datetime import UTC, datetime, timedelta

import pytest
import yaml

from tests.support.project import ROOT, selecting

WORKFLOWS = ROOT / "examples/github-actions"


@pytest.fixture
def run_step(repository, tmp_path):
    """Gives the calls made to `gh`, whose look-ups answer `existing`."""
    (fakes := tmp_path / "bin").mkdir()
    (fakes / "gh").write_text(
        '#!/bin/sh\necho "$@" >> "$RUNNER_TEMP/calls"\ncase "$*" in *--jq*) echo "$EXISTING";; esac\n'
    )
    (fakes / "gh").chmod(0o755)

    def run(workflow, name, cwd, existing="", env=repository.env, **variables):
        jobs = yaml.safe_load((WORKFLOWS / workflow).read_text())["jobs"].values()
        (step,) = [step for job in jobs for step in job["steps"] if step.get("name") == name]
        script = step["run"]
        variables = {key: value for key, value in step.get("env", {}).items() if "${{" not in value} | variables
        (calls := tmp_path / "calls").write_text("")
        env = env | {"RUNNER_TEMP": str(tmp_path), "EXISTING": existing, "GITHUB_REPOSITORY": "o/r"}
        env["PATH"] = f"{fakes}:{env['PATH']}"
        subprocess.run(["bash", "-e", "-c", script], cwd=cwd, env=env | variables, check=True)
        return calls.read_text().splitlines()

    return run


def test_actionlint_is_clean(tool):
    command = [tool("actionlint") / "actionlint", "-shellcheck", tool("shellcheck") / "shellcheck"]
    done = subprocess.run([*command, *WORKFLOWS.glob("*.yml")], capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


def test_the_review_is_posted_once_and_then_edited(run_step, repository, tmp_path):
    base = repository.git("rev-parse", "HEAD")
    repository.edit("ami-04b5e8d5b3760b685", "ami-0123456789abcdef0")
    (repository.path / "__main__.py").write_text("# the pull request's code")
    repository.commit()
    repository.git("update-ref", "refs/pull/7/head", "HEAD")
    repository.git("reset", "--hard", base)
    repository.git("clone", ".", tmp_path / "runner")
    run_step("review.yml", "Compare the files", tmp_path / "runner", BASE=base, NUMBER="7")
    assert not (tmp_path / "runner/__main__.py").exists()
    comment = (tmp_path / "review.md").read_text()
    assert comment.startswith("<!-- nodeclass-review -->\n")
    assert "ami-0123456789abcdef0" in comment

    assert "POST repos/o/r/issues/7/comments" in run_step("review.yml", "Write the comment", tmp_path, NUMBER="7")[-1]
    edited = run_step("review.yml", "Write the comment", tmp_path, existing="11\n12", NUMBER="7")
    assert "PATCH repos/o/r/issues/comments/11 " in edited[-1]


def test_a_promotion_opens_one_pull_request_with_pins_manifests_and_review(run_step, project, sandbox, tmp_path):
    *_, old, new = sandbox.releases("al2023")
    for stack in ("staging", "prod"):
        project.configure(stack, {"general": selecting("al2023@latest")}, deployBranch="main")
    project.write(".gitignore", "__pycache__\n")
    project.git("init")
    project.commit()
    project.nodeclass("pin", "-s", "prod", "-s", "staging", "--release", old, "--render")
    project.git("init", "--bare", origin := str(tmp_path / "origin"))
    project.git("remote", "add", "origin", origin)

    def merge(days_ago):
        project.env["GIT_COMMITTER_DATE"] = (datetime.now(UTC) - timedelta(days=days_ago)).isoformat(timespec="seconds")
        project.commit()
        project.git("push", "origin", "main")
        del project.env["GIT_COMMITTER_DATE"]

    def step(workflow, name, **options):
        return run_step(workflow, name, project.path, env=project.env, BRANCH="promote", **options)

    merge(days_ago=9)
    assert step("promote.yml", "Open or update the pull request") == []
    project.nodeclass("pin", "-s", "staging", "--release", new)
    with pytest.raises(subprocess.CalledProcessError):
        step("check.yml", "Check the manifests")
    project.nodeclass("render", "-s", "staging")
    merge(days_ago=4)
    assert "last fetched 4d ago" in project.nodeclass("status", "-s", "staging").stderr
    project.git("fetch")  # as the workflow's checkout does

    step("promote.yml", "Promote what has soaked")
    assert step("promote.yml", "Open or update the pull request")[-1].startswith("pr create --head promote")
    changed = project.git("diff", "--name-only", "origin/main", "origin/promote").split()
    assert changed == ["Pulumi.prod.yaml", "manifests/prod/.general.yaml.owner", "manifests/prod/general.yaml"]
    assert f"| upgrade, {old} to {new} | general | staging | 4d |" in (tmp_path / "review.md").read_text()
    step("check.yml", "Check the manifests")

    project.git("switch", "main")
    project.git("cherry-pick", "--no-commit", "promote")
    project.git("branch", "--delete", "--force", "promote")
    assert step("promote.yml", "Open or update the pull request", existing="5")[-1].startswith("pr edit 5")


def test_a_wave_gets_one_pull_request_and_its_merge_is_deployed(run_step, project, sandbox, tmp_path):
    project.copy_from(ROOT / "examples/fleet")
    project.write(
        "nodeclass.yaml",
        "format: 1\n"
        "environments: {staging: {pulumi: platform}, canary: {pulumi: platform}, prod-use1: {pulumi: payments}}\n"
        "waves: [{environments: staging}, {environments: canary}, {environments: prod-use1, hold: Not today}]\n",
    )
    for folder, stack in (("platform", "staging"), ("platform", "canary"), ("payments", "prod-use1")):
        project.run("pulumi", "stack", "init", stack, "--cwd", folder)
    project.up("staging", "--cwd", "platform")
    project.write(".gitignore", "__pycache__\n")
    project.git("init")
    project.commit()
    project.git("init", "--bare", origin := str(tmp_path / "origin"))
    project.git("remote", "add", "origin", origin)
    project.git("push", "origin", "main")
    new = sandbox.releases("al2023")[-1]

    def step(name, **options):
        project.git("switch", "main")
        return run_step("fleet.yml", name, project.path, env=project.env, **options)

    def pull_requests(existing=""):
        calls = step("Open a pull request for each wave that is due", existing=existing)
        return [" ".join(call.split()[:4]) for call in calls if not call.startswith("pr list")]

    def to_deploy():
        (output := tmp_path / "output").write_text("")
        step("List the environments to deploy", GITHUB_OUTPUT=str(output))
        matrix = json.loads(output.read_text().removeprefix("matrix=").strip() or "[]")
        return {each["environment"]: each["command"] for each in matrix}

    assert pull_requests() == ["pr create --head nodeclass-wave-2"]
    assert project.git("diff", "--name-only", "main", "origin/nodeclass-wave-2").split() == [
        "platform/Pulumi.canary.yaml",
        "platform/manifests/canary/.general.yaml.owner",
        "platform/manifests/canary/general.yaml",
    ]
    review = (tmp_path / "review-2.md").read_text()
    assert f"| new class, {new} | general |" in review
    assert "No node will be replaced" not in review, "the manifest that was just rendered is no evidence"
    # The stand-in has a pull request for each wave, and the third is not due.
    assert pull_requests(existing="5") == ["pr close 5 --delete-branch"]

    project.git("switch", "main")
    project.git("merge", "origin/nodeclass-wave-2")
    step("Deploy", COMMAND=to_deploy()["canary"])
    assert list(to_deploy()) == ["prod-use1"], "it has a pin that was never deployed"
    staging, canary, _ = json.loads((tmp_path / "status.json").read_text())["stacks"]
    assert [each["classes"][0]["deployed"]["release"] for each in (staging, canary)] == [new, new]
