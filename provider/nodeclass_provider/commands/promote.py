"""`nodeclass promote`, between two environments or in waves."""

from __future__ import annotations

import asyncio
from collections.abc import Awaitable, Sequence
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from functools import cache
from itertools import chain
from pathlib import Path
from typing import Any

import click

from nodeclass_provider.cluster.link import ClusterLink
from nodeclass_provider.codes import LIFTABLE
from nodeclass_provider.commands import completion
from nodeclass_provider.commands.cluster_link import link_options, snapshot_of
from nodeclass_provider.commands.context import CommandContext, run_in
from nodeclass_provider.commands.options import (
    choices_option,
    duration_option,
    name_option,
    not_empty,
    print_notices,
    print_report,
    render_option,
)
from nodeclass_provider.commands.pin_report import (
    changed_files,
    failed_environments,
    fleet_data,
    fleet_move_blocks,
    next_steps,
    pins_data,
)
from nodeclass_provider.commands.writing import change_pins, pin_options, write
from nodeclass_provider.findings import Finding, NodeClassError, or_error, placed, raise_if_any
from nodeclass_provider.lifecycle.environment import Environment, EnvironmentData
from nodeclass_provider.lifecycle.live import witness
from nodeclass_provider.lifecycle.pin import WITHDRAWN_RELEASE, PinPlan, without_withdrawn
from nodeclass_provider.lifecycle.promote import PromotionOptions, PromotionSource, plan_promotion, with_way_out
from nodeclass_provider.lifecycle.waves import (
    WaveResult,
    idle_settings,
    members_of,
    pin_floating,
    plan_advance,
    plan_wait,
    rules_of,
    until,
)
from nodeclass_provider.output import Document, Format, Line, Section, Table
from nodeclass_provider.settings.scalars import show_duration, show_time

