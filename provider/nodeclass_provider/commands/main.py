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
        "resolve": ("resolve", "Show which images a selector such as al2023@latest gives."),
        "diff": ("diff", "Compare the packages of two images."),
    },
    "Set up": {
        "init": ("init", "Create the fleet file, which lists your stacks and workspaces."),
        "adopt": ("adopt", "Import a cluster's EC2NodeClasses without replacing nodes."),
        "install-plugin": ("install_plugin", "Install the Pulumi plugin, for programs that are not in Python."),
    },
    "Change images": {
        "pin": ("pin", "Pin classes to the images that their selectors give now."),
        "unpin": ("pin", "Remove pins, so that classes follow their selectors again."),
        "promote": ("promote", "Pin the images that another stack has deployed."),
        "render": ("render", "Write the EC2NodeClass manifests without `pulumi up`."),
    },
    "Check": {
        "check": ("check", "Check EC2NodeClass manifests from any repository or chart."),
        "review": ("review", "Show what the next deployment does to images and nodes."),
        "status": ("status", "Show each class's deployed, pinned and available images."),
        "rollout": ("rollout", "Show Karpenter's progress in replacing the nodes."),
        "nodes": ("nodes", "Show which nodes run which image."),
    },
    "Take a bad image back": {
        "rollback": ("rollback", "Pin the images that a stack deployed before."),
        "block": ("block", "Forbid a release or an image in every stack, and roll back."),
        "unblock": ("block", "Remove a block."),
    },
}
"""Each command has its module in this package and its summary here. Its docstring is the rest of its help."""
_COMMANDS = {name: found for group in COMMAND_GROUPS.values() for name, found in group.items()}
EXIT_CODES = {
    0: "Success",
    1: "An error or a refusal",
    2: "Wrong usage",
    3: "A gate failed: `--fail-on`, `render --check` or `rollout --wait`",
}
_OBJECTS_BETWEEN_COLLECTIONS = 500_000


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
    epilog="\b\nExit codes:\n" + "\n".join(f"  {number}  {text}" for number, text in EXIT_CODES.items()),
)
@click.version_option(package_name="pulumi-nodeclass")
def main() -> None:
    """Choose, pin and review the machine images of Karpenter's nodes on EKS.

    A class is an EC2NodeClass. A pin holds a class to exact images. Commands write files, and none of them deploys.
    """
