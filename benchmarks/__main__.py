import os
import platform
import statistics
import tempfile
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

import click

from benchmarks import contenders, terraform
from benchmarks.measure import Measurement, measure
from nodeclass_sandbox import Sandbox

_LATENCY_SECONDS = 0.1
# `plan` adds OpenTofu to the previews.
_JOBS = ("preview", "plan", "up", "pinned")
_COLUMNS = ("Job, size", "Run", "AWS calls", "Median", "Range", "Peak memory", "Sandbox CPU")


@click.command()
@click.option("--runs", default=3, show_default=True, type=click.IntRange(1))
@click.option("--classes", multiple=True, default=(5, 50, 500), show_default=True, type=click.IntRange(1))
@click.option("--updated", default=200, show_default=True, type=click.IntRange(1), help="Classes in the first `up`.")
@click.option("--pinned", default=50, show_default=True, type=click.IntRange(1), help="Classes that are unchanged.")
@click.option("--only", multiple=True, default=_JOBS, type=click.Choice(_JOBS), help="Run only these jobs.")
@click.option("--replay/--no-replay", default=True, show_default=True, help="Race the replay in the long first `up`.")
def main(runs: int, classes: Sequence[int], updated: int, pinned: int, only: Sequence[str], replay: bool) -> None:
    """Prints a Markdown table."""
    click.echo(f"{os.cpu_count()} cores, {platform.machine()}, Python {platform.python_version()}, {runs} runs\n")
    _print_row(_COLUMNS)
    _print_row(["---"] * len(_COLUMNS))
    ratios = []
    with tempfile.TemporaryDirectory(prefix="nodeclass-bench-") as scratch, Sandbox() as aws:

        def race(
            job: str, set_up: Callable[[Sandbox, Path, int], list[contenders.Contender]], size: int
        ) -> list[float]:
            aws.reset()
            folder = Path(scratch, f"{job}-{size}".replace(" ", "-"))
            return _race(f"{job}, {size:,}", set_up(aws, folder, size), aws, runs)

        for count in classes:
            if "plan" in only:
                ours, floor, replayed, *plans = race("Preview", _previews_and_plans, count)
                over_tofu = f"{plans[0] / ours:.1f} times as fast as OpenTofu"
                ratios.append(f"Preview, {count}: {_over(ours, floor, replayed)}, {over_tofu}")
                ratios.append(f"Plan, {count}: {terraform.speed_ups(plans)}")
            elif "preview" in only:
                ratios.append(f"Preview, {count}: {_over(*race('Preview', _previews, count))}")
        if "up" in only:
            times = race("First up", partial(contenders.first_updates, with_replay=replay), updated)
            ratios.append(f"First up, {updated}: {_over(*times)}")
        if "pinned" in only:
            ratios.append(f"Pinned, {pinned}: {_over(*race('Pinned', contenders.pinned, pinned))}")
    click.echo("\n" + "\n".join(f"- {ratio}" for ratio in ratios))


def _previews(aws: Sandbox, scratch: Path, count: int) -> list[contenders.Contender]:
    return contenders.previews(aws, scratch, contenders.add_images(aws, count))


def _previews_and_plans(aws: Sandbox, scratch: Path, count: int) -> list[contenders.Contender]:
    images = contenders.add_images(aws, count)
    return [*contenders.previews(aws, scratch, images), *terraform.plans(aws, scratch, images)]


def _over(ours: float, floor: float, replay: float | None = None) -> str:
    return f"{ours / floor:.2f} times the floor" + (f", {ours / replay:.2f} times the replay" if replay else "")


def _race(size: str, entrants: Sequence[contenders.Contender], aws: Sandbox, runs: int) -> list[float]:
    """Takes turns, so that a busy moment hits all alike. A first round without latency warms the caches."""
    for entrant in entrants:
        measure(entrant, aws)
    aws.latency = _LATENCY_SECONDS
    rounds = [[measure(entrant, aws) for entrant in entrants] for _ in range(runs)]
    return [
        _report(size, entrant.name, results)
        for entrant, results in zip(entrants, zip(*rounds, strict=True), strict=True)
    ]


def _report(size: str, name: str, results: Sequence[Measurement]) -> float:
    times = [result.seconds for result in results]
    _print_row(
        [
            size,
            name,
            str(max(result.calls for result in results)),
            f"{statistics.median(times):.1f} s",
            f"{min(times):.1f} to {max(times):.1f} s",
            f"{max(result.peak_megabytes for result in results):.0f} MB",
            f"{statistics.median(result.sandbox_cpu_seconds for result in results):.2f} s",
        ]
    )
    return statistics.median(times)


def _print_row(cells: Sequence[str]) -> None:
    click.echo(f"| {' | '.join(cells)} |")


main()
