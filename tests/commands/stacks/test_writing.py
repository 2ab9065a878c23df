"""Commands that write are raced, killed and given read-only folders. No file is lost, or left half written."""

import shutil
import signal

import pytest

from tests.support.project import FROM_CONFIG, selecting

LATEST = selecting("al2023@latest")
FLEET = """\
format: 1
environments: {staging: {pulumi: .}, prod: {pulumi: .}}
waves: [{environments: [staging]}, {environments: [prod]}]
"""

# The preview runs another command to its end, once it has read the stack's config and the fleet file.
MEANWHILE = """
import os, subprocess
if command := os.environ.pop("MEANWHILE", None):
    clean = {name: value for name, value in os.environ.items() if name in os.environ["KEPT"].split()}
    subprocess.run(command, shell=True, check=True, env=clean, capture_output=True)
"""

# The command kills itself as it is about to replace or delete a file for the nth time.
KILLED = """
import os, signal, sys
from importlib.metadata import entry_points
left = int(sys.argv.pop(1))
def count(event, arguments):
    global left
    if event in ("os.rename", "os.remove") and str(arguments[event == "os.rename"]).endswith((".yaml", ".owner")):
        if (left := left - 1) < 0:
            os.kill(os.getpid(), signal.SIGKILL)
sys.addaudithook(count)
entry_points(group="console_scripts")["nodeclass"].load()()
"""


def files(project):
    found = (file for file in project.path.rglob("*") if file.is_file() and ".git" not in file.parts)
    return {
        str(file.relative_to(project.path)): file.read_text() for file in found if file.suffix in (".yaml", ".owner")
    }


def restore(project, saved):
    shutil.rmtree(project.path / "manifests")
    for name, text in saved.items():
        project.write(name, text)


def meanwhile(project, command):
    return {"MEANWHILE": command, "KEPT": " ".join(project.env)}


@pytest.fixture
def releases(project, sandbox):
    """Return three releases. Prod has run the first and runs the second, and staging has gone on to the third."""
    *_, a, b, c = sandbox.releases("al2023")
    for stack in ("staging", "prod"):
        project.configure(stack, {"general": LATEST}, deployBranch="main")
    project.write("nodeclass.yaml", FLEET)
    project.write("__main__.py", FROM_CONFIG + MEANWHILE)
    project.git("init")
    project.commit()
    for release, stacks in ((a, ["prod"]), (b, ["prod", "staging"]), (c, ["staging"])):
        project.nodeclass("pin", *(f"--stack={stack}" for stack in stacks), "--release", release, "--render")
        project.commit()
    return a, b, c


def test_a_slow_command_does_not_undo_one_that_ended_meanwhile(project, releases):
    a, b, c = releases
    start = files(project)
    block = meanwhile(project, f"nodeclass block {c} --reason bad --render")
    assert "file-changed" in project.nodeclass("promote", "--waves", "--render", code=1, env=block).codes
    assert (project.pinned("prod"), c in project.read("manifests/prod/general.yaml")) == ({"general": b}, False)

    restore(project, start)
    rollback = meanwhile(project, "nodeclass rollback -s prod --render")
    stopped = project.nodeclass("render", "-s", "prod", code=1, env=rollback)
    assert (stopped.codes, "Nothing was written" in stopped.stderr) == ({"file-changed"}, True)
    assert a in project.read("manifests/prod/general.yaml")

    project.configure("prod", {"general": LATEST, "other": LATEST}, deployBranch="main")
    unpin = meanwhile(project, "nodeclass unpin -s prod general")
    assert project.nodeclass("pin", "-s", "prod", "other", code=1, env=unpin).codes == {"file-changed"}
    assert not project.pins("prod")


