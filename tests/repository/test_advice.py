"""The commands, flags and pages that messages and comments name exist."""

import ast
import re
from functools import cache

import click
import pytest

from nodeclass_provider.commands.main import main
from tests.support.project import ROOT

FILES = sorted(file for name in ("provider", "components") for file in (ROOT / name).rglob("*.py"))
FILLED_IN = "\N{HORIZONTAL ELLIPSIS}"
FLAG = r"(?<![\w-])--[a-z][a-z-]*[a-z](?![\w-])"
# Those of Pulumi and the kubelet, which messages name outside a command.
FOREIGN_FLAGS = {"--target", "--diff", "--message", "--register-with-taints"}


@pytest.fixture(scope="module")
def flags():
    """Each command's flags."""
    context = click.Context(main)
    return {
        name: {flag for option in main.get_command(context, name).params for flag in option.opts}
        for name in main.list_commands(context)
    }


def spelt(node):
    """Returns the text of a string, or of a call that builds one of our commands."""
    match node:
        case ast.Constant(value=str(text)):
            return text
        case ast.JoinedStr(values=parts):
            return "".join(spelt(part) or FILLED_IN for part in parts)
        case ast.Call(func=ast.Attribute(attr="command"), args=[ast.Constant(value=str()), *_] as words):
            return f"`nodeclass {' '.join(spelt(word) or FILLED_IN for word in words)}`"
        case ast.List(elts=[ast.Constant(value="nodeclass"), *_] as words):
            return f"`{' '.join(spelt(word) or FILLED_IN for word in words)}`"
    return None


@cache
def texts():
    """Returns each message and docstring with its place."""
    found = []
    for file in FILES:
        nodes = list(ast.walk(ast.parse(file.read_text())))
        pieces = {part for node in nodes if isinstance(node, ast.JoinedStr) for part in node.values}
        found += [
            (f"{file.name}:{node.lineno}", text) for node in nodes if node not in pieces and (text := spelt(node))
        ]
    return found


def commands():
    pattern = r"(?:`|[Rr]un: )nodeclass ([a-z][a-z-]*)([^`\"\n]*)"
    return [(place, verb, rest) for place, text in texts() for verb, rest in re.findall(pattern, text)]


def test_every_command_exists_and_takes_the_flags_that_it_is_given(flags):
    assert len(commands()) > 50
    assert [(place, verb) for place, verb, _ in commands() if verb not in flags] == []
    given = [(place, verb, flag) for place, verb, rest in commands() for flag in re.findall(FLAG, rest)]
    assert [(place, verb, flag) for place, verb, flag in given if flag not in flags[verb]] == []


def test_every_flag_in_a_sentence_is_one_of_ours(flags):
    known = FOREIGN_FLAGS.union(*flags.values())
    sentences = [(place, re.sub(r"`[^`]*`", "", text)) for place, text in texts() if re.search(r"\w \w+ \w", text)]
    named = [(place, flag) for place, text in sentences if "\n" not in text for flag in re.findall(FLAG, text)]
    assert len(named) > 50
    assert [(place, flag) for place, flag in named if flag not in known] == []


def test_every_page_exists():
    pages = {(file.name, page) for file in FILES for page in re.findall(r"\bdocs/[\w/-]+\.\w+", file.read_text())}
    assert pages
    assert {(name, page) for name, page in pages if not (ROOT / page).is_file()} == set()
