"""`nodeclass pin`, `unpin`, `promote` and `rollback`."""

from __future__ import annotations

from datetime import UTC, datetime, timedelta
from pathlib import Path

import click

from nodeclass_provider.adapters.pulumi.project import Project
from nodeclass_provider.cli.options import Command, dry_run_option, format_option, print_notices, print_report, progress
from nodeclass_provider.cli.stacks import cwd_option, open_engine
from nodeclass_provider.model.scalars import Invalid, parse_duration
from nodeclass_provider.operations.pinning import PinPlan, plan_pin, plan_promotion, plan_rollback, plan_unpin
from nodeclass_provider.reports.output import Format
from nodeclass_provider.reports.pins import pins_report

_stack_option = click.option("-s", "--stack", required=True, metavar="NAME", help="The stack whose config changes.")


def _writes_pins(command: Command) -> Command:
    names = click.argument("names", nargs=-1, metavar="[CLASS]...")
    return names(dry_run_option(format_option(cwd_option(command))))


def _duration(_context: click.Context, _parameter: click.Parameter, value: str) -> timedelta:
    try:
        return parse_duration(value)
    except Invalid as error:
        raise click.BadParameter(f"{error}. {error.hint}") from None


@click.command()
@_stack_option
@click.option("--release", metavar="RELEASE", help="Pin this release of the alias, such as v20261101.")
@_writes_pins
def pin(
    stack: str, release: str | None, names: tuple[str, ...], dry_run: bool, output_format: Format, cwd: Path
) -> None:
    """Pin the images that the selectors give now.

    With no CLASS, every class and selection of the stack is pinned.
    """
    if release is not None and not release.strip():
        raise click.BadParameter("it is empty.", param_hint="--release")
    project = Project.find(cwd)
    with progress(f"Previewing {stack}"):
        plan = plan_pin(open_engine(project), stack, names, release)
    _finish(f"Pin {stack}", plan, project, dry_run, output_format)


@click.command()
@_stack_option
@_writes_pins
def unpin(stack: str, names: tuple[str, ...], dry_run: bool, output_format: Format, cwd: Path) -> None:
    """Let classes float again.

    With no CLASS, every pin of the stack is removed.
    """
    project = Project.find(cwd)
    _finish(f"Unpin {stack}", plan_unpin(project, stack, names), project, dry_run, output_format)


@click.command()
@click.option("--from", "source", required=True, metavar="STACK", help="The stack that proved the images.")
@click.option("--to", "target", required=True, metavar="STACK", help="The stack whose config changes.")
@click.option("--min-soak", default="0", callback=_duration, metavar="DURATION", help="Such as 3d in the source.")
@click.option("--only-soaked", is_flag=True, help="Leave out classes that have not soaked, and do not fail.")
@click.option("--force", is_flag=True, help="Promote a release that is newer than AWS recommends.")
@_writes_pins
def promote(
    source: str,
    target: str,
    min_soak: timedelta,
    only_soaked: bool,
    force: bool,
    names: tuple[str, ...],
    dry_run: bool,
    output_format: Format,
    cwd: Path,
) -> None:
    """Pin in one stack what another has deployed.

    With no CLASS, every class that both stacks have. All of them move, or none.
    """
    if source == target:
        raise click.UsageError("--from and --to name the same stack.")
    if only_soaked and not min_soak:
        raise click.UsageError("--only-soaked goes with --min-soak.")
    project = Project.find(cwd)
    with progress(f"Previewing {target}"):
        plan = plan_promotion(
            open_engine(project),
            source,
            target,
            names,
            now=datetime.now(UTC),
            min_soak=min_soak,
            only_soaked=only_soaked,
            force=force,
        )
    _finish(f"Promote {source} to {target}", plan, project, dry_run, output_format)


@click.command()
@_stack_option
@click.option("--to", metavar="RELEASE|ID", help="Go back to this earlier deployment, not the last.")
@_writes_pins
def rollback(
    stack: str, to: str | None, names: tuple[str, ...], dry_run: bool, output_format: Format, cwd: Path
) -> None:
    """Pin what a stack deployed before.

    With no CLASS, the classes whose images changed in the latest update that changed any.
    """
    project = Project.find(cwd)
    with progress(f"Previewing {stack}"):
        plan = plan_rollback(open_engine(project), stack, names, to)
    _finish(f"Roll back {stack}", plan, project, dry_run, output_format)


def _finish(title: str, plan: PinPlan, project: Project, dry_run: bool, output_format: Format) -> None:
    plan.write(project, dry_run=dry_run)
    print_notices(plan.notices)
    file = project.stack_file(plan.stack).name
    print_report(pins_report(title, plan.stack, file, plan.moves, datetime.now(UTC), dry_run=dry_run), output_format)
