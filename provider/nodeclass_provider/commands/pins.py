"""`nodeclass pin`, `unpin`, `promote` and `rollback`."""

from __future__ import annotations

import asyncio
from collections.abc import Awaitable, Callable, Iterable, Sequence
from datetime import UTC, datetime, timedelta
from functools import cache
from pathlib import Path
from typing import Any

import click

from nodeclass_provider.cluster.link import ClusterLink
from nodeclass_provider.codes import LIFTABLE
from nodeclass_provider.commands import completion
from nodeclass_provider.commands.link import link_options
from nodeclass_provider.commands.operations import pin as pinning
from nodeclass_provider.commands.operations import promote as promoting
from nodeclass_provider.commands.operations import rollback as rolling_back
from nodeclass_provider.commands.operations.environments import CommandContext
from nodeclass_provider.commands.operations.waves import promote_waves
from nodeclass_provider.commands.operations.writing import write
from nodeclass_provider.commands.options import (
    Command,
    choices_option,
    cwd_option,
    dry_run_option,
    duration_option,
    format_option,
    not_empty,
    print_notices,
    print_report,
    render_option,
)
from nodeclass_provider.commands.reports.fleet import waves_report
from nodeclass_provider.commands.reports.pins import pins_report
from nodeclass_provider.commands.running import name_option, run_in, stack_options
from nodeclass_provider.findings import Finding, NodeClassError, gather_all, placed, raise_if_any
from nodeclass_provider.lifecycle.environment import Environment
from nodeclass_provider.lifecycle.pin import PinPlan
from nodeclass_provider.lifecycle.promote import PromotionOptions, PromotionSource
from nodeclass_provider.output import Document, Format

_PIN_REFUSALS = ("rolled-back", "withdrawn-release")
_EITHER = (completion.environments, completion.stacks)


def _writes_pins(command: Command) -> Command:
    names = click.argument("names", nargs=-1, metavar="[CLASS]...")
    return names(dry_run_option(format_option(cwd_option(command))))


@click.command()
@stack_options(several=True)
@click.option(
    "--release", metavar="RELEASE", callback=not_empty, help="Pin this release of the alias, such as v20261101."
)
@choices_option("--allow", "CODE", _PIN_REFUSALS, "Lift this refusal")
@click.option("--force", is_flag=True, help="Lift every refusal that --allow can.")
@render_option
@_writes_pins
def pin(
    stacks: Sequence[str], release: str | None, allow: frozenset[str], force: bool, names: Sequence[str], **how: Any
) -> None:
    """With no CLASS, every class and selection of the stack is pinned."""
    _carry_out(
        "Pin",
        stacks,
        lambda here, stack: pinning.pin(here, stack, names, release, _PIN_REFUSALS if force else allow),
        **how,
    )


@click.command()
@stack_options(several=True)
@_writes_pins
def unpin(stacks: Sequence[str], names: Sequence[str], **how: Any) -> None:
    """With no CLASS, every pin of the stack is removed."""
    _carry_out("Unpin", stacks, lambda _here, stack: pinning.unpin(stack, names), **how)


