"""`terraform-provider-nodeclass`: a command when a person runs it, and the plugin when Terraform does."""

from __future__ import annotations

import os
import sys
from importlib.util import find_spec
from pathlib import Path

import click

from nodeclass_provider.model.findings import NodeClassError
from nodeclass_provider.terraform.launcher import SOURCE, check_launcher, plugin_version, write_launcher

_SET_BY_TERRAFORM = "TF_PLUGIN_MAGIC_COOKIE"


def main() -> None:
    is_plugin = _SET_BY_TERRAFORM in os.environ
    try:
        if is_plugin:
            _serve()
        else:
            command()
    except NodeClassError as error:
        if is_plugin:
            # Of a plugin that fails to start, Terraform shows only the first line of stdout.
            click.echo(" ".join(f"{problem.message}. {problem.hint}" for problem in error.problems))
        else:
            click.echo(f"error: {error}", err=True)
        sys.exit(1)


@click.group()
def command() -> None:
    """The nodeclass provider for Terraform and OpenTofu, which start it themselves once it is installed."""


@command.command()
def install() -> None:
    """Put the provider where `tofu init` and `terraform init` find it."""
    _require_extra()
    folder = write_launcher(Path.home())
    click.echo(f"Installed in {folder}. Add this to required_providers, then run init:", err=True)
    click.echo(f'nodeclass = {{\n  source  = "{SOURCE}"\n  version = "~> {plugin_version()}"\n}}')


def _serve() -> None:
    check_launcher()
    _require_extra()
    from nodeclass_provider.terraform.plugin import serve

    serve()


def _require_extra() -> None:
    if find_spec("tf") is None:
        raise NodeClassError.of(
            "",
            f"the Terraform provider needs the terraform extra, which {sys.executable} lacks",
            "Run: pip install 'pulumi-nodeclass[terraform]'",
            code="plugin-cannot-start",
        )


if __name__ == "__main__":
    main()
