"""Rules that 0.1.0 did not have, and what a class would get without them. An upgrade replaces no node unasked."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from nodeclass_provider.core.images.resolver import resolve
from nodeclass_provider.core.images.selection import Scope, fill_placeholders
from nodeclass_provider.model.catalogue import Image
from nodeclass_provider.model.choice import Choice
from nodeclass_provider.model.exclusions import can_be_listed
from nodeclass_provider.model.findings import NodeClassError, Problem
from nodeclass_provider.model.settings import SelectionSettings
from nodeclass_provider.model.waivers import CheckName

_RULES: Mapping[CheckName, str] = {
    "inherited-exclude": "a class's exclude now adds to that of the defaults",
    "excluded-copy": "exclude now covers an image's copies",
    "withdrawn-release": "a release that AWS withdrew is now passed over",
    "mixed-builds": "a build that is not there for every architecture is now passed over",
    "no-kubelet": "an image that has no kubelet is now passed over",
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
        earlier = settings.model_copy(update={"waive": (*settings.waive, *rules), "exclude": exclude})
        try:
            return await resolve(earlier, await scope.kubernetes(), scope.catalogue, scope.now)
        except NodeClassError as error:
            # A refusal means that nothing was deployed from this. A failed call proves no such thing.
            if not set(error.codes) <= _REFUSALS:
                raise
            return None

    needed = [rule for rule in _RULES if rule not in settings.waive]
    if not (before := await without(needed)) or before.ids == choice.ids:
        return None
    # One rule can hide another, so each is tried against the outcome itself.
    for rule in tuple(needed):
        fewer = [other for other in needed if other != rule]
        if (outcome := await without(fewer)) and outcome.ids == before.ids:
            needed = fewer
    return Overruled(before.ids, _problem(settings, own_exclude, needed, before, choice))


_REFUSALS = {
    *("excluded", "too-young", "deprecated", "withdrawn-release", "no-kubelet", "mixed-builds", "mixed-variants"),
    *("mixed-families", "wrong-variant", "no-match", "architecture-missing", "not-published", "image-unavailable"),
}


def _problem(
    settings: SelectionSettings, own_exclude: Sequence[str], rules: Sequence[CheckName], before: Choice, now: Choice
) -> Problem:
    left = [image for image in before.images if image.id not in now.ids.values()]
    by_release = before.release if settings.spec.alias and before.release != now.release else None
    entries = [by_release] if by_release else [_entry_for(image, now) for image in left]
    waive, exclude = [*settings.waive, *rules], list(dict.fromkeys([*own_exclude, *entries]))
    return Problem(
        "",
        f"would move from {_label(before)} to {_label(now)} with no change to its settings, "
        f"as {', and '.join(_RULES[rule] for rule in rules)}",
        f"To keep its nodes, give the class `waive: {_listed(waive)}`. "
        f"To replace them, give it `exclude: {_listed(exclude)}`.",
        code="choice-changed",
        facts={"rules": list(rules), "from": before.ids, "to": now.ids, "waive": waive, "exclude": exclude},
    )


def _entry_for(image: Image, now: Choice) -> str:
    """Its name, which holds in every region, unless that would exclude too much or could not be read back."""
    return image.name if can_be_listed(image.name) and all(image.name != i.name for i in now.images) else image.id


def _label(choice: Choice) -> str:
    return ", ".join(image.name or image.id for image in choice.images)


def _listed(words: Sequence[str]) -> str:
    """As a YAML list. Names may hold brackets, but no double quote or backslash."""
    return "[" + ", ".join(word if _is_bare(word) else f'"{word}"' for word in words) + "]"


def _is_bare(word: str) -> bool:
    return word[0].isalpha() and not word.isalpha() and not set(word) & set("[]'@ ")


def with_inherited_hint(error: NodeClassError, own_exclude: Sequence[str]) -> NodeClassError:
    """Where a class is refused for an entry that only its defaults list, name the line that lifts it."""
    hint = "The entry comes from the defaults. To use the class's own exclude alone, set waive: [inherited-exclude]."

    def inherited(problem: Problem) -> bool:
        entries = problem.facts.get("entries")
        return isinstance(entries, list) and not set(entries) <= set(own_exclude)

    return NodeClassError(*(replace(p, hint=f"{p.hint} {hint}") if inherited(p) else p for p in error.problems))
