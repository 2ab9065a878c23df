"""`nodeclass install-plugin`."""

from __future__ import annotations

import asyncio
import re
import shutil

import click

from nodeclass_provider.adapters.processes import watched_scratch
from nodeclass_provider.adapters.pulumi import plugin as installing
from nodeclass_provider.adapters.pulumi.command import Pulumi


@click.command("install-plugin")
@click.option(
    "--as", "earlier", multiple=True, metavar="VERSION", help="Also install it under this earlier version. Repeatable."
)
def install_plugin(earlier: tuple[str, ...]) -> None:
    """The plugin runs with this command's Python. Install it again after each upgrade, with --as and the earlier
    version: a stack's state asks for that version until its next update.

    \b
    Example:
      nodeclass install-plugin && pulumi package add nodeclass
    """
    if bad := [text for text in earlier if not re.fullmatch(r"[0-9]+\.[0-9]+\.[0-9]+", text)]:
        raise click.BadParameter(f"{bad[0]!r} is not a version such as 0.1.0.", param_hint="--as")
    release = installing.plugin_version()
    with watched_scratch() as scratch:
        for each in (release, *earlier):
            asyncio.run(installing.install(Pulumi(scratch), each))
    click.echo(f"Installed the plugin nodeclass {release}. In a project, run: pulumi package add nodeclass")
    if shutil.which(installing.EXECUTABLE):
        warning = f"Pulumi prefers the {installing.EXECUTABLE} on PATH, and warns that it does."
        click.echo(f"{warning} PULUMI_IGNORE_AMBIENT_PLUGINS=true stops both.", err=True)
