"""The package as users install it, in a project outside the checkout."""

import json
import os
import subprocess

import pytest
import yaml

from tests.support.installed import build_wheel, install
from tests.support.project import NETWORK, ROOT, selecting
from tests.support.remote import ALL_CLASSES, with_plugin
from tests.terraform.module import Module, at_home

MODULE = """
provider "nodeclass" { kubernetes_version = "1.33" }
data "nodeclass_manifest" "general" {
  name     = "general"
  settings = jsondecode(file("general.json"))
}
output "yaml" { value = nonsensitive(data.nodeclass_manifest.general.yaml) }
"""


def git_url(folder):
    """A repository of the work tree as it is now, so that this tests uncommitted changes too."""
    git = ["git", f"--git-dir={folder / 'repository.git'}", "-c", "user.name=test", "-c", "user.email=test@invalid"]
    subprocess.run([*git, "init", "--quiet", "--bare"], check=True)
    for step in (["add", "--all"], ["commit", "--quiet", "--no-gpg-sign", "--no-verify", "--message", "test"]):
        subprocess.run([*git, f"--work-tree={ROOT}", *step], cwd=ROOT, check=True)
    return f"git+{(folder / 'repository.git').as_uri()}"


@pytest.mark.plain_processes
@pytest.mark.parametrize("source", [build_wheel, git_url])
def test_python_the_plugin_and_terraform_each_deliver_a_class(project, sandbox, tool, tmp_path, source):
    scripts = install(source(tmp_path), tmp_path / "a venv")
    # The checkout's own scripts must not be found.
    project.env["PATH"] = os.pathsep.join([str(scripts), *project.env["PATH"].split(os.pathsep)[1:]])
    settings = selecting("al2023@v20260714", architectures=["amd64"], spec=NETWORK)
    project.write(
        "__main__.py", "import pulumi, pulumi_nodeclass as n\nn.from_config()\npulumi.export('from', n.__file__)"
    )
    project.configure("dev", {"general": settings})
    said = project.up("dev").text
    assert project.image_ids("dev", "general") == [sandbox.release_image("al2023", "v20260714")]
    assert project.outputs("dev")["from"].startswith(str(scripts.parent))
    assert len(list(scripts.parent.glob("lib/*/site-packages/*nodeclass*/py.typed"))) == 3
    # Without a word from us, the Python host takes a package named pulumi-NAME to need a plugin, to be downloaded.
    assert "pulumi-resource-nodeclass" not in said
    assert "nodeclass" not in {plugin["name"] for plugin in project.pulumi("about", "dev", "--json").json["plugins"]}
    manifest = project.read("manifests/dev/general.yaml")

    with_plugin(project).write("__main__.py", ALL_CLASSES)
    project.configure("other", {"general": settings})
    project.up("other")
    assert project.read("manifests/other/general.yaml") == manifest

    env = at_home(project.env, tmp_path / "home")
    subprocess.run([scripts / "terraform-provider-nodeclass", "install"], env=env, check=True, capture_output=True)
    module = Module(tmp_path / "module", tool("opentofu") / "tofu", env)
    module.write("general.json", json.dumps(settings))
    module.declare(MODULE)
    module.run("apply", "-auto-approve")
    assert yaml.safe_load(module.outputs()["yaml"])["spec"] == yaml.safe_load(manifest)["spec"]
