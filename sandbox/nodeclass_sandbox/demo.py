"""Takes a copy of the root project through one release: staging moves, prod stays, promote, roll back."""

import re
import shlex
import shutil
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path

import click

from nodeclass_sandbox.environment import with_tools
from nodeclass_sandbox.sandbox import Sandbox
from nodeclass_sandbox.toolchain import ensure

_PROJECT_FILES = ("Pulumi.yaml", "Pulumi.staging.yaml", "Pulumi.prod.yaml", "__main__.py", "userdata/general.sh")
_QUIET = "--non-interactive --suppress-outputs --suppress-progress"
_RESULT = re.compile(r"warning: |^Resources:|^ +[-+~] \d+ |^ +\d+ (unchanged|changes)")
_DIFF = re.compile(rf"^ +~ (pulumi-python|(id|name|release) +:)|{_RESULT.pattern}")


@dataclass(frozen=True)
class _Terminal:
    folder: Path
    environment: dict[str, str]

    def output_of(self, command: str) -> str:
        done = subprocess.run(
            shlex.split(command),
            cwd=self.folder,
            env=self.environment,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            check=False,
        )
        if done.returncode:
            raise click.ClickException(f"`{command}` failed:\n{done.stdout}")
        return done.stdout

    def run(self, command: str) -> None:
        _prompt(command)
        click.echo(self.output_of(command).rstrip())

    def pulumi(self, arguments: str, keep: re.Pattern[str] = _RESULT) -> None:
        """Shows the lines that matter, once each: Pulumi repeats its messages at the end."""
        _prompt(f"pulumi {arguments}")
        lines = self.output_of(f"pulumi {arguments} {_QUIET}").rpartition("Diagnostics:")[2].splitlines()
        click.echo("\n".join(dict.fromkeys(re.sub(r"^ +", "  ", line) for line in lines if keep.search(line))))

    def up(self, stack: str) -> None:
        self.pulumi(f"up --stack {stack} --yes --skip-preview")

    def show(self, file: str) -> None:
        _prompt(f"cat {file}")
        head, user_data, script = (self.folder / file).read_text(encoding="utf-8").partition("  userData: |\n")
        click.echo(head + user_data, nl=False)
        if script:
            click.echo(f"    (… {len(script.splitlines())} lines: the key, the labels and userdata/general.sh)")


def run_demo(project: Path) -> None:
    if missing := [name for name in _PROJECT_FILES if not (project / name).is_file()]:
        raise click.ClickException(f"{missing[0]} is not here. Run the demo in a checkout of pulumi-nodeclass.")
    pulumi = ensure("pulumi")
    with tempfile.TemporaryDirectory(prefix="nodeclass-demo-") as scratch, Sandbox() as aws:
        folder = Path(scratch, "project")
        for name in _PROJECT_FILES:
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(project / name, folder / name)
        _tell_the_story(_Terminal(folder, with_tools(aws.env(Path(scratch, "home")), pulumi)))
    click.echo("\nThat ran on a copy, against a local AWS. To drive it yourself, see docs/sandbox.md.")


def _tell_the_story(terminal: _Terminal) -> None:
    _step("1. Deploy both stacks. Staging floats on @latest; prod is pinned in its config.")
    for stack in ("staging", "prod"):
        terminal.output_of(f"pulumi stack init {stack}")
        terminal.up(stack)
    terminal.show("manifests/staging/general.yaml")
    terminal.show("manifests/prod/system.yaml")

    _step("2. AWS publishes a release. Staging moves; prod stays.")
    terminal.run("nodeclass-sandbox publish al2023")
    terminal.pulumi("preview --stack staging --diff", _DIFF)
    terminal.pulumi("preview --stack prod --diff", _DIFF)
    terminal.up("staging")

    _step("3. Promote what staging runs, review it, and deploy it.")
    terminal.run("nodeclass promote --from staging --to prod general")
    terminal.run("nodeclass review --stack prod")
    terminal.up("prod")

    _step("4. The release turns out badly. Roll back.")
    terminal.run("nodeclass rollback --stack prod")
    terminal.up("prod")
    terminal.run("nodeclass status")


def _step(title: str) -> None:
    click.secho(f"\n== {title}", bold=True)


def _prompt(command: str) -> None:
    click.secho(f"\n$ {command}", fg="cyan")
