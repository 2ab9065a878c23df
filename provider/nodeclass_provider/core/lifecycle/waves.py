"""A wave takes what every environment of the wave before has run. The rules are those of any promotion."""

from __future__ import annotations

import asyncio
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime, timedelta

from nodeclass_provider.core.lifecycle.pinning import PinPlan, left_alone, named_classes
from nodeclass_provider.core.lifecycle.promotion import Rules, Source, Step, next_step
from nodeclass_provider.core.lifecycle.reading import Reading
from nodeclass_provider.model.findings import NodeClassError, Problem, raise_if_any, suggest
from nodeclass_provider.model.fleet import Fleet, Wave

_PASSING = {"not-published", "no-counterpart", "blocked", "excluded"}
"""A release may yet reach the region, and the next one may not be refused. Neither is a failed run."""
_UNREAD = {"cluster-unread", "history-unknown"}
"""No time ends these, so a scheduled run must not pass."""


@dataclass(frozen=True)
class Advance:
    """What one environment takes now, and what its classes wait for."""

    plan: PinPlan = field(default_factory=lambda: PinPlan([]))
    waits: Mapping[str, Sequence[Problem]] = field(default_factory=dict)
    problems: Sequence[Problem] = ()


def members_of(fleet: Fleet) -> list[list[str]]:
    """The environments of each wave."""
    problems, wave_of = list[Problem](), dict[str, int]()
    for number, wave in enumerate(fleet.waves):
        for index, pattern in enumerate(wave.environments):
            at = f"waves[{number}].environments[{index}]"
            if not (names := fleet.matching(pattern)):
                hint = suggest(pattern, fleet.environments)
                problems.append(Problem(at, f"{pattern!r} is no environment", hint, code="no-such-environment"))
            problems += [
                Problem(at, f"{name} is in wave {wave_of[name] + 1} too", "Keep it in one.", code="waves-invalid")
                for name in names
                if wave_of.setdefault(name, number) != number
            ]
    if len(fleet.waves) < 2:
        hint = "List at least two, each as `- {environments: [NAME], soak: 2d}`."
        problems.append(Problem("waves", "has no wave that follows another", hint, code="waves-invalid"))
    raise_if_any(problems)
    return [[name for name in wave_of if wave_of[name] == number] for number in range(len(fleet.waves))]


def rules_of(before: Wave, wave: Wave) -> Rules:
    return Rules(min_soak=before.soak, only_soaked=True, allow=wave.allow)


def until(waits: Sequence[Problem]) -> datetime | None:
    """When time alone will have ended them all."""
    times = [str(wait.facts.get("until", "")) for wait in waits]
    return max(map(datetime.fromisoformat, times)) if times and all(times) else None


async def plan_advance(sources: Sequence[Source], target: Reading, rules: Rules) -> Advance:
    classes = named_classes(target, ())
    if idle := [source for source in sources if not source.deployed]:
        waits = [Problem("", f"{source.name} has not deployed any images", code="not-deployed") for source in idle]
        return Advance(waits=dict.fromkeys(classes, waits))
    shared = [name for name in classes if any(name in source.deployed for source in sources)]
    problems: list[Problem] = []

    async def step(name: str) -> Step:
        try:
            return await next_step(sources, target, name, rules)
        except NodeClassError as error:
            if set(error.codes) <= _PASSING:
                return Step(None, error.problems)
            problems.extend(error.problems)
            return Step(None)

    steps = dict(zip(shared, await asyncio.gather(*map(step, shared)), strict=True))
    problems += [wait for each in steps.values() for wait in each.waits if wait.code in _UNREAD]
    moves = [each.move for each in steps.values() if each.move and each.move.changes_the_file]
    notices = left_alone([name for name in classes if name not in shared], "since the wave before has no such class")
    return Advance(PinPlan(moves, notices), {name: each.waits for name, each in steps.items() if each.waits}, problems)


@dataclass(frozen=True)
class WaveOutcome:
    number: int
    """From 1."""
    environments: Mapping[str, Advance]
    soak: timedelta
    """Of the wave before."""
    held: str = ""
    """Why none of it was looked at."""
    is_on_hold: bool = False
    unlinked: Sequence[str] = ()
    """The environments of the wave before whose clusters were not read."""
