"""The commands on a stack whose classes are in config, and whose program adds their role and more."""

import pytest

from tests.support.project import NETWORK, selecting

PROGRAM = """
import pulumi
from pulumi_nodeclass import from_config

from_config(
    defaults={"spec": {"role": pulumi.Output.from_input("FromCode")}},
    overrides={"general": {"architectures": ["arm64"]}},
)
"""
NO_ROLE = {"spec": {key: value for key, value in NETWORK.items() if key != "role"}}


@pytest.fixture
def configure(project):
    project.write("__main__.py", PROGRAM)
    project.write(".gitignore", "__pycache__\n")
    project.git("init")

    def configure(stack, spec=None, **settings):
        project.configure(stack, {"general": selecting("al2023@latest", spec=spec)}, defaults=NO_ROLE, **settings)

    return configure


def test_pin_review_promote_and_status(project, sandbox, configure):
    *_, old, new = sandbox.releases("al2023")
    configure("staging")
    configure("prod", requirePins=True)
    assert project.report("status", "-s", "staging")["general"]["state"] == ["pending"]
    project.up("staging")
    project.nodeclass("pin", "-s", "prod", "--release", old)
    project.up("prod")
    assert project.manifest("prod", "general")["spec"]["role"] == "FromCode"
    assert project.image_ids("prod", "general") == [sandbox.release_image("al2023", old, architecture="arm64")]
    project.commit()

    project.nodeclass("promote", "--from", "staging", "--to", "prod")
    assert project.pinned("prod") == {"general": new}
    assert f"general: upgrade, {old} to {new}" in project.nodeclass("review", "-s", "prod").stdout
    assert f"general: upgrade, {old} to {new}" in project.nodeclass("review", "--base", "main").stdout

    # Without the program, a change in config still shows.
    project.write("__main__.py", "import nothing_here\n")
    assert project.report("status", "-s", "staging")["general"]["state"] == ["current"]
    configure("staging", {"tags": {"team": "a"}})
    assert project.report("status", "-s", "staging")["general"]["state"] == ["pending"]


def test_a_rollback_on_git_alone_keeps_what_the_program_added(project, sandbox, configure, tmp_path):
    *_, old, new = sandbox.releases("al2023")
    configure("prod", deployBranch="main")
    for release in (old, new):
        project.nodeclass("pin", "-s", "prod", "--release", release, "--render")
        project.commit()

    project.write("__main__.py", "import nothing_here\n")
    project.nodeclass("rollback", "-s", "prod", "--render", env={"PULUMI_BACKEND_URL": f"file://{tmp_path}/gone"})
    assert project.manifest("prod", "general")["spec"]["role"] == "FromCode"
    assert project.image_ids("prod", "general") == [sandbox.release_image("al2023", old, architecture="arm64")]
