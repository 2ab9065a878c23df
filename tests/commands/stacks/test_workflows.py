"""The CI examples: actionlint reads the workflows, and bash runs every script with stand-ins for GitHub and GitLab."""

import json
import shutil
import subprocess
import threading
from datetime import UTC, datetime, timedelta
from http.server import BaseHTTPRequestHandler, HTTPServer
from urllib.parse import parse_qs

import pytest
import yaml

from tests.support.project import ROOT, selecting
from tests.terraform.module import at_home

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
        step = next(step for job in jobs for step in job["steps"] if step.get("name") == name)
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


@pytest.fixture
def proposal(repository):
    """A branch that moves a pin of a project in a subfolder, while main has gone on."""
    (folder := repository.path / "nodes").mkdir()
    for path in (*repository.path.glob("Pulumi.*"), repository.path / "userdata"):
        path.rename(folder / path.name)
    repository.commit()
    repository.git("switch", "--create", "proposal")
    repository.edit("ami-04b5e8d5b3760b685", "ami-0123456789abcdef0", "nodes/Pulumi.prod.yaml")
    repository.commit()
    repository.git("switch", "main")
    (repository.path / "nodeclass.yaml").write_text("format: 1\nblocked: [{image: ami-0123456789abcdef0}]\n")
    repository.commit()
    return repository


def assert_is_the_review(comment):
    assert comment.startswith("<!-- nodeclass-review -->\n")
    assert "Nodes will be replaced in: nodes:prod/general." in comment
    assert "Classes that change: 1 of 4." in comment
    assert "No update will take these images" in comment


def test_the_review_is_posted_once_and_then_edited(run_step, proposal, tmp_path):
    proposal.git("merge", "--no-ff", "--no-edit", "proposal")
    proposal.git("clone", "--depth", "2", proposal.path.as_uri(), tmp_path / "runner")
    run_step("review.yml", "Compare the files", tmp_path / "runner", GITHUB_STEP_SUMMARY=str(tmp_path / "summary"))
    assert_is_the_review((tmp_path / "review.md").read_text())
    assert_is_the_review((tmp_path / "summary").read_text())

    assert "POST repos/o/r/issues/7/comments" in run_step("review.yml", "Write the comment", tmp_path, NUMBER="7")[-1]
    edited = run_step("review.yml", "Write the comment", tmp_path, existing="11\n12", NUMBER="7")
    assert "PATCH repos/o/r/issues/comments/11 " in edited[-1]


@pytest.fixture
def gitlab():
    """Serves the notes of one merge request on loopback. Gives the API's URL and the notes, by id."""
    notes = {4: "Looks good"}

    class Notes(BaseHTTPRequestHandler):
        def answer(self):
            path, _, note = self.path.partition("?")[0].partition("/notes")
            is_ours = (path, self.headers["PRIVATE-TOKEN"]) == ("/projects/3/merge_requests/7", "dummy")
            if self.command != "GET":
                form = parse_qs(self.rfile.read(int(self.headers["Content-Length"])).decode())
                notes[int(note[1:]) if self.command == "PUT" else max(notes) + 1] = form["body"][0]
            self.send_response(200 if is_ours else 404)
            self.end_headers()
            self.wfile.write(json.dumps([{"id": key, "body": body} for key, body in notes.items()]).encode())

        do_GET = do_POST = do_PUT = answer

    with HTTPServer(("127.0.0.1", 0), Notes) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield f"http://127.0.0.1:{server.server_port}", notes
        server.shutdown()


@pytest.mark.slow
def test_gitlab_keeps_one_comment_with_the_review(proposal, gitlab, tool, tmp_path):
    (job,) = yaml.safe_load((ROOT / "examples/gitlab-ci/review.yml").read_text()).values()
    script, (url, notes) = "\n".join(job["script"]), gitlab
    subprocess.run([tool("shellcheck") / "shellcheck", "--shell", "bash", "-"], input=script, text=True, check=True)
    variables = {
        "CI_API_V4_URL": url,
        "CI_MERGE_REQUEST_PROJECT_ID": "3",
        "CI_MERGE_REQUEST_IID": "7",
        "CI_MERGE_REQUEST_TARGET_BRANCH_NAME": "main",
        "no_proxy": "127.0.0.1",
    }
    for token, expected in (("", [4]), ("dummy", [4, 5]), ("dummy", [4, 5])):
        shutil.rmtree(runner := tmp_path / "runner", ignore_errors=True)
        proposal.git("clone", "--branch", "proposal", ".", runner)
        env = proposal.env | variables | {"NODECLASS_GITLAB_TOKEN": token}
        subprocess.run(["bash", "-e", "-o", "pipefail", "-c", script], cwd=runner, env=env, check=True)
        assert_is_the_review((runner / job["artifacts"]["paths"][0]).read_text())
        assert list(notes) == expected
    assert_is_the_review(notes[5])


def test_a_floating_staging_gets_a_pull_request_for_a_new_release(run_step, project, sandbox, tmp_path):
    *_, old, new = sandbox.releases("al2023")
    project.configure("staging", {"general": selecting("al2023@latest")}, deployBranch="main", configOnly=True)
    project.write(".gitignore", "__pycache__\n")
    project.git("init")
    project.nodeclass("pin", "-s", "staging", "--release", old, "--render")
    project.nodeclass("unpin", "-s", "staging")
    project.commit()
    project.git("init", "--bare", origin := str(tmp_path / "origin"))
    project.git("remote", "add", "origin", origin)
    project.git("push", "origin", "main")
    project.write("kubeconfig.yaml", "# as a step of the user's own may write it")

    def refresh(existing=""):
        for name in ("Take the newest images", "Open or update the pull request"):
            calls = run_step("refresh.yml", name, project.path, existing, project.env)
        return calls[-1]

    assert refresh().startswith("pr create --head refresh-node-images")
    changed = project.git("diff", "--name-only", "origin/main", "origin/refresh-node-images").split()
    assert changed == ["manifests/staging/.general.yaml.owner", "manifests/staging/general.yaml"]
    review = (tmp_path / "review.md").read_text()
    assert f"| upgrade, {old} to {new} | general |" in review
    assert "may move again" not in review, "the merge deploys the file as it is"

    project.git("push", "origin", "HEAD:main")
    assert refresh(existing="5").startswith("pr close 5")


def test_the_fleets_projects_are_prepared_one_by_one(run_step, project, tool, tmp_path):
    project.write("a b/Pulumi.yaml", "name: a\nruntime: {name: python, options: {virtualenv: venv}}\n")
    source = "plugins.invalid/pulumi-nodeclass/nodeclass"
    project.write(
        "edge/main.tf", f'terraform {{\n required_providers {{ nodeclass = {{ source = "{source}" }} }}\n}}\n'
    )
    environments = "{one: {pulumi: a b}, two: {pulumi: a b}, edge: {terraform: edge}}"
    project.write("nodeclass.yaml", f"format: 1\nenvironments: {environments}\n")
    # The real one would download packages.
    (fake := tmp_path / "bin/pulumi").write_text('#!/bin/sh\necho "$1 $2 [$3]" >> "$RUNNER_TEMP/calls"\n')
    fake.chmod(0o755)
    env = at_home(project.env, tmp_path) | {"PATH": f"{tool('opentofu')}:{project.env['PATH']}"}
    calls = run_step("fleet.yml", "Prepare the projects", project.path, env=env, TERRAFORM="tofu")
    assert calls == ["install --cwd [a b]"]
    assert source in project.read("edge/.terraform.lock.hcl")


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
    assert [call.split()[1] for call in step("promote.yml", "Open or update the pull request")] == ["list"]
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
