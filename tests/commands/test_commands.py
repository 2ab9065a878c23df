"""The command line as a whole: its help, its shared flags, its reference and its completion."""

import os
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import click
import pytest
from click.shell_completion import ShellComplete
from click.testing import CliRunner

from nodeclass_provider.commands.main import COMMAND_GROUPS, main
from tests.support.project import ROOT

COMMANDS = {name: main.get_command(click.Context(main), name) for job in COMMAND_GROUPS.values() for name in job}
SHARED = "--stack --env --cwd --format --dry-run --render --fail-on --context --kubeconfig --snapshot --snapshot-age"
FLEET = ROOT / "examples/fleet"


def flags(command):
    spellings = ((each, flag) for each in command.params for flag in (*each.opts, *each.secondary_opts))
    return {flag: option for option, flag in spellings if flag.startswith("--")}


def commands_with(flag):
    return [name for name, command in COMMANDS.items() if flag in flags(command)]


def invoke(*arguments):
    return CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)


def test_help_lists_every_command_under_its_job():
    sections = re.findall(r"(?m)^(\w[\w ]*):\n((?:  .*\n)+)", invoke("--help").stdout)
    listed = {title: re.findall(r"(?m)^  ([a-z][\w-]*)  ", body) for title, body in sections[1:]}
    assert listed == {job: list(commands) for job, commands in COMMAND_GROUPS.items()}
    assert [command.name for command in COMMANDS.values()] == list(COMMANDS)
    assert "Did you mean 'promote'?" in invoke("promot").stderr


@pytest.mark.parametrize("name", COMMANDS)
def test_every_flag_has_help_and_the_reference_stays_out_of_it(name):
    assert [flag for flag, option in flags(COMMANDS[name]).items() if not option.help] == []
    assert "](" not in invoke(name, "--help").stdout


@pytest.mark.parametrize("name", COMMANDS)
def test_the_examples_in_help_are_valid_usage(name):
    command = COMMANDS[name]
    for line in re.findall(rf"(?m)^ +nodeclass {name}\b([^&|\n]*)", command.help):
        command.make_context(name, shlex.split(line))


@pytest.mark.parametrize("flag", SHARED.split())
def test_a_shared_flag_is_the_same_in_every_command(flag):
    def meaning(option):
        said = re.split(r": | Repeatable| Default", option.help)[0]
        return (*option.opts, option.metavar, option.is_flag, option.type.name, str(option.default), said)

    assert len({meaning(flags(COMMANDS[name])[flag]) for name in commands_with(flag)}) == 1


@pytest.mark.parametrize("flag", ["--stack", "--env", "--context", "--fail-on"])
def test_an_unset_variable_is_wrong_usage(flag, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in commands_with(flag):
        refused = invoke(name, flag, "", *(["a", "b"] if name == "diff" else ()))
        assert (refused.exit_code, flag in refused.stderr.splitlines()[-1]) == (2, True), name


def test_files_start_at_cwd_wherever_it_stands(tmp_path):
    for arguments in (("-C", tmp_path, "--plan", "plan.json"), ("--plan", "plan.json", "-C", tmp_path)):
        assert str(tmp_path / "plan.json") in invoke("review", *arguments).stderr


@pytest.mark.parametrize(
    ("typed", "offered"),
    [
        ("ro", ["rollout", "rollback"]),
        ("block --no", ["--no-rollback", "--no-fetch"]),
        ("status --format j", ["json"]),
        ("status --fail-on outdated,bl", ["outdated,blocked"]),
        ("pin --env pay", ["pay-use1", "pay-euw1"]),
        ("pin --stack ", []),
        ("pin -C platform --stack ", ["canary", "staging"]),
        ("promote -C payments --to p", ["pay-use1", "pay-euw1", "prod-euw1", "prod-use1"]),
        ("unblock v", ["v20261101"]),
    ],
)
def test_completion(typed, offered, tmp_path, monkeypatch):
    shutil.copytree(FLEET, tmp_path, dirs_exist_ok=True)
    with (tmp_path / "nodeclass.yaml").open("a") as file:
        file.write("blocked: [{release: v20261101}]\n")
    monkeypatch.chdir(tmp_path)
    *words, last = typed.split(" ")
    assert [each.value for each in ShellComplete(main, {}, "nodeclass", "").get_completions(words, last)] == offered


def test_bash_completes_a_command_with_none_of_them_loaded():
    script = """
        eval "$(_NODECLASS_COMPLETE=bash_source nodeclass)"
        COMP_WORDS=(nodeclass un); COMP_CWORD=1; _nodeclass_completion nodeclass
        echo "${COMPREPLY[@]}"
    """
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    env = os.environ | {"PATH": path, "PYTHONPROFILEIMPORTTIME": "1"}
    done = subprocess.run(["bash", "-c", script], env=env, capture_output=True, text=True, check=True)
    assert done.stdout.split() == ["unpin", "unblock"]
    assert "click" in done.stderr
    assert "pydantic" not in done.stderr


@pytest.mark.parametrize("other", ["nodeclass.yaml", "team/app/nodeclass.yaml"], ids=["above", "in an environment"])
def test_unblock_says_which_other_fleet_file_still_blocks(other, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("NODECLASS_FLEET", raising=False)
    for folder in (".git", "team/app"):
        Path(folder).mkdir(parents=True)
    own = "format: 1\nenvironments: {prod: {pulumi: app}}\nblocked: [{release: v20261101}, {release: v20261201}]\n"
    Path("team/nodeclass.yaml").write_text(own)
    Path(other).write_text("format: 1\nblocked: [{release: v20261101}]\n")

    still_blocked = invoke("unblock", "v20261101", "-C", "team")
    assert f"warning: {other} still blocks v20261101" in still_blocked.stderr
    assert "may take it again" not in still_blocked.stdout
    assert "v20261101" not in Path("team/nodeclass.yaml").read_text()

    free = invoke("unblock", "v20261201", "-C", "team", "--dry-run")
    assert (free.exit_code, free.stderr) == (0, "")

    Path(other).write_text("format: 1\nblocked: [")
    assert "whether another fleet file blocks it is unknown" in invoke("unblock", "v20261201", "-C", "team").stderr
