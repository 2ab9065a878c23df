"""How `nodeclass status` shows the past: each class's turns, and what was deployed at one time."""

from __future__ import annotations

from collections.abc import Sequence
from datetime import UTC, datetime

from nodeclass_provider.commands.show_images import UNKNOWN, set_data, show_span, time_cell
from nodeclass_provider.lifecycle.status import ClassStatus, StackStatus
from nodeclass_provider.lifecycle.turns import Turn, Window, recorded_turns, turn_at
from nodeclass_provider.output import Document, Level, Line, Section, Table
from nodeclass_provider.output.document import Bar, Timeline
from nodeclass_provider.settings.scalars import show_time
from nodeclass_provider.stored.images import Deployment

_CSV_COLUMNS = ("environment", "class", "images", "ids", "from", "until", "seconds", "deployedIn")


def history_sections(stacks: Sequence[StackStatus], window: Window, now: datetime, *, as_fleet: bool) -> list[Section]:
    """Show each turn that is in the window, with its whole length, and where a history is cut."""
    rows, cuts, bars = [], [], []
    for stack in stacks:
        for status in stack.classes:
            turns = _turns(status, window, now)
            for entry, turn in turns:
                rows.append([stack.name, status.name, entry.label, *_times(entry, turn), entry.deployed_in])
            bars += bars_of(f"{stack.name}/{status.name}", window.clipped([turn for _, turn in turns]))
            if cut := _cut(status, window):
                cuts.append(
                    Line(f"The history of {stack.name}/{status.name} is unknown before {show_time(cut)}.", "note")
                )
    table = Table([_first_column(as_fleet), "Class", "Images", "Deployed (UTC)", "Ran for", "Commit or update"], rows)
    return [Section("History", [table, *cuts]), Section("", [Timeline(bars)])]


def _first_column(as_fleet: bool) -> str:
    return "Environment" if as_fleet else "Stack"


def _times(entry: Deployment, turn: Turn) -> list[str]:
    """Return when a turn began and how long it ran, as far as its history can show."""
    if not entry.deployed_in:
        return [UNKNOWN, UNKNOWN]
    span = turn.end - entry.deployed_at
    if entry.known_run is None or show_span(entry.known_run) == show_span(span):
        return [time_cell(entry.deployed_at), show_span(span)]
    return [time_cell(entry.deployed_at), f"at least {show_span(entry.known_run)}" if entry.known_run else UNKNOWN]


def history_data(status: ClassStatus, window: Window, now: datetime) -> dict[str, object]:
    deployments = [
        {
            "images": set_data(entry, now),
            "deployedAt": entry.deployed_at if entry.deployed_in else None,
            "deployedIn": entry.deployed_in,
            "ranSeconds": turn.seconds if entry.known_run is None else int(entry.known_run.total_seconds()),
        }
        for entry, turn in _turns(status, window, now)
    ]
    return {"history": deployments, "historyCutAt": status.history_cut_at}


def history_records(stacks: Sequence[StackStatus], window: Window, now: datetime) -> Table:
    """Return a CSV row for each turn, and one with unknown images for the time before a cut."""
    rows = []
    for stack in stacks:
        for status in stack.classes:
            turns = [turn for _, turn in _turns(status, window, now)]
            if cut := _cut(status, window):
                turns.append(Turn(None, window.since, cut))
            rows += [[stack.name, status.name, *_record(turn)] for turn in turns]
    return Table(_CSV_COLUMNS, [*rows, *unread_records(stacks, _CSV_COLUMNS)])


def as_of_report(
    stacks: Sequence[StackStatus], moment: datetime, now: datetime, window: Window | None, *, as_fleet: bool = False
) -> Document:
    """Show what was deployed at an earlier time. With a window, show its turns too."""
    rows, records, data = [], [], []
    for stack in stacks:
        classes = []
        for status in stack.classes:
            turn = turn_at(status.history, status.history_cut_at, moment, now)
            entry = turn.deployment if turn else None
            state = "deployed" if entry else "unknown" if turn else "not deployed"
            cells = [entry.label, time_cell(entry.deployed_at), entry.deployed_in] if entry else [state, "-", "-"]
            rows.append([stack.name, status.name, *cells])
            records += [[stack.name, status.name, *_record(turn)]] if turn else []
            classes.append(
                {
                    "name": status.name,
                    "state": [state],
                    "deployed": set_data(entry, moment),
                    "deployedAt": entry and entry.deployed_at,
                    "deployedIn": entry and entry.deployed_in,
                    "historyCutAt": status.history_cut_at,
                    **(history_data(status, window, now) if window else {}),
                }
            )
        findings = [finding.to_plain() for finding in (*stack.all_problems, *stack.all_notices)]
        data.append({"name": stack.name, "findings": findings, "classes": classes})
    sections = [
        Section("", [Table([_first_column(as_fleet), "Class", "Images", "Deployed (UTC)", "Commit or update"], rows)])
    ]
    table = Table(_CSV_COLUMNS, [*records, *unread_records(stacks, _CSV_COLUMNS)])
    if window:
        sections += history_sections(stacks, window, now, as_fleet=as_fleet)
        table = history_records(stacks, window, now)
    summary = [Line("This shows deployments, not nodes.", "note")]
    if unread := [stack.name for stack in stacks if stack.problems]:
        summary.append(Line(f"Not read: {', '.join(unread)}.", "warning"))
    title = f"Node images as of {show_time(moment)}"
    return Document(title, sections, {"asOf": moment, "stacks": data}, summary, records=table)


def unread_records(stacks: Sequence[StackStatus], columns: Sequence[str]) -> list[list[str]]:
    """Return a CSV row for each environment that was not read, as a missing row would read as "nothing there"."""
    return [
        [each.name, "", UNKNOWN, *[""] * (len(columns) - 3)] for each in stacks if each.problems and not each.classes
    ]


def bars_of(row: str, turns: Sequence[Turn], level: Level = "plain") -> list[Bar]:
    return [Bar(row, label_of(turn), turn.start, turn.end, level) for turn in turns if turn.start]


def label_of(turn: Turn) -> str:
    return turn.deployment.label if turn.deployment else UNKNOWN


def span_record(turn: Turn) -> list[str]:
    """Return a span's start, end and length as CSV cells, which are empty where they are unknown."""
    times = [f"{each.astimezone(UTC):%Y-%m-%dT%H:%M:%SZ}" if each else "" for each in (turn.start, turn.end)]
    return [*times, "" if turn.seconds is None else str(turn.seconds)]


def _record(turn: Turn) -> list[str]:
    entry = turn.deployment
    ids, update = (" ".join(entry.ids.values()), entry.deployed_in) if entry else ("", "")
    return [label_of(turn), ids, *span_record(turn), update]


def _turns(status: ClassStatus, window: Window, now: datetime) -> list[tuple[Deployment, Turn]]:
    turns = zip(status.history, recorded_turns(status.history, now), strict=True)
    return [(entry, turn) for entry, turn in turns if window.overlaps(turn)]


def _cut(status: ClassStatus, window: Window) -> datetime | None:
    """Return where the class's history is cut, unless that is before the window."""
    cut = status.history_cut_at
    return cut if cut and not (window.since and window.since >= cut) else None
