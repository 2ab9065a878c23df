"""Describes a click command in Markdown."""

from __future__ import annotations

import inspect
import re
import textwrap

import click

from nodeclass_provider.commands.documentation import Documentation
from tools.reference._markdown import blocks, code, fenced, table


def command_section(parent: click.Context, name: str) -> str:
    """Return a subcommand's section: its usage, help, flags, gates and JSON keys."""
    assert isinstance(parent.command, click.Group)
    command = parent.command.get_command(parent, name)
    assert command
    context = click.Context(command, parent, name)
    usage = " ".join([context.command_path, *command.collect_usage_pieces(context)])
    shown, _, details = inspect.cleandoc(command.help or "").partition("\f")
    documentation: Documentation = getattr(command.callback, "documentation", Documentation())
    options = [each for each in command.params if isinstance(each, click.Option) and not each.hidden]
    gates = [(code(gate), text) for gate, text in documentation.gates.items()]
    keys = [(code(*key.split(", ")), text) for key, text in documentation.json_keys.items()]
    return blocks(
        f"## {context.command_path}",
        code(usage),
        *map(_paragraph, shown.split("\n\n")),
        table(["Flag", "Meaning"], [_flag_row(option, context) for option in options]),
        details,
        table(["`--fail-on`", "Holds when"], gates),
        table(["JSON key", "Meaning"], keys),
    )


def _paragraph(text: str) -> str:
    if not text.startswith("\b"):
        return text
    return fenced("sh", textwrap.dedent(re.sub(r"\A\x08\n(Examples?:\n)?", "", text)))


def _flag_row(option: click.Option, context: click.Context) -> tuple[str, str]:
    record = option.get_help_record(context)
    assert record
    spellings, text = record
    text = re.sub(r"\[default: (.*)\]$", r"Default: `\1`.", text).replace("[required]", "Required.")
    return code(spellings), text
