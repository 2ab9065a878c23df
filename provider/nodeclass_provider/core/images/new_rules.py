"""Rules that 0.1.0 did not have, and what a class would get without them. An upgrade replaces no node unasked."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from nodeclass_provider.core.images.resolver import resolve
from nodeclass_provider.core.images.selection import Scope, fill_placeholders
from nodeclass_provider.model.choice import Choice
from nodeclass_provider.model.exclusions import can_be_listed
from nodeclass_provider.model.findings import NodeClassError, Problem
from nodeclass_provider.model.settings import SelectionSettings, waive_line
from nodeclass_provider.model.waivers import CheckName

_RULES: Mapping[CheckName, str] = {
    "inherited-exclude": "a class's exclude now adds to that of the defaults",
    "excluded-copy": "exclude now covers an image's copies",
    "withdrawn-release": "a release that AWS withdrew is now passed over",
    "mixed-builds": "a build that is not there for every architecture is now passed over",
    "no-kubelet": "an image that has no kubelet is now passed over",
}
_REFUSALS = {
    "architecture-missing",
    "blocked",
    "deprecated",
    "excluded",
    "image-unavailable",
    "mixed-builds",
    "mixed-families",
    "mixed-variants",
    "no-kubelet",
    "no-match",
    "not-published",
    "too-young",
    "withdrawn-release",
    "wrong-variant",
}


@dataclass(frozen=True)
class Overruled:
    ids: Mapping[str, str]
    """By slot, as they would be chosen without the rules."""
    problem: Problem
    """For a class whose nodes run those images."""


async def overruled(
    settings: SelectionSettings, own_exclude: Sequence[str], choice: Choice, scope: Scope
) -> Overruled | None:
    """None unless one of the rules changed the choice. `own_exclude` is the list that would apply with none added."""
    inherits = not set(settings.exclude) <= set(own_exclude)
    if scope.pin is not None or not (choice.rules or inherits):
        return None
    settings = await fill_placeholders(settings, scope)

    async def without(rules: Sequence[CheckName]) -> Choice | None:
        exclude = tuple(own_exclude) if "inherited-exclude" in rules else settings.exclude
        return await _choice_with(settings, scope, waive=(*settings.waive, *rules), exclude=exclude)

    needed = [rule for rule in _RULES if rule not in settings.waive]
    if not (before := await without(needed)) or before.ids == choice.ids:
        return None
    # One rule can hide another, so each is tried against the outcome itself.
    for rule in tuple(needed):
        fewer = [other for other in needed if other != rule]
        if (outcome := await without(fewer)) and outcome.ids == before.ids:
            needed = fewer
    entries = await _entries_that_leave(before, choice, settings, scope)
    return Overruled(before.ids, _problem(settings, [*own_exclude, *entries], needed, before, choice))


async def _choice_with(settings: SelectionSettings, scope: Scope, **changes: object) -> Choice | None:
    try:
        return await resolve(settings.model_copy(update=changes), await scope.kubernetes(), scope.catalogue, scope.now)
    except NodeClassError as error:
        # A refusal means that nothing was deployed from this. A failed call proves no such thing.
        if not set(error.codes) <= _REFUSALS:
            raise
        return None


async def _entries_that_leave(before: Choice, now: Choice, settings: SelectionSettings, scope: Scope) -> list[str]:
    """A release or names, which hold in every region, unless they would exclude what is chosen now too."""
    left = [image for image in before.images if image.id not in now.ids.values()]
    by_release = [[before.release]] if settings.spec.alias and before.release else []
    by_name = [[image.name for image in left]] if all(can_be_listed(image.name) for image in left) else []
    by_id = [image.id for image in left]
    for entries in (*by_release, *by_name, by_id, *([image_id] for image_id in by_id)):
        outcome = await _choice_with(settings, scope, exclude=(*settings.exclude, *entries))
        if outcome and outcome.ids == now.ids:
            return entries
    return by_id


def _problem(
    settings: SelectionSettings, entries: Sequence[str], rules: Sequence[CheckName], before: Choice, now: Choice
) -> Problem:
    waive, exclude = [*settings.waive, *rules], list(dict.fromkeys(entries))
    return Problem(
        "",
        f"would move from {_label(before)} to {_label(now)} with no change to its settings, "
        f"as {', and '.join(_RULES[rule] for rule in rules)}",
        f"To keep its nodes, give the class `{waive_line(waive)}`. "
        f"To replace them, give it `exclude: {_listed(exclude)}`.",
        code="choice-changed",
        facts={"rules": list(rules), "from": before.ids, "to": now.ids, "waive": waive, "exclude": exclude},
    )


def _label(choice: Choice) -> str:
    return ", ".join(image.name or image.id for image in choice.images)


def _listed(words: Sequence[str]) -> str:
    """As a YAML list, with quotes wherever YAML could read an entry as anything but that text."""
    bare = r"v[0-9.]+|[A-Za-z][\w.]*-[\w./-]+"
    return "[" + ", ".join(word if re.fullmatch(bare, word) else f'"{word}"' for word in words) + "]"


def with_inherited_hint(error: NodeClassError, own_exclude: Sequence[str], waive: Sequence[str] = ()) -> NodeClassError:
    """Where a class is refused for an entry that only its defaults list, name the line that lifts it."""
    line = waive_line([*waive, "inherited-exclude"])
    hint = f"The entry comes from the defaults. To use the class's own exclude alone, set {line}."

    def inherited(problem: Problem) -> bool:
        entries = problem.facts.get("entries")
        return isinstance(entries, list) and not set(entries) <= set(own_exclude)

    return NodeClassError(*(replace(p, hint=f"{p.hint} {hint}") if inherited(p) else p for p in error.problems))