@click.command()
@name_option("--from", "source", among=_EITHER, help="The stack or environment that proved the images.")
@name_option("--to", "targets", among=_EITHER, multiple=True, help="The one whose pins change. Repeatable.")
@click.option("--waves", is_flag=True, help="Promote into each wave of the fleet file what is due there.")
@click.option("--wave", type=int, metavar="NUMBER", help="With --waves: only into this one. The first is 1.")
@duration_option("--min-soak", timedelta(0), "Take the newest images that ran this long in the source.")
@click.option("--release", metavar="RELEASE|ID", callback=not_empty, help="Take these, which the source has run.")
@click.option("--only-soaked", is_flag=True, help="Leave a class that is refused as it is, and do not fail.")
@choices_option("--allow", "CODE", LIFTABLE, "Lift this refusal")
@click.option("--force", is_flag=True, help="Lift every refusal that --allow can.")
@link_options()
@render_option
@_writes_pins
def promote(
    source: str | None,
    targets: Sequence[str],
    waves: bool,
    wave: int | None,
    min_soak: timedelta,
    release: str | None,
    only_soaked: bool,
    allow: frozenset[str],
    force: bool,
    link: ClusterLink,
    names: Sequence[str],
    **how: Any,
) -> None:
    """With no CLASS, every class that both stacks have. All of them move, or none. --context and --snapshot are the
    source's.
    """
    if waves:
        if source or targets or min_soak or release or only_soaked or allow or force or link or names:
            raise click.UsageError("--waves takes its environments, soaks, clusters and `allow` from the fleet file.")
        _promote_waves(wave, link, **how)
        return
    if wave is not None or not (source and targets):
        raise click.UsageError("Give --from and --to, or --waves.")
    if source in targets:
        raise click.UsageError("--from and --to name the same stack.")
    if only_soaked and not min_soak:
        raise click.UsageError("--only-soaked goes with --min-soak.")
    rules = PromotionOptions(min_soak, release, only_soaked, LIFTABLE if force else allow)

    @cache
    def proved(here: CommandContext) -> Awaitable[PromotionSource]:
        proving = here.one_named(source)
        if any(each.info.identity == proving.info.identity for each in here.named(targets)):
            raise click.UsageError(f"--to takes in {proving.info.name}, which is --from.")
        return asyncio.ensure_future(promoting.read_source(proving, link))

    _carry_out(
        f"Promote {source} to",
        targets,
        lambda here, to: promoting.promote(here, proved(here), to, names, rules),
        by_name=True,
        **how,
    )


@click.command()
@stack_options(several=True)
@click.option(
    "--to", metavar="RELEASE|ID", callback=not_empty, help="Go back to this earlier deployment, not the last."
)
@render_option
@_writes_pins
def rollback(stacks: Sequence[str], to: str | None, names: Sequence[str], **how: Any) -> None:
    """It works while the program does not.

    With no CLASS, the classes whose images the last update changed.
    """
    _carry_out(
        "Roll back",
        stacks,
        lambda here, stack: rolling_back.rollback(here, stack, names, to, render=how["render"]),
        **how,
    )


def _promote_waves(
    only: int | None, link: ClusterLink, *, render: bool, dry_run: bool, output_format: Format, cwd: Path
) -> None:
    waves, results, problems, notices = run_in(
        cwd, "Promote in waves", lambda here: promote_waves(here, only, link, render=render, dry_run=dry_run)
    )
    print_notices(notices)
    plans = [(plan.target.name, plan) for wave in waves for plan in wave.plans]
    print_notices(n for name, plan in plans for n in placed(name, plan.all_notices) if n.code != "passed-over")
    print_report(waves_report(waves, results, problems, notices, datetime.now(UTC), dry_run=dry_run), output_format)
    raise_if_any(problems)


def _carry_out(
    verb: str,
    names: Sequence[str],
    plan: Callable[[CommandContext, Environment], Awaitable[PinPlan]],
    *,
    dry_run: bool,
    output_format: Format,
    cwd: Path,
    render: bool = False,
    envs: Sequence[str] = (),
    by_name: bool = False,
) -> None:
    """Every stack is planned before any is written."""
    if not (names or envs):
        raise click.UsageError("Give --stack or --env.")
    title, chosen = f"{verb} {', '.join(dict.fromkeys([*names, *envs]))}", list[Environment]()

    def about(stack: str, findings: Iterable[Finding]) -> list[Finding]:
        return placed(stack if len(chosen) > 1 else "", findings)

    async def job(here: CommandContext, stack: Environment) -> PinPlan:
        try:
            return await plan(here, stack)
        except NodeClassError as error:
            raise NodeClassError(*about(stack.info.name, error.problems)) from None

    async def work(here: CommandContext) -> tuple[list[PinPlan], Document]:
        chosen.extend(here.named(names) if by_name else here.chosen(names, envs))
        jobs = await gather_all(job(here, stack) for stack in chosen)
        results = await write(here, jobs, render=render, dry_run=dry_run)
        return results, pins_report(title, results, here.now, dry_run=dry_run)

    results, report = run_in(cwd, title, work)
    print_notices(notice for result in results for notice in about(result.target.name, result.all_notices))
    print_report(report, output_format)
    raise_if_any(problem for result in results for problem in about(result.target.name, result.problems))
