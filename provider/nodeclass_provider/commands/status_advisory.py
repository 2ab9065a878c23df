"""The reports of `nodeclass status --advisory`, and of the periods in which classes were exposed or ran a package."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from datetime import datetime, timedelta

from nodeclass_provider.commands.show_images import UNKNOWN, show_span, time_cell
from nodeclass_provider.commands.show_packages import image_identity
from nodeclass_provider.commands.status_history import bars_of, label_of, span_record
from nodeclass_provider.findings import Finding
from nodeclass_provider.lifecycle.exposure import Exposure, Exposures, PackageMatch, Period
from nodeclass_provider.output import Document, Level, Line, Section, Table
from nodeclass_provider.output.document import Timeline
from nodeclass_provider.packages.advisories import advisories_unknown_note
from nodeclass_provider.packages.queries import AdvisoryQuery
from nodeclass_provider.settings.image_names import read_name

_EXPOSURES = {"yes": "exposed", "unknown": "unknown", "no": "fixed"}
_LEVELS: Mapping[str, Level] = {"yes": "danger", "unknown": "note", "no": "plain"}


def advisory_report(title: str, environments: Sequence[Exposures], notices: Sequence[Finding]) -> Document:
    """Show each class's exposure, with the worst first, and end in the commands that move classes to a fix."""
    classes = [(environment, found) for environment in environments for found in environment.classes]
    classes.sort(key=lambda each: list(_EXPOSURES).index(each[1].answer))
    has_nodes = any(environment.context for environment in environments)
    columns = ["Stack", "Class", "Images", "Exposure", "First fixed", *(["Nodes"] if has_nodes else ())]
    rows, records = [], []
    reasons: dict[str, None] = {}
    for environment, found in classes:
        cells = [environment.name, found.name, _labels(found), _EXPOSURES[found.answer]]
        nodes = _nodes(found)
        rows.append([*cells, found.first_fixed or "-", UNKNOWN if nodes is None else str(nodes)][: len(columns)])
        more = [found.first_fixed or "", "" if nodes is None else str(nodes), " ".join(_reasons(found))]
        records.append([*cells, *more, found.command or ""])
        if found.answer != "no":
            reasons |= dict.fromkeys(_reasons(found))
    records += [[each.name, "", "", UNKNOWN, "", "", "It was not read.", ""] for each in environments if each.problems]
    answers = [found.answer for _, found in classes]
    summary = [
        Line(f"Exposed: {answers.count('yes')} of {len(classes)}. Unknown: {answers.count('unknown')}."),
        *coverage_lines(environments),
        *_next_steps(classes),
    ]
    data = {
        "classes": [_class_data(environment, found) for environment, found in classes],
        "read": read_data(environments),
        "findings": [notice.to_plain() for notice in notices],
    }
    header = ["environment", "class", "images", "exposure", "firstFixed", "nodes", "reason", "command"]
    sections = [Section("", [Table(columns, rows), *map(Line, reasons)])]
    return Document(title, sections, data, summary, records=Table(header, records))


def coverage_lines(environments: Sequence[Exposures]) -> list[Line]:
    """Say which environments were not read, and in which the nodes were not."""
    lines = []
    if unread := [environment.name for environment in environments if environment.problems]:
        lines.append(Line(f"Could not be read, so also unknown: {', '.join(unread)}.", "warning"))
    if unlinked := [each.name for each in environments if each.classes and not each.context]:
        where = f" of {', '.join(unlinked)}" if any(each.context for each in environments) else ""
        lines.append(Line(f"This shows what is deployed. The nodes{where} were not read.", "note"))
    return lines


def read_data(environments: Sequence[Exposures]) -> list[dict[str, object]]:
    return [
        {
            "stack": environment.name,
            "cluster": environment.context,
            "findings": [finding.to_plain() for finding in (*environment.problems, *environment.notices)],
        }
        for environment in environments
    ]


def feed_notices(query: AdvisoryQuery, matches: Sequence[PackageMatch]) -> list[Finding]:
    """Say if the feeds are off, or if none has the id, so that a misspelt one is not taken for "not affected"."""
    feeds = {each.inventory.family: each.inventory.feed for each in matches if each.inventory}
    if off := next((feed for feed in feeds.values() if not feed.is_asked), None):
        return [advisories_unknown_note(off.unknown_because)]
    families = sorted(str(family) for family, feed in feeds.items() if feed.advisories)
    if not families or any(feed.called(query.text) for feed in feeds.values()):
        return []
    message = f"no advisory for {' or '.join(families)} has {query.text}. A flaw without a fix has no advisory either."
    return [Finding.warning("--advisory", message, code="no-advisory", facts={"advisory": query.text})]


def _deciding(found: Exposure) -> list[PackageMatch]:
    """Return the matches that give the class its answer, or all if its doubt has another cause."""
    return [match for match in found.matches if match.answer == found.answer] or list(found.matches)


def _label(match: PackageMatch) -> str:
    return read_name(match.image.name).release or match.image.name


def _labels(found: Exposure) -> str:
    labels = [_label(match) + ("" if match.is_deployed else " (not deployed)") for match in _deciding(found)]
    return ", ".join(dict.fromkeys(labels)) or UNKNOWN


