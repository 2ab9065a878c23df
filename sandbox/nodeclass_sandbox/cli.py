"""The ``nodeclass-sandbox`` command."""

import contextlib
import http.client
import importlib
import importlib.util
import json
import os
import tempfile
from pathlib import Path
from urllib.parse import urlsplit

import click

from nodeclass_sandbox.environment import URL_VARIABLE, with_tools
from nodeclass_sandbox.families import FAMILIES
from nodeclass_sandbox.image_commands import IMAGE_COMMANDS
from nodeclass_sandbox.toolchain import ToolchainError, ensure


@click.group()
def main() -> None:
    """Try pulumi-nodeclass against a local AWS, with no account and no credentials."""


@main.command(context_settings={"allow_interspersed_args": False})
@click.option(
    "--home",
    type=click.Path(file_okay=False, path_type=Path),
    help="Keep Pulumi's state in this folder between runs. By default it is thrown away.",
)
@click.argument("command", nargs=-1, required=True)
def run(home: Path | None, command: tuple[str, ...]) -> None:
    """Run COMMAND against a freshly seeded sandbox, with pulumi on PATH."""
    _require_extra()
    from nodeclass_sandbox.process import supervise
    from nodeclass_sandbox.sandbox import Sandbox

    with contextlib.ExitStack() as stack:
        home = home or Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="nodeclass-sandbox-")))
        box = stack.enter_context(Sandbox())
        try:
            code = supervise(command, with_tools(box.env(home), ensure("pulumi")))
        except (ToolchainError, OSError) as error:
            raise click.ClickException(f"Cannot run {command[0]}: {error}") from error
    raise SystemExit(code)


@main.command()
@click.argument("family", type=click.Choice(list(FAMILIES)))
@click.argument("release", required=False)
@click.option("--age-days", type=click.FloatRange(0, 36500), default=0.0, help="Backdate the images.")
def publish(family: str, release: str | None, age_days: float) -> None:
    """Publish and recommend a release of FAMILY, from inside `run`. Prints its name."""
    from nodeclass_sandbox.wire import PUBLISH_PATH

    if URL_VARIABLE not in os.environ:
        raise click.ClickException("No sandbox is running here. Start one with: nodeclass-sandbox run -- $SHELL")
    url = os.environ[URL_VARIABLE]
    request = json.dumps({"family": family, "release": release, "age_days": age_days})
    try:
        with contextlib.closing(http.client.HTTPConnection(urlsplit(url).netloc, timeout=30)) as connection:
            connection.request("POST", PUBLISH_PATH, request)
            response = connection.getresponse()
            text = response.read().decode()
    except (OSError, http.client.HTTPException) as error:
        raise click.ClickException(f"The sandbox at {url} does not answer: {error}") from error
    if response.status != 200:
        raise click.ClickException(text)
    click.echo(text)


@main.command()
@click.option("--cluster", is_flag=True, help="Instead, follow a bad release on a local Kubernetes API server.")
def demo(cluster: bool) -> None:
    """Take a copy of the project in this folder through a release, with real `pulumi up`."""
    _require_extra()
    try:
        if cluster:
            importlib.import_module("nodeclass_sandbox.cluster.demo").run_demo()
        else:
            importlib.import_module("nodeclass_sandbox.demo").run_demo(Path.cwd())
    except ToolchainError as error:
        raise click.ClickException(str(error)) from error


for image_command in IMAGE_COMMANDS:
    main.add_command(image_command)


def _require_extra() -> None:
    if not all(importlib.util.find_spec(module) for module in ("moto", "flask", "flask_cors", "cryptography")):
        raise click.ClickException("This needs the sandbox extra: pip install 'pulumi-nodeclass[sandbox]'")