_EITHER = (completion.environments, completion.stacks)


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
@pin_options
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
        return asyncio.ensure_future(read_source(proving, link))

    change_pins(
        f"Promote {source} to",
        targets,
        lambda here, to: _plan_promotion(here, proved(here), to, names, rules),
        by_name=True,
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


async def read_source(stack: Environment, link: ClusterLink) -> PromotionSource:
    cluster = await snapshot_of(stack, link, workloads=False)
    return PromotionSource.of(await stack.read("deployed"), None if cluster is None else witness(cluster))


async def _plan_promotion(
    here: CommandContext,
    source: Awaitable[PromotionSource],
    stack: Environment,
    names: Sequence[str],
    rules: PromotionOptions,
) -> PinPlan:
    proved, reading = await asyncio.gather(source, stack.read("program"))
    objections = here.holds_on(stack)
    earlier, unread = await _read_earlier_waves(here, stack, proved)
    objections += unread
    if refusals := [with_way_out(problem) for problem in objections if problem.code not in rules.allow]:
        if not rules.only_soaked:
            raise NodeClassError(*refusals)
        return PinPlan(reading, notices=[problem.as_warning("left as it is: ") for problem in refusals])
    plan = await plan_promotion(proved, reading, names, rules, earlier)
    allowed = [replace(problem, hint="").as_warning("allowed: ") for problem in objections]
    plan = replace(plan, notices=[*plan.notices, *allowed])
    return await without_withdrawn(plan, here.packages, rules.allow, leave=rules.only_soaked)


async def _read_earlier_waves(
    here: CommandContext, target: Environment, source: PromotionSource
) -> tuple[list[PromotionSource], list[Finding]]:
    """Read the environments of the waves before the target's. Return them, and why others could not be read."""
    sources, unread = list[PromotionSource](), list[Finding]()

    async def read(name: str) -> None:
        try:
            sources.append(PromotionSource.of(await here.environment(name).read("deployed")))
        except NodeClassError as error:
            cause = error.problems[0]
            message = f"whether {name}, of an earlier wave, has rolled back is unknown: {cause.message}"
            unread.append(Finding("", message, cause.hint, code="history-unknown"))

    await asyncio.gather(*(read(name) for name in here.earlier_than(target) if name != source.name))
    return sorted(sources, key=lambda each: each.name), sorted(unread, key=str)


async def promote_waves(
    here: CommandContext, only: int | None, link: ClusterLink, *, render: bool, dry_run: bool
) -> tuple[list[WaveResult], list[PinPlan], list[Finding], list[Finding]]:
    file = here.need_fleet()
    try:
        members = members_of(file.fleet)
    except NodeClassError as error:
        raise file.error(error.problems) from None
    here.refuse_overlaps(file.fleet.environments)
    notices = [problem.as_warning() for problem in file.error(idle_settings(file.fleet)).problems]
    if only is not None and not 2 <= only <= len(members):
        message, hint = f"no promotion leads to wave {only}", f"Give a number from 2 to {len(members)}."
        raise NodeClassError.of("--wave", message, hint, code="waves-invalid")
    problems: list[Finding] = []

    async def source(name: str, *, with_cluster: bool) -> PromotionSource | None:
        try:
            environment = here.environment(name)
            return (
                await read_source(environment, link)
                if with_cluster
                else PromotionSource.of(await environment.read("deployed"))
            )
        except NodeClassError as error:
            problems.extend(placed(name, error.problems))
            return None

    async def advance(
        name: str, sources: Sequence[PromotionSource], rules: PromotionOptions, earlier: Sequence[PromotionSource]
    ) -> list[PinPlan]:
        plan = await or_error(_advance(here, name, sources, rules, earlier))
        problems.extend(placed(name, plan.problems))
        return [] if isinstance(plan, NodeClassError) else [replace(plan, problems=())]

    async def hold(name: str) -> list[PinPlan]:
        """Only pin what floats. Nothing is asked of a wave on hold, so its trouble fails no run."""
        plan = await or_error(_advance(here, name, [], PromotionOptions(), []))
        lead = "a class that floats here may take new images in spite of the hold: "
        notices.extend(placed(name, [problem.as_warning(lead) for problem in plan.problems]))
        return [] if isinstance(plan, NodeClassError) else [replace(plan, problems=(), waits={})]

    async def wave(index: int) -> WaveResult:
        before, this = file.fleet.waves[index - 1 : index + 1]
        result = WaveResult(index + 1, members[index], before.soak)
        if this.hold:
            plans = await asyncio.gather(*map(hold, members[index]))
            return replace(result, plans=list(chain(*plans)), held=f"on hold: {this.hold}", is_on_hold=True)
        names = [name for each in members[:index] for name in each]
        read = await asyncio.gather(*(source(name, with_cluster=name in members[index - 1]) for name in names))
        if unread := [name for name, found in zip(names, read, strict=True) if not found]:
            return replace(result, held=f"{', '.join(unread)} could not be read")
        sources = [found for found in read if found and found.name in members[index - 1]]
        earlier = [found for found in read if found and found.name not in members[index - 1]]
        rules = rules_of(before, this)
        plans = await asyncio.gather(*(advance(name, sources, rules, earlier) for name in members[index]))
        unlinked = [each.name for each in sources if not each.witness]
        return replace(result, plans=list(chain(*plans)), unlinked=unlinked)

    waves = await asyncio.gather(*(wave(index) for index in range(1, len(members)) if only in (None, index + 1)))
    results: list[PinPlan] = []
    for plan in (plan for each in waves for plan in each.plans if plan.pins):
        try:
            results += await write(here, [plan], render=render, dry_run=dry_run)
        except NodeClassError as error:
            problems += placed(plan.target.name, error.problems)
    return list(waves), results, sorted(dict.fromkeys(problems), key=lambda problem: problem.place), notices


async def _advance(
    here: CommandContext,
    name: str,
    sources: Sequence[PromotionSource],
    rules: PromotionOptions,
    earlier: Sequence[PromotionSource],
) -> PinPlan:
    """Config and state tell whether anything is due. Only then is the program asked, and it has the last word."""
    environment = here.environment(name)
    holds = here.holds_on(environment)

    async def plan_for(target: EnvironmentData) -> PinPlan:
        due = await (plan_wait(target, holds) if holds else plan_advance(sources, target, rules, earlier))
        plan = await without_withdrawn(due, here.packages, rules.allow, leave=True)
        withdrawn = {
            change.name: [Finding("", f"AWS withdrew {change.images.label}", code=WITHDRAWN_RELEASE)]
            for change in due.changes
            if change.images and change.name not in plan.pins
        }
        notices = [notice for notice in plan.notices if notice.place not in withdrawn]
        return await pin_floating(replace(plan, notices=notices, waits={**plan.waits, **withdrawn}), withdrawn)

    # Config shows nothing of an environment whose classes are in code, and were never deployed.
    target = await environment.read("config")
    if (target.declared.classes or target.declared.problems) and not (plan := await plan_for(target)).pins:
        return plan
    return await plan_for(await environment.read("program"))


def waves_report(
    waves: Sequence[WaveResult],
    results: Sequence[PinPlan],
    problems: Sequence[Finding],
    notices: Sequence[Finding],
    now: datetime,
    *,
    dry_run: bool,
) -> Document:
    sections, listed, troubled = [], [], failed_environments(problems)
    for wave in waves:
        due = [result for result in results if result.target.name in wave.environments]
        waits = [(plan.target.name, name, why) for plan in wave.plans for name, why in plan.waits.items()]
        failed = [name for name in wave.environments if name in troubled]
        state = "held" if wave.held else "due" if due else "unknown" if failed else "waiting" if waits else "current"
        rows = [
            [env, name, "; ".join(dict.fromkeys(p.message for p in why)), show_time(at) if (at := until(why)) else "-"]
            for env, name, why in waits
        ]
        blocks = [*fleet_move_blocks(due), Table(["Environment", "Class", "Waits, as", "Until"], rows)]
        if wave.held:
            blocks.append(Line(f"It takes nothing, {'being' if wave.is_on_hold else 'as'} {wave.held}"))
        elif state == "current":
            blocks.append(Line(f"It has all that wave {wave.number - 1} has run for {show_duration(wave.soak)}."))
        if due and wave.unlinked:
            blocks.append(Line(f"No cluster is linked to {', '.join(wave.unlinked)}, so no node was seen.", "note"))
        sections.append(Section(f"Wave {wave.number} ({', '.join(wave.environments)}): {state}", blocks))
        listed.append(
            {
                "number": wave.number,
                "state": state,
                "held": wave.held or None,
                "environments": [result.target.name for result in due],
                "waits": [
                    {"environment": env, "class": name, "until": until(why), "findings": [p.to_plain() for p in why]}
                    for env, name, why in waits
                ],
            }
        )
    summary = next_steps(changed_files(results), results, dry_run) if results else [Line("Nothing is due.")]
    summary += [Line(f"Not read or written in full: {', '.join(troubled)}.", "warning")] if troubled else []
    data = pins_data(results, now, dry_run=dry_run) | fleet_data(results, problems) | {"waves": listed}
    data["findings"] += [finding.to_plain() for finding in (*problems, *notices)]
    return Document("Promote in waves", sections, data, summary)
