"""`status` of six stacks and `rollback --dry-run`, beside those of another revision of this repository."""

import os
import statistics
import subprocess
import tempfile
from pathlib import Path

import click

from benchmarks.contenders import Contender, write_small_stack
from benchmarks.measure import measure
from nodeclass_sandbox import Sandbox
from nodeclass_sandbox.environment import with_tools
from nodeclass_sandbox.toolchain import ensure

_STACKS = [f"s{number}" for number in range(6)]
_LATENCY_SECONDS = 0.1
_SOURCES = ("provider", "components")
_COMMANDS = {"status": "s5", "rollback --stack s0 --dry-run": "Dry run"}


@click.command()
@click.option("--against", default="5a7842c", show_default=True, help="A git revision. The default is release 0.1.0.")
@click.option("--runs", default=5, show_default=True, type=click.IntRange(1))
def main(against: str, runs: int) -> None:
    """Prints a Markdown table."""
    with tempfile.TemporaryDirectory(prefix="nodeclass-bench-") as scratch, Sandbox() as aws:
        archive = subprocess.check_output(["git", "archive", against, *_SOURCES], cwd=Path(__file__).parents[1])
        subprocess.run(["tar", "-x"], input=archive, cwd=scratch, check=True)
        folder, now = Path(scratch, "project"), with_tools(aws.env(Path(scratch, "home")), ensure("pulumi"))
        then = now | {"PYTHONPATH": os.pathsep.join(str(Path(scratch, name)) for name in _SOURCES)}
        _deploy(aws, folder, now)
        aws.latency = _LATENCY_SECONDS

        click.echo(f"| Command | {against} | Now | Times as fast |\n| --- | --- | --- | --- |")
        for command, proof in _COMMANDS.items():
            pair = [Contender(command, ["nodeclass", *command.split()], folder, each, proof) for each in (then, now)]
            _, *rounds = [[measure(entrant, aws).seconds for entrant in pair] for _ in range(runs + 1)]
            before, after = map(statistics.median, zip(*rounds, strict=True))
            click.echo(f"| `{command}` | {before:.1f} s | {after:.1f} s | {before / after:.1f} |")


def _deploy(aws: Sandbox, folder: Path, environment: dict[str, str]) -> None:
    """Each stack has two classes, and the first has an earlier release to go back to."""

    def pulumi(*arguments: str) -> None:
        subprocess.run(["pulumi", *arguments], cwd=folder, env=environment, check=True, capture_output=True)

    for stack in _STACKS:
        write_small_stack(folder, stack, "us-west-2", "1.33")
        pulumi("stack", "init", stack)
        pulumi("up", "--yes", "--skip-preview")
    aws.publish_release("al2023")
    pulumi("up", "--yes", "--skip-preview", "--stack", _STACKS[0])


main()
