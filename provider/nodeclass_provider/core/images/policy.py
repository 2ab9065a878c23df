"""A class's own rules on single images: `exclude`, `minimumAge` and deprecation."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from datetime import datetime, timedelta

from nodeclass_provider.model.catalogue import Image
from nodeclass_provider.model.findings import Notice, Problem
from nodeclass_provider.model.image_names import read_name
from nodeclass_provider.model.scalars import show_day, show_duration, show_time
from nodeclass_provider.model.settings import SelectionSettings
from nodeclass_provider.model.terms import Term

EXPIRY_WARNING = timedelta(days=30)


@dataclass(frozen=True)
class Objection:
    setting: str
    reason: str
    """Reads on from the image's name: "is excluded"."""
    hint: str

    def against(self, subject: object) -> Problem:
        return Problem(self.setting, f"{subject} {self.reason}", self.hint)


def exclusion(image: Image, settings: SelectionSettings) -> Objection | None:
    if settings.exclude and not {image.id, read_name(image.name).release}.isdisjoint(settings.exclude):
        return Objection("exclude", "is excluded", "Select another image, or take it out of exclude.")
    return None


def objection_to(image: Image, term: Term, settings: SelectionSettings, now: datetime) -> Objection | None:
    if excluded := exclusion(image, settings):
        return excluded
    rule = settings.deprecation_rule(term)
    if image.deprecates and image.is_deprecated(now) and not (rule or (rule is None and not term.is_search)):
        return Objection(
            "includeDeprecated",
            f"was deprecated on {show_day(image.deprecates)}",
            "Select a current image, or set includeDeprecated: true.",
        )
    # Without a minimum age, a clock that is behind EC2's must not hold back a fresh image.
    if settings.minimum_age and (qualifies := image.created + settings.minimum_age) > now:
        return Objection(
            "minimumAge",
            f"is younger than {show_duration(settings.minimum_age)}; it qualifies on {show_time(qualifies)}",
            "Wait until then, or lower minimumAge.",
        )
    return None


def lifecycle_notices(images: Iterable[Image], now: datetime) -> Iterator[Notice]:
    for image in images:
        if image.deprecates and image.deprecates - now <= EXPIRY_WARNING:
            tense = "was" if image.is_deprecated(now) else "will be"
            yield Notice(
                "",
                f"{image} {tense} deprecated on {show_day(image.deprecates)}. A deprecated image still launches, "
                "but Karpenter finds it only from v1.1.0.",
            )
        if not image.allowed:
            yield Notice("", f"{image} fails this account's Allowed AMIs criteria, and stops launching once enforced.")
