"""Plans waves. A wave takes what every environment of the wave before has run, by the rules of any promotion."""

from __future__ import annotations

import asyncio
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import datetime, timedelta

from nodeclass_provider.findings import Finding, NodeClassError, raise_if_any, suggest
from nodeclass_provider.lifecycle.counterparts import MAY_COME
from nodeclass_provider.lifecycle.environment import EnvironmentData
from nodeclass_provider.lifecycle.pin import (
    PinChange,
    PinPlan,
    has_only_exact_terms,
    left_alone,
    named_classes,
    with_withdrawal,
)
from nodeclass_provider.lifecycle.promote import plan_class_promotion
from nodeclass_provider.lifecycle.promotion_rules import Promotion, PromotionOptions
from nodeclass_provider.lifecycle.rollback import plan_return_to
from nodeclass_provider.packages.source import PackageSource
from nodeclass_provider.settings.fleet import Fleet, Wave

_TEMPORARY = {"not-published", "blocked", "excluded"}
"""These errors are waits, not failures: a release may yet reach the region, and the next may not be banned."""
_UNREAD = {"cluster-unread", "history-unknown"}
"""These waits fail the run, since waiting does not end them."""


def members_of(fleet: Fleet) -> list[list[str]]:
    """Return the environments of each wave, or raise an error if the waves are invalid."""
    problems, wave_of = list[Finding](), dict[str, int]()
    for number, wave in enumerate(fleet.waves):
        problems += unmatched_in(fleet, number)
        for index, pattern in enumerate(wave.environments):
            at = f"waves[{number}].environments[{index}]"
            problems += [
                Finding(at, f"{name} is in wave {wave_of[name] + 1} too", "Keep it in one.", code="waves-invalid")
                for name in fleet.matching(pattern)
                if wave_of.setdefault(name, number) != number
            ]
    if len(fleet.waves) < 2:
        hint = "List at least two, each as `- {environments: [NAME], soak: 2d}`."
        problems.append(Finding("waves", "has no wave that follows another", hint, code="waves-invalid"))
    raise_if_any(problems)
    return [[name for name in wave_of if wave_of[name] == number] for number in range(len(fleet.waves))]


def unmatched_in(fleet: Fleet, number: int) -> list[Finding]:
    """Return a problem for each name in a wave that is no environment. The first wave is number 0."""
    problems = []
    for index, pattern in enumerate(fleet.waves[number].environments):
        if not fleet.matching(pattern):
            at, hint = f"waves[{number}].environments[{index}]", suggest(pattern, fleet.environments)
            problems.append(Finding(at, f"{pattern!r} is no environment", hint, code="no-such-environment"))
    return problems


def idle_settings(fleet: Fleet) -> Iterator[Finding]:
    """Yield the settings of the first and the last wave that do not do what they seem to."""
    first, last = fleet.waves[0], fleet.waves[-1]
    if first.allow:
        message, hint = "does nothing, as no wave leads to the first", "Put it on the wave that takes the images."
        yield Finding("waves[0].allow", message, hint, code="waves-invalid")
    if first.hold:
        message = "stops only `promote --to`, and a class that floats in the first wave still takes new images"
        yield Finding("waves[0].hold", message, "Pin those classes, or hold the next wave.", code="waves-invalid")
    if last.soak:
        message = "does nothing, as no wave follows the last"
        hint = "To make this wave wait, put the soak on the wave before."
        yield Finding(f"waves[{len(fleet.waves) - 1}].soak", message, hint, code="waves-invalid")


def options_of(before: Wave, wave: Wave) -> PromotionOptions:
    """Return the options of the promotion into `wave`."""
    for_all = [entry for entry in wave.allow if isinstance(entry, str)]
    by_class = [entry for entry in wave.allow if not isinstance(entry, str)]
    return PromotionOptions(min_soak=before.soak, only_soaked=True, allow=for_all, allow_by_class=by_class)


def idle_allowances(wave: Wave, number: int, plans: Sequence[PinPlan]) -> Iterator[Finding]:
    """Yield each class in a wave's `allow` that none of its environments has. The first wave is number 0."""
    known = sorted({name for plan in plans for name in plan.target.declared.classes})
    for index, entry in enumerate(wave.allow):
        for name in () if isinstance(entry, str) else entry.classes:
            if name not in known:
                at, message = f"waves[{number}].allow[{index}].classes", f"{name!r} is no class of this wave"
                yield Finding(at, message, suggest(name, known), code="waves-invalid")


def waits_of_every_class(promotion: Promotion) -> list[Finding]:
    """Return the reasons why an environment takes nothing at all from the wave before."""
    return promotion.not_allowed(promotion.refusals("environment")) or [
        Finding("", f"{source.name} has not deployed any images", code="not-deployed")
        for source in promotion.sources
        if not source.deployed
    ]


