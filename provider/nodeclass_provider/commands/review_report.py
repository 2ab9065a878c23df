"""The report of `nodeclass review`. Classes that change alike are shown once."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime

from nodeclass_provider.commands.rollout_report import impact_blocks, impact_data
from nodeclass_provider.commands.show_images import (
    KIND_WORDS,
    before_and_after,
    image_tables,
    release_notes,
    set_data,
    short_label,
    show_span,
)
from nodeclass_provider.commands.show_packages import advisories_data, advisory_blocks, package_blocks, package_data
from nodeclass_provider.findings import Finding
from nodeclass_provider.lifecycle.changes import Change, Review
from nodeclass_provider.lifecycle.gates import gates_held
from nodeclass_provider.lifecycle.history import kubernetes_move
from nodeclass_provider.manifest.compare import NOT_COMPARED
from nodeclass_provider.output import Document, Folded, Line, Link, Section, Table
from nodeclass_provider.output.document import Element
from nodeclass_provider.packages.difference import Difference, PackageChange
from nodeclass_provider.stored.images import ImageRecord
from nodeclass_provider.text import count

REVIEW_GATES = {
    "change": "A class comes, goes or loses its history, its images change, or nodes may be replaced.",
    "replacement": "Nodes will or may be replaced.",
    "removal": (
        "An object may be deleted: its class is removed, it is renamed, or its delivery ends or moves. Or a class "
        "loses its history."
    ),
    "downgrade": "The release, kubelet or private build is older, or the direction cannot be told.",
    "owner-change": (
        "An image comes from another account. Amazon's regional accounts count as one, except in `review --base`."
    ),
    "blocked": (
        "A pin, manifest or plan has blocked images, or a fleet file cannot be read. For `check` and a preview, a "
        "blocked image is an error."
    ),
    "unpromoted": (
        "The environment's wave could not take the new images now: it is on hold, or the wave before has not soaked"
        " them. Needs `--stack` or `--env`."
    ),
    "package-downgrade": "A package goes to an older version, or is unknown.",
    "package-major": "A package goes to another major version, up or down, or is unknown.",
    "withdrawn": "A class moves to a release that AWS withdrew, or the release notes cannot rule that out.",
    "advisory-returns": "The new images lack a security fix that the old ones have, or that cannot be ruled out.",
}
REVIEW_KEYS = {
    "classes[].stack, classes[].name": "The environment and the class.",
    "classes[].change": (
        "`unchanged`, `upgrade`, `downgrade`, `same-release`, `other-region`, `changed` (in an unknown direction), "
        "`added`, `removed`, `pinned`, `unpinned` or `unknown`."
    ),
    "classes[].old, classes[].new": "The images before and after. Null if there are none, or they are unknown.",
    "classes[].pinned": "Whether the class is pinned afterwards.",
    "classes[].replacesNodes": "`yes`, `no`, `maybe` (it depends on the cluster) or `unknown`.",
    "classes[].reasons, classes[].fields": "Each difference that can replace nodes, in words and by its field.",
    "classes[].doubts": "What could not be compared.",
    "classes[].unknown": "The settings that have no value until the update.",
    "classes[].patchedFields": "The patched fields that differ in the live class, and were not compared with it.",
    "classes[].risks": "The codes of what to look at closely, such as `downgrade` or `rolled-back`.",
    "classes[].conditions": "The conditions of `--fail-on` that hold for this class.",
    "classes[].source, classes[].soakSeconds": (
        "The other environment that has run these builds longest, and for how long."
    ),
    "classes[].unpromoted": "A finding for each reason why its wave could not take the images now.",
    "classes[].leavesBlock": "The block that is on the old images and not on the new ones, or null.",
    "classes[].impact": "Where a cluster was read: the `nodes` that go, with `pools` and `findings` as in `rollout`.",
    "classes[].packages": (
        "Each package that changes or is unknown: `name`, `old`, `new`, `change`, and the `images` that have it."
    ),
    "classes[].advisories": "`fixed` and `returned`, as in `diff`.",
    "classes[].findings": "The class's warnings and notes.",
    "read[].places, read[].cluster": "What was compared, and the cluster's context if one was read.",
    "read[].findings": "Why a linked cluster was not read.",
}
_VERDICTS = {"yes": "Nodes will be replaced", "maybe": "Nodes may be replaced", "unknown": "Nodes may be replaced"}
_NAMES_LISTED = 20


def review_report(
    title: str, reviews: Sequence[Review], now: datetime, name_of: Callable[[Change], str] | None = None
) -> Document:
    """Return the report. A class is named with its stack where there may be several, unless `name_of` names it."""
    changes = [change for review in reviews for change in review.changes]
    with_stack = len(reviews) > 1 or any(review.base is not None for review in reviews)
    layout = _Layout(now, name_of or (lambda change: f"{change.stack}/{change.name}" if with_stack else change.name))
    contexts = {change.stack: review.context for review in reviews for change in review.changes}

    groups = _grouped(changes)
    rows = [layout.row(group) for group in groups if group[0].kind != "unchanged"]
    sections = [Section("", [Table(["Change", "Classes", "Source", "Soak"], rows)])]
    sections += [layout.section(group, contexts) for group in groups]
    data = {
        "classes": [_change_data(change, now) for change in changes],
        "read": [
            {"places": list(r.read), "cluster": r.context, "findings": [p.to_plain() for p in r.problems]}
            for r in reviews
        ],
    }
    return Document(
        title, sections, data, [*layout.summary(changes, reviews), *_what_was_read(reviews)], summary_first=True
    )


def _grouped(changes: Sequence[Change]) -> list[list[Change]]:
    """Group the classes that change alike. The riskiest come first, since a long report is cut from its end."""
    shown = [change for change in changes if _is_shown(change)]
    shown.sort(key=lambda change: (not change.risks, change.replaces != "yes", not change.is_change))
    groups: dict[object, list[Change]] = {}
    for change in shown:
        source = change.source.environment if change.source else None
        private_ids = change.after.ids if change.after and not change.after.release else {}
        key = (_headline(change), source, *private_ids.values())
        groups.setdefault(key, []).append(change)
    return list(groups.values())


def _is_shown(change: Change) -> bool:
    has_warning = any(notice.severity == "warning" for notice in change.notices)
    return bool(change.is_change or change.block or change.unpromoted or has_warning)


def _differences(change: Change) -> Sequence[tuple[str, Difference]]:
    """Return how the packages differ for each of the class's images, if they were looked up."""
    return change.packages.differences if change.packages else ()


