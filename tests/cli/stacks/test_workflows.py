"""The GitHub workflows: actionlint reads them, and bash runs their scripts with a stand-in for `gh`."""

import subprocess

import pytest
import yaml

from tests.support.project import ROOT

WORKFLOWS = ROOT / "examples/github-actions"


@pytest.fixture
def run_step(repository, tmp_path):
    """Gives the calls made to `gh`, whose look-ups answer `existing`."""
    (fakes := tmp_path / "bin").mkdir()
    (fakes / "gh").write_text(
        '#!/bin/sh\necho "$@" >> "$RUNNER_TEMP/calls"\ncase "$*" in *--jq*) echo "$EXISTING";; esac\n'
    )
    (fakes / "gh").chmod(0o755)

    def run(workflow, name, cwd, existing="", edit=str, **variables):
        (job,) = yaml.safe_load((WORKFLOWS / workflow).read_text())["jobs"].values()
        (script,) = [step["run"] for step in job["steps"] if step.get("name") == name]
        (calls := tmp_path / "calls").write_text("")
        env = repository.env | {"RUNNER_TEMP": str(tmp_path), "EXISTING": existing, "GITHUB_REPOSITORY": "o/r"}
        env["PATH"] = f"{fakes}:{env['PATH']}"
        subprocess.run(["bash", "-e", "-c", edit(script)], cwd=cwd, env=env | variables, check=True)
        return calls.read_text().splitlines()

    return run


def test_actionlint_is_clean(tool):
    command = [tool("actionlint") / "actionlint", "-shellcheck", tool("shellcheck") / "shellcheck"]
    done = subprocess.run(
        [*command, WORKFLOWS / "review.yml", WORKFLOWS / "promote.yml"], capture_output=True, text=True
    )
    assert done.returncode == 0, done.stdout + done.stderr


def test_the_review_is_posted_once_and_then_edited(run_step, repository, tmp_path):
    base = repository.git("rev-parse", "HEAD")
    repository.edit("ami-04b5e8d5b3760b685", "ami-0123456789abcdef0")
    (repository.path / "__main__.py").write_text("# the pull request's code")
    repository.commit()
    repository.git("update-ref", "refs/pull/7/head", "HEAD")
    repository.git("reset", "--hard", base)
    repository.git("clone", ".", tmp_path / "runner")
    run_step("review.yml", "Compare the pins", tmp_path / "runner", BASE=base, NUMBER="7")
    assert not (tmp_path / "runner/__main__.py").exists()
    comment = (tmp_path / "review.md").read_text()
    assert comment.startswith("<!-- nodeclass-review -->\n")
    assert "ami-0123456789abcdef0" in comment

    assert "POST repos/o/r/issues/7/comments" in run_step("review.yml", "Write the comment", tmp_path, NUMBER="7")[-1]
    edited = run_step("review.yml", "Write the comment", tmp_path, existing="11\n12", NUMBER="7")
    assert "PATCH repos/o/r/issues/comments/11 " in edited[-1]


@pytest.mark.parametrize(("existing", "call"), [("", "pr create --head promote"), ("5", "pr edit 5")])
def test_a_promotion_opens_or_updates_one_pull_request(run_step, repository, tmp_path, existing, call):
    repository.git("init", "--bare", tmp_path / "origin")
    repository.git("remote", "add", "origin", tmp_path / "origin")

    def run():
        # This repository has no deployed stack to preview.
        def from_git(script):
            return script.replace("review --stack prod", "review --base HEAD")

        return run_step(
            "promote.yml", "Open or update the pull request", repository.path, existing, from_git, BRANCH="promote"
        )

    assert run() == []
    repository.edit("ami-04b5e8d5b3760b685", "ami-0123456789abcdef0")
    assert run()[-1].startswith(call)
    assert "ami-0123456789abcdef0" in repository.git("show", "origin/promote:Pulumi.prod.yaml")
