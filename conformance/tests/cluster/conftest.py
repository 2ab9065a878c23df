"""Runs the stories side by side in one cluster for each controller, as they mostly wait for it.

A test here runs in a thread that starts with the cluster, and pytest only waits for its end. So it takes no fixture
but `story`.
"""

import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import pytest

from conformance.go import KARPENTER, dependency
from conformance.tests.cluster.aws import Aws
from conformance.tests.cluster.control_plane import ControlPlane
from conformance.tests.cluster.controllers import RealController, StandIn
from tests.support import fork_server

pytest.register_assert_rewrite("conformance.tests.cluster.story")

from conformance.tests.cluster.story import Story  # noqa: E402

_CONTROLLERS = {"karpenter": RealController, "stand-in": StandIn}


def pytest_configure(config):
    config.addinivalue_line("markers", "beyond_the_stand_in(reason): only the real controller can play this story")


def pytest_generate_tests(metafunc):
    names = ["karpenter"] if metafunc.definition.get_closest_marker("beyond_the_stand_in") else list(_CONTROLLERS)
    metafunc.parametrize("running", names, indirect=True, scope="package")


@pytest.fixture(scope="package")
def running(request, tool, tmp_path_factory):
    """Starts a cluster and every selected story for it, and gives the controller and the stories' futures."""
    folder = tmp_path_factory.mktemp(request.param)
    tests = [each for each in request.session.items if "running" in each.fixturenames]
    tests = [each for each in tests if each.callspec.params["running"] == request.param]
    stop = threading.Event()
    with ExitStack() as stack:
        quick_starts = stack.enter_context(fork_server.serving())
        aws = stack.enter_context(Aws())
        cluster = stack.enter_context(ControlPlane(tool("kubernetes"), folder / "cluster"))
        cluster.start(dependency("karpenter", KARPENTER)[1] / "pkg" / "apis" / "crds")
        controller = _CONTROLLERS[request.param](cluster, aws, folder / "home")
        threads = stack.enter_context(ThreadPoolExecutor(len(tests) + 1))
        stack.callback(stop.set)

        def work():
            while not stop.wait(0.2):
                controller.step()

        worker, pulumi = threads.submit(work), tool("pulumi")

        def play(number, test):
            story = Story(f"s{number}", folder / f"s{number}", pulumi, aws, cluster, controller, worker)
            story.project.env |= quick_starts
            test.function(story, **{name: value for name, value in test.callspec.params.items() if name != "running"})

        yield controller, {test: threads.submit(play, number, test) for number, test in enumerate(tests, 1)}


@pytest.fixture
def story(request, running, judged):
    controller, futures = running
    judged("Karpenter's controller: stories", controller.version, 1)
    return futures[request.node]


def pytest_pyfunc_call(pyfuncitem):
    pyfuncitem.funcargs["story"].result()
    return True
