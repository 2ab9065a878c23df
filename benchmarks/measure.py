"""One timed run of a command, with its AWS calls and the memory of all its processes."""

import contextlib
import subprocess
import tempfile
import time
from dataclasses import dataclass

import psutil

from benchmarks.contenders import Contender
from nodeclass_sandbox import Sandbox

_SAMPLE_SECONDS = 0.05


@dataclass(frozen=True)
class Measurement:
    seconds: float
    calls: int
    peak_megabytes: float
    sandbox_cpu_seconds: float


def measure(contender: Contender, aws: Sandbox) -> Measurement:
    contender.prepare()
    aws.calls.clear()
    peak, started, sandbox_started = 0, time.perf_counter(), _sandbox_cpu()
    with (
        tempfile.TemporaryFile("w+") as output,
        psutil.Popen(
            contender.command, cwd=contender.folder, env=contender.environment, stdout=output, stderr=subprocess.STDOUT
        ) as process,
    ):
        while process.poll() is None:
            peak = max(peak, _resident_bytes(process))
            time.sleep(_SAMPLE_SECONDS)
        seconds = time.perf_counter() - started
        output.seek(0)
        text = output.read()
    if process.returncode or contender.proof not in text:
        raise SystemExit(f"{contender.name} did not finish its work:\n{text[-4000:]}")
    return Measurement(seconds, len(aws.calls), peak / 1e6, _sandbox_cpu() - sandbox_started)


def _sandbox_cpu() -> float:
    """The sandbox has all of this process's threads but the one that samples."""
    return time.process_time() - time.thread_time()


def _resident_bytes(root: psutil.Process) -> int:
    total = 0
    with contextlib.suppress(psutil.NoSuchProcess):
        for process in (root, *root.children(recursive=True)):
            total += process.memory_info().rss
    return total
