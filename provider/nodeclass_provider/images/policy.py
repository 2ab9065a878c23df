"""A class's own rules on single images: `exclude`, `minimumAge`, deprecation and withdrawal."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from datetime import datetime, timedelta
from typing import cast, get_args

from nodeclass_provider.findings import Finding, NodeClassError
from nodeclass_provider.images.bans import ban_on, bans_of, find_bans, withdrawal_bans
from nodeclass_provider.images.catalogue import Catalogue
from nodeclass_provider.settings.classes import SelectionSettings
from nodeclass_provider.settings.families import WITHDRAWN
from nodeclass_provider.settings.image_names import read_name
from nodeclass_provider.settings.scalars import show_day, show_duration, show_time
from nodeclass_provider.settings.terms import Term
from nodeclass_provider.settings.waivers import CheckName, waive_line
from nodeclass_provider.stored.images import Image

EXPIRY_WARNING = timedelta(days=30)


def about_image(subject: object, objection: Finding) -> Finding:
    """Return an objection, whose message reads on from an image's name, as a whole sentence about that image."""
    facts = {**facts_of(subject), **objection.facts} if isinstance(subject, Image) else objection.facts
    return replace(objection, message=f"{subject} {objection.message}", facts=facts)


def waiver_of(objection: Finding) -> str | None:
    """Return the name in `waive` that lifts an objection, or None if there is none."""
    return objection.code if objection.code in get_args(CheckName) else cast("str | None", objection.facts.get("rule"))


def entries_behind(objections: Iterable[Finding]) -> list[str]:
    """The entries of `exclude` that these rest on."""
    return sorted({entry for why in objections for entry in cast("list[str]", why.facts.get("entries", []))})


def facts_of(image: Image) -> dict[str, object]:
    return {"imageId": image.id, "imageName": image.name}


def exclusion(image: Image, settings: SelectionSettings, region: str | None = None) -> Finding | None:
    """Return why the image is blocked or excluded, as far as the image itself tells."""
    ban = ban_on(image, bans_of(settings), region)
    return ban.finding if ban else None


async def exclusions(images: Sequence[Image], settings: SelectionSettings, catalogue: Catalogue) -> dict[str, Finding]:
    """Return, by id, why each of these images is blocked or excluded."""
    found = await find_bans(images, bans_of(settings), catalogue, must_read="excluded-copy" not in settings.waive)
    return {image_id: ban.finding for image_id, ban in found.items()}


def withdrawn_release(image: Image) -> str | None:
    release = read_name(image.name).release
    return release if release in WITHDRAWN else None


def objection_to(image: Image, term: Term, settings: SelectionSettings, now: datetime) -> Finding | None:
    """Every rule but `exclude`."""
    if (release := withdrawn_release(image)) and _floats(term, release):
        for ban in withdrawal_bans([release], settings.waive):
            return ban.finding
    rule = settings.deprecation_rule(term)
    if image.deprecates and image.is_deprecated(now) and not (rule or (rule is None and not term.is_search)):
        return Finding(
            "includeDeprecated",
            f"was deprecated on {show_day(image.deprecates)}",
            "Select a current image, or set includeDeprecated: true.",
            code="deprecated",
            facts={"deprecates": image.deprecates.isoformat()},
        )
    # Without a minimum age, a clock that is behind EC2's must not hold back a fresh image.
    if settings.minimum_age and (qualifies := image.created + settings.minimum_age) > now:
        return Finding(
            "minimumAge",
            f"is younger than {show_duration(settings.minimum_age)}; it qualifies on {show_time(qualifies)}",
            "Wait until then, or lower minimumAge.",
            code="too-young",
            facts={"qualifies": qualifies.isoformat()},
        )
    return None


def _floats(term: Term, release: str) -> bool:
    """Whether the term came upon this release without naming it."""
    if term.alias:
        return term.alias.release is None
    if term.ssm_parameter:
        path = term.ssm_parameter.path
        return path.startswith("/aws/service/") and "/recommended" in path
    return term.is_search and release.removeprefix("v") not in (term.name or "")


def lifecycle_notices(images: Iterable[Image], now: datetime) -> Iterator[Finding]:
    for image in images:
        if image.deprecates and image.deprecates - now <= EXPIRY_WARNING:
            tense, code = ("was", "deprecated") if image.is_deprecated(now) else ("will be", "deprecated-soon")
            yield Finding.warning(
                "",
                f"{image} {tense} deprecated on {show_day(image.deprecates)}. A deprecated image still launches, "
                "but Karpenter finds it only from v1.1.0.",
                code=code,
                facts={**facts_of(image), "deprecates": image.deprecates.isoformat()},
            )
        if not image.allowed:
            message = f"{image} fails this account's Allowed AMIs criteria, and stops launching once enforced."
            yield Finding.warning("", message, code="image-not-allowed", facts=facts_of(image))


def with_inherited_hint(error: NodeClassError, own_exclude: Sequence[str], waive: Sequence[str] = ()) -> NodeClassError:
    """Where a class is refused for an entry that only its defaults list, name the line that lifts it."""
    line = waive_line([*waive, "inherited-exclude"])
    hint = f"The entry comes from the defaults. To use the class's own exclude alone, set {line}."

    def inherited(problem: Finding) -> bool:
        entries = problem.facts.get("entries")
        return isinstance(entries, list) and not set(entries) <= set(own_exclude)

    return NodeClassError(*(replace(p, hint=f"{p.hint} {hint}") if inherited(p) else p for p in error.problems))
