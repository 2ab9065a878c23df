"""The package as users install it, in a project outside the checkout."""

import os
import subprocess

import pytest

from tests.support.installed import build_wheel, install
from tests.support.project import ROOT, selecting


def git_url(folder):
    """A repository of the work tree as it is now, so that this tests uncommitted changes too."""
    git = ["git", f"--git-dir={folder / 'repository.git'}", "-c", "user.name=test", "-c", "user.email=test@invalid"]
    subprocess.run([*git, "init", "--quiet", "--bare"], check=True)
    for step in (["add", "--all"], ["commit", "--quiet", "--no-gpg-sign", "--no-verify", "--message", "test"]):
        subprocess.run([*git, f"--work-tree={ROOT}", *step], cwd=ROOT, check=True)
    return f"git+{(folder / 'repository.git').as_uri()}"


@pytest.mark.parametrize("source", [build_wheel, git_url])
def test_pulumi_up_runs(project, sandbox, tmp_path, source):
    scripts = install(source(tmp_path), tmp_path / "venv")
    project.env["PATH"] = f"{scripts}{os.pathsep}{project.env['PATH']}"
    project.write(
        "__main__.py", "import pulumi, pulumi_nodeclass as n\nn.from_config()\npulumi.export('from', n.__file__)"
    )
    project.configure("dev", {"general": selecting("al2023@v20260714", architectures=["amd64"])})
    project.up("dev")
    assert project.image_ids("dev", "general") == [sandbox.release_image("al2023", "v20260714")]
    assert project.outputs("dev")["from"].startswith(str(scripts.parent))
    assert len(list(scripts.parent.glob("lib/*/site-packages/*nodeclass*/py.typed"))) == 3
    # Without a word from us, the Python host takes a package named pulumi-NAME to need a plugin, to be downloaded.
    plugins = {plugin["name"] for plugin in project.pulumi("about", "dev", "--json").json["plugins"]}
    assert "kubernetes" in plugins
    assert "nodeclass" not in plugins
