"""Takes a copy of the root project through one release: staging moves, prod stays, promote, roll back."""

import re
import shutil
import tempfile
from pathlib import Path

import click

from nodeclass_sandbox.environment import with_tools
from nodeclass_sandbox.sandbox import Sandbox
from nodeclass_sandbox.terminal import RESULT, Terminal, prompt, step
from nodeclass_sandbox.toolchain import ensure

_PROJECT_FILES = ("Pulumi.yaml", "Pulumi.staging.yaml", "Pulumi.prod.yaml", "__main__.py", "userdata/general.sh")
_DIFF = re.compile(rf"^ +~ (pulumi-python|(id|name|release) +:)|{RESULT.pattern}")


def _show(terminal: Terminal, file: str) -> None:
    prompt(f"cat {file}")
    head, user_data, script = (terminal.folder / file).read_text(encoding="utf-8").partition("  userData: |\n")
    click.echo(head + user_data, nl=False)
    if script:
        click.echo(f"    (… {len(script.splitlines())} lines: the key, the labels and userdata/general.sh)")


def run_demo(project: Path) -> None:
    if missing := [name for name in _PROJECT_FILES if not (project / name).is_file()]:
        raise click.ClickException(f"{missing[0]} is not here. Run the demo in a checkout of pulumi-nodeclass.")
    pulumi = ensure("pulumi")
    with tempfile.TemporaryDirectory(prefix="nodeclass-demo-") as scratch, Sandbox() as aws:
        folder = Path(scratch, "project")
        for name in _PROJECT_FILES:
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(project / name, folder / name)
        _tell_the_story(Terminal(folder, with_tools(aws.env(Path(scratch, "home")), pulumi)))
    click.echo("\nThat ran on a copy, against a local AWS. To drive it yourself, see docs/reference/sandbox.md.")


def _tell_the_story(terminal: Terminal) -> None:
    step("1. Deploy both stacks. Staging floats on @latest; prod is pinned in its config.")
    for stack in ("staging", "prod"):
        terminal.output_of(f"pulumi stack init {stack}")
        terminal.up(stack)
    _show(terminal, "manifests/staging/general.yaml")
    _show(terminal, "manifests/prod/system.yaml")

    step("2. AWS publishes a release. Staging moves; prod stays.")
    terminal.run("nodeclass-sandbox publish al2023")
    terminal.pulumi("preview --stack staging --diff", _DIFF)
    terminal.pulumi("preview --stack prod --diff", _DIFF)
    terminal.up("staging")

    step("3. Promote what staging runs, review it, and deploy it.")
    terminal.run("nodeclass promote --from staging --to prod general")
    terminal.run("nodeclass review --stack prod")
    terminal.up("prod")

    step("4. The release turns out badly. Roll back.")
    terminal.run("nodeclass rollback --stack prod")
    terminal.up("prod")
    terminal.run("nodeclass status")
