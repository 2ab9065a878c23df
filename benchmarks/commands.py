"""Times commands beside those of another revision of this repository."""

import os
import statistics
import subprocess
import sys
import tempfile
import tomllib
from pathlib import Path

import click

from benchmarks.contenders import Contender, add_images, commands, write_small_stack
from benchmarks.measure import measure
from nodeclass_sandbox import Sandbox
from nodeclass_sandbox.environment import with_tools
from nodeclass_sandbox.toolchain import ensure

_RELEASE_0_1_0, _RELEASE_0_2_0 = "5a7842c", "22f7656"
_Pairs = dict[str, list[Contender]]
_CLASSES = 12
_STACKS = [f"s{number}" for number in range(6)]
_LATENCY_SECONDS = 0.1
_SOURCES = ("provider", "components")
_COMMANDS = {"status": "s5", "rollback --stack s0 --dry-run": "Dry run"}


@click.command()
@click.option("--against", help="A git revision. The default is release 0.1.0, or 0.2.0 with --config-only.")
@click.option("--config-only", is_flag=True, help="Time the commands that nodeclass:configOnly spares a preview.")
@click.option("--runs", default=5, show_default=True, type=click.IntRange(1))
def main(against: str | None, config_only: bool, runs: int) -> None:
    """Prints a Markdown table."""
    against = against or (_RELEASE_0_2_0 if config_only else _RELEASE_0_1_0)
    with tempfile.TemporaryDirectory(prefix="nodeclass-bench-") as scratch, Sandbox() as aws:
        now = with_tools(aws.env(Path(scratch, "home")), ensure("pulumi"))
        then = _unpack(against, Path(scratch), now)
        pairs = (_with_config_only if config_only else _on_state)(aws, Path(scratch), then, now)
        aws.latency = _LATENCY_SECONDS

        click.echo(f"| Command | {against} | Now | Times as fast |\n| --- | --- | --- | --- |")
        for title, pair in pairs.items():
            _, *rounds = [[measure(entrant, aws).seconds for entrant in pair] for _ in range(runs + 1)]
            before, after = map(statistics.median, zip(*rounds, strict=True))
            click.echo(f"| {title} | {before:.1f} s | {after:.1f} s | {before / after:.1f} |")


def _unpack(revision: str, folder: Path, environment: dict[str, str]) -> dict[str, str]:
    """Unpack a revision, and return an environment in which programs and `nodeclass` use it."""
    command = ["git", "archive", revision, "pyproject.toml", *_SOURCES]
    archive = subprocess.check_output(command, cwd=Path(__file__).parents[1])
    subprocess.run(["tar", "-x"], input=archive, cwd=folder, check=True)
    # The installed script imports today's module, which that revision may lack.
    entry_point = tomllib.loads((folder / "pyproject.toml").read_text())["project"]["scripts"]["nodeclass"]
    module, _, function = entry_point.partition(":")
    (script := folder / "bin" / "nodeclass").parent.mkdir()
    script.write_text(f"#!{sys.executable}\nfrom {module} import {function}\n{function}()\n")
    script.chmod(0o755)
    return environment | {
        "PATH": f"{script.parent}{os.pathsep}{environment['PATH']}",
        "PYTHONPATH": os.pathsep.join(str(folder / name) for name in _SOURCES),
    }


def _on_state(aws: Sandbox, scratch: Path, then: dict[str, str], now: dict[str, str]) -> _Pairs:
    _deploy(aws, folder := scratch / "project", now)
    return {
        f"`{command}`": [Contender(command, ["nodeclass", *command.split()], folder, env, proof) for env in (then, now)]
        for command, proof in _COMMANDS.items()
    }


def _with_config_only(aws: Sandbox, scratch: Path, then: dict[str, str], now: dict[str, str]) -> _Pairs:
    """Give each revision a project of its own, as the older one refuses the setting."""
    add_images(aws, _CLASSES)
    pairs: _Pairs = {}
    for store, settings in {"state": {}, "branch": {"deployBranch": "main"}}.items():
        before = commands(scratch / f"{store}-then", then, _CLASSES, **settings)
        after = commands(scratch / f"{store}-now", now, _CLASSES, configOnly=True, **settings)
        pairs |= {f"`{old.name}`, {store}": [old, new] for old, new in zip(before, after, strict=True)}
    return pairs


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
