"""Applies a class's rules to single images: `exclude`, `minimumAge`, deprecation and withdrawal."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from datetime import datetime, timedelta
from typing import cast, get_args

from nodeclass_provider.findings import Finding, NodeClassError, raise_if_any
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


def about_image(subject: object, finding: Finding) -> Finding:
    """Put an image's name in front of a finding's message, such as "is excluded", to make it a whole sentence."""
    facts = {**facts_of(subject), **finding.facts} if isinstance(subject, Image) else finding.facts
    return replace(finding, message=f"{subject} {finding.message}", facts=facts)


def waiver_of(finding: Finding) -> str | None:
    """Return the name in `waive` that lifts a finding, or None if there is none."""
    return finding.code if finding.code in get_args(CheckName) else cast("str | None", finding.facts.get("rule"))


def with_waive_option(finding: Finding) -> Finding:
    """Add to an error's hint the option that waives it, for a command that has no settings to put `waive` in."""
    if not (finding.is_error and (waiver := waiver_of(finding))):
        return finding
    if finding.hint.endswith(setting := f"set {waive_line([waiver])}."):
        return replace(finding, hint=f"{finding.hint.removesuffix(setting)}add --waive {waiver}.")
    return replace(finding, hint=f"{finding.hint} For this command, that is --waive {waiver}.")


def entries_behind(findings: Iterable[Finding]) -> list[str]:
    """Return the entries of `exclude` that caused these findings."""
    return sorted({entry for finding in findings for entry in cast("list[str]", finding.facts.get("entries", []))})


def facts_of(image: Image) -> dict[str, object]:
    """Return the facts that identify an image in a finding."""
    return {"imageId": image.id, "imageName": image.name}


def exclusion(image: Image, settings: SelectionSettings, region: str | None = None) -> Finding | None:
    """Return why the image is blocked or excluded, as far as the image itself tells."""
    ban = ban_on(image, bans_of(settings), region)
    return ban.finding if ban else None


async def exclusions(images: Sequence[Image], settings: SelectionSettings, catalogue: Catalogue) -> dict[str, Finding]:
    """Return, by id, why each of these images is blocked or excluded."""
    found = await find_bans(images, bans_of(settings), catalogue, must_read="excluded-copy" not in settings.waive)
    return {image_id: ban.finding for image_id, ban in found.items()}


async def refuse_banned(images: Sequence[Image], settings: SelectionSettings, catalogue: Catalogue) -> None:
    """Raise an error for each of these images that is blocked or excluded. Karpenter knows of neither."""
    banned = await exclusions(images, settings, catalogue)
    raise_if_any(about_image(image, banned[image.id]) for image in images if image.id in banned)


def withdrawn_release(image: Image) -> str | None:
    """Return the image's release if AWS is known to have withdrawn it, and otherwise None."""
    release = read_name(image.name).release
    return release if release in WITHDRAWN else None


def rejection_of(image: Image, term: Term, settings: SelectionSettings, now: datetime) -> Finding | None:
    """Return why an image is withdrawn, deprecated or too young for this class, or None if it is not."""
    if (release := withdrawn_release(image)) and _is_implicit(term, release):
        for ban in withdrawal_bans([release], settings.waive):
            return ban.finding
    rule = settings.deprecation_rule(term)
    if image.deprecates and image.is_deprecated(now) and not (rule or (rule is None and not term.is_search)):
        # A term's own setting wins over the class's.
        where = "" if term.include_deprecated is None else " in the term"
        return Finding(
            "includeDeprecated",
            f"was deprecated on {show_day(image.deprecates)}",
            f"Select a current image, or set includeDeprecated: true{where}.",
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


def _is_implicit(term: Term, release: str) -> bool:
    """Return whether the term came upon this release without naming it."""
    if term.alias:
        return term.alias.release is None
    if term.ssm_parameter:
        path = term.ssm_parameter.path
        return path.startswith("/aws/service/") and "/recommended" in path
    return term.is_search and release.removeprefix("v") not in (term.name or "")


def lifecycle_notices(images: Iterable[Image], now: datetime) -> Iterator[Finding]:
    """Warn of each image that is or will soon be deprecated, or that fails the Allowed AMIs criteria."""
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
    """Add a hint to each error that comes from an `exclude` entry which only the defaults list."""
    line = waive_line([*waive, "inherited-exclude"])
    hint = f"The entry comes from the defaults. To use the class's own exclude alone, set {line}."

    def inherited(problem: Finding) -> bool:
        entries = problem.facts.get("entries")
        return isinstance(entries, list) and not set(entries) <= set(own_exclude)

    return NodeClassError(*(replace(p, hint=f"{p.hint} {hint}") if inherited(p) else p for p in error.problems))
