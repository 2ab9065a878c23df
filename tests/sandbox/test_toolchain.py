import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from nodeclass_sandbox import toolchain
from nodeclass_sandbox.toolchain import ToolchainError, ensure, install


def program(path):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.touch(0o755)


@pytest.fixture
def bare_machine(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path / "bin"))
    monkeypatch.setenv("NODECLASS_CACHE_DIR", str(tmp_path / "cache"))
    return tmp_path


def test_a_program_on_path_is_used_as_it_is(bare_machine):
    program(bare_machine / "bin" / "tofu")
    assert ensure("opentofu") == bare_machine / "bin"
    assert not (bare_machine / "cache").exists()


def test_another_pulumi_on_path_wins_and_the_installed_one_stays_at_hand(bare_machine):
    installed = bare_machine / "cache" / "tools" / "pulumi" / "bin"
    for folder in (bare_machine / "bin", installed):
        program(folder / "pulumi")
        program(folder / "pulumi-language-python")
    assert (ensure("pulumi"), install("pulumi")) == (bare_machine / "bin", installed)


def test_callers_at_the_same_time_share_one_installation(bare_machine, monkeypatch):
    downloads = []

    async def download(tool, staging, prefix):
        downloads.append(prefix)
        program(staging / "bin" / "tofu")

    monkeypatch.setattr(toolchain, "_download", download)
    with ThreadPoolExecutor(4) as pool:
        folders = set(pool.map(ensure, ["opentofu"] * 4))

    assert len(downloads) == 1
    assert folders == {bare_machine / "cache" / "tools" / "opentofu" / "bin"}


def test_a_broken_installation_leaves_nothing(bare_machine, monkeypatch):
    async def download(tool, staging, prefix):
        program(staging / "bin" / "tofu")
        raise ConnectionError("network is down")

    monkeypatch.setattr(toolchain, "_download", download)
    with pytest.raises(ToolchainError, match="network is down"):
        ensure("opentofu")
    assert list((bare_machine / "cache").rglob("tofu")) == []


def test_an_unknown_tool_is_refused():
    with pytest.raises(ToolchainError, match="Choose from: pulumi"):
        ensure("eksctl")


def test_importing_the_toolchain_loads_nothing_heavy():
    script = "import sys, nodeclass_sandbox.toolchain; print({'moto', 'botocore', 'rattler'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "set()\n"
