"""The page of commands, from their help, their flags and their `Documentation`."""

from __future__ import annotations

import click

from nodeclass_provider.commands.main import COMMAND_GROUPS, main
from tools.reference._click import command_section
from tools.reference._markdown import blocks, table


def page() -> str:
    root = click.Context(main, info_name="nodeclass")
    index = [
        (f"[`{name}`](#nodeclass-{name})", summary)
        for commands in COMMAND_GROUPS.values()
        for name, (_, summary) in commands.items()
    ]
    sections = [command_section(root, name) for name in main.list_commands(root)]
    return blocks("# Commands", table(["Command", "What it does"], index), *sections)
