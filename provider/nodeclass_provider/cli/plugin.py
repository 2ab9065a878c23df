"""`nodeclass install-plugin`."""

from __future__ import annotations

import asyncio
import shutil
import tempfile
from pathlib import Path

import click

from nodeclass_provider.adapters.pulumi import plugin as installing
from nodeclass_provider.adapters.pulumi.command import Pulumi


@click.command("install-plugin")
def install_plugin() -> None:
    """Install the Pulumi plugin, for programs that are not in Python.

    It goes into Pulumi's plugin folder, and runs with this command's Python. Run this again after an upgrade.
    """
    release = installing.plugin_version()
    with tempfile.TemporaryDirectory(prefix="nodeclass-") as scratch:
        asyncio.run(installing.install(Pulumi(Path(scratch)), release))
    click.echo(f"Installed the plugin nodeclass {release}. In a project, run: pulumi package add nodeclass@{release}")
    if shutil.which(installing.EXECUTABLE):
        said = f"Pulumi prefers the {installing.EXECUTABLE} on PATH, and warns that it does."
        click.echo(f"{said} PULUMI_IGNORE_AMBIENT_PLUGINS=true stops both.", err=True)
