"""The pages of docs/reference are those that the code generates, and leave out nothing that the code has."""

import json
import re
from typing import get_args

import click
import pytest
import yaml

from nodeclass_provider.commands.main import main
from nodeclass_provider.settings.blocks import Block
from nodeclass_provider.settings.classes import ClassSettings, StackSettings
from nodeclass_provider.settings.fleet import EnvironmentEntry, Fleet, Wave
from nodeclass_provider.settings.terms import Term
from nodeclass_provider.settings.validation import keys_of
from nodeclass_provider.settings.waivers import CheckName
from tests.support.project import ROOT
from tools.aws_models import OPERATIONS
from tools.reference import FOLDER, PAGES, generate
from tools.reference._click import documentation_of

ADAPTERS = ROOT / "provider/nodeclass_provider/adapters"


def section(page, heading):
    return re.split(r"\n#+ ", (FOLDER / page).read_text().partition(f"# {heading}\n")[2])[0]


def fenced(page, language):
    return re.findall(rf"(?s)```{language}\n(.*?)```", (FOLDER / page).read_text())


@pytest.mark.parametrize("name", PAGES)
def test_the_page_is_current(name):
    assert (FOLDER / f"{name}.md").read_text() == generate(name), "Run `make schema`."


def test_no_page_is_written_by_hand():
    assert sorted(page.stem for page in FOLDER.iterdir()) == sorted(PAGES)


@pytest.mark.parametrize(
    ("heading", "names"),
    [
        ("A stack", [f"nodeclass:{key}" for key in keys_of(StackSettings)]),
        ("A class", keys_of(ClassSettings)),
        ("Checks", get_args(CheckName)),
        ("The fleet file", keys_of(Fleet)),
        ("An environment", keys_of(EnvironmentEntry)),
        ("A wave", keys_of(Wave)),
        ("A block", keys_of(Block)),
        ("Selector terms", keys_of(Term)),
    ],
)
def test_the_settings_page_lists_every_key_and_no_other(heading, names):
    tables = section("settings.md", heading).partition("| Alias |")[0]
    assert set(re.findall(r"(?m)^\| \[?`([^`]+)`", tables)) == set(names)


@pytest.mark.parametrize("name", main.list_commands(click.Context(main)))
def test_a_command_explains_its_gates_and_its_json(name):
    command = main.get_command(click.Context(main), name)
    options, documentation = {each.name: each for each in command.params}, documentation_of(command)
    offered = options["fail_on"].shell_complete(click.Context(command), "") if "fail_on" in options else []
    assert {each.value for each in offered} == set(documentation.gates)
    assert bool(documentation.json_keys) == ("output_format" in options)


def test_the_policies_allow_every_call_to_aws_and_no_other():
    # The trimmed models of EC2 and SSM have no other operation, so no other can be called.
    called = {f"{service}:{action}" for service, actions in OPERATIONS.items() for action in actions}
    for file in ADAPTERS.parent.rglob("*.py"):
        called |= set(map(":".join, re.findall(r'\.call\(\s*"(\w+)",\s*"(\w+)"', file.read_text())))
    statements = [each for policy in fenced("permissions.md", "json") for each in json.loads(policy)["Statement"]]
    allowed = {action for each in statements for action in re.findall(r"\w+:\w+", json.dumps(each["Action"]))}
    assert allowed == called - {"sts:GetCallerIdentity"}


def test_the_roles_allow_every_request_to_a_cluster_and_no_other():
    source = (ADAPTERS / "kubernetes/api.py").read_text()
    requests = {(*found, "list") for found in re.findall(r'_list_custom\("([\w.]+)", "(\w+)"', source)}
    requests |= {("", resource, "list") for resource in re.findall(r'_list\("(\w+)"', source)}
    requests |= {("", resource, verb) for verb, resource in re.findall(r'_call\(\s*"(\w+) (\w+)"', source)}
    rules = [rule for role in fenced("permissions.md", "yaml") for rule in yaml.safe_load(role)["rules"]]
    assert requests == {(*r["apiGroups"], name, verb) for r in rules for name in r["resources"] for verb in r["verbs"]}


def test_every_variable_of_ours_that_users_set_is_explained():
    sources = (file.read_text() for folder in ("feeds", "files") for file in (ADAPTERS / folder).glob("*.py"))
    named = {name for source in sources for name in re.findall(r'"(NODECLASS_\w+)"', source)}
    assert named == set(re.findall(r"(?m)^\| `(NODECLASS_\w+)`", section("commands.md", "Environment variables")))
