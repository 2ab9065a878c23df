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
from nodeclass_provider.commands.cluster_link import link_options
from nodeclass_provider.commands.context import CommandContext, for_each_environment, run_in
from nodeclass_provider.commands.documentation import Documentation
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
    FLEET_KEYS,
    PIN_KEYS,
    changed_files,
    failed_environments,
    fleet_data,
    fleet_move_blocks,
    next_steps,
    pins_data,
)
from nodeclass_provider.commands.sources import read_source
from nodeclass_provider.commands.writing import change_pins, pin_options, write
from nodeclass_provider.findings import Finding, NodeClassError, placed, raise_if_any
from nodeclass_provider.lifecycle.environment import Environment
from nodeclass_provider.lifecycle.pin import PinPlan
from nodeclass_provider.lifecycle.promote import plan_promotion
from nodeclass_provider.lifecycle.promotion_rules import Promotion, PromotionOptions, PromotionSource
from nodeclass_provider.lifecycle.waves import (
    WaveResult,
    idle_allowances,
    idle_settings,
    members_of,
    options_of,
    plan_advance,
    until,
)
from nodeclass_provider.output import Document, Format, Line, Section, Table
from nodeclass_provider.settings.scalars import show_duration, show_time

_EITHER = (completion.environments, completion.stacks)


_WAVE_KEYS = {
    "waves[].number, waves[].environments": "A wave, and those of its environments whose pins change.",
    "waves[].state": "`due` (pins change), `waiting`, `current`, `held` or `unknown`.",
    "waves[].held": "Why the wave is held, or null.",
    "waves[].waits": "`{environment, class, until, findings}` for each class that must wait.",
}


