import os
import pty
import subprocess
import sys
import termios
from contextlib import suppress

import click
import pytest
from click.testing import CliRunner

from nodeclass_provider.commands import options

REPORT = """
from nodeclass_provider.commands.options import print_notices
from nodeclass_provider.commands.options import print_report
from nodeclass_provider.commands.options import progress
from nodeclass_provider.findings import Finding
from nodeclass_provider.output import Document
from nodeclass_provider.output import Line

with progress("Reading") as update:
    update("[bold]Stack \\x1b[9m")
    print_report(Document("Größe", [], {}, [Line("word " * 30, "warning")]), "table")
print_notices([Finding.warning("general", "named \\x1b[9m " + "word " * 30)] * 2)
"""


@click.command()
@options.format_option
@options.dry_run_option
@options.fail_on_option("outdated", "deprecated", "expiring")
def command(output_format, dry_run, fail_on):
    click.echo(f"{output_format} {dry_run} {type(fail_on).__name__} {sorted(fail_on)}")
    options.exit_if_held(["outdated", "expiring"], fail_on)


def invoke(*arguments):
    return CliRunner().invoke(command, arguments)


def run_report(terminal=None, **variables):
    """What reached stdout and stderr, one of which may be a terminal of 40 columns."""
    ours, theirs = pty.openpty()
    termios.tcsetwinsize(theirs, (24, 40))
    streams = {name: theirs if name == terminal else subprocess.PIPE for name in ("stdout", "stderr")}
    environment = {"TERM": "xterm", "PYTHONUTF8": "1", **variables}
    with subprocess.Popen([sys.executable, "-c", REPORT], env=environment, **streams) as process:
        os.close(theirs)
        shown = b""
        with (
            os.fdopen(ours, "rb", buffering=0) as screen,
            suppress(OSError),
        ):  # Linux ends a terminal's output with EIO.
            while chunk := screen.read(4096):
                shown += chunk
        outputs = process.communicate()
    assert process.returncode == 0, outputs
    return [(shown if output is None else output).decode() for output in outputs]


def test_defaults():
    result = invoke()
    assert (result.exit_code, result.output) == (0, "table False frozenset []\n")


def test_conditions_repeat_and_take_commas_and_only_those_that_held_are_named():
    result = invoke("--format", "JSON", "--dry-run", "--fail-on", "deprecated, Outdated", "--fail-on", "deprecated")
    assert result.stdout == "json True frozenset ['deprecated', 'outdated']\n"
    assert (result.exit_code, result.stderr) == (3, "Failing because of --fail-on outdated.\n")


@pytest.mark.parametrize(("value", "words"), [("outdatd", "Did you mean 'outdated'?"), ("", "Use one of: outdated")])
def test_an_unknown_or_empty_condition_is_a_usage_error(value, words):
    result = invoke("--fail-on", value)
    assert (result.exit_code, words in result.stderr) == (2, True)


def test_pipes_get_80_columns_no_colour_no_spinner_and_each_notice_once_on_one_line():
    stdout, stderr = run_report(COLUMNS="200", FORCE_COLOR="1")
    assert "\x1b" not in stdout
    assert 75 < max(map(len, stdout.splitlines())) <= 80
    assert stderr == "warning: general: named \\x1b[9m" + " word" * 30 + "\n"


def test_a_terminal_gets_colour_unless_no_color_is_set_and_its_own_width():
    assert "\x1b[33mwarning:" in run_report("stdout")[0]
    stdout, _ = run_report("stdout", NO_COLOR="1")
    assert "\x1b" not in stdout
    assert 35 < max(map(len, stdout.splitlines())) <= 40


def test_the_spinner_shows_plain_text_and_leaves_stdout_alone():
    stdout, stderr = run_report("stderr")
    assert stdout.startswith("Größe\n")
    assert "[bold]Stack \\x1b[9m" in stderr


def test_a_pipe_that_lacks_a_character_gets_an_escape():
    assert run_report(PYTHONIOENCODING="cp1251")[0].startswith("Gr\\xf6\\xdfe\n")


def test_json_and_its_warnings_do_not_load_rich():
    script = """
import sys
from nodeclass_provider.commands.options import print_notices, print_report
from nodeclass_provider.findings import Finding
from nodeclass_provider.output import Document
print_notices([Finding.warning("", "one\\nwarning: two", code="blocked")])
print_report(Document("Title", [], {}), "json")
print("rich" in sys.modules)
"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True)
    assert done.stdout.splitlines()[-1] == "False"
    assert done.stderr.splitlines()[1].startswith("  warning: two")
