import gc
import os
import signal
from pathlib import Path

import pytest

from tests.support import fork_server

ROOT = Path(__file__).parent.parent
_DROPPED = ("AWS_", "PULUMI_", "KUBERNETES_", "GH_", "GITHUB_TOKEN")
# `tool` gives the engine, OpenTofu, kube-apiserver and the other real programs. `scripts` installs the wheel.
_SLOW_FIXTURES = {"tool", "scripts"}


def pytest_configure():
    # At Python's 700, the collector keeps walking the modules and the collected tests, which all stay.
    gc.set_threshold(100_000)


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Marks a test as slow if it needs a slow fixture, even through another one, unless it is marked as quick."""
    for item in items:
        if _SLOW_FIXTURES.intersection(item.fixturenames) and not item.get_closest_marker("quick"):
            item.add_marker("slow")
    # Workers finish together if the long tests come first and the short ones fill the gaps.
    if os.environ.get("PYTEST_XDIST_WORKER"):
        items.sort(key=_expected_length, reverse=True)


def _expected_length(item):
    """Ranks a test: plain processes take longest, then any other real program, then the rest."""
    is_long = bool(item.get_closest_marker("slow") or item.get_closest_marker("quick"))
    return is_long, is_long and bool(item.get_closest_marker("plain_processes"))


@pytest.fixture(scope="session", autouse=True)
def _no_real_cloud(tmp_path_factory):
    """Whatever a test forgets, it finds none of the developer's credentials and no address but loopback."""
    nowhere = tmp_path_factory.mktemp("no-home")
    with pytest.MonkeyPatch.context() as patch:
        for name in [name for name in os.environ if name.startswith(_DROPPED)]:
            patch.delenv(name)
        for name in ("AWS_CONFIG_FILE", "AWS_SHARED_CREDENTIALS_FILE", "BOTO_CONFIG", "KUBECONFIG"):
            patch.setenv(name, str(nowhere / name))
        patch.setenv("AWS_EC2_METADATA_DISABLED", "true")
        patch.setenv("AWS_ENDPOINT_URL", "http://127.0.0.1:1")
        patch.setenv("NODECLASS_RELEASE_NOTES", "off")
        patch.setenv("NODECLASS_ADVISORIES", "off")
        patch.setenv("NODECLASS_NOTES_CACHE", str(nowhere / "release-notes"))
        yield


@pytest.fixture(scope="session", autouse=True)
def _quick_starts(_no_real_cloud, tmp_path_factory):
    """The suite starts thousands of short processes. With PLAIN_PROCESSES set, none of them uses the fork server."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PYTHONPATH", str(fork_server.STARTUP), prepend=os.pathsep)
        patch.setenv("PIP_LIST_ANSWERS", str(tmp_path_factory.mktemp("pip-list")))
        patch.setenv("GOGC", "800")
        with fork_server.serving() as variables:
            if not os.environ.get("PLAIN_PROCESSES"):
                patch.setenv(fork_server.VARIABLE, variables[fork_server.VARIABLE])
            yield


@pytest.fixture(autouse=True)
def _plain_processes(request, monkeypatch):
    if request.node.get_closest_marker("plain_processes"):
        monkeypatch.delenv(fork_server.VARIABLE, raising=False)


@pytest.fixture(scope="session", autouse=True)
def _interruptible_children():
    """A shell starts background jobs with SIGINT ignored. Children inherit that, but never a handler."""
    if signal.getsignal(signal.SIGINT) == signal.SIG_IGN:
        signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(scope="session")
def tool():
    """The folder that holds a tool's binaries."""
    from nodeclass_sandbox.toolchain import ToolchainError, ensure

    def find(name):
        try:
            return ensure(name)
        except ToolchainError as error:
            pytest.skip(f"{name} is not to be had: {error}")

    return find


@pytest.fixture(scope="session")
def karpenter_data():
    folder = Path(os.environ.get("KARPENTER_DATA") or ROOT.parent / "shared" / "karpenter")
    if not (folder / "crds").is_dir():
        pytest.skip("Karpenter's CRDs and examples are missing: set KARPENTER_DATA (see docs/development.md)")
    return folder


@pytest.fixture(scope="session")
def apiserver(tool, tmp_path_factory):
    from tests.support.apiserver import ApiServer

    with ApiServer(tool("kubernetes"), tmp_path_factory.mktemp("apiserver")) as server:
        yield server


@pytest.fixture(scope="session")
def _running_sandbox():
    from nodeclass_sandbox import Sandbox

    with Sandbox() as box:
        yield box


@pytest.fixture
def sandbox(_running_sandbox):
    _running_sandbox.reset()
    return _running_sandbox


@pytest.fixture
def project(sandbox, tool, tmp_path):
    from tests.support.project import Project

    return Project(tmp_path, sandbox, tool("pulumi"))


@pytest.fixture
def mocked(sandbox, tmp_path):
    """Runs a program under Pulumi's mocks: for pulumi-aws and pulumi-kubernetes, whose plugins we cannot install."""
    from tests.support.mocked import run_mocked

    def run(source, config, *, preview=False, env=None):
        return run_mocked(source, config, sandbox.env(tmp_path / "home") | (env or {}), tmp_path, preview)

    return run


def pytest_sessionfinish(session):
    reporter = session.config.pluginmanager.get_plugin("terminalreporter")
    if os.environ.get("CI") and reporter and reporter.stats.get("skipped"):
        reporter.write_line("\nA skipped test is a failure in CI.", red=True)
        session.exitstatus = pytest.ExitCode.TESTS_FAILED


@pytest.fixture(scope="session")
def _planner(_running_sandbox, tmp_path_factory):
    from tests.support.planning import Planner

    return Planner(_running_sandbox, tmp_path_factory.mktemp("planner"))


@pytest.fixture
def plan(sandbox, _planner):
    return _planner
