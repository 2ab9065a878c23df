"""The review of a change, for a terminal or a pull request."""

from __future__ import annotations

from collections.abc import Sequence
from datetime import datetime

from nodeclass_provider.core.lifecycle.changes import Change, Kind
from nodeclass_provider.reports.images import before_and_after, image_tables, release_notes, set_data
from nodeclass_provider.reports.output import Document, Line, Link, Section, Table

KIND_WORDS: dict[Kind, str] = {
    "unchanged": "same images",
    "upgrade": "upgrade",
    "downgrade": "downgrade",
    "other-region": "same release in another region",
    "same-release": "other images of the same release",
    "changed": "other images",
    "added": "new class",
    "removed": "removed",
    "pinned": "pinned",
    "unpinned": "unpinned",
    "unknown": "images unknown",
}
_VERDICTS = {"yes": "Nodes will be replaced", "maybe": "Nodes may be replaced", "unknown": "Nodes may be replaced"}
_NAMES_LISTED = 20


def review_report(title: str, changes: Sequence[Change], now: datetime, *, pins_only: bool = False) -> Document:
    def name_of(change: Change) -> str:
        return f"{change.stack}/{change.name}" if pins_only else change.name

    # The riskiest first: a long report is cut from its end.
    shown = sorted(
        (change for change in changes if change.is_change or _warnings(change)),
        key=lambda change: (not change.risks, change.replaces != "yes", not change.is_change),
    )
    sections = [_section(name_of(change), change, now) for change in shown]

    def listed(label: str, picked: Sequence[Change]) -> str:
        more = f" and {len(picked) - _NAMES_LISTED} more" if len(picked) > _NAMES_LISTED else ""
        return f"{label}: {', '.join(name_of(change) for change in picked[:_NAMES_LISTED])}{more}."

    changed = [change for change in changes if change.is_change]
    summary = [Line(f"Classes that change: {len(changed)} of {len(changes)}.")]
    if risky := [change for change in changed if change.risks]:
        summary.append(Line(listed("Look closely at", risky), "danger"))
    if certain := [change for change in changed if change.replaces == "yes"]:
        summary.append(Line(listed("Nodes will be replaced in", certain), "warning"))
    if possible := [change for change in changed if change.replaces in ("maybe", "unknown")]:
        summary.append(Line(listed("Nodes may be replaced in", possible), "warning"))
    if pins_only:
        summary.append(Line("Only pins were compared, as they are written. A preview sees other settings too.", "note"))
    elif not certain and not possible:
        summary.append(Line("No node will be replaced."))
    return Document(title, sections, {"classes": [_data(change, now) for change in changes]}, summary)


def _headline(change: Change) -> str:
    old, new = (images.release if images else None for images in (change.before, change.after))
    releases = f"{old} to {new}" if old and new and old != new else new or (old and f"was {old}")
    return f"{KIND_WORDS[change.kind]}, {releases}" if releases else KIND_WORDS[change.kind]


def _section(name: str, change: Change, now: datetime) -> Section:
    blocks: list[Table | Line] = []
    if change.kind != "unchanged":
        blocks += image_tables(before_and_after(change.before, change.after), now)
        if notes := release_notes(change.after):
            blocks.append(Line(Link("Release notes", notes)))
    if change.replaces != "no":
        reasons = [cause.what for cause in change.causes] + ([change.doubt] if change.doubt else [])
        blocks.append(Line(f"{_VERDICTS[change.replaces]}: {'; '.join(reasons)}."))
    elif change.kind == "added" and change.new and change.new.unknown:
        blocks.append(Line(f"Unknown until `pulumi up`: {', '.join(change.new.unknown)}."))
    elif change.kind != "removed":
        blocks.append(Line("No node will be replaced."))
    blocks += [Line(sentence, "danger") for sentence in change.risks.values()]
    if change.is_change and change.after and change.new and not change.new.pinned:
        blocks.append(Line("The class is not pinned, so its images may move again before the update.", "note"))
    blocks += [Line(str(n), n.level) for n in change.notices if change.is_change or n.level == "warning"]
    return Section(f"{name}: {_headline(change)}", blocks)


def _warnings(change: Change) -> bool:
    return any(notice.level == "warning" for notice in change.notices)


def _data(change: Change, now: datetime) -> dict[str, object]:
    return {
        "stack": change.stack,
        "name": change.name,
        "change": change.kind,
        "old": set_data(change.before, now),
        "new": set_data(change.after, now),
        "pinned": bool(change.new and change.new.pinned),
        "replacesNodes": change.replaces,
        "reasons": [cause.what for cause in change.causes],
        "unknown": list(change.new.unknown) if change.new else [],
        "risks": list(change.risks),
        "notices": [{"level": notice.level, "message": str(notice)} for notice in change.notices],
    }
