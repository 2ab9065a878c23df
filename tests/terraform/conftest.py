import os
import shutil
import subprocess

import pytest

from tests.docs.guide import File, steps_of
from tests.support import fork_server
from tests.support.installed import build_wheel, install
from tests.support.project import ROOT
from tests.terraform.module import Module, at_home
from tests.terraform.roots import checkout, clusters, servers  # noqa: F401 (fixtures)


@pytest.fixture(scope="session")
def scripts(tmp_path_factory):
    folder = tmp_path_factory.mktemp("terraform")
    return install(build_wheel(folder / "dist"), folder / "a venv")


@pytest.fixture(scope="session")
def home_with_plugin(scripts):
    """The home of a user who installed the wheel, and then the provider."""
    home = scripts.parents[1] / "a home"
    command = [scripts / "terraform-provider-nodeclass", "install"]
    subprocess.run(command, env=at_home(os.environ, home), check=True, capture_output=True, timeout=60)
    return home


@pytest.fixture(scope="session")
def _installed_fork_server(scripts):
    """The suite's own fork server has loaded the checkout. This one loads what the wheel installed."""
    with fork_server.serving(scripts / "python") as variables:
        yield variables


@pytest.fixture
def module(sandbox, tool, scripts, home_with_plugin, _installed_fork_server, tmp_path):
    env = at_home(sandbox.env(tmp_path / "home"), home_with_plugin)
    if fork_server.VARIABLE in env:
        env |= _installed_fork_server
    env["PATH"] = os.pathsep.join((str(scripts), str(tool("opentofu")), env["PATH"]))
    return Module(tmp_path / "module", tool("opentofu") / "tofu", env)


@pytest.fixture
def newcomer(module, tool, home_with_plugin, tmp_path):
    """Has followed the start of docs/terraform.md, and has run init with no registry."""
    for step in steps_of((ROOT / "docs/terraform.md").read_text()):
        if isinstance(step, File):
            module.write(step.path, step.text)
    module.write(
        "nodeclass.yaml", "format: 1\nenvironments:\n  prod: {terraform: ., pinsFile: prod.pins.tfvars.json}\n"
    )
    shutil.copytree(ROOT / "examples/terraform-module", module.path / "modules/nodeclass")
    # These are packaged under Terraform's address for them, and OpenTofu asks for its own.
    mirror = tmp_path / "mirror/registry.opentofu.org/hashicorp"
    for name in ("local", "kubernetes"):
        (packaged,) = tool(f"terraform-provider-{name}").glob(f"*/hashicorp/{name}")
        for platform in packaged.glob("*/*"):
            shutil.copytree(platform, mirror / name / platform.relative_to(packaged))
    module.run("init", f"-plugin-dir={tmp_path}/mirror", f"-plugin-dir={home_with_plugin}/.terraform.d/plugins")
    return module


@pytest.fixture
def signed_in(sandbox, monkeypatch, tmp_path):
    """For the provider's code in this process."""
    for name, value in sandbox.env(tmp_path, region=None).items():
        if name.startswith("AWS_"):
            monkeypatch.setenv(name, value)
    monkeypatch.chdir(tmp_path)
