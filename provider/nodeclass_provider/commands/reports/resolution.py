"""What one selector gives, and why."""

from __future__ import annotations

from datetime import datetime

from nodeclass_provider.commands.reports.images import image_data, image_tables, release_notes, set_data
from nodeclass_provider.images.choice import Candidate
from nodeclass_provider.images.selection import Selection
from nodeclass_provider.output import Document, Line, Link, Section, Table
from nodeclass_provider.stored.images import ImageRecord

_RIVALS_SHOWN = 50


def resolution_report(selection: Selection, now: datetime, *, explain: bool) -> Document:
    images, choice = selection.images, selection.choice
    blocks: list[Table | Line] = [*image_tables(images.images, now)]
    if notes := release_notes(images):
        blocks.append(Line(Link("Release notes", notes)))
    sections = [Section("", blocks)]
    data = (set_data(images, now) or {}) | {
        "amiSelectorTerms": selection.terms,
        "requirements": selection.requirements,
        "findings": [notice.to_plain() for notice in selection.notices],
    }

    if explain:
        chosen = [[slot, won.found_by, won.reason] for slot, won in choice.chosen.items()]
        sections.append(Section("Chosen", [Table(["Image", "Found by", "Because it is"], chosen)]))
        lost = [[rival.image.id, rival.image.name, rival.reason] for rival in choice.rivals[:_RIVALS_SHOWN]]
        rivals: list[Table | Line] = [
            Table(["Id", "Name", "Because it"], lost) if lost else Line("No other image matched.")
        ]
        if (more := len(choice.rivals) - _RIVALS_SHOWN) > 0:
            rivals.append(Line(f"{more} more are listed by --format json."))
        sections.append(Section("Not chosen", rivals))
        sections += [Section("Not checked", [Line(str(each)) for each in selection.unchecked])] * bool(
            selection.unchecked
        )
        data["unchecked"] = [notice.to_plain() for notice in selection.unchecked]
        data["chosen"] = [_candidate_data(candidate, now) for candidate in choice.chosen.values()]
        data["rivals"] = [_candidate_data(candidate, now) for candidate in choice.rivals]
    return Document(f"Images in {images.region} for account {images.account}", sections, data)


def _candidate_data(candidate: Candidate, now: datetime) -> dict[str, object]:
    facts = {"architecture": candidate.image.architecture, "foundBy": candidate.found_by, "reason": candidate.reason}
    return image_data(ImageRecord.of(candidate.image), now) | facts
