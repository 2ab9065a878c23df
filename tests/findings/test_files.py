"""Files that cannot be edited, and folders in which a command cannot work."""

import json
from pathlib import Path

import pytest

from nodeclass_provider.adapters.files import editing
from tests.findings.asserts import assert_found, assert_printed, problems_of
from tests.support.pin_files import edit_pins
from tests.support.project import ROOT

PIN = {"format": 1}


@pytest.mark.parametrize(
    ("text", "pin", "code", "words"),
    [
        ("config: {}\n", {"note": "x" * 140_000}, "config-too-large", ["Pulumi.prod.yaml", "Move specs"]),
        (
            "config:\n  nodeclass:pins: &pins {general: {format: 0}}\n  app:copy: *pins\n",
            PIN,
            "stack-file-uneditable",
            ["Pulumi.prod.yaml, line 2", "Spell that out"],
        ),
    ],
)
def test_a_stack_file_that_cannot_take_a_pin_is_left_as_it_was(tmp_path, text, pin, code, words):
    (path := tmp_path / "Pulumi.prod.yaml").write_text(text)
    assert_found(problems_of(edit_pins, path, {"general": pin}), code, *words)
    assert path.read_text() == text


def test_a_file_cannot_be_written_below_another_file(tmp_path):
    (tmp_path / "stacks").touch()
    problems = problems_of(edit_pins, tmp_path / "stacks/Pulumi.prod.yaml", {"general": PIN})
    assert_found(problems, "file-unwritable", "stacks is a file", "Check the path")


def test_a_stack_file_that_another_command_is_editing_is_not_written(tmp_path, monkeypatch):
    monkeypatch.setattr(editing, "LOCK_TIMEOUT_SECONDS", 0.01)
    (path := tmp_path / "Pulumi.prod.yaml").write_text("config: {}\n")
    with editing.locked(path):
        problems = problems_of(edit_pins, path, {"general": PIN})
    assert_found(problems, "stack-file-locked", "Pulumi.prod.yaml", "Let it finish")


def test_a_review_against_a_commit_needs_a_repository(command):
    Path("Pulumi.yaml").write_text("name: app\nruntime: python\n")
    assert_printed(command("review", "--base", "main"), "git-failed", "--base", "not a git repository")


def terraform_environment(script):
    """Writes a fleet file with one environment, `prod`, whose `command` is this shell script."""
    Path("wrapper").write_text(f"#!/bin/sh\n{script}\n")
    Path("wrapper").chmod(0o755)
    Path("main.tf").touch()
    entry = {"terraform": ".", "command": "./wrapper"}
    Path("nodeclass.yaml").write_text(json.dumps({"format": 1, "environments": {"prod": entry}}))


@pytest.mark.parametrize(
    ("script", "words"),
    [
        ("echo 'Error: the backend is down' >&2; exit 1", ["the backend is down", "shows it in full"]),
        ("echo '* default'", ["printed no state", "If a wrapper adds to its output"]),
    ],
)
def test_a_failure_of_terraform_is_passed_on(command, script, words):
    terraform_environment(script)
    assert_printed(command("status", "--env", "prod"), "terraform-failed", *words)


def test_a_terraform_environment_needs_a_file_for_its_pins(command):
    state = ROOT / "tests/terraform/frozen/0.2.0/state.json"
    terraform_environment(f"""if [ "$1" = workspace ]; then echo '* default'; echo '  b'; else cat '{state}'; fi""")
    assert_printed(command("unpin", "--env", "prod"), "no-pins-file", "prod has no pinsFile", "(b)", "Give it one")


def test_a_lock_that_stops_terraform_is_named_with_its_holder(command):
    terraform_environment("printf 'Error acquiring the state lock\\n  Who: ada@ci\\n' >&2; exit 1")
    assert_printed(command("status", "--env", "prod"), "state-locked", "by ada@ci", "force-unlock")
