"""Implements `terraform-provider-nodeclass install`, the one command that a person runs."""

from __future__ import annotations

from pathlib import Path

import click

from nodeclass_provider.terraform.launcher import SOURCE, VERSION, require_extra, write_launcher


@click.group()
def command() -> None:
    """The nodeclass provider for Terraform and OpenTofu, which start it themselves once it is installed."""


@command.command()
def install() -> None:
    """Put the provider where `tofu init` and `terraform init` find it."""
    require_extra()
    folder = write_launcher(Path.home())
    click.echo(f"Installed in {folder}. Add this to required_providers, then run init:", err=True)
    click.echo(f'nodeclass = {{\n  source  = "{SOURCE}"\n  version = "~> {VERSION}"\n}}')
