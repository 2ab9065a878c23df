"""One table of every stack and class."""

from __future__ import annotations

from collections.abc import Sequence
from datetime import datetime

from nodeclass_provider.core.lifecycle.status import ClassStatus, StackStatus
from nodeclass_provider.model.records import ImageSet
from nodeclass_provider.model.scalars import show_day
from nodeclass_provider.reports.images import UNKNOWN, set_data, whole_days
from nodeclass_provider.reports.output import Document, Line, Section, Table

_COLUMNS = ("Stack", "Class", "Deployed", "Pinned", "Available", "Age", "Left", "State")


def status_report(stacks: Sequence[StackStatus], now: datetime) -> Document:
    rows = []
    for stack in stacks:
        rows += [_row(stack.name, status, now) for status in stack.classes]
        if not stack.classes:
            rows.append([stack.name, *"------", "unreadable" if stack.problems else "no classes"])
    summary = [Line("Age is that of the deployed images. Left is the time until they are deprecated.")]
    summary.append(Line("No cluster was read: `nodeclass rollout` shows what the nodes run."))
    if any(status.available and not status.available.release for stack in stacks for status in stack.classes):
        summary.append(Line("Images without a release go by the day of their build. JSON has their ids."))
    if unread := [stack.name for stack in stacks if stack.all_problems]:
        summary.append(Line(f"Not read in full: {', '.join(unread)}.", "warning"))
    data = [
        {
            "name": stack.name,
            "errors": [str(problem) for problem in stack.all_problems],
            "findings": [finding.to_plain() for finding in (*stack.all_problems, *stack.all_notices)],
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
        "deployedAt": status.history[0].deployed_at if status.history else None,
        "ageDays": status.age_days(now),
        "daysToDeprecation": _days_left(status, now),
        "health": dict(status.health),
        "state": status.state(now),
    }