def test_a_read_only_folder_stops_a_command_before_its_first_write(project, releases):
    _, b, c = releases
    (project.path / "manifests/prod").chmod(0o555)
    start = files(project)
    for command in (
        ("pin", "-s", "staging", "-s", "prod", "--release", releases[0], "--render"),
        ("promote", "--from", "staging", "--to", "prod", "--render"),
    ):
        stopped = project.nodeclass(*command, code=1)
        assert (stopped.codes, "Nothing was written" in stopped.stderr) == ({"file-read-only"}, True)
        assert files(project) == start

    for stack in ("staging", "prod"):
        project.configure(stack, {"general": LATEST, "new": LATEST}, deployBranch="main")
    before = files(project)
    assert project.nodeclass("render", code=1).codes == {"file-read-only"}
    assert files(project) == before

    # A block is worth having in part, and says what is left.
    restore(project, start)
    (project.path / "manifests/staging").chmod(0o555)
    block = ("block", c, "--reason", "bad", "--render")
    assert "Not finished in: staging" in project.nodeclass(*block, code=1).stdout
    (project.path / "manifests/staging").chmod(0o755)
    project.nodeclass(*block)
    assert b in project.read("manifests/staging/general.yaml")


@pytest.mark.parametrize("name", ["block", "promote", "render"])
def test_a_killed_command_is_finished_by_running_it_again(project, releases, name):
    command = {
        "block": ("block", releases[2], "--reason", "bad", "--render"),
        "promote": ("promote", "--waves", "--render"),
        "render": ("render", "-s", "prod"),
    }[name]
    if name == "render":
        project.nodeclass("unpin", "-s", "prod")
        project.configure("prod", {"renamed": LATEST}, deployBranch="main")
    start = files(project)
    project.nodeclass(*command)
    finished = files(project)
    for writes in range(1, len([path for path in start | finished if start.get(path) != finished.get(path)])):
        restore(project, start)
        project.run("python", "-c", KILLED, str(writes), *command, code=-signal.SIGKILL)
        assert files(project) not in (start, finished)
        project.nodeclass(*command)
        assert files(project) == finished


def test_two_new_stacks_that_share_a_folder_are_refused_before_either_is_written(project):
    for stack in ("staging", "prod"):
        project.configure(stack, {"general": LATEST}, manifestDir="manifests")
    for command in (("render", "--dry-run"), ("render",), ("pin", "-s", "staging", "-s", "prod", "--render")):
        assert project.nodeclass(*command, code=1).codes == {"manifest-two-owners"}
    assert not (project.path / "manifests").exists()


IN_CODE = """
import pulumi
from pulumi_nodeclass import *
spec = {"amiSelectorTerms": [{"alias": "al2023@latest"}]}
from_config()
"""


def test_render_keeps_a_class_that_the_preview_skipped(project):
    late = "AmiSelection(os.environ['NAME'], ami_selector_terms=spec['amiSelectorTerms']).deployed_at"
    project.write("__main__.py", f"import os{IN_CODE}{late}.apply(lambda _: NodeClass('late', spec=spec) and None)\n")
    project.configure("prod", {"general": LATEST})
    project.up("prod", env={"NAME": "first"})
    before = files(project)
    assert project.nodeclass("render", env={"NAME": "second"}).codes == {"manifest-kept"}
    assert files(project) == before

    project.write("__main__.py", IN_CODE)
    project.nodeclass("render")
    assert sorted(file.name for file in (project.path / "manifests/prod").iterdir()) == [
        ".general.yaml.owner",
        "general.yaml",
    ]


@pytest.mark.parametrize("branch", [None, "main"])
def test_render_keeps_a_retained_manifest_before_and_after_the_update(project, branch):
    project.git("init")
    project.write(
        "__main__.py", f"{IN_CODE}NodeClass('kept', spec=spec, opts=pulumi.ResourceOptions(retain_on_delete=True))"
    )
    project.configure("prod", {"general": LATEST}, deployBranch=branch)
    project.up("prod")
    project.commit()
    before = files(project)
    project.write("__main__.py", IN_CODE)
    project.nodeclass("render")
    project.up("prod")
    assert "retain_on_delete" in project.nodeclass("render").stderr
    assert files(project) == before
