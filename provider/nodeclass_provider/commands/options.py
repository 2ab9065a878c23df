"""The options and the ways of printing that the commands share. Reports go to stdout, and all else to stderr."""

from __future__ import annotations

import os
import sys
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from datetime import timedelta
from pathlib import Path
from typing import TYPE_CHECKING, Any, TextIO, TypeVar

import click

from nodeclass_provider.commands import completion
from nodeclass_provider.findings import Finding, suggest
from nodeclass_provider.output import Document, Format, Line, Section, harmless, render
from nodeclass_provider.output.text import render_log
from nodeclass_provider.settings.scalars import InvalidValue, parse_duration, show_duration, show_time

if TYPE_CHECKING:
    from nodeclass_provider.adapters.pulumi.branch import DeployBranches

Command = TypeVar("Command", bound=Callable[..., Any])

EXIT_CONDITION_HELD = 3
_DEFAULT_WIDTH = 80
_MOST_LISTED = 14
_BRANCHES = "nodeclass.branches"

cwd_option = click.option(
    "-C",
    "--cwd",
    type=click.Path(exists=True, file_okay=False, path_type=Path),
    default=Path(),
    is_eager=True,
    help="Run as if started in this folder.",
)


def not_empty(_context: click.Context, parameter: click.Parameter, value: Any) -> Any:
    # An unset variable in a pipeline must not turn "this one" into "any", or switch a comparison off.
    if any(each is not None and not each.strip() for each in (value if isinstance(value, tuple) else [value])):
        raise click.UsageError(f"{parameter.opts[-1]} is empty.")
    return value


def parsed_by(parse: Callable[[str], object]) -> Callable[[click.Context, click.Parameter, str], object]:
    """Return a callback that parses an option as the same setting in a file is parsed."""

    def callback(_context: click.Context, _parameter: click.Parameter, value: str) -> object:
        try:
            return parse(value)
        except InvalidValue as error:
            raise click.BadParameter(f"{error}. {error.finding.hint}") from None

    return callback


def duration_option(name: str, default: timedelta, help: str) -> Callable[[Command], Command]:
    shown, parse = show_duration(default), parsed_by(parse_duration)
    return click.option(name, default=shown, show_default=True, metavar="DURATION", callback=parse, help=help)


def file_option(*spellings: str, help: str, dash: bool = False) -> Callable[[Command], Command]:
    """Return an option for a file, where a relative path starts at `--cwd`."""

    def locate(context: click.Context, _parameter: click.Parameter, path: Path | None) -> Path | None:
        if path is None or (dash and str(path) == "-"):
            return path
        return Path(context.params.get("cwd") or "", path.expanduser())

    kind = click.Path(path_type=Path, allow_dash=dash)
    return click.option(*spellings, type=kind, metavar="FILE", callback=locate, help=help)


def format_option(command: Command) -> Command:
    return click.option(
        "--format",
        "output_format",
        type=click.Choice(["table", "json", "markdown"], case_sensitive=False),
        default="table",
        show_default=True,
        help="How to print the report.",
    )(command)


def dry_run_option(command: Command) -> Command:
    return click.option("--dry-run", is_flag=True, help="Show what would change, and change nothing.")(command)


def render_option(command: Command) -> Command:
    return click.option("--render", is_flag=True, help="Also write the manifests of the classes that change.")(command)


no_fetch_option = click.option("--no-fetch", is_flag=True, help="Use the deploy branch as it was last fetched.")


def incident_options(command: Command) -> Command:
    """Add the options with which `rollback` and `block` go on without a remote or without AWS."""
    allow = choices_option(
        "--allow", "CODE", ["images-unchecked"], "Skip asking AWS whether the earlier images can still launch"
    )
    return allow(no_fetch_option(command))


def fail_on_option(*conditions: str) -> Callable[[Command], Command]:
    return choices_option("--fail-on", "CONDITION", conditions, f"Exit {EXIT_CONDITION_HELD} on this condition")


def choices_option(name: str, metavar: str, choices: Sequence[str], help: str) -> Callable[[Command], Command]:
    """Return an option that takes several of these words, repeated or with commas between them."""

    def parse(_context: click.Context, _parameter: click.Parameter, values: tuple[str, ...]) -> frozenset[str]:
        # An empty value is refused too: an unset variable in a pipeline must not switch a gate off.
        chosen = [word.strip().lower() for value in values for word in value.strip(", ").split(",")]
        for word in chosen:
            if word not in choices:
                raise click.BadParameter(f"{word!r} is not a {metavar.lower()}. {suggest(word, choices)}")
        return frozenset(chosen)

    def complete(_context: click.Context, _parameter: click.Parameter, typed: str) -> list[str]:
        before, comma, last = typed.rpartition(",")
        return [f"{before}{comma}{word}" for word in choices if word.startswith(last)]

    # A longer list would bury the other flags. Those words are findings' codes, which the messages show.
    words = ", ".join(choices) if len(choices) <= _MOST_LISTED else "give the code that its message shows in brackets"
    listed = f"{help}: {words}. Repeat it, or use commas."
    return click.option(name, multiple=True, metavar=metavar, callback=parse, shell_complete=complete, help=listed)


