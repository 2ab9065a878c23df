"""Times every command, and a preview through the plugin, on a project and on one with ten times its classes."""

import ctypes
import os
import statistics
import sys
import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import NamedTuple

import click
import psutil

from benchmarks.contenders import Contender
from benchmarks.measure import measure
from benchmarks.varied_project import VariedProject, varied_project
from nodeclass_sandbox import Sandbox

_FACTOR = 10
_LATENCY_SECONDS = 0.1
_SECONDS_TO_END = 5
_PR_SET_CHILD_SUBREAPER = 36
_THROUGH_THE_PLUGIN = "import pulumi\npulumi.ComponentResource('nodeclass:index:NodeClasses', 'all', remote=True)\n"


class _Cost(NamedTuple):
    seconds: float
    cpu_seconds: float
    megabytes: float


@click.command()
@click.option("--classes", default=15, show_default=True, type=click.IntRange(10), help="In the smaller project.")
@click.option("--runs", default=1, show_default=True, type=click.IntRange(1))
@click.option("--only", default="", help="Time only the rows whose name starts with this.")
def main(classes: int, runs: int, only: str) -> None:
    """Prints a Markdown table. Fails if anything takes more than ten times the time or the memory."""
    if sys.platform == "linux":
        # Pulumi does not wait for its plugins. Their CPU time counts only if they then become our children.
        ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    small, large = (_costs(count, runs, only) for count in (classes, _FACTOR * classes))
    click.echo(f"{os.cpu_count()} cores. Each cell is for {classes} classes, then for {_FACTOR * classes}.\n")
    click.echo("| Command | Time, s | CPU time, s | Peak memory, MB | Most growth |\n" + "| --- " * 5 + "|")
    too_steep = []
    for name, before in small.items():
        pairs = list(zip(before, large[name], strict=True))
        cells = [f"{a:.{digits}f}, {b:.{digits}f}" for (a, b), digits in zip(pairs, (1, 1, 0), strict=True)]
        growth = max(b / a for a, b in pairs)
        click.echo(f"| {name} | {' | '.join(cells)} | {growth:.1f} |")
        if growth > _FACTOR:
            too_steep.append(name)
    if too_steep:
        raise click.ClickException(f"These grow faster than the classes: {', '.join(too_steep)}")


def _costs(count: int, runs: int, only: str) -> dict[str, _Cost]:
    with (
        tempfile.TemporaryDirectory(prefix="nodeclass-bench-") as scratch,
        Sandbox() as aws,
        varied_project(aws, Path(scratch), count) as project,
    ):
        aws.latency = _LATENCY_SECONDS
        return {each.name: _cost(each, aws, runs) for each in jobs(project) if each.name.startswith(only)}


def _cost(job: Contender, aws: Sandbox, runs: int) -> _Cost:
    costs = []
    for _ in range(runs):
        job.prepare()
        servers, before = psutil.Process().children(), os.times()
        result = measure(replace(job, prepare=lambda: None), aws)
        psutil.wait_procs(set(psutil.Process().children()) - set(servers), timeout=_SECONDS_TO_END)
        after = os.times()
        cpu = after.children_user + after.children_system - before.children_user - before.children_system
        costs.append((result.seconds, cpu, result.peak_megabytes))
    return _Cost(*map(statistics.median, zip(*costs, strict=True)))


def jobs(project: VariedProject) -> Iterator[Contender]:
    """Yield each job. It starts from the committed files, and the commands that write do write."""
    old, new, last = project.old_release, project.new_release, project.last_class

    def job(name: str, command: str, proof: str, *edits: Sequence[str]) -> Contender:
        arguments = ["nodeclass", *command.split(), "--format=json"]
        return Contender(name, arguments, project.folder, project.environment, proof, partial(project.reset, *edits))

    new_role = [(f"Pulumi.{stack}.yaml", "role: nodes", "role: others") for stack in ("staging", "prod")]
    with_preview = ("Pulumi.prod.yaml", "nodeclass:configOnly:", "unused:configOnly:")
    yield job("resolve, 50 images for each class", "resolve nightly-*", "nightly-0")
    yield job("diff", f"diff {old} {new} -k 1.33", "kernel")
    for command in ("init --dry-run", "status", "render --check", "review --base main"):
        yield job(f"a stack for each class: {command}", f"{command} --cwd {project.many_stacks}", last)
    yield job("check", "check manifests/prod -k 1.33", last)
    yield job("check --context", "check manifests/prod -k 1.33 --context admin", last)
    yield job("adopt", "adopt -s fresh --context admin", last)
    yield job("pin --render", "pin -s prod --render", new)
    yield job("unpin", "unpin -s prod", last)
    yield job("promote --render", "promote --from staging --to prod --render", new)
    yield job("promote --waves", "promote --waves", new)
    yield job("render", "render -s prod", "different", *new_role)
    yield job("review, state", "review -s staging", last, *new_role)
    yield job("review, deploy branch", "review -s prod", last, *new_role)
    yield job("review, with a preview", "review -s prod", last, *new_role, with_preview)
    yield job("review --context", "review -s prod --context admin", last, *new_role)
    yield job("review --base", "review --base main", last, *new_role)
    for form in ("", "--history", "--as-of 1s", "--package kernel", "--advisory"):
        advisory = f"CVE-2099-{new[1:]}" if form == "--advisory" else ""
        yield job(f"status {form}".strip(), f"status -s staging -s prod {form} {advisory}", last)
    yield job("rollout", "rollout -s prod --context admin", last)
    yield job("nodes", "nodes --context admin", last)
    yield job("rollback --render", "rollback -s prod --render", "downgrade")
    yield job("block --render", f"block {old} --reason broken --render", "downgrade")
    yield job(
        "unblock", f"unblock {old}", old, ("nodeclass.yaml", "\n", f"\nblocked: [{{release: {old}, reason: x}}]\n")
    )
    preview = ["pulumi", "preview", "--stack", "staging", "--non-interactive"]
    yield replace(job("pulumi preview", "", "unchanged"), command=preview)
    through_plugin = ("__main__.py", project.program, _THROUGH_THE_PLUGIN)
    yield replace(job("pulumi preview, plugin", "", "unchanged", through_plugin), command=preview)


if __name__ == "__main__":
    main()
