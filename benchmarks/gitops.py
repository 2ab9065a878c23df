"""`status` under a deploy branch with a long history, in which each commit touches every manifest."""

import json
import os
import re
import statistics
import subprocess
import tempfile
import time
from collections.abc import Iterator, Mapping
from pathlib import Path

import click

from benchmarks.contenders import Contender
from benchmarks.measure import measure
from nodeclass_sandbox import Sandbox
from nodeclass_sandbox.environment import with_tools
from nodeclass_sandbox.toolchain import ensure

_CLASSES = 10
_SECONDS_APART = 6000
_SPEC = {
    "role": "KarpenterNodeRole",
    "amiSelectorTerms": [{"alias": "al2023@latest"}],
    "subnetSelectorTerms": [{"tags": {"karpenter.sh/discovery": "bench"}}],
    "securityGroupSelectorTerms": [{"tags": {"karpenter.sh/discovery": "bench"}}],
    "tags": {"build": "build-0"},
}


@click.command()
@click.option("--commits", default=5000, show_default=True, type=click.IntRange(1))
@click.option("--every", default=100, show_default=True, type=click.IntRange(1), help="Commits for each release.")
@click.option("--runs", default=3, show_default=True, type=click.IntRange(1))
def main(commits: int, every: int, runs: int) -> None:
    """Prints a Markdown table. The defaults are a year of commits, with a release each week."""
    with tempfile.TemporaryDirectory(prefix="nodeclass-bench-") as scratch, Sandbox() as aws:
        folder, environment = Path(scratch, "project"), with_tools(aws.env(Path(scratch, "home")), ensure("pulumi"))

        def run(*command: str, given: bytes | None = None) -> None:
            subprocess.run(command, cwd=folder, env=environment, input=given, check=True, capture_output=True)

        _write_project(folder)
        run("git", "init", "--initial-branch", "main")
        run("pulumi", "stack", "init", "prod")
        run("nodeclass", "render")
        files = {path.relative_to(folder).as_posix(): path.read_text() for path in folder.glob("manifests/*")}
        stream = "".join(_commits(files, aws.releases("al2023")[-1], commits, every))
        run("git", "fast-import", "--quiet", given=stream.encode())
        run("git", "repack", "-adfq")  # as a clone would have it

        status = Contender("status", ["nodeclass", "status", "--stack", "prod"], folder, environment, "Read main at")
        measure(status, aws)
        before = _cpu_of_children()
        times = [measure(status, aws).seconds for _ in range(runs)]
        cpu = (_cpu_of_children() - before) / runs
    click.echo("| Command | Commits | Releases | Median | Range | CPU |\n| --- | --- | --- | --- | --- | --- |")
    spans = f"{statistics.median(times):.1f} s | {min(times):.1f} to {max(times):.1f} s | {cpu:.1f} s"
    click.echo(f"| `status`, {_CLASSES} classes | {commits:,} | {-(-commits // every)} | {spans} |")


def _write_project(folder: Path) -> None:
    config = {
        "aws:region": "us-west-2",
        "nodeclass:kubernetesVersion": "1.33",
        "nodeclass:manifestDir": "manifests",
        "nodeclass:deployBranch": "main",
        "nodeclass:defaults": {"spec": _SPEC},
        "nodeclass:classes": {f"class-{number}": {} for number in range(_CLASSES)},
    }
    folder.mkdir()
    (folder / "Pulumi.yaml").write_text("name: bench\nruntime: python\n")
    (folder / "Pulumi.prod.yaml").write_text(f"config: {json.dumps(config)}\n")
    (folder / "__main__.py").write_text("from pulumi_nodeclass import from_config\nfrom_config()\n")


def _commits(files: Mapping[str, str], release: str, count: int, every: int) -> Iterator[str]:
    """Yield a `git fast-import` stream that ends in these files. Each commit changes a tag in every manifest."""
    now = int(time.time())
    for age in reversed(range(count)):
        yield f"commit refs/heads/main\ncommitter bench <bench@invalid> {now - age * _SECONDS_APART} +0000\n"
        yield _data(f"Change the classes (#{count - age})")
        for path, text in files.items():
            if path.endswith(".yaml") or age == count - 1 or age % every == every - 1:
                aged = _with_older_images(text, release, age // every).replace("build-0", f"build-{age}")
                yield f"M 100644 inline {path}\n{_data(aged)}"


def _with_older_images(text: str, release: str, weeks: int) -> str:
    if not weeks:
        return text
    day = time.mktime(time.strptime(release, "v%Y%m%d")) - weeks * 7 * 86400
    older = text.replace(release, time.strftime("v%Y%m%d", time.localtime(day)))
    return re.sub(r"ami-[0-9a-f]{4}", f"ami-{weeks:04x}", older)


def _data(text: str) -> str:
    return f"data {len(text.encode())}\n{text}\n"


def _cpu_of_children() -> float:
    times = os.times()
    return times.children_user + times.children_system


main()
