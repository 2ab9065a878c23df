"""`python -m benchmarks.rollout`: `nodeclass rollout` beside `kubectl get -o json` of the same kinds."""

import json
import os
import platform
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import click

from benchmarks import large_cluster
from nodeclass_sandbox.cluster import crds
from nodeclass_sandbox.cluster.apiserver import ApiServer
from nodeclass_sandbox.cluster.objects import Object
from nodeclass_sandbox.toolchain import ensure

_KINDS = "ec2nodeclasses,nodepools,nodeclaims,nodes,poddisruptionbudgets,pods"
_BYTES_PER_RSS_UNIT = 1 if sys.platform == "darwin" else 1024


@dataclass(frozen=True)
class _Cost:
    seconds: float
    cpu_seconds: float
    megabytes: float


@click.command()
@click.option("--runs", default=3, show_default=True, type=click.IntRange(1))
@click.option("--nodes", multiple=True, default=(200, 2000), show_default=True, type=click.IntRange(2))
def main(runs: int, nodes: Sequence[int]) -> None:
    """Prints a Markdown table."""
    if not shutil.which("kubectl"):
        raise click.ClickException("kubectl is not on PATH.")
    click.echo(f"{os.cpu_count()} cores, {platform.machine()}, Python {platform.python_version()}, {runs} runs\n")
    click.echo("| Nodes | Pods | Run | Median | Range | CPU | Peak memory |\n" + "| --- " * 7 + "|")
    ratios, sizes, medians = [], sorted(set(nodes)), []
    with (
        tempfile.TemporaryDirectory(prefix="nodeclass-bench-") as scratch,
        ApiServer(ensure("kubernetes"), Path(scratch)) as server,
    ):
        crds.install(server)
        _create(server, large_cluster.shared())
        for have, size in zip([0, *sizes], sizes, strict=False):
            with ThreadPoolExecutor(8) as pool:
                list(pool.map(lambda number: _create(server, large_cluster.machine(number)), range(have, size)))
            ours, kubectl = _race(server, Path(scratch), size, runs)
            medians.append(ours)
            ratios.append(
                f"{size:,} nodes: {ours.seconds / kubectl.seconds:.2f} times kubectl's time,"
                f" {ours.cpu_seconds / kubectl.cpu_seconds:.2f} times its CPU"
            )
    growth = f"{medians[-1].seconds / medians[0].seconds:.1f} times the time"
    ratios.append(f"{sizes[-1] / sizes[0]:g} times the cluster: {growth}")
    click.echo("\n" + "\n".join(f"- {ratio}" for ratio in ratios))


def _create(server: ApiServer, objects: Iterable[tuple[str, Object]]) -> None:
    for path, body in objects:
        server.request("POST", path, body)
        # Only a node keeps the status that it is created with.
        if "status" in body and body.get("kind") != "Node":
            server.request("PATCH", f"{path}/{body['metadata']['name']}/status", {"status": body["status"]})


def _race(server: ApiServer, scratch: Path, size: int, runs: int) -> tuple[_Cost, _Cost]:
    """Takes turns, so that a busy moment hits both alike."""
    link = ["--kubeconfig", str(server.kubeconfig), "--context", "admin"]
    ours = [str(Path(sys.executable).with_name("nodeclass")), "rollout", *link, "--format", "json"]
    theirs = ["kubectl", *link, "--cache-dir", str(scratch / "cache"), "get", _KINDS, "--all-namespaces", "-o", "json"]
    rounds = [(_measure(ours, scratch / "ours.json"), _measure(theirs, scratch / "theirs.json")) for _ in range(runs)]
    (found,) = json.loads((scratch / "ours.json").read_bytes())["classes"]
    with (scratch / "theirs.json").open() as listing:
        pods = sum('"kind": "Pod",' in line for line in listing)
    nodes = found["nodes"]["current"] + found["nodes"]["outdated"]
    saw_all = nodes == size and pods == size * large_cluster.PODS_PER_NODE
    if not saw_all or "pdb-blocks" not in {finding["code"] for finding in found["findings"]}:
        raise click.ClickException("A command did not finish its work.")
    our_costs, their_costs = zip(*rounds, strict=True)
    return _report(size, "nodeclass rollout", our_costs), _report(size, "kubectl get -o json", their_costs)


def _measure(command: Sequence[str], output: Path) -> _Cost:
    started = time.perf_counter()
    with output.open("wb") as file:
        process = subprocess.Popen(command, stdout=file)
        _, status, usage = os.wait4(process.pid, 0)
        process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode:
        raise click.ClickException(f"{command[0]} exited {process.returncode}.")
    megabytes = usage.ru_maxrss * _BYTES_PER_RSS_UNIT / 1e6
    return _Cost(time.perf_counter() - started, usage.ru_utime + usage.ru_stime, megabytes)


def _report(size: int, name: str, costs: Sequence[_Cost]) -> _Cost:
    times = [cost.seconds for cost in costs]
    cpu = statistics.median(cost.cpu_seconds for cost in costs)
    total = _Cost(statistics.median(times), cpu, max(cost.megabytes for cost in costs))
    click.echo(
        f"| {size:,} | {size * large_cluster.PODS_PER_NODE:,} | {name} | {total.seconds:.1f} s"
        f" | {min(times):.1f} to {max(times):.1f} s | {cpu:.1f} s | {total.megabytes:.0f} MB |"
    )
    return total


if __name__ == "__main__":
    main()
