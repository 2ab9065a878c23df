import os
import subprocess

import pytest

from tests.support.installed import build_wheel, install
from tests.terraform.module import Module, at_home


@pytest.fixture(scope="session")
def home_with_plugin(tmp_path_factory):
    """The home of a user who installed the wheel, and then the provider."""
    folder = tmp_path_factory.mktemp("terraform")
    scripts = install(build_wheel(folder / "dist"), folder / "a venv")
    home = folder / "a home"
    command = [scripts / "terraform-provider-nodeclass", "install"]
    subprocess.run(command, env=at_home(os.environ, home), check=True, capture_output=True, timeout=60)
    return home


@pytest.fixture
def module(sandbox, tool, home_with_plugin, tmp_path):
    env = at_home(sandbox.env(tmp_path / "aws"), home_with_plugin)
    return Module(tmp_path / "module", tool("opentofu") / "tofu", env)


@pytest.fixture
def signed_in(sandbox, monkeypatch, tmp_path):
    """For the provider's code in this process."""
    for name, value in sandbox.env(tmp_path, region=None).items():
        if name.startswith("AWS_"):
            monkeypatch.setenv(name, value)
    monkeypatch.chdir(tmp_path)
