"""Runs a command as a shell would: in a process group of its own, which gets the terminal and ends with it."""

import contextlib
import os
import signal
import subprocess
import time
from collections.abc import Iterator, Mapping, Sequence

_GRACE_SECONDS = 3.0


def supervise(command: Sequence[str], environment: Mapping[str, str]) -> int:
    """Gives the exit code, or 128 plus the signal that ended the command."""
    if os.name != "posix":
        return subprocess.call(command, env=environment)
    with _started(command, environment) as child, _terminal() as terminal:
        try:
            _move_terminal(terminal, os.getpgrp(), child.pid)
            # It is stopped if it touched the terminal before getting it.
            _signal(child.pid, signal.SIGCONT)
            child.returncode = _wait(child.pid, terminal)
        finally:
            _move_terminal(terminal, child.pid, os.getpgrp())
            _end_group(child.pid)
    return child.returncode if child.returncode >= 0 else 128 - child.returncode


def _wait(pid: int, terminal: int | None) -> int:
    while True:
        _, status = os.waitpid(pid, 0 if terminal is None else os.WUNTRACED)
        if not os.WIFSTOPPED(status):
            return os.waitstatus_to_exitcode(status)
        # Ctrl-Z stopped the command. The user's shell watches only us, so stop too, until its `fg`.
        _move_terminal(terminal, pid, os.getpgrp())
        os.killpg(os.getpgrp(), signal.SIGTSTP)
        _move_terminal(terminal, os.getpgrp(), pid)
        _signal(pid, signal.SIGCONT)


@contextlib.contextmanager
def _started(command: Sequence[str], environment: Mapping[str, str]) -> Iterator[subprocess.Popen[bytes]]:
    """Our signals go to the command, also one that comes while it starts. What we ignore, as under nohup, it does."""
    ending = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGQUIT)
    early: list[int] = []
    before = {
        number: signal.signal(number, lambda received, _: early.append(received))
        for number in ending
        if signal.getsignal(number) != signal.SIG_IGN
    }
    try:
        child = subprocess.Popen(command, env=environment, process_group=0)
        for number in before:
            signal.signal(number, lambda received, _: _signal(child.pid, received))
        for received in early:
            _signal(child.pid, received)
        # Taking the terminal back from the background would otherwise stop us.
        before[signal.SIGTTOU] = signal.signal(signal.SIGTTOU, signal.SIG_IGN)
        yield child
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)


@contextlib.contextmanager
def _terminal() -> Iterator[int | None]:
    try:
        descriptor = os.open("/dev/tty", os.O_RDWR)
    except OSError:
        descriptor = None
    try:
        yield descriptor
    finally:
        if descriptor is not None:
            os.close(descriptor)


def _move_terminal(terminal: int | None, holder: int, receiver: int) -> None:
    with contextlib.suppress(OSError):
        if terminal is not None and os.tcgetpgrp(terminal) == holder:
            os.tcsetpgrp(terminal, receiver)


def _signal(group: int, number: int) -> bool:
    """Whether the group still has a member."""
    try:
        os.killpg(group, number)
    except (ProcessLookupError, PermissionError):
        return False
    return True


def _end_group(group: int) -> None:
    deadline = time.monotonic() + _GRACE_SECONDS
    alive = _signal(group, signal.SIGTERM)
    while alive and time.monotonic() < deadline:
        time.sleep(0.02)
        alive = _signal(group, 0)
    if alive:
        _signal(group, signal.SIGKILL)
