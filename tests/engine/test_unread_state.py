"""A program that cannot read its own stack's state lets no check pass for that reason."""

import shutil

import pytest

from tests.support.project import selecting

LATEST = selecting("al2023@latest")
GOLDEN = selecting({"name": "golden-*"}, family="AL2023")
FAILS = "echo 'error: access denied' >&2; exit 255"


def exporting(project, script):
    """Return an environment in which `pulumi stack export` runs this shell script instead."""
    real = shutil.which("pulumi", path=project.env["PATH"])
    project.write("bin/pulumi", f'#!/bin/sh\nif [ "$1 $2" = "stack export" ]; then {script}; fi\nexec {real} "$@"\n')
    (project.path / "bin/pulumi").chmod(0o755)
    return {"PATH": f"{project.path / 'bin'}:{project.env['PATH']}"}


def test_an_architecture_is_not_dropped_for_want_of_state(project, sandbox):
    sandbox.add_image("golden-x86")
    arm = sandbox.add_image("golden-arm", architecture="arm64")
    project.configure("dev", {"a": GOLDEN}, manifestDir=None)
    project.up("dev")
    sandbox.remove_image(arm)

    for script in (FAILS, "echo 'Logged in.'; exit", "echo '{}'; exit"):
        stopped = project.up("dev", fails=True, env=exporting(project, script))
        assert "pulumi-failed" in stopped.codes
        assert "architectures: [amd64]" in stopped.text

    project.configure("dev", {"a": GOLDEN | {"architectures": ["amd64"]}}, manifestDir=None)
    project.up("dev", env=exporting(project, FAILS))


def test_an_architecture_is_not_dropped_for_want_of_the_manifest(project, sandbox):
    sandbox.add_image("golden-x86")
    arm = sandbox.add_image("golden-arm", architecture="arm64")
    project.configure("dev", {"a": GOLDEN})
    project.up("dev")
    sandbox.remove_image(arm)
    shutil.rmtree(project.path / "manifests")
    assert "architecture-missing" in project.up("dev", fails=True).codes


def test_a_pin_is_not_left_behind_for_want_of_state(project, sandbox):
    general = LATEST | {"metadata": {"name": "general"}}
    project.configure("dev", {"old": general})
    project.nodeclass("pin", "-s", "dev", "--release", sandbox.releases("al2023")[-2])
    project.up("dev")
    pinned = project.image_ids("dev", "general")

    project.configure("dev", {"new": general})
    stopped = project.up("dev", fails=True, env=exporting(project, FAILS))
    assert "pulumi-failed" in stopped.codes
    assert "access denied" in stopped.text
    assert project.image_ids("dev", "general") == pinned


def test_a_manifest_that_may_be_left_behind_is_named(project):
    project.configure("dev", {"a": LATEST, "b": LATEST})
    project.up("dev")
    project.configure("dev", {"a": LATEST})
    said = project.preview("dev", env=exporting(project, FAILS))
    assert "manifest-left-behind" in said.codes
    assert "b.yaml" in said.text


@pytest.mark.parametrize("printed", ["Logged in.", "{}"])
def test_a_command_does_not_take_other_output_for_an_empty_state(project, printed):
    project.configure("dev", {"a": LATEST})
    said = project.nodeclass("review", "-s", "dev", code=1, env=exporting(project, f"echo '{printed}'; exit"))
    assert "pulumi-failed" in said.codes
