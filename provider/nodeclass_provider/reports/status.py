"""One table of every stack and class."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from itertools import chain

from nodeclass_provider.core.images.policy import EXPIRY_WARNING
from nodeclass_provider.core.lifecycle.changes import direction
from nodeclass_provider.model.findings import Problem, placed
from nodeclass_provider.model.records import ImageSet
from nodeclass_provider.model.scalars import show_day
from nodeclass_provider.reports.images import UNKNOWN, set_data, whole_days
from nodeclass_provider.reports.output import Document, Line, Section, Table

CONDITIONS = ("outdated", "deprecated", "expiring", "unavailable")
_COLUMNS = ("Stack", "Class", "Deployed", "Pinned", "Available", "Age", "Left", "State")


@dataclass(frozen=True)
class ClassStatus:
    name: str
    deployed: ImageSet | None
    pinned: ImageSet | None
    available: ImageSet | None
    """What the selectors give now."""
    health: Mapping[str, str] = field(default_factory=dict)
    problems: Sequence[Problem] = ()
    is_removed: bool = False

    def age_days(self, now: datetime) -> int | None:
        """Of the oldest deployed image."""
        dates = [image.created for image in self.deployed.images.values() if image.created] if self.deployed else []
        return max(whole_days(now - min(dates)), 0) if dates else None

    def deprecates(self) -> datetime | None:
        images = self.deployed.images.values() if self.deployed else ()
        return min((image.deprecates for image in images if image.deprecates), default=None)

    def conditions(self, now: datetime) -> list[str]:
        held, deprecates = self.deployed or self.pinned, self.deprecates()
        holds = {
            "outdated": held and self.available and direction(held, self.available) not in ("unchanged", "downgrade"),
            "deprecated": "deprecated" in self.health.values() or (deprecates and deprecates <= now),
            # Also once the day has come: a gate must not turn green by being ignored for a month.
            "expiring": deprecates and deprecates - now <= EXPIRY_WARNING,
            "unavailable": set(self.health.values()) - {"available", "deprecated"},
        }
        return [condition for condition in CONDITIONS if holds[condition]]

    def state(self, now: datetime) -> list[str]:
        words = self.conditions(now)
        if "deprecated" in words and "expiring" in words:
            words.remove("expiring")
        if self.is_removed:
            words.append("removed")
        elif not self.deployed or (self.pinned and self.pinned.ids != self.deployed.ids):
            words.append("pending")
        elif self.available and direction(self.deployed, self.available) == "downgrade":
            words.append("ahead")
        return words or ["current" if self.available else UNKNOWN]


@dataclass(frozen=True)
class StackStatus:
    name: str
    classes: Sequence[ClassStatus]
    problems: Sequence[Problem] = ()

    @property
    def all_problems(self) -> list[Problem]:
        of_classes = (placed(f"{self.name}/{status.name}", status.problems) for status in self.classes)
        return [*placed(self.name, self.problems), *chain.from_iterable(of_classes)]


def status_report(stacks: Sequence[StackStatus], now: datetime) -> Document:
    rows = []
    for stack in stacks:
        rows += [_row(stack.name, status, now) for status in stack.classes]
        if not stack.classes:
            rows.append([stack.name, *"------", "unreadable" if stack.problems else "no classes"])
    summary = [Line("Age is that of the deployed images. Left is the time until they are deprecated.")]
    if any(status.available and not status.available.release for stack in stacks for status in stack.classes):
        summary.append(Line("Images without a release go by the day of their build. JSON has their ids."))
    if unread := [stack.name for stack in stacks if stack.all_problems]:
        summary.append(Line(f"Not read in full: {', '.join(unread)}.", "warning"))
    data = [
        {
            "name": stack.name,
            "errors": [str(problem) for problem in stack.all_problems],
            "classes": [_data(status, now) for status in stack.classes],
        }
        for stack in stacks
    ]
    return Document("Node images", [Section("", [Table(_COLUMNS, rows)])], {"stacks": data}, summary)


def _row(stack: str, status: ClassStatus, now: datetime) -> list[str]:
    days = [status.age_days(now), _days_left(status, now)]
    return [
        stack,
        status.name,
        *(_label(images) if images else "-" for images in (status.deployed, status.pinned)),
        _label(status.available) if status.available else "-" if status.is_removed else UNKNOWN,
        *("-" if count is None else f"{count}d" for count in days),
        ", ".join(status.state(now)),
    ]


def _label(images: ImageSet) -> str:
    """Ids would not fit three abreast."""
    dates = [image.created for image in images.images.values() if image.created]
    return images.release or (show_day(max(dates)) if dates else images.label)


def _days_left(status: ClassStatus, now: datetime) -> int | None:
    deprecates = status.deprecates()
    return whole_days(deprecates - now) if deprecates else None


def _data(status: ClassStatus, now: datetime) -> dict[str, object]:
    return {
        "name": status.name,
        "deployed": set_data(status.deployed, now),
        "pinned": set_data(status.pinned, now),
        "available": set_data(status.available, now),
        "ageDays": status.age_days(now),
        "daysToDeprecation": _days_left(status, now),
        "health": dict(status.health),
        "state": status.state(now),
    }
