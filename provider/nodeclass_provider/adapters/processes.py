"""Runs other programs, and makes sure that none of their processes outlives the command."""

from __future__ import annotations

import asyncio
import os
import shutil
import signal
import sys
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from pathlib import Path
from subprocess import DEVNULL, PIPE, CompletedProcess, Popen

_SECONDS_TO_STOP = 2
# Each process that a command starts inherits this variable, whose value is the command's scratch folder.
_MARK = "NODECLASS_SCRATCH"
_SCRATCH: ContextVar[str] = ContextVar("nodeclass_scratch", default="")
# `read` fails if the pipe closes before a line has come. Only then is there a Python to start.
_WATCHER = 'read -r finished || exec "$@"'


@contextmanager
def watched_scratch() -> Iterator[Path]:
    """Give a scratch folder. Even after SIGKILL, it is removed and whatever `run_process` started meanwhile is ended.

    A killed process can do neither, so a shell waits on a pipe that only this process holds open.
    """
    scratch = tempfile.TemporaryDirectory(prefix="nodeclass-")
    token, watcher = _SCRATCH.set(scratch.name), None
    try:
        with scratch:
            watcher = _start_watcher(scratch.name)
            yield Path(scratch.name)
    finally:
        if watcher:
            watcher.communicate(b"finished\n")
        _SCRATCH.reset(token)


def _start_watcher(scratch: str) -> Popen[bytes] | None:
    if sys.platform == "win32" or not Path("/bin/sh").exists():
        return None
    clean_up = [sys.executable, "-P", "-m", __name__, scratch, str(os.getsid(0))]
    # In a session of its own, it survives a signal to our whole process group.
    return Popen(
        ["/bin/sh", "-c", _WATCHER, "sh", *clean_up], stdin=PIPE, stdout=DEVNULL, stderr=DEVNULL, start_new_session=True
    )


async def run_process(command: Sequence[str], folder: Path, environment: Mapping[str, str]) -> CompletedProcess[str]:
    process = await asyncio.create_subprocess_exec(
        *command, cwd=folder, env={**environment, _MARK: _SCRATCH.get()}, stdin=DEVNULL, stdout=PIPE, stderr=PIPE
    )
    try:
        out, errors = await process.communicate()
    except asyncio.CancelledError:
        await _stop(process)
        raise
    return CompletedProcess(
        command, process.returncode or 0, out.decode(errors="replace"), errors.decode(errors="replace")
    )


async def _stop(process: asyncio.subprocess.Process) -> None:
    import psutil

    # Pulumi gives each plugin a process group of its own, so no one signal reaches them all.
    family = []
    with suppress(psutil.Error, ProcessLookupError, TimeoutError):
        family = [psutil.Process(process.pid), *psutil.Process(process.pid).children(recursive=True)]
        process.send_signal(signal.SIGINT)
        async with asyncio.timeout(_SECONDS_TO_STOP):
            await process.wait()
    for member in family:
        if member.is_running():
            kill_with_children(member.pid)
    await process.wait()


def kill_with_children(pid: int) -> None:
    import psutil

    with suppress(psutil.Error):
        process = psutil.Process(pid)
        for each in (*process.children(recursive=True), process):
            with suppress(psutil.Error):
                each.kill()


def _clean_up(scratch: str, session: int) -> None:
    """End the processes of a command that was killed, and remove its scratch folder.

    They are found by their mark, as their parents may be gone. A daemon, such as gpg-agent, has left the command's
    session, and is spared.
    """
    import psutil

    def marked() -> list[psutil.Process]:
        found = []
        for process in psutil.process_iter():
            with suppress(psutil.Error, OSError):  # It has ended, or is another user's.
                if os.getsid(process.pid) == session and process.environ().get(_MARK) == scratch:
                    found.append(process)
        return found

    # First a chance to release locks. The last round is for what was started during the one before.
    for number in (signal.SIGINT, signal.SIGKILL, signal.SIGKILL):
        processes = marked()
        for process in processes:
            with suppress(psutil.Error):
                process.send_signal(number)
        psutil.wait_procs(processes, timeout=_SECONDS_TO_STOP)
    shutil.rmtree(scratch, ignore_errors=True)


if __name__ == "__main__":
    _clean_up(sys.argv[1], int(sys.argv[2]))
