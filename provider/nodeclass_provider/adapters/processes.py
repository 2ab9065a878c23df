"""Runs another program so that nothing of it outlives us."""

from __future__ import annotations

import asyncio
import signal
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from subprocess import DEVNULL, PIPE, CompletedProcess

_SECONDS_TO_STOP = 2


async def run_process(command: Sequence[str], folder: Path, environment: Mapping[str, str]) -> CompletedProcess[str]:
    process = await asyncio.create_subprocess_exec(
        *command, cwd=folder, env=environment, stdin=DEVNULL, stdout=PIPE, stderr=PIPE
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
        with suppress(psutil.Error):
            for each in (*member.children(recursive=True), member):
                each.kill()
    await process.wait()