@dataclass(frozen=True)
class _Layout:
    """Makes the parts of the report that show a group of classes."""

    now: datetime
    name_of: Callable[[Change], str]

    def names(self, changes: Sequence[Change]) -> str:
        more = f" and {len(changes) - _NAMES_LISTED} more" if len(changes) > _NAMES_LISTED else ""
        return ", ".join(map(self.name_of, changes[:_NAMES_LISTED])) + more

    def summary(self, changes: Sequence[Change], reviews: Sequence[Review]) -> list[Line]:
        changed, lines = [change for change in changes if change.is_change], []
        if certain := [change for change in changed if change.replaces == "yes"]:
            lines.append(Line(f"Nodes will be replaced in: {self.names(certain)}{_node_count(certain)}.", "warning"))
        if possible := [change for change in changed if change.replaces in ("maybe", "unknown")]:
            lines.append(Line(f"Nodes may be replaced in: {self.names(possible)}{_node_count(possible)}.", "warning"))
        if uncompared := [c for c in changed if any(notice.code == "not-compared" for notice in c.notices)]:
            others = "" if lines or len(uncompared) == len(changes) else " The others replace no node."
            lines.append(Line(f"Not compared with an object that may exist already: {self.names(uncompared)}.{others}"))
        if not lines:
            by_files = any(review.base is not None for review in reviews)
            lines.append(Line("Nothing in this change replaces a node." if by_files else "No node will be replaced."))
        for fields in dict.fromkeys(tuple(change.patched) for change in changes if change.patched):
            names = self.names([change for change in changes if tuple(change.patched) == fields])
            lines.append(Line(f"Patched, so not compared with the live class: {', '.join(fields)} of {names}.", "note"))
        for block in dict.fromkeys(change.block_left for change in changed if change.block_left):
            leaving = [change for change in changed if change.block_left == block]
            lines.append(Line(f"{block.label} {block.verdict}, and is taken out of: {self.names(leaving)}."))
        if unpromoted := [change for change in changes if change.unpromoted]:
            lines.append(Line(f"The waves would not promote this now: {self.names(unpromoted)}.", "warning"))
        if risky := [change for change in changes if change.block or (change.is_change and change.risks)]:
            lines.append(Line(f"Look closely at: {self.names(risky)}.", "danger"))
        return [*lines, Line(f"Classes that change: {len(changed)} of {len(changes)}.")]

    def row(self, group: Sequence[Change]) -> list[str]:
        sources = [change.source for change in group if change.source]
        source = [sources[0].environment, show_span(min(each.soak for each in sources))] if sources else ["-", "-"]
        return [_headline(group[0]), self.names(group), *source]

    def section(self, group: Sequence[Change], contexts: dict[str, str | None]) -> Section:
        changes_by_line: dict[Line, list[Change]] = {}
        for change in group:
            for line in dict.fromkeys(_lines(change)):
                changes_by_line.setdefault(line, []).append(change)
        blocks: list[Element] = [
            line if len(classes) == len(group) else Line(f"{self.names(classes)}: {line.text}", line.level)
            for line, classes in changes_by_line.items()
        ]
        blocks += self._packages(group)
        blocks += advisory_blocks([each.advisories for change in group for _, each in _differences(change)])
        for change in group:
            if change.impact and (context := contexts[change.stack]):
                if len(group) > 1:
                    blocks.append(Line(f"{self.name_of(change)}:"))
                blocks += impact_blocks(change.impact, context)
        if group[0].kind != "unchanged":
            if notes := release_notes(group[0].after):
                blocks.append(Line(Link("Release notes", notes)))
            blocks += self._images(group)
        return Section(f"{self.names(group)}: {_headline(group[0])}", blocks)

    def _packages(self, group: Sequence[Change]) -> list[Element]:
        compared = {self.name_of(change) for change in group for _, each in _differences(change) if not each.gaps}
        is_all_known = not any(each.gaps for change in group for _, each in _differences(change))
        found: dict[PackageChange, list[tuple[Change, list[str]]]] = {}
        for change in group:
            if change.packages:
                for package, slots in change.packages.changes.items():
                    found.setdefault(package, []).append((change, slots))

        def where(places: Sequence[tuple[Change, list[str]]]) -> str:
            """Name the classes and images in which a package changes, or return "" if it does in all."""
            everywhere = len(places) == len(compared) and is_all_known
            classes = "" if everywhere or len(group) == 1 else self.names([change for change, _ in places])
            if all(len(slots) == len(_differences(change)) for change, slots in places):
                return classes
            slots = ", ".join(dict.fromkeys(slot for _, slots in places for slot in slots))
            return f"{classes} ({slots})" if classes else slots

        if compared and is_all_known and not found:
            return [Line("No listed package changes.")]
        return package_blocks({package: where(found[package]) for package in sorted(found, key=lambda p: p.order)})

    def _images(self, group: Sequence[Change]) -> list[Folded]:
        images: dict[str, ImageRecord] = {}
        for change in group:
            for title, image in before_and_after(change.before, change.after).items():
                if all(image.id != each.id for each in images.values()):
                    images[f"{title} ({self.name_of(change)})" if title in images else title] = image
        if not images:
            return []
        facts, names = image_tables(images, self.now)
        are_releases = all(each.release for change in group for each in (change.before, change.after) if each)
        if are_releases and group[0].kind in ("upgrade", "downgrade"):
            return [Folded("Image ids", [facts])]
        return [Folded("Image ids", [facts, names])]


