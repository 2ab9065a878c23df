"""`python -m benchmarks.advisories`: what a feed adds to `diff`, and `status --advisory` beside `status`."""

import gzip
import os
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path

import click

from benchmarks.fleet import deploy_fleet
from nodeclass_sandbox import Sandbox
from nodeclass_sandbox.environment import with_tools
from nodeclass_sandbox.server import Server
from nodeclass_sandbox.toolchain import ensure
from nodeclass_sandbox.wire import Reply

ADVISORIES = 3000
MOST_SECONDS, MOST_MEGABYTES, MOST_RATIO = 1.0, 100, 1.3
_PARTS = ("", "-devel", "-libs", "-tools", "-doc", "-debuginfo", "-libs-debuginfo", "-tools-debuginfo", "-debugsource")
_BYTES_PER_RSS_UNIT = 1 if sys.platform == "darwin" else 1024

Command = tuple[Sequence[str], Mapping[str, str], str]
"""The arguments, the environment, and a text that shows that the command did its work."""


@click.command()
@click.option("--environments", "count", default=40, show_default=True, type=click.IntRange(0))
@click.option("--runs", default=3, show_default=True, type=click.IntRange(1))
def main(count: int, runs: int) -> None:
    """Prints a Markdown table of CPU time, which other work on the machine disturbs least. Fails above a target."""
    text = _feed().encode()
    packed = gzip.compress(text)

    def serve(_method: str, _path: str, headers: Mapping[str, str], _body: bytes) -> Reply:
        return Reply(304, {}, b"") if "if-none-match" in headers else Reply(200, {"ETag": '"1"'}, packed)

    click.echo(f"{os.cpu_count()} cores, the median of {runs} runs. The feed has {ADVISORIES} advisories", nl=False)
    click.echo(f" in {len(text) / 1e6:.0f} MB of XML.\n\n| Run | CPU time | Largest process |\n| --- | --- | --- |")
    server = Server(serve)
    with tempfile.TemporaryDirectory(prefix="nodeclass-bench-") as scratch, Sandbox() as aws:
        folder, plain = Path(scratch), with_tools(aws.env(Path(scratch, "home")), ensure("pulumi"))
        cached = plain | {"NODECLASS_ADVISORIES": f"{server.url}/updateinfo.xml.gz"}
        (folder / "updateinfo.xml.gz").write_bytes(packed)
        diff = ["diff", "v20260714", aws.releases("al2023")[-1], "-k", "1.33"]
        commands: dict[str, Command] = {
            "`diff`, feeds off": (diff, plain | {"NODECLASS_ADVISORIES": "off"}, "kernel"),
            "`diff`, parsing the feed": (diff, plain | {"NODECLASS_ADVISORIES": scratch}, "Fixes"),
            "`diff`, feed cached": (diff, cached, "Fixes"),
        }
        _run(commands["`diff`, feed cached"], folder)
        without, *others = _compare(commands, folder, runs)
        seconds, megabytes = (max(each[index] for each in others) - without[index] for index in (0, 1))
        results = [f"The feed adds at most {seconds:.2f} s and {megabytes:.0f} MB"]
        is_met = seconds < MOST_SECONDS and megabytes < MOST_MEGABYTES
        if count:
            deploy_fleet(folder / "fleet", plain, count)
            commands = {
                f"`status`, {count} environments": (["status"], cached, f"env{count - 1}"),
                # The feed has nothing for the Bottlerocket class of each environment.
                "`status --advisory`": (["status", "--advisory", "CVE-2099-10010"], cached, f"Unknown: {count}."),
            }
            status, advisory = _compare(commands, folder / "fleet", runs)
            results.append(f"`status --advisory` takes {advisory[0] / status[0]:.2f} times as long as `status`")
            is_met = is_met and advisory[0] <= MOST_RATIO * status[0]
    server.stop()
    click.echo("".join(f"\n- {result}" for result in results))
    if not is_met:
        raise SystemExit(1)


def _compare(commands: Mapping[str, Command], folder: Path, runs: int) -> list[tuple[float, float]]:
    """Run the commands in turn, print a row for each, and return each one's seconds and megabytes."""
    rounds = [[_run(command, folder) for command in commands.values()] for _ in range(runs)]
    figures = []
    for name, results in zip(commands, zip(*rounds, strict=True), strict=True):
        figures.append((statistics.median(each[0] for each in results), max(each[1] for each in results)))
        click.echo(f"| {name} | {figures[-1][0]:.2f} s | {figures[-1][1]:.0f} MB |")
    return figures


def _run(command: Command, folder: Path) -> tuple[float, float]:
    """Return the CPU seconds of a command and its children, and the peak megabytes of the largest of them."""
    arguments, environment, proof = command
    # Linux counts a parent's memory in the peak of its child, so a small process starts the command and measures it.
    measuring = (
        "import resource, subprocess, sys; subprocess.run(sys.argv[1:], check=True); "
        "used = resource.getrusage(resource.RUSAGE_CHILDREN); print(used.ru_utime + used.ru_stime, used.ru_maxrss)"
    )
    whole = [sys.executable, "-c", measuring, "nodeclass", *arguments]
    done = subprocess.run(whole, cwd=folder, env=environment, capture_output=True, text=True, check=False)
    if done.returncode or proof not in done.stdout:
        raise SystemExit(f"{' '.join(arguments)} did not finish its work:\n{(done.stdout + done.stderr)[-4000:]}")
    seconds, peak = done.stdout.split()[-2:]
    return float(seconds), int(peak) * _BYTES_PER_RSS_UNIT / 1e6


def _feed() -> str:
    """Return a feed in Amazon's form, with 27 package rows and 4 CVEs in each entry. Every tenth is for a kernel."""
    entries = []
    for number in range(ADVISORIES):
        name, version = (f"package{number % 700}", f"1.{number}")
        if number % 10 == 0:
            name, version = "kernel", f"6.1.{number // 10}"
        cves = [f"CVE-2099-{index}{number:04}" for index in range(1, 5)]
        references = "".join(
            f'<reference href="https://cve.test/{cve}" title="" id="{cve}" type="cve"/>' for cve in cves
        )
        builds = [(name, version), *([("kernel6.12", f"6.12.{number // 10}")] if name == "kernel" else [])]
        packages = "".join(
            f'<package name="{base}{part}" version="{fixed}" release="1.amzn2023" epoch="0" arch="{cpu}">'
            f"<filename>Packages/{base}{part}-{fixed}-1.amzn2023.{cpu}.rpm</filename></package>"
            for base, fixed in builds
            for cpu in ("x86_64", "aarch64", "i686")
            for part in _PARTS
        )
        description = "".join(f"{cve}:\n\t{'A flaw was found in it. ' * 20}\n" for cve in cves)
        entries.append(
            f'<update type="security"><id>ALAS2023-2099-{number}</id><title>An update for {name}</title>'
            f'<issued date="2026-01-01 00:00"/><severity>Medium</severity><description>{description}</description>'
            f"<references>{references}</references><pkglist><collection>{packages}</collection></pkglist></update>"
        )
    return f"<updates>{''.join(entries)}</updates>"


if __name__ == "__main__":
    main()