def _reasons(found: Exposure) -> list[str]:
    reasons = []
    for match in _deciding(found):
        package = f", {match.package} {match.version}" if match.version else ""
        reasons.append(f"{_label(match)}{package}: {match.reason}.")
    if found.unknown_because:
        reasons.append(f"{found.name}: {found.unknown_because}.")
    return list(dict.fromkeys(reasons))


def _nodes(found: Exposure) -> int | None:
    """Return how many nodes run the images that give the class its answer, or None if no cluster was read."""
    counts = {match.image.id: match.nodes for match in _deciding(found)}
    return None if not counts or None in counts.values() else sum(filter(None, counts.values()))


def _next_steps(classes: Sequence[tuple[Exposures, Exposure]]) -> Iterator[Line]:
    stuck, draining, by_hand = [], [], []
    for environment, found in classes:
        if found.answer == "yes" and not found.command:
            is_deployed = any(match.is_deployed for match in _deciding(found))
            if not is_deployed:
                draining.append(f"{environment.name}/{found.name}")
            elif found.first_fixed:
                by_hand.append(f"{environment.name}/{found.name}")
            else:
                stuck.append(f"{environment.name}/{found.name}")
    if draining:
        yield Line(f"Exposed only by images that are not deployed: {', '.join(draining)}. See `nodeclass rollout`.")
    if stuck:
        yield Line(f"No release that can be pinned is known to fix it in: {', '.join(stuck)}.", "warning")
    if by_hand:
        yield Line(f"Next: select the first fixed release or a later one in the settings of {', '.join(by_hand)}.")
    yield from (Line(f"Next: `{found.command}`") for _, found in classes if found.command)


def _class_data(environment: Exposures, found: Exposure) -> dict[str, object]:
    images = [
        {
            **image_identity(match.image),
            "advisory": match.query.text,
            "exposure": _EXPOSURES[match.answer],
            "package": match.package,
            "version": match.version,
            "reason": match.reason,
            "deployed": match.is_deployed,
            "nodes": match.nodes,
        }
        for match in found.matches
    ]
    return {
        "stack": environment.name,
        "name": found.name,
        "exposure": _EXPOSURES[found.answer],
        "firstFixed": found.first_fixed,
        "command": found.command,
        "nodes": _nodes(found),
        "images": images,
    }


def periods_report(
    title: str, environments: Sequence[Exposures], notices: Sequence[Finding], now: datetime, *, of_advisory: bool
) -> Document:
    """Show the periods in which each class was exposed or ran the package, and those in which that is not known."""
    key, words = ("exposure", _EXPOSURES) if of_advisory else ("runs", {each: each for each in _EXPOSURES})
    rows, records, bars, data, totals = [], [], [], [], []
    for environment in environments:
        for found in environment.classes:
            name = f"{environment.name}/{found.name}"
            bars += [bar for each in found.periods for bar in bars_of(name, each.turns, _LEVELS[each.answer])]
            periods = [period for period in found.periods if period.answer != "no"]
            for period in periods:
                span, images = period.span, ", ".join(_images(period))
                start = time_cell(span.start) if span.start else UNKNOWN
                length = show_span(span.end - span.start) if span.start else UNKNOWN
                end = "now" if span.end >= now else time_cell(span.end)
                rows.append([environment.name, found.name, words[period.answer], images, start, end, length])
                cells = [words[period.answer], images, *span_record(span), " ".join(_updates(period))]
                records.append([environment.name, environment.context or "", found.name, *cells])
            seconds = sum(period.span.seconds or 0 for period in periods if period.answer == "yes")
            if found.answer == "yes":
                totals.append(f"{name} for {show_span(timedelta(seconds=seconds))}")
            data.append(
                {
                    "stack": environment.name,
                    "name": found.name,
                    key: words[found.answer],
                    "seconds": seconds,
                    "periods": [{key: words[each.answer], **_period_data(each, now)} for each in periods],
                }
            )
    header = ["environment", "cluster", "class", key, "images", "from", "until", "seconds", "deployedIn"]
    records += [[each.name, "", "", UNKNOWN, *[""] * 5] for each in environments if each.problems]
    summary = [Line(f"{'Exposed' if of_advisory else 'Ran it'}: {', '.join(totals) or 'none known'}.")]
    doubtful = [
        f"{environment.name}/{found.name}"
        for environment in environments
        for found in environment.classes
        if any(period.answer == "unknown" for period in found.periods)
    ]
    if doubtful := [*doubtful, *(environment.name for environment in environments if environment.problems)]:
        summary.append(Line(f"Unknown for some or all of the time: {', '.join(doubtful)}.", "warning"))
    summary.append(Line("This shows deployments, not nodes.", "note"))
    table = Table(["Stack", "Class", key.title(), "Images", "From (UTC)", "Until (UTC)", "For"], rows)
    whole = {"classes": data, "read": read_data(environments), "findings": [each.to_plain() for each in notices]}
    sections = [Section("", [table]), Section("", [Timeline(bars)])]
    return Document(title, sections, whole, summary, records=Table(header, records))


def _images(period: Period) -> list[str]:
    return list(dict.fromkeys(map(label_of, period.turns)))


def _updates(period: Period) -> list[str]:
    return [turn.deployment.deployed_in for turn in period.turns if turn.deployment]


def _period_data(period: Period, now: datetime) -> dict[str, object]:
    span = period.span
    times = {"from": span.start, "until": None if span.end >= now else span.end, "seconds": span.seconds}
    return {**times, "images": _images(period), "deployedIn": _updates(period)}