def until(waits: Sequence[Finding]) -> datetime | None:
    """Return when the last of these waits ends, or None if time alone does not end them all."""
    times = [wait.facts.get("until") for wait in waits]
    if not (times and all(times)):
        return None
    return max(datetime.fromisoformat(str(time)) for time in times)


async def plan_advance(promotion: Promotion) -> PinPlan:
    """Plan what one environment of a wave takes from the wave before, whose environments are the sources."""
    promotion = promotion.with_matched_classes()
    target, sources = promotion.target, promotion.sources
    classes = named_classes(target, ())
    if waits_of_all := waits_of_every_class(promotion):
        return await _pin_floating(PinPlan(target, waits=dict.fromkeys(classes, waits_of_all)), promotion.packages)

    async def plan_class(name: str) -> PinPlan:
        try:
            return await plan_class_promotion(promotion, name)
        except NodeClassError as error:
            if all(problem.code in _TEMPORARY or problem.facts.get(MAY_COME) for problem in error.problems):
                return PinPlan(target, waits={name: error.problems})
            return PinPlan(target, problems=error.problems)

    shared = [name for name in classes if any(name in source.deployed for source in sources)]
    plans = await asyncio.gather(*map(plan_class, shared))
    changes = [change for plan in plans for change in plan.changes if change.changes_the_file]
    waits = {name: reasons for plan in plans for name, reasons in plan.waits.items()}
    problems = [problem for plan in plans for problem in plan.problems]
    problems += [reason for reasons in waits.values() for reason in reasons if reason.code in _UNREAD]
    unmatched = {name: found for name in classes if name not in shared and (found := _unmatched(promotion, name))}
    own = [name for name in classes if name not in shared and name not in unmatched]
    notices = left_alone(own, "since the wave before has no such class")
    plan = await _pin_floating(PinPlan(target, changes, notices, problems, waits), promotion.packages)
    return replace(plan, waits={**plan.waits, **unmatched})


def _unmatched(promotion: Promotion, name: str) -> list[Finding]:
    """Return a wait for a class that the wave before lacks, if one there that the target lacks may be the same."""
    classes = promotion.target.declared.classes
    settings = classes[name].settings
    family = settings.spec.family if settings else None
    others = sorted(
        {
            other
            for source in promotion.sources
            for other, state in source.deployed.items()
            if other not in classes and (not family or state.current.ami_family in (None, family))
        }
    )
    if not others:
        return []
    message = f"is unmatched: the wave before has no {name}, and {promotion.target.name} has no {' or '.join(others)}"
    hint = "If a class was renamed, give it the same name or the same metadata.name in both."
    return [Finding("", message, hint, code="no-such-class", facts={"classes": others}, place=name)]


async def _pin_floating(plan: PinPlan, packages: PackageSource) -> PinPlan:
    """Pin each waiting class that floats to what it runs, or its next update would not wait for the wave."""
    target = plan.target
    changes, notices, problems = list(plan.changes), list(plan.notices), list(plan.problems)
    for name in plan.waits:
        if name in target.pins or name in plan.pins or not _floats(target, name):
            continue
        if name not in target.deployed:
            message = "has no pin and was never deployed, so its first update does not wait for the wave before."
            hint = f"Run `{target.info.command('pin', name)}`. For an alias, add --release with the one to start on."
            notices.append(Finding.warning("", f"{message} {hint}", code="pin-missing", place=name))
            continue
        try:
            changes.append(await with_withdrawal(await _pin_as_it_runs(target, name), packages))
        except NodeClassError as error:
            if set(error.codes) <= {*_TEMPORARY, "no-counterpart"}:
                notices += [problem.as_warning("still floats: ") for problem in error.problems]
            else:
                problems += error.problems
    return replace(plan, changes=changes, notices=notices, problems=problems)


def _floats(target: EnvironmentData, name: str) -> bool:
    """Return whether the class's terms may give other images tomorrow. Terms that are not known may."""
    if not (settings := target.declared.classes[name].settings):
        return True
    return not has_only_exact_terms(settings)


async def _pin_as_it_runs(target: EnvironmentData, name: str) -> PinChange:
    running = target.deployed[name].current
    with target.concerning(name):
        change = await plan_return_to(target, name, running, *await target.prepared(name))
    message = f"had no pin, so it is pinned to {running.label}, which it runs."
    return change.with_notices([Finding.note("", message, code="pin-missing", place=name)])


@dataclass(frozen=True)
class WaveResult:
    """What a run of `promote --waves` planned for one wave."""

    number: int
    """The first wave is number 1."""
    environments: Sequence[str]
    soak: timedelta
    """The soak that the wave before asks for."""
    held: str | None = None
    """Why the whole wave takes nothing, or None if it was planned."""
    is_on_hold: bool = False
    plans: Sequence[PinPlan] = ()
    unlinked: Sequence[str] = ()
    """The environments of the wave before that are linked to no cluster."""
    problems: Sequence[Finding] = ()
    notices: Sequence[Finding] = ()
