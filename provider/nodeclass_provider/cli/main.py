"""The entry point: the commands, and how their errors end."""

from __future__ import annotations

import sys
from collections import Counter
from typing import Any

import click

from nodeclass_provider.cli.adopt import adopt
from nodeclass_provider.cli.fleet import block, init, unblock
from nodeclass_provider.cli.nodes import nodes
from nodeclass_provider.cli.packages import diff
from nodeclass_provider.cli.pins import pin, promote, rollback, unpin
from nodeclass_provider.cli.render import render
from nodeclass_provider.cli.resolve import resolve
from nodeclass_provider.cli.review import review
from nodeclass_provider.cli.rollout import rollout
from nodeclass_provider.cli.status import status
from nodeclass_provider.model.findings import NodeClassError
from nodeclass_provider.reports.output import harmless


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(self.commands)

    def resolve_command(
        self, ctx: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        name, command, rest = super().resolve_command(ctx, args)
        if command and not ctx.resilient_parsing:
            _refuse_repeats(command, click.Context(command, ctx, name), list(rest))
        return name, command, rest

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except NodeClassError as error:
            for problem in error.problems:
                first, *rest = map(harmless, str(problem).split("\n"))
                click.echo("\n  ".join([f"error: {first}", *rest]), err=True)
            sys.exit(1)


def _refuse_repeats(command: click.Command, ctx: click.Context, arguments: list[str]) -> None:
    """click would take the last of two values, and drop the first without a word."""
    for option, count in Counter(command.make_parser(ctx).parse_args(arguments)[2]).items():
        if count > 1 and isinstance(option, click.Option) and not (option.multiple or option.is_flag):
            raise click.UsageError(f"{option.opts[-1]} is given {count} times, and takes one value.", ctx)


@click.group(
    cls=_Commands,
    commands=[
        resolve,
        diff,
        adopt,
        pin,
        unpin,
        promote,
        rollback,
        init,
        block,
        unblock,
        render,
        review,
        status,
        rollout,
        nodes,
    ],
    context_settings={"help_option_names": ["-h", "--help"]},
)
@click.version_option(package_name="pulumi-nodeclass")
def main() -> None:
    """Choose, pin and review the machine images of EKS nodes.

    Exit codes: 0 fine, 1 error, 2 wrong usage, 3 a --fail-on condition held.
    """