def print_report(document: Document, output_format: Format) -> None:
    text = render(_with_commits(document), output_format, width=_width(sys.stdout), colour=_has_colour(sys.stdout))
    _write(text, err=False)


def remember_branches(branches: DeployBranches) -> None:
    """Keep the deploy branches that the command reads, so that its report can name their commits."""
    click.get_current_context().meta[_BRANCHES] = branches


def _branches() -> DeployBranches | None:
    context = click.get_current_context(silent=True)
    return context.meta.get(_BRANCHES) if context else None


def failed_fetches() -> list[Finding]:
    return branches.problems if (branches := _branches()) else []


def print_branch_notices() -> None:
    if (branches := _branches()) and branches.notices:
        print_notices(branches.notices)


def _with_commits(document: Document) -> Document:
    """Add to a report the commit of each deploy branch that was read for it, and when that was fetched."""
    branches = _branches()
    if not (read := [branch for branch in branches.read.values() if branch.commit] if branches else []):
        return document
    lines, data = [], []
    for branch in read:
        fetched = f", as fetched on {show_time(branch.known_until)}" if branch.remote else ""
        lines.append(Line(f"Read {branch.label} at {branch.commit[:12]}{fetched}."))
        fetched_at = branch.known_until if branch.remote else None
        data.append({"name": branch.label, "commit": branch.commit, "fetchedAt": fetched_at})
    sections = [*document.sections, Section("", lines)]
    return replace(document, sections=sections, data={**document.data, "deployBranches": data})


def print_notices(notices: Iterable[Finding]) -> None:
    lines = [Line.of(notice) for notice in dict.fromkeys(notices)]
    if not sys.stderr.isatty():
        _write(render_log(lines), err=True)
        return

    from nodeclass_provider.output.terminal import render_lines

    _write(render_lines(lines, width=_width(sys.stderr), colour=_has_colour(sys.stderr)), err=True)


@contextmanager
def progress(text: str) -> Iterator[Callable[[str], None]]:
    """Show a spinner while the block runs, on a terminal only. Yield a function that changes its text."""
    if not sys.stderr.isatty():
        yield lambda _text: None
        return

    from rich.console import Console
    from rich.live import Live
    from rich.spinner import Spinner
    from rich.text import Text

    spinner = Spinner("line", Text(harmless(text)))
    # Left to itself, rich would send what is printed to stdout meanwhile to the spinner's stream.
    with Live(spinner, console=Console(stderr=True), transient=True, refresh_per_second=8, redirect_stdout=False):
        yield lambda new_text: spinner.update(text=Text(harmless(new_text)))


def exit_if_held(held: Collection[str], fail_on: Collection[str]) -> None:
    """Exit with code 3 if a condition of `--fail-on` holds."""
    if failed := sorted(set(held) & set(fail_on)):
        click.echo(f"Failing because of --fail-on {', '.join(failed)}.", err=True)
        sys.exit(EXIT_CONDITION_HELD)


def _write(text: str, *, err: bool) -> None:
    # A Windows pipe may have a code page that lacks a character in an image's name.
    encoding = (sys.stderr if err else sys.stdout).encoding or "utf-8"
    click.echo(text.encode(encoding, "backslashreplace").decode(encoding), nl=False, err=err)


def _has_colour(stream: TextIO) -> bool:
    return stream.isatty() and not os.environ.get("NO_COLOR") and os.environ.get("TERM") != "dumb"


def _width(stream: TextIO) -> int:
    with suppress(OSError, ValueError):
        return os.get_terminal_size(stream.fileno()).columns or _DEFAULT_WIDTH
    return _DEFAULT_WIDTH


def name_option(*spellings: str, among: Sequence[completion.Names], **more: Any) -> Callable[[Command], Command]:
    """Return an option for a name, which the shell completes from `among`."""
    return click.option(
        *spellings, metavar="NAME", callback=not_empty, shell_complete=completion.offering(*among), **more
    )


def stack_options(*, several: bool) -> Callable[[Command], Command]:
    """Add `--stack` and `--env`. The command gets `stacks` and `envs` if it takes several, else `stack` and `env`."""
    plural, repeat = ("s", " Repeatable.") if several else ("", "")
    stack = name_option(
        "-s",
        "--stack",
        f"stack{plural}",
        among=[completion.stacks],
        multiple=several,
        help=f"A stack of this Pulumi project.{repeat}",
    )
    env = name_option(
        "-e",
        "--env",
        f"env{plural}",
        among=[completion.environments],
        multiple=several,
        help=f"An environment in the fleet file; * is a wildcard.{repeat}",
    )
    return lambda command: stack(env(command))
