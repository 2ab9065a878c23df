"""Installing the provider, and what it says when it cannot start."""

import hashlib
import os
import subprocess
import sys

import pytest

from nodeclass_provider.terraform.launcher import SOURCE, write_launcher
from tests.terraform.module import at_home

AS_PLUGIN = {"TF_PLUGIN_MAGIC_COOKIE": "set"}
MAIN = "from nodeclass_provider.terraform.main import main; main()"


def run(home, *command, env=None):
    env = at_home(os.environ, home) | (env or {})
    done = subprocess.run(command, env=env, capture_output=True, text=True, timeout=60)
    assert "Traceback" not in done.stderr, done.stderr
    return done


def launchers(home):
    plugins = home / ".terraform.d" / "plugins"
    return {path.relative_to(plugins): path.read_bytes() for path in plugins.rglob("*") if path.is_file()}


def test_what_the_lock_file_hashes_is_the_same_for_another_home_and_python(home_with_plugin, tmp_path):
    done = run(tmp_path, sys.executable, "-c", MAIN, "install")
    assert f'source  = "{SOURCE}"' in done.stdout
    assert launchers(tmp_path) == launchers(home_with_plugin)
    assert {"darwin_arm64", "linux_amd64", "windows_amd64"} <= {path.parent.name for path in launchers(tmp_path)}
    assert len(set(launchers(tmp_path).values())) == 1


def test_the_launcher_has_the_bytes_that_users_lock_files_hash(tmp_path):
    script = next(write_launcher(tmp_path).glob("*/terraform-provider-*")).read_bytes()
    assert hashlib.sha256(script).hexdigest() == "56bca465e617d7eb638de8c65fc58b1ccfd464e748588a9a5b7ab58a4bb4356c"


def test_the_plugin_imports_no_pulumi(tmp_path):
    program = "import sys; from nodeclass_provider.terraform import main, plugin, handlers; print(*sys.modules)"
    modules = run(tmp_path, sys.executable, "-c", program).stdout.split()
    assert "nodeclass_provider.manifest.evaluate" in modules
    assert [name for name in modules if name.startswith("pulumi")] == []


@pytest.mark.parametrize(("env", "stream"), [({}, "stderr"), (AS_PLUGIN, "stdout")])
def test_a_missing_extra_is_named(tmp_path, env, stream):
    done = run(tmp_path, sys.executable, "-c", f"import sys; sys.modules['tf'] = None; {MAIN}", "install", env=env)
    assert done.returncode == 1
    assert "pip install 'pulumi-nodeclass[terraform]'" in getattr(done, stream)
    assert launchers(tmp_path) == {}


@pytest.mark.parametrize(("arguments", "env"), [(["install"], {}), ([], AS_PLUGIN)])
def test_a_home_that_cannot_be_written_is_explained(tmp_path, arguments, env):
    (tmp_path / "file").touch()
    done = run(tmp_path / "file", sys.executable, "-c", MAIN, *arguments, env=env)
    assert done.returncode == 1
    assert "writable" in done.stdout + done.stderr


def test_opentofu_shows_what_to_do_when_the_virtualenv_is_gone(module, tmp_path, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(sys, "executable", str(tmp_path / "removed" / "python"))
        write_launcher(tmp_path)
    module.env["HOME"] = str(tmp_path)
    module.declare('provider "nodeclass" {}')
    assert "Run: terraform-provider-nodeclass install" in " ".join(module.run("plan", code=1).text.split())
