"""Text from feeds and users stays text in CSV and in a Mermaid timeline."""

import csv
import re
from datetime import UTC, datetime, timedelta

import pytest

from nodeclass_provider.output import Document, Section, Table, render
from nodeclass_provider.output.document import Bar, Timeline

START = datetime(2026, 7, 1, tzinfo=UTC)
ODD = ["=1+2", "@x", "-a", " +b", 'a,"b"\nc', "title x", "a: b; #1", "```", "%%{init: {}}%%", "<b>x</b>", "2026-01-01"]


def chart(bars):
    return render(Document("", [Section("", [Timeline(bars)])], {}), "markdown")


def test_a_csv_cell_is_one_line_and_no_formula():
    text = render(Document("", [], {}, records=Table(["cell"], [[each] for each in [*ODD[:5], "-3"]])), "csv")
    assert [cell for (cell,) in csv.reader(text.splitlines())] == [
        "cell",
        "'=1+2",
        "'@x",
        "'-a",
        "'+b",
        'a,"b" c',
        "-3",
    ]


@pytest.mark.parametrize("text", ODD)
def test_mermaid_gets_no_syntax_from_a_name(text):
    *_, section, bar, fence = chart([Bar(text, text, START, START + timedelta(days=1))]).splitlines()
    label, times = bar.split(" :")
    assert (section, times, fence) == (f"section {label}", "2026-07-01 00:00:00, 2026-07-02 00:00:00", "```")
    assert re.fullmatch(r"#\d+;(#\d+;|[\w ./-])*", label)
    assert re.sub(r"#(\d+);", lambda code: chr(int(code[1])), label) == " ".join(text.split())


def test_a_timeline_that_mermaid_would_refuse_is_left_out():
    bars = [Bar(f"env{number}", "v20260701", START, START + timedelta(days=1)) for number in range(1000)]
    assert "too large" in chart(bars) and "```" not in chart(bars) and chart([]) == ""
