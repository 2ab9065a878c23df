"""`status` of a fleet, beside `pulumi stack export` of its stacks one after another."""

import os
import statistics
import subprocess
import tempfile
import threading
import time
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

import click

from benchmarks.contenders import Contender, write_small_stack
from benchmarks.measure import measure
from nodeclass_sandbox import Sandbox
from nodeclass_sandbox.environment import with_tools
from nodeclass_sandbox.toolchain import ensure

REQUESTS_A_SECOND = 20
"""For one account and region, over all actions. EC2 allows as many for each action, and SSM twice as many."""
_LATENCY_SECONDS = 0.1
_REGIONS = ("us-west-2", "us-east-1", "eu-west-1")
_VERSIONS = ("1.31", "1.32", "1.33", "1.34")
_STACKS_A_PROJECT = 10


@click.command()
@click.option("--environments", "count", default=40, show_default=True, type=click.IntRange(1))
@click.option("--runs", default=5, show_default=True, type=click.IntRange(1))
def main(count: int, runs: int) -> None:
    """Prints a Markdown table. Fails if status goes over the request rate that the docs state."""
    with tempfile.TemporaryDirectory(prefix="nodeclass-bench-") as scratch, Sandbox() as aws:
        folder, environment = Path(scratch, "fleet"), with_tools(aws.env(Path(scratch, "home")), ensure("pulumi"))
        stacks = deploy_fleet(folder, environment, count)
        aws.latency = _LATENCY_SECONDS
        exports = [f"pulumi stack export --cwd {project} --stack {stack} > /dev/null" for project, stack in stacks]
        ours = Contender("`nodeclass status`", ["nodeclass", "status"], folder, environment, stacks[-1][1])
        floor = Contender(
            "`pulumi stack export`, one by one",
            ["sh", "-c", " && ".join([*exports, "echo exported"])],
            folder,
            environment,
            "exported",
        )
        rounds, peaks = [], []
        for _ in range(runs + 1):
            aws.calls.clear()
            with _arrivals(aws) as arrivals:
                status = measure(ours, aws)
            rounds.append((status, measure(floor, aws)))
            peaks.append(_busiest_second(arrivals))

    click.echo(f"{os.cpu_count()} cores, {count} environments, {runs} runs after one to warm up\n")
    click.echo("| Run | AWS calls | Median | Range | Peak memory |\n| --- | --- | --- | --- | --- |")
    medians = []
    for entrant, results in zip((ours, floor), zip(*rounds[1:], strict=True), strict=True):
        times, memory = [each.seconds for each in results], max(each.peak_megabytes for each in results)
        medians.append(statistics.median(times))
        figures = f"{medians[-1]:.1f} s | {min(times):.1f} to {max(times):.1f} s | {memory:.0f} MB"
        click.echo(f"| {entrant.name} | {max(each.calls for each in results)} | {figures} |")
    click.echo(f"\n- Status takes {medians[0] / medians[1]:.2f} times as long as the exports")
    click.echo(f"- At most {max(peaks)} requests in a second to one account and region, of {REQUESTS_A_SECOND} allowed")
    if max(peaks) > REQUESTS_A_SECOND:
        raise SystemExit(1)


@contextmanager
def _arrivals(aws: Sandbox) -> Iterator[list[tuple[float, str, str]]]:
    """When each request came, to within 20 ms, with its account and region."""
    seen, done = list[tuple[float, str, str]](), threading.Event()

    def watch() -> None:
        while not done.wait(0.02):
            seen.extend((time.monotonic(), call.account, call.region) for call in aws.calls[len(seen) :])

    (watcher := threading.Thread(target=watch)).start()
    try:
        yield seen
    finally:
        done.set()
        watcher.join()


def _busiest_second(arrivals: list[tuple[float, str, str]]) -> int:
    windows = (Counter(each[1:] for each in arrivals if start <= each[0] < start + 1) for start, *_ in arrivals)
    return max(max(window.values()) for window in windows)


def deploy_fleet(folder: Path, environment: dict[str, str], count: int) -> list[tuple[str, str]]:
    """Two classes each, over three regions and four Kubernetes versions. Every other environment is pinned."""
    stacks = [(f"p{number // _STACKS_A_PROJECT}", f"env{number}") for number in range(count)]

    def run(*command: str) -> None:
        subprocess.run(command, cwd=folder, env=environment, check=True, capture_output=True)

    for number, (project, stack) in enumerate(stacks):
        version = _VERSIONS[number // len(_REGIONS) % len(_VERSIONS)]
        write_small_stack(folder / project, stack, _REGIONS[number % len(_REGIONS)], version)
        run("pulumi", "stack", "init", stack, "--cwd", project)
    run("nodeclass", "init")

    def deploy(number: int) -> None:
        project, stack = stacks[number]
        if number % 2:
            run("nodeclass", "pin", "--env", stack)
        run("pulumi", "up", "--yes", "--skip-preview", "--cwd", project, "--stack", stack)

    with ThreadPoolExecutor(os.cpu_count()) as pool:
        list(pool.map(deploy, range(count)))
    return stacks


if __name__ == "__main__":
    main()