def _node_count(changes: Sequence[Change]) -> str:
    """Return the number of nodes that go, in brackets for a headline, or "" if no cluster tells it."""
    counts = [change.impact.nodes for change in changes if change.impact]
    if not counts:
        return ""
    nodes = count(sum(counts), "node")
    if len(counts) < len(changes):
        return f" ({nodes} in the clusters that were read)"
    if all(change.replaces == "yes" for change in changes):
        return f" ({nodes})"
    return f" (up to {nodes})" if sum(counts) else ""


def _headline(change: Change) -> str:
    old, new = (short_label(images) if images else None for images in (change.before, change.after))
    words = [KIND_WORDS[change.kind]]
    if old and new and old != new:
        words.append(f"{old} to {new}")
    elif new:
        words.append(new)
    elif old:
        words.append(f"was {old}")
    if change.before and change.after and (kubernetes := kubernetes_move(change.before, change.after)):
        words.append("Kubernetes {} to {}".format(*kubernetes))
    return ", ".join(words)


def _lines(change: Change) -> Iterator[Line]:
    if change.replaces != "no":
        yield Line(f"{_VERDICTS[change.replaces]}: {change.comparison.reason}.")
    elif change.old and change.new:
        yield Line("No node will be replaced.")
    if change.kind == "added" and change.new and change.new.unknown:
        yield Line(f"Unknown until the update: {', '.join(change.new.unknown)}.")
    yield from (Line(risk.message, "danger") for risk in change.risks.values())
    for refusal in change.unpromoted:
        yield Line(f"Not promoted: {refusal.headline} [{refusal.code}].", "warning")
    if change.kind != "unchanged" and change.after and change.new and not (change.new.pinned or change.is_rendered):
        yield Line("The class is not pinned, so its images may move again before the update.", "note")
    yield from (Line.of(n) for n in change.notices if change.is_change or n.severity == "warning")
    yield from (Line.of(notice) for notice in _package_notes(change))


