"""Times `review`, `pin` and `render --check` under `nodeclass:configOnly`, beside those of release 0.2.0."""

import os
import statistics
import subprocess
import sys
import tempfile
import tomllib
from pathlib import Path

import click

from benchmarks.contenders import Contender, add_images, commands
from benchmarks.measure import measure
from nodeclass_sandbox import Sandbox
from nodeclass_sandbox.environment import with_tools
from nodeclass_sandbox.toolchain import ensure

_RELEASE_0_2_0 = "22f7656"
_CLASSES = 12
_LATENCY_SECONDS = 0.1
_SOURCES = ("provider", "components")


@click.command()
@click.option("--runs", default=5, show_default=True, type=click.IntRange(1))
def main(runs: int) -> None:
    """Prints a Markdown table."""
    with tempfile.TemporaryDirectory(prefix="nodeclass-bench-") as scratch, Sandbox() as aws:
        now = with_tools(aws.env(Path(scratch, "home")), ensure("pulumi"))
        pairs = _pairs(aws, Path(scratch), _unpack(_RELEASE_0_2_0, Path(scratch), now), now)
        aws.latency = _LATENCY_SECONDS

        click.echo("| Command | 0.2.0 | Now | Times as fast |\n| --- | --- | --- | --- |")
        for title, pair in pairs.items():
            _, *rounds = [[measure(entrant, aws).seconds for entrant in pair] for _ in range(runs + 1)]
            before, after = map(statistics.median, zip(*rounds, strict=True))
            click.echo(f"| {title} | {before:.1f} s | {after:.2f} s | {before / after:.1f} |")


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


def _pairs(aws: Sandbox, scratch: Path, then: dict[str, str], now: dict[str, str]) -> dict[str, list[Contender]]:
    """Give each revision a project of its own, as the older one refuses the setting."""
    add_images(aws, _CLASSES)
    pairs: dict[str, list[Contender]] = {}
    for store, settings in {"state": {}, "branch": {"deployBranch": "main"}}.items():
        before = commands(scratch / f"{store}-then", then, _CLASSES, **settings)
        after = commands(scratch / f"{store}-now", now, _CLASSES, configOnly=True, **settings)
        pairs |= {f"`{old.name}`, {store}": [old, new] for old, new in zip(before, after, strict=True)}
    return pairs


main()
