"""A command that is killed outright leaves no process and no scratch folder."""

import os
import shutil
import signal
import subprocess
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import psutil
import pytest

from tests.support.project import FROM_CONFIG, selecting

pytestmark = pytest.mark.plain_processes


def still_running(processes):
    running = []
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            if process.is_running() and process.status() != psutil.STATUS_ZOMBIE:
                running.append(process)
    return running


def left_after_killing(command, folder, env, is_busy, kill=os.kill):
    """Kill the command once it is busy, and return the names of the processes and temporary files that stay."""
    scratch = Path(tempfile.mkdtemp())  # A short path, as plugins put their sockets there.
    with subprocess.Popen(command, cwd=folder, env=env | {"TMPDIR": str(scratch)}, start_new_session=True) as process:
        while not is_busy():
            assert process.poll() is None
            time.sleep(0.02)
        family = psutil.Process(process.pid).children(recursive=True)
        kill(process.pid, signal.SIGKILL)
    deadline = time.monotonic() + 20
    while still_running(family) and time.monotonic() < deadline:
        time.sleep(0.1)
    left = [path.name for path in scratch.iterdir()]
    for process in still_running(family):
        left.append(process.name())
        process.kill()
    shutil.rmtree(scratch)
    return left


@pytest.mark.parametrize("kill", [os.kill, os.killpg], ids=["alone", "with its process group"])
def test_during_a_preview(project, kill):
    project.write("__main__.py", f"{FROM_CONFIG}import time\nopen('started', 'w').close()\ntime.sleep(120)\n")
    project.configure("prod", {"general": selecting("al2023@latest")})
    command, started = ["nodeclass", "review", "--stack", "prod"], project.path / "started"
    assert left_after_killing(command, project.path, project.env, started.exists, kill) == []
