"""`python -m benchmarks.release_notes CHANGELOG.md`: one difference, beside html.parser's bare pass over the file."""

import re
import resource
import subprocess
import sys
import time
from html.parser import HTMLParser
from pathlib import Path

import click

from nodeclass_provider.packages.difference import difference
from nodeclass_provider.packages.notes import read_changelog

_BYTES_PER_RSS_UNIT = 1 if sys.platform == "darwin" else 1024


def _index(text: str) -> str:
    entries = read_changelog(text)
    return f"{len(entries)} entries, {sum(entry.withdrawal.withdrawn for entry in entries.values())} withdrawn"


def _one_difference(text: str) -> str:
    entries = read_changelog(text)
    names = re.findall(r"<td>(amazon-eks-node-al2023-x86_64-standard-1\.33-(v[0-9]{8}))<", text)
    old, new = (entries[release].contents(name) for name, release in (names[-1], names[0]))
    return f"{len(difference(old, new).packages)} packages differ"


def _bare_pass(text: str) -> str:
    HTMLParser().feed(text)
    return "nothing kept"


_WORK = {"index and marks": _index, "one difference": _one_difference, "html.parser, whole file": _bare_pass}


@click.command()
@click.argument("changelog", type=click.Path(exists=True, dir_okay=False, path_type=Path))
@click.option("--only", hidden=True)
def main(changelog: Path, only: str | None) -> None:
    """CHANGELOG is a copy of that of awslabs/amazon-eks-ami. Each row has a process of its own, for its peak memory."""
    if only is None:
        for name in _WORK:
            subprocess.run([sys.executable, "-m", __spec__.name, str(changelog), "--only", name], check=True)
        return
    start = time.process_time()
    result = _WORK[only](changelog.read_text(encoding="utf-8"))
    megabytes = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * _BYTES_PER_RSS_UNIT / 1e6
    click.echo(f"{only:<26}{time.process_time() - start:6.2f} s of CPU {megabytes:5.0f} MB   {result}")


if __name__ == "__main__":
    main()
