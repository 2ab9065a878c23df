"""What the commands that work on stacks share."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

import click

from nodeclass_provider.adapters.pulumi.project import Project

if TYPE_CHECKING:
    from nodeclass_provider.adapters.pulumi.engine import Engine

cwd_option = click.option(
    "-C",
    "--cwd",
    type=click.Path(exists=True, file_okay=False, path_type=Path),
    default=Path(),
    help="Run as if started in this folder.",
)


def open_engine(project: Project) -> Engine:
    from nodeclass_provider.adapters.pulumi.engine import (
        Engine,  # imports Pulumi, which `--help` and `--base` do without
    )

    return Engine(project)
