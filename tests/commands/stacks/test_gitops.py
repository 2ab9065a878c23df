"""The pull request carries the manifests, and what is merged is what is deployed: real engine, real git."""

import json
import time

from tests.support.json_keys import assert_documented
from tests.support.project import FROM_CONFIG, selecting

LATEST = selecting("al2023@latest")


def files(project):
    found = (file for file in (project.path / "manifests").rglob("*") if file.is_file())
    return {str(file.relative_to(project.path)): (file.read_bytes(), file.stat().st_mtime_ns) for file in found}


def deployed(project, stack="prod", **options):
    return project.report("status", "--stack", stack, **options)["general"]["deployed"]["release"]


def test_render_writes_what_up_would_and_up_leaves_it(project, sandbox):
    extra = "from pulumi_nodeclass import *\nManifestFile('x', path='manifests/x.yaml', manifest={'kind': 'X'})\n"
    project.write("__main__.py", FROM_CONFIG + extra)
    project.configure("prod", {"general": LATEST | {"keyName": "ops", "identityLabels": True}, "gone": LATEST})
    assert "is missing" in project.nodeclass("render", "--check", code=3).stdout
    assert not (project.path / "manifests").exists()
    project.nodeclass("render")
    rendered = files(project)
    assert len(rendered) == 6
    assert not (project.state("prod")["deployment"] or {}).get("resources")
    project.up("prod")
    assert files(project) == rendered

    before = sandbox.releases("al2023")[-1]
    newest = sandbox.publish_release("al2023")
    project.nodeclass("render", "--check")
    project.configure("prod", {"general": LATEST | {"keyName": "ops", "identityLabels": True, "exclude": [before]}})
    found = project.nodeclass("render", "--check", "--format", "json", code=3).json
    assert_documented("render", found)
    assert {file["path"]: file["found"] for file in found["files"]} == {
        "manifests/prod/general.yaml": "different",
        "manifests/prod/gone.yaml": "stale",
        "manifests/x.yaml": "current",
    }
    assert f"written: {before} to {newest}" in project.nodeclass("render", "--stack", "prod").stdout
    rendered = files(project)
    assert len(rendered) == 4
    project.up("prod")
    assert files(project) == rendered


def test_a_release_is_promoted_and_rolled_back_by_merges_alone(project, sandbox, tmp_path):
    *_, a, b, c = sandbox.releases("al2023")
    for stack in ("staging", "prod"):
        project.configure(stack, {"general": LATEST}, deployBranch="main")
    project.write(".gitignore", "__pycache__\n")
    project.git("init")
    project.commit()
    project.git("init", "--bare", origin := str(tmp_path / "origin"))
    project.git("remote", "add", "origin", origin)
    assert project.nodeclass("status", code=1).codes == {"history-unknown"}

    def publish():
        project.commit()
        project.git("push", "origin", "main")

    publish()
    project.nodeclass("pin", "-s", "staging", "-s", "prod", "--release", a, "--render")
    publish()
    project.nodeclass("pin", "-s", "staging", "--release", b, "--render")
    publish()

    project.git("switch", "--create", "abandoned")
    project.nodeclass("pin", "-s", "prod", "--release", c, "--render")
    project.commit()
    project.git("switch", "--create", "promotion", "main")
    time.sleep(2)  # git counts whole seconds.
    project.git("fetch")  # A soak ends at the last fetch.
    project.nodeclass("promote", "--from", "staging", "--to", "prod", "--min-soak", "1s", "--render")
    project.commit()
    assert project.git("diff", "--name-only", "main").split() == [
        "Pulumi.prod.yaml",
        "manifests/prod/.general.yaml.owner",
        "manifests/prod/general.yaml",
    ]
    change = project.report("review", "--stack", "prod", "--fail-on", "downgrade,owner-change")["general"]
    assert (change["old"]["release"], change["new"]["release"], change["source"], change["findings"]) == (
        a,
        b,
        "staging",
        [],
    )
    assert project.report("review", "--base", "main", "-s", "prod")["general"]["change"] == "upgrade"

    project.git("switch", "main")
    project.git("merge", "--squash", "promotion")
    project.commit()
    assert deployed(project) == a  # until it is pushed
    publish()
    assert deployed(project) == b

    project.git("clone", "--depth", "1", f"file://{origin}", shallow := str(tmp_path / "shallow"))
    assert deployed(project) == project.report("status", "-s", "prod", "-C", shallow)["general"]["deployed"]["release"]
    doubted = project.nodeclass("rollback", "-s", "prod", "-C", shallow)
    assert {"history-unknown"} <= doubted.codes
    assert ("only its owner file" in doubted.stderr, a in doubted.stdout) == (True, True)

    project.git("switch", "--create", "rollback")
    project.write("__main__.py", "import nothing_here\n")
    project.nodeclass("rollback", "--stack", "prod", "--render")
    project.write("__main__.py", FROM_CONFIG)
    project.nodeclass("render", "--check", "--stack", "prod")
    project.commit()
    project.git("switch", "main")
    project.git("merge", "--no-ff", "--no-edit", "rollback")
    publish()
    assert deployed(project) == a
    assert project.nodeclass("promote", "--from", "staging", "--to", "prod", code=1).codes == {"rolled-back"}

    project.git("revert", "--no-edit", "--mainline", "1", "HEAD~1")
    publish()
    assert deployed(project) == b
    assert c not in json.dumps(project.report("rollback", "-s", "prod", "--dry-run"))
    assert not (project.state("prod")["deployment"] or {}).get("resources")