@click.command()
@Documentation(json_keys=PIN_KEYS | FLEET_KEYS | _WAVE_KEYS)
@name_option(
    "--from", "source", among=_EITHER, help="The source: the stack or environment that has deployed the images."
)
@name_option("--to", "targets", among=_EITHER, multiple=True, help="The target, whose pins change. Repeatable.")
@click.option("--waves", is_flag=True, help="Promote into each wave of the fleet file, from the wave before.")
@click.option("--wave", type=int, metavar="NUMBER", help="With --waves: only into this wave. The first is 1.")
@duration_option("--min-soak", timedelta(0), "Take the newest images that have run this long in the source.")
@click.option(
    "--release",
    metavar="RELEASE|ID",
    callback=not_empty,
    help="Take this release or image, which the source has deployed.",
)
@click.option("--only-soaked", is_flag=True, help="With --min-soak: skip the classes that are refused, and exit 0.")
@choices_option("--allow", "CODE", LIFTABLE, "Go ahead despite this refusal")
@click.option("--force", is_flag=True, help="The same as --allow with every code.")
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
    """With no CLASS, it promotes every class that both stacks have: all of them, or none. --context and --snapshot name
    the source's cluster.

    \b
    Examples:
      nodeclass promote --from staging --to prod --min-soak 3d
      nodeclass promote --waves

    \f
    Classes are matched by name. The target gets the same release for its own region, Kubernetes version, variant and
    architectures. For an image of your own, it gets that image or its copy in the target's region. A copy must belong
    to the target's account, the image's owner or an `owner` in the terms.

    The soak is how long the source has run the images without a break. If the source's cluster is linked, a Ready node
    must run them, and the soak counts from the first such node. From Karpenter 1.4, a NodePool remembers when that node
    joined, so spot interruptions and consolidation do not restart a soak. That shows when the first node joined, and
    not that nodes have run ever since.

    `--allow` takes the codes of [the refusals](findings.md#refusals-that---allow-lifts). Nothing overrides a block,
    `exclude` or `--min-soak`.

    `--waves` pins in each [wave](settings.md#a-wave) the newest images that every environment of the wave before has
    run for its `soak`. Only deployed images count, so a release moves one wave at a time. A floating class in a later
    wave gets a pin, and a class that the wave before lacks is left alone. An environment that has deployed nothing, or
    cannot be read, holds up the next wave. An error in one environment gives exit 1, and the others are still promoted.
    The JSON keys beyond those of `pin` come with `--waves` only.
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
    options = PromotionOptions(min_soak, release, only_soaked, LIFTABLE if force else allow)

    @cache
    def read_source_once(context: CommandContext) -> Awaitable[PromotionSource]:
        environment = context.one_named(source)
        if any(each.info.identity == environment.info.identity for each in context.named(targets)):
            raise click.UsageError(f"--to includes {environment.info.name}, which is --from.")
        return asyncio.ensure_future(read_source(environment, link))

    change_pins(
        f"Promote {source} to",
        targets,
        lambda context, to: _plan_promotion(context, read_source_once(context), to, names, options),
        by_name=True,
        **how,
    )


def _promote_waves(
    only: int | None, link: ClusterLink, *, render: bool, dry_run: bool, output_format: Format, cwd: Path
) -> None:
    waves, results, problems, notices = run_in(
        cwd, "Promote in waves", lambda context: promote_waves(context, only, link, render=render, dry_run=dry_run)
    )
    print_notices(notices)
    plans = [(plan.target.name, plan) for wave in waves for plan in wave.plans]
    print_notices(n for name, plan in plans for n in placed(name, plan.all_notices) if n.code != "passed-over")
    print_report(waves_report(waves, results, problems, notices, datetime.now(UTC), dry_run=dry_run), output_format)
    raise_if_any(problems)


async def _plan_promotion(
    context: CommandContext,
    reading_source: Awaitable[PromotionSource],
    environment: Environment,
    names: Sequence[str],
    options: PromotionOptions,
) -> PinPlan:
    source, target = await asyncio.gather(reading_source, environment.read("program"))
    holds = context.holds_on(environment)
    earlier_names = sorted(name for name in context.earlier_than(environment) if name != source.name)
    earlier = await for_each_environment(context, earlier_names, read_source)
    unread = {name: outcome for name, outcome in earlier.outcomes if isinstance(outcome, NodeClassError)}
    promotion = Promotion(target, [source], options, context.packages, earlier.succeeded, unread, holds)
    return await plan_promotion(promotion, names)


async def promote_waves(
    context: CommandContext, only: int | None, link: ClusterLink, *, render: bool, dry_run: bool
) -> tuple[list[WaveResult], list[PinPlan], list[Finding], list[Finding]]:
    """Promote what is due into each wave. Return the waves, the plans that were written, the problems and notices."""
    file = context.require_fleet()
    try:
        members = members_of(file.fleet)
    except NodeClassError as error:
        raise file.error(error.problems) from None
    context.refuse_overlaps(file.fleet.environments)
    notices = [problem.as_warning() for problem in file.error(idle_settings(file.fleet)).problems]
    if only is not None and not 2 <= only <= len(members):
        message, hint = f"no promotion leads to wave {only}", f"Give a number from 2 to {len(members)}."
        raise NodeClassError.of("--wave", message, hint, code="waves-invalid")

    indexes = [index for index in range(1, len(members)) if only in (None, index + 1)]
    waves = await asyncio.gather(*(_plan_wave(context, members, index, link) for index in indexes))
    notices += [notice for wave in waves for notice in wave.notices]
    problems = [problem for wave in waves for problem in wave.problems]
    written: list[PinPlan] = []
    for plan in (plan for wave in waves for plan in wave.plans if plan.pins):
        try:
            written += await write(context, [plan], render=render, dry_run=dry_run)
        except NodeClassError as error:
            problems += placed(plan.target.name, error.problems)
    return waves, written, sorted(dict.fromkeys(problems), key=lambda problem: problem.place), notices


async def _plan_wave(
    context: CommandContext, members: Sequence[Sequence[str]], index: int, link: ClusterLink
) -> WaveResult:
    """Plan the wave at this index. An earlier environment that cannot be read holds the whole wave."""
    previous, wave = context.require_fleet().fleet.waves[index - 1 : index + 1]
    result = WaveResult(index + 1, members[index], previous.soak)
    if wave.hold:
        # This only pins what floats. Nothing is asked of a wave on hold, so its problems fail no run.
        plans, problems = await _plan_members(context, members[index], [], PromotionOptions(), [])
        lead = "a class that floats here may take new images in spite of the hold: "
        return replace(
            result,
            plans=[replace(plan, waits={}) for plan in plans],
            held=f"on hold: {wave.hold}",
            is_on_hold=True,
            notices=[problem.as_warning(lead) for problem in problems],
        )

    earlier, sources = await asyncio.gather(
        for_each_environment(context, chain(*members[: index - 1]), read_source),
        for_each_environment(context, members[index - 1], lambda environment: read_source(environment, link)),
    )
    if unread := [*earlier.failed, *sources.failed]:
        held = f"{', '.join(unread)} could not be read"
        return replace(result, held=held, problems=[*earlier.problems, *sources.problems])
    options = options_of(previous, wave)
    plans, problems = await _plan_members(context, members[index], sources.succeeded, options, earlier.succeeded)
    unlinked = [source.name for source in sources.succeeded if source.cluster is None]
    idle = idle_allowances(wave, index, plans) if len(plans) == len(members[index]) else ()
    notices = [problem.as_warning() for problem in context.require_fleet().error(idle).problems]
    return replace(result, plans=plans, unlinked=unlinked, problems=problems, notices=notices)


async def _plan_members(
    context: CommandContext,
    names: Sequence[str],
    sources: Sequence[PromotionSource],
    options: PromotionOptions,
    earlier: Sequence[PromotionSource],
) -> tuple[list[PinPlan], list[Finding]]:
    """Plan each environment of a wave. Return the plans, and all problems under the names of their environments."""

    async def plan_member(environment: Environment) -> PinPlan:
        holds = context.holds_on(environment)
        # Config and state tell whether anything is due. Only then is the program asked, and it has the last word.
        target = await environment.read("config")
        promotion = Promotion(target, sources, options, context.packages, earlier, holds=holds)
        # Config shows nothing of an environment whose classes are in code, and were never deployed.
        if target.declared.classes or target.declared.problems:
            plan = await plan_advance(promotion)
            if not plan.pins:
                return plan
        return await plan_advance(replace(promotion, target=await environment.read("program")))

    planned = await for_each_environment(context, names, plan_member)
    problems = [problem for name, outcome in planned.outcomes for problem in placed(name, outcome.problems)]
    return [replace(plan, problems=()) for plan in planned.succeeded], problems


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
        conditions = {"held": wave.held, "due": due, "unknown": failed, "waiting": waits}
        state = next((state for state, applies in conditions.items() if applies), "current")
        rows = [
            [env, name, "; ".join(dict.fromkeys(p.message for p in why)), show_time(at) if (at := until(why)) else "-"]
            for env, name, why in waits
        ]
        blocks = [*fleet_move_blocks(due), Table(["Environment", "Class", "Why it waits", "Until"], rows)]
        if wave.held:
            blocks.append(Line(f"Nothing is promoted, because {'the wave is ' if wave.is_on_hold else ''}{wave.held}"))
        elif state == "current":
            blocks.append(Line(f"Up to date with what wave {wave.number - 1} has run for {show_duration(wave.soak)}."))
        if due and wave.unlinked:
            blocks.append(Line(f"No cluster is linked to {', '.join(wave.unlinked)}, so no node was checked.", "note"))
        sections.append(Section(f"Wave {wave.number} ({', '.join(wave.environments)}): {state}", blocks))
        listed.append(
            {
                "number": wave.number,
                "state": state,
                "held": wave.held,
                "environments": [result.target.name for result in due],
                "waits": [
                    {"environment": env, "class": name, "until": until(why), "findings": [p.to_plain() for p in why]}
                    for env, name, why in waits
                ],
            }
        )
    summary = (
        next_steps(changed_files(results), results, dry_run) if results else [Line("Nothing is ready to be promoted.")]
    )
    summary += [Line(f"Not finished in: {', '.join(troubled)}. See the errors.", "warning")] if troubled else []
    data = pins_data(results, now, dry_run=dry_run) | fleet_data(results, problems) | {"waves": listed}
    data["findings"] += [finding.to_plain() for finding in (*problems, *notices)]
    return Document("Promote in waves", sections, data, summary)
