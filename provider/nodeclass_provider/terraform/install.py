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
    """Put the provider where `tofu init` and `terraform init` find it.

    Run it on every machine that plans or applies, CI included. It needs Linux or macOS; on Windows, use WSL. The
    provider is in no registry, so if `init` cannot reach plugins.invalid, this has not run.

    A plan runs the release of pulumi-nodeclass that last ran this command, so pin that in your requirements.

    \f
    Commit `.terraform.lock.hcl`. Its version and checksum are those of a small script, which is the same on every
    machine and in every release. `providers lock` asks registries, so name your other providers in that command, and
    lock this one apart:

    ```sh
    tofu providers lock -fs-mirror="$HOME/.terraform.d/plugins" -platform=darwin_arm64 -platform=linux_amd64 \\
      plugins.invalid/pulumi-nodeclass/nodeclass
    ```

    A `provider_installation` block in your CLI config turns off the search of `~/.terraform.d/plugins`. Add a
    `filesystem_mirror` with that folder's full path, and `exclude = ["plugins.invalid/*/*"]` to the other methods.

    | Path | Holds |
    |---|---|
    | `~/.terraform.d/plugins/plugins.invalid/` | The script that starts the provider |
    | `~/.terraform.d/nodeclass/` | The path of the Python that ran `install`. Its virtualenv need not be active later |
    | `~/.cache/tf-python-provider/` | A self-signed certificate and its key, renewed weekly |
    | A private folder under `TMPDIR` | The provider's Unix socket during a run. It opens no TCP port |
    """
    require_extra()
    folder = write_launcher(Path.home())
    click.echo(f"Installed in {folder}. Add this to required_providers, then run init:", err=True)
    click.echo(f'nodeclass = {{\n  source  = "{SOURCE}"\n  version = "~> {VERSION}"\n}}')
