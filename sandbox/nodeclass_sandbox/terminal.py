"""Runs a demo's commands, and shows them as a terminal would."""

import re
import shlex
import subprocess
from dataclasses import dataclass
from pathlib import Path

import click

RESULT = re.compile(r"warning: |^Resources:|^ +[-+~] \d+ |^ +\d+ (unchanged|changes)")
_QUIET = "--non-interactive --suppress-outputs --suppress-progress"


@dataclass(frozen=True)
class Terminal:
    folder: Path
    environment: dict[str, str]

    def output_of(self, command: str, code: int = 0) -> str:
        """Any other exit code ends the demo."""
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
        if done.returncode != code:
            raise click.ClickException(f"`{command}` exited {done.returncode}:\n{done.stdout}")
        return done.stdout

    def run(self, command: str, code: int = 0) -> None:
        prompt(command)
        click.echo(self.output_of(command, code).rstrip() + (f"\n(exit code {code})" if code else ""))

    def pulumi(self, arguments: str, keep: re.Pattern[str] = RESULT) -> None:
        """Shows the lines that matter, once each: Pulumi repeats its messages at the end."""
        prompt(f"pulumi {arguments}")
        lines = self.output_of(f"pulumi {arguments} {_QUIET}").rpartition("Diagnostics:")[2].splitlines()
        click.echo("\n".join(dict.fromkeys(re.sub(r"^ +", "  ", line) for line in lines if keep.search(line))))

    def up(self, stack: str) -> None:
        self.pulumi(f"up --stack {stack} --yes --skip-preview")


def step(title: str) -> None:
    click.secho(f"\n== {title}", bold=True)


def prompt(command: str) -> None:
    click.secho(f"\n$ {command}", fg="cyan")
