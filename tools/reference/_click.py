"""Describes a click command in Markdown."""

from __future__ import annotations

import inspect
import re
import textwrap
from collections.abc import Mapping

import click

from nodeclass_provider.commands.documentation import Documentation
from tools.reference._markdown import blocks, code, fenced, table


def command_sections(parent: click.Context) -> list[str]:
    """Return a section for each subcommand: its usage, help, flags, gates and JSON keys."""
    group = parent.command
    assert isinstance(group, click.Group)
    commands = {name: command for name in group.list_commands(parent) if (command := group.get_command(parent, name))}
    keys = {name: documentation_of(command).json_keys for name, command in commands.items()}
    gates = {name: documentation_of(command).gates for name, command in commands.items()}
    program = parent.command_path
    return [
        blocks(
            _section(click.Context(command, parent, name), _gates(name, gates, program)),
            _json_keys(name, keys, program),
        )
        for name, command in commands.items()
    ]


def documentation_of(command: click.Command) -> Documentation:
    return getattr(command.callback, "documentation", Documentation())


def _section(context: click.Context, gates: str) -> str:
    command = context.command
    usage = " ".join([context.command_path, *command.collect_usage_pieces(context)])
    shown, _, details = inspect.cleandoc(command.help or "").partition("\f")
    options = [each for each in command.params if isinstance(each, click.Option) and not each.hidden]
    return blocks(
        f"## {context.command_path}",
        code(usage),
        *map(_paragraph, shown.split("\n\n")),
        table(["Flag", "Meaning"], [_flag_row(option, context) for option in options]),
        gates,
        details,
    )


def _gates(name: str, gates: Mapping[str, Mapping[str, str]], program: str) -> str:
    """Return a command's conditions. If another command has them all and more, a link stands for them."""
    own = gates[name]
    if own and (wider := next((other for other in gates if own.items() < gates[other].items()), None)):
        lacking = code(*(gate for gate in gates[wider] if gate not in own))
        return f"`--fail-on` takes the conditions of [`{wider}`](#{program}-{wider}), except {lacking}."
    return table(["`--fail-on`", "Holds when"], [(code(gate), text) for gate, text in own.items()])


def _json_keys(name: str, keys: Mapping[str, Mapping[str, str]], program: str) -> str:
    """Return a command's JSON keys. If they include all of another command's, a link stands for those."""
    own = keys[name]
    base = next(other for other in keys if (keys[other] and keys[other].items() <= own.items()) or other == name)
    if base == name:
        return keys_table(own)
    rest = {path: text for path, text in own.items() if path not in keys[base]}
    lead = f"The JSON has the keys of [`{base}`](#{program}-{base}){', and these:' if rest else '.'}"
    return blocks(lead, keys_table(rest))


def keys_table(keys: Mapping[str, str]) -> str:
    """Return a table of JSON keys. Within a row, a key beside the first is shown without their common start."""
    rows = []
    for paths, text in keys.items():
        first, *others = paths.split(", ")
        parent = first.rpartition(".")[0]
        rows.append((code(first, *(path.removeprefix(parent) if parent else path for path in others)), text))
    return table(["JSON key", "Meaning"], rows)


def _paragraph(text: str) -> str:
    if not text.startswith("\b"):
        return _with_code_spans(text)
    return fenced("sh", textwrap.dedent(re.sub(r"\A\x08\n(Examples?:\n)?", "", text)))


def _flag_row(option: click.Option, context: click.Context) -> tuple[str, str]:
    record = option.get_help_record(context)
    assert record
    spellings, text = record
    text = re.sub(r"\[default: (.*)\]$", r"Default: `\1`.", text).replace("[required]", "Required.")
    text = re.sub(r"\[(\d+)<=x<=(\d+)\]$", r"From \1 to \2.", text)
    if "--fail-on" in option.opts:
        text = "Exit 3 on one of the conditions below. Repeat it, or use commas."
    if "--waive" in option.opts:
        text += " See [the checks](settings.md#checks)."
    return code(spellings), _with_code_spans(text)


def _with_code_spans(text: str) -> str:
    """Put the flags and wildcards of a help text in backticks, unless they are already."""
    return re.sub(r"`[^`]*`|(--[a-z][a-z-]*|\*)", lambda match: code(match[1]) if match[1] else match[0], text)
