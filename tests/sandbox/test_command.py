import importlib.util
import signal
import subprocess
import sys

import pytest
from click.testing import CliRunner

from nodeclass_sandbox.cli import main

COMMAND = [sys.executable, "-c", "from nodeclass_sandbox.cli import main; main()"]


@pytest.fixture
def run(tool):
    tool("pulumi")
    return lambda *arguments: subprocess.Popen([*COMMAND, "run", *arguments], stdout=subprocess.PIPE, text=True)


def test_run_gives_pulumi_and_a_sandbox_and_passes_on_the_exit_code(run, tmp_path):
    home = tmp_path / "my home"
    script = "nodeclass-sandbox publish bottlerocket && pulumi whoami --json && exit 7"
    with run("--home", str(home), "--", "sh", "-c", script) as process:
        output, _ = process.communicate(timeout=60)
    assert process.returncode == 7
    assert output.startswith("v1.52.0\n")
    assert f"file://{home}" in output


def test_run_passes_on_signals_and_ends_what_the_command_left(run):
    script = "trap 'exit 9' INT; sleep 60 & echo ready; wait"
    with run("--", "sh", "-c", script) as process:
        assert process.stdout.readline() == "ready\n"
        process.send_signal(signal.SIGINT)
        # A background job ignores SIGINT and holds the pipe, so this returns only once it has been ended too.
        process.communicate(timeout=20)
    assert process.returncode == 9


def test_a_signal_that_comes_while_the_command_starts_reaches_it():
    program = """
import os, signal, subprocess
from nodeclass_sandbox.process import supervise
start = subprocess.Popen
subprocess.Popen = lambda *given, **named: (start(*given, **named), signal.raise_signal(signal.SIGTERM))[0]
print(supervise(["sleep", "10"], os.environ))
"""
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, timeout=60)
    assert done.stdout == f"{128 + signal.SIGTERM}\n"


def test_publish_refuses_a_misspelt_release(sandbox, tmp_path):
    result = CliRunner().invoke(main, ["publish", "al2023", "2026-11-01"], env=sandbox.env(tmp_path))
    assert result.exit_code == 1
    assert "spelt like v20261101" in result.output


def test_publish_outside_a_sandbox_says_how_to_start_one():
    result = CliRunner().invoke(main, ["publish", "al2023"], env={"NODECLASS_SANDBOX_URL": None})
    assert result.exit_code == 1
    assert "nodeclass-sandbox run" in result.output


def test_a_missing_extra_is_named(monkeypatch):
    monkeypatch.setattr(importlib.util, "find_spec", lambda name: None)
    result = CliRunner().invoke(main, ["run", "true"])
    assert result.exit_code == 1
    assert "pulumi-nodeclass[sandbox]" in result.output