def _package_notes(change: Change) -> list[Finding]:
    """Return the notices on packages. Missing release notes leave a withdrawal unknown too, which is said once."""
    notices = change.packages.notices if change.packages else []
    return [notice for notice in notices if notice.code == "packages-unknown"] or notices


def _what_was_read(reviews: Sequence[Review]) -> Iterable[Line]:
    lines = []
    for review in reviews:
        places = [*review.read, *([f"the cluster {review.context}"] if review.context else ())]
        unread = "" if review.context else " The cluster was not read."
        lines.append(Line(f"Compared: {', '.join(places)}.{unread}", "note"))
        lines += [
            Line(f"{problem.headline} [{problem.code}]. {problem.hint}", "warning") for problem in review.problems
        ]
    return dict.fromkeys(lines)


def _change_data(change: Change, now: datetime) -> dict[str, object]:
    differences = [finding for finding in change.comparison.findings if finding.code != NOT_COMPARED]
    return {
        "stack": change.stack,
        "name": change.name,
        "change": change.kind,
        "old": set_data(change.before, now),
        "new": set_data(change.after, now),
        "pinned": bool(change.new and change.new.pinned),
        "replacesNodes": change.replaces,
        "reasons": [finding.message for finding in differences],
        "fields": list(dict.fromkeys(finding.field for finding in differences)),
        "doubts": [finding.message for finding in change.comparison.findings if finding not in differences],
        "unknown": list(change.new.unknown) if change.new else [],
        "patchedFields": list(change.patched),
        "risks": list(change.risks),
        "conditions": sorted(gates_held(change)),
        "source": change.source.environment if change.source else None,
        "soakSeconds": int(change.source.soak.total_seconds()) if change.source else None,
        "unpromoted": [refusal.to_plain() for refusal in change.unpromoted],
        "leavesBlock": change.block_left.to_plain() if change.block_left else None,
        "impact": impact_data(change.impact) if change.impact else None,
        "findings": [n.to_plain() for n in (*change.notices, *(change.packages.notices if change.packages else ()))],
        "packages": _packages_data(change),
        "advisories": advisories_data([each.advisories for _, each in _differences(change)]),
    }


def _packages_data(change: Change) -> list[dict[str, object]]:
    """List the packages that change. Those of images that were not compared are listed as unknown, so that an empty
    list means no change.
    """
    found: dict[PackageChange, list[str]] = {}
    for slot, difference in _differences(change):
        for package in difference.packages:
            found.setdefault(package, []).append(slot)
    return [{**package_data(package), "images": found[package]} for package in sorted(found, key=lambda p: p.order)]
