"""Renders a timeline as a Mermaid Gantt chart, which GitHub and GitLab draw in Markdown."""

from __future__ import annotations

import re
from datetime import UTC, datetime, timedelta

from nodeclass_provider.output.document import Bar, Timeline
from nodeclass_provider.output.text import harmless

# Mermaid refuses a chart of more than 50,000 characters, and the tables need room in a comment too.
_MOST_CHARACTERS = 30_000
_TAGS = {"plain": "", "note": "done, ", "warning": "done, ", "danger": "crit, "}
_PIXELS_A_CHARACTER = 7
_LONGEST_TEXT = 40
_WIDTH = 1100
_RIGHT_MARGIN = 30


def render_timeline(timeline: Timeline) -> str:
    """Return a fenced chart with a row for each of the bars' rows, or a sentence if it would be too large."""
    if not timeline.bars:
        return ""
    rows: dict[str, list[Bar]] = {}
    for bar in sorted(timeline.bars, key=lambda bar: (bar.row, bar.start)):
        rows.setdefault(bar.row, []).append(bar)
    span = max(bar.end for bar in timeline.bars) - min(bar.start for bar in timeline.bars)
    margin = _PIXELS_A_CHARACTER * min(max(map(len, rows)), _LONGEST_TEXT) + 20
    lines = [
        "---",
        "displayMode: compact",
        f"config: {{gantt: {{useWidth: {_WIDTH}, leftPadding: {margin}, rightPadding: {_RIGHT_MARGIN}}}}}",
        "---",
        "gantt",
        "dateFormat YYYY-MM-DD HH:mm:ss",
        f"axisFormat {_axis_format(span)}",
        "todayMarker off",
    ]
    for row, bars in rows.items():
        lines.append(f"section {_text(row)}")
        for bar in bars:
            pixels = (_WIDTH - margin - _RIGHT_MARGIN) * ((bar.end - bar.start) / span if span else 1)
            label = _fitting_label(bar.label, pixels)
            lines.append(f"{label} :{_TAGS[bar.level]}{_time(bar.start)}, {_time(bar.end)}")
    chart = "\n".join(lines)
    if len(chart) > _MOST_CHARACTERS:
        return "\nThe timeline is too large to draw. Narrow it with `--since` or `--env`.\n"
    return f"\n```mermaid\n{chart}\n```\n"


def _axis_format(span: timedelta) -> str:
    """Return the longest form of a date that fits between Mermaid's ticks."""
    if span > timedelta(days=365):
        return "%Y-%m"
    return "%m-%d" if span > timedelta(days=7) else "%a %H:%M"


def _fitting_label(label: str, pixels: float) -> str:
    """Return the label, a release's month and day, or a blank. Mermaid would print a longer one over the next bar."""
    month_and_day = label[5:] if re.fullmatch(r"v[0-9]{8}", label) else ""
    for text in (_text(label), month_and_day):
        # Mermaid measures a character code before it decodes it, so the code's whole length counts.
        if text and (len(text) + text.count("#") * 3) * _PIXELS_A_CHARACTER < pixels:
            return text
    return _text("")


def _text(text: str) -> str:
    """Spell as character codes whatever Mermaid could read as syntax: punctuation, and a leading keyword or date."""
    text = harmless(text)
    text = text if len(text) <= _LONGEST_TEXT else text[: _LONGEST_TEXT - 3] + "..."
    return re.sub(r"^(?!v[0-9]).|[^A-Za-z0-9 ./_-]", lambda found: f"#{ord(found[0])};", text) or "#160;"


def _time(moment: datetime) -> str:
    return f"{moment.astimezone(UTC):%Y-%m-%d %H:%M:%S}"
