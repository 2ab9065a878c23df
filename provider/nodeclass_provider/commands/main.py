"""The entry point: the list of commands, and how an error ends one.

A command's module is imported when it is used, so that help and shell completion do not wait for all of them.
"""

from __future__ import annotations

import atexit
import gc
import inspect
import sys
from collections import Counter
from collections.abc import Iterable
from importlib import import_module
from typing import TYPE_CHECKING, Any

import click
from click.shell_completion import CompletionItem

if TYPE_CHECKING:
    from nodeclass_provider.findings import Finding

COMMAND_GROUPS = {
    "Look at images": {
        "resolve": ("resolve", "Show the images that one selector gives."),
        "diff": ("diff", "Show how the packages of two images differ."),
    },
    "Set up": {
        "init": ("init", "Write a first fleet file from the stacks and root modules under this folder."),
        "adopt": ("adopt", "Take live classes over, with no node replaced."),
        "install-plugin": ("install_plugin", "Install the Pulumi plugin, for programs that are not in Python."),
    },
    "Move images": {
        "pin": ("pin", "Pin the images that the selectors give now."),
        "unpin": ("pin", "Remove pins, so that the classes float."),
        "promote": ("promote", "Pin what another stack, or the wave before, has run."),
        "render": ("render", "Write the manifests that an update would."),
    },
    "Check": {
        "check": ("check", "Check or review EC2NodeClass manifests, in any repository."),
        "review": ("review", "Show what the next update does to images and nodes."),
        "status": ("status", "Show the deployed, pinned and available images."),
        "rollout": ("rollout", "Show how far the nodes have followed."),
        "nodes": ("nodes", "Show which nodes run which image."),
    },
    "Take a bad image back": {
        "rollback": ("rollback", "Pin what a stack deployed before."),
        "block": ("block", "Block a release or an image in the fleet, and roll back."),
        "unblock": ("block", "Remove a block. No pin moves."),
    },
}
"""Each command has its module in this package and its summary here. Its docstring is the rest of its help."""
_COMMANDS = {name: found for group in COMMAND_GROUPS.values() for name, found in group.items()}
_OBJECTS_BETWEEN_COLLECTIONS = 100_000


class _LazyCommands(click.Group):
    """A group that imports a command's module only when that command is used."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in _COMMANDS:
            return None
        module, summary = _COMMANDS[cmd_name]
        command: click.Command = getattr(import_module(f"{__package__}.{module}"), cmd_name.replace("-", "_"))
        command.help = f"{summary}\n\n{inspect.getdoc(command.callback) or ''}".strip()
        return command

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        width = max(map(len, _COMMANDS))
        for group, commands in COMMAND_GROUPS.items():
            with formatter.section(group):
                formatter.write_dl([(name.ljust(width), summary) for name, (_, summary) in commands.items()])

    def shell_complete(self, ctx: click.Context, incomplete: str) -> list[CompletionItem]:
        names = [
            CompletionItem(name, help=summary)
            for name, (_, summary) in _COMMANDS.items()
            if name.startswith(incomplete)
        ]
        return [*names, *click.Command.shell_complete(self, ctx, incomplete)]

    def resolve_command(
        self, ctx: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        if args[0] not in _COMMANDS and not (ctx.resilient_parsing or args[0].startswith("-")):
            from nodeclass_provider.findings import suggest

            ctx.fail(f"No such command {args[0]!r}. {suggest(args[0], _COMMANDS)}")
        name, command, rest = super().resolve_command(ctx, args)
        if command and not ctx.resilient_parsing:
            _refuse_repeats(command, click.Context(command, ctx, name), list(rest))
        return name, command, rest

    def invoke(self, ctx: click.Context) -> Any:
        # A fifth of a short command would go to collections among modules and API models, most of it on the way out.
        gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
        atexit.register(gc.freeze)
        from nodeclass_provider.findings import NodeClassError

        try:
            return super().invoke(ctx)
        except NodeClassError as error:
            print_errors(error.problems)
            sys.exit(1)


def print_errors(problems: Iterable[Finding]) -> None:
    """Print each error to stderr, with its next step indented below it."""
    from nodeclass_provider.output import harmless

    for problem in problems:
        first, *rest = map(harmless, str(problem).split("\n"))
        click.echo("\n  ".join([f"error: {first}", *rest]), err=True)


def _refuse_repeats(command: click.Command, ctx: click.Context, arguments: list[str]) -> None:
    """Refuse a second value for an option that takes one. click would silently drop the first."""
    for option, count in Counter(command.make_parser(ctx).parse_args(arguments)[2]).items():
        if count > 1 and isinstance(option, click.Option) and not (option.multiple or option.is_flag):
            raise click.UsageError(f"{option.opts[-1]} is given {count} times, and takes one value.", ctx)


@click.group(
    cls=_LazyCommands,
    context_settings={"help_option_names": ["-h", "--help"]},
    epilog="Exit codes: 0 fine, 1 error, 2 wrong usage, 3 a gate held.",
)
@click.version_option(package_name="pulumi-nodeclass")
def main() -> None:
    """Choose, pin, review and roll out the machine images of EKS nodes. No command deploys."""
