"""A class's own rules on single images: `exclude`, `minimumAge`, deprecation and withdrawal."""

from __future__ import annotations

import shlex
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from typing import cast, get_args

from nodeclass_provider.core.images.blocks import block_on, blocks_on
from nodeclass_provider.core.images.copies import copied_from, copies_of
from nodeclass_provider.model.blocks import Block
from nodeclass_provider.model.catalogue import Catalogue, Image
from nodeclass_provider.model.families import WITHDRAWN
from nodeclass_provider.model.findings import Notice, Problem
from nodeclass_provider.model.image_names import read_name
from nodeclass_provider.model.records import ImageRecord
from nodeclass_provider.model.scalars import show_day, show_duration, show_time
from nodeclass_provider.model.settings import SelectionSettings
from nodeclass_provider.model.terms import Term
from nodeclass_provider.model.waivers import CheckName

EXPIRY_WARNING = timedelta(days=30)


@dataclass(frozen=True)
class Objection:
    code: str
    setting: str
    reason: str
    """Reads on from the image's name: "is excluded"."""
    hint: str
    facts: Mapping[str, object] = field(default_factory=dict)

    @property
    def rule(self) -> str | None:
        """The name by which it can be waived."""
        return self.code if self.code in get_args(CheckName) else cast("str | None", self.facts.get("rule"))

    def against(self, subject: object) -> Problem:
        facts = {**facts_of(subject), **self.facts} if isinstance(subject, Image) else self.facts
        return Problem(self.setting, f"{subject} {self.reason}", self.hint, code=self.code, facts=facts)


def entries_behind(objections: Iterable[Objection]) -> list[str]:
    """The entries of `exclude` that these rest on."""
    return sorted({entry for why in objections for entry in cast("list[str]", why.facts.get("entries", []))})


def facts_of(image: Image) -> dict[str, object]:
    return {"imageId": image.id, "imageName": image.name}


def is_excluded(image: Image | ImageRecord, exclude: Sequence[str], region: str | None = None) -> bool:
    """By id, release or name, or as a direct copy. `exclusions` follows the whole lineage.

    `region` is the image's. Without it, a build that started from an excluded image is taken for a copy too.
    """
    return bool(_entry_for(image, exclude) or _original_in(image, exclude, region))


def exclusion(image: Image, settings: SelectionSettings, region: str | None = None) -> Objection | None:
    """What `is_excluded` finds, with the reason, unless the class waives it. Or the block on it."""
    if block := block_on(image, settings.blocks, region):
        return _blocked(block)
    if entry := _entry_for(image, settings.exclude):
        hint = "Select another image, or take it out of exclude."
        return Objection("excluded", "exclude", "is excluded", hint, {"entries": [entry]})
    if "excluded-copy" not in settings.waive and (entry := _original_in(image, settings.exclude, region)):
        return _as_a_copy(entry, settings)
    return None


async def exclusions(
    images: Sequence[Image], settings: SelectionSettings, catalogue: Catalogue
) -> dict[str, Objection]:
    """By image id, with the blocks. Unless either has an id or a name, this asks nothing about AWS's own images."""
    excluded = await _by_exclude(images, settings, catalogue)
    if not settings.blocks:
        return excluded
    blocked = await blocks_on(images, settings.blocks, catalogue, must_read="excluded-copy" not in settings.waive)
    return excluded | {image_id: _blocked(block) for image_id, block in blocked.items()}


def _blocked(block: Block) -> Objection:
    hint = f"Select other images. Only `{shlex.join(['nodeclass', 'unblock', block.subject])}` lifts a block."
    return Objection("blocked", "", block.verdict, hint, {"block": block.to_plain()})


async def _by_exclude(
    images: Sequence[Image], settings: SelectionSettings, catalogue: Catalogue
) -> dict[str, Objection]:
    if not settings.exclude:
        return {}
    region = await catalogue.region()
    found = {image.id: objection for image in images if (objection := exclusion(image, settings, region))}
    if "excluded-copy" in settings.waive or all(image.id in found for image in images):
        return found
    copies = await copies_of(settings.exclude, images, catalogue)
    return {image_id: _as_a_copy(entry, settings) for image_id, entry in copies.items()} | found


def _entry_for(image: Image | ImageRecord, exclude: Sequence[str]) -> str | None:
    if not exclude:
        return None
    return next((word for word in (image.id, image.name, read_name(image.name).release) if word in exclude), None)


def _original_in(image: Image | ImageRecord, exclude: Sequence[str], region: str | None) -> str | None:
    return source if (source := copied_from(image, region)) in exclude else None


def _as_a_copy(entry: str, settings: SelectionSettings) -> Objection:
    reason = f"is excluded, as it and {entry} are copies of one image"
    hint = f"Select another image, or set {settings.waiving('excluded-copy')} to exclude no more than what is listed."
    return Objection("excluded", "exclude", reason, hint, {"entries": [entry], "rule": "excluded-copy"})


def withdrawn_release(image: Image) -> str | None:
    release = read_name(image.name).release
    return release if release in WITHDRAWN else None


def objection_to(image: Image, term: Term, settings: SelectionSettings, now: datetime) -> Objection | None:
    """Every rule but `exclude`."""
    if "withdrawn-release" not in settings.waive and (release := withdrawn_release(image)) and _floats(term, release):
        return Objection(
            "withdrawn-release",
            "spec.amiSelectorTerms",
            "was withdrawn by AWS",
            f"Select another release. To use this one, name it, or set {settings.waiving('withdrawn-release')}.",
            {"release": release},
        )
    rule = settings.deprecation_rule(term)
    if image.deprecates and image.is_deprecated(now) and not (rule or (rule is None and not term.is_search)):
        return Objection(
            "deprecated",
            "includeDeprecated",
            f"was deprecated on {show_day(image.deprecates)}",
            "Select a current image, or set includeDeprecated: true.",
            {"deprecates": image.deprecates.isoformat()},
        )
    # Without a minimum age, a clock that is behind EC2's must not hold back a fresh image.
    if settings.minimum_age and (qualifies := image.created + settings.minimum_age) > now:
        return Objection(
            "too-young",
            "minimumAge",
            f"is younger than {show_duration(settings.minimum_age)}; it qualifies on {show_time(qualifies)}",
            "Wait until then, or lower minimumAge.",
            {"qualifies": qualifies.isoformat()},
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


def lifecycle_notices(images: Iterable[Image], now: datetime) -> Iterator[Notice]:
    for image in images:
        if image.deprecates and image.deprecates - now <= EXPIRY_WARNING:
            tense, code = ("was", "deprecated") if image.is_deprecated(now) else ("will be", "deprecated-soon")
            yield Notice(
                "",
                f"{image} {tense} deprecated on {show_day(image.deprecates)}. A deprecated image still launches, "
                "but Karpenter finds it only from v1.1.0.",
                code=code,
                facts={**facts_of(image), "deprecates": image.deprecates.isoformat()},
            )
        if not image.allowed:
            message = f"{image} fails this account's Allowed AMIs criteria, and stops launching once enforced."
            yield Notice("", message, code="image-not-allowed", facts=facts_of(image))
