import json
from datetime import UTC, datetime

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from nodeclass_provider.output import Document, Line, Link, Section, Table, render

AMI = "ami-0123456789abcdef0"
NAME = "amazon-eks-node-al2023-x86_64-standard-1.33-v20261101"
URL = "https://github.com/awslabs/amazon-eks-ami/releases/tag/v20261101"


def printed(*blocks, **options):
    return render(Document("", [Section(blocks=blocks)], {}), "table", **options)


def test_a_report_has_its_title_first_and_its_summary_last():
    table = Table(["Arch", "Image"], [["amd64", AMI], ["arm64", ""]])
    sections = [Section("general", [table, Line("deprecated soon", "warning"), Line(Link("Notes", URL))]), Section()]
    assert render(Document("Review", sections, {}, [Line("1 class changes.")]), "table") == (
        f"Review\n\ngeneral\nArch   Image\namd64  {AMI}\narm64\n\nwarning: deprecated soon\nNotes ({URL})\n\n"
        "1 class changes.\n"
    )


def test_prose_wraps_within_its_column():
    table = Table(["Image", "Why"], [[AMI, "older than the image that was chosen"], [AMI, "excluded"]])
    assert printed(table, width=44).splitlines() == [
        "Image                  Why",
        f"{AMI}  older than the image",
        "                       that was chosen",
        "",
        f"{AMI}  excluded",
    ]


def test_rows_that_cannot_fit_are_stacked():
    table = Table(["Class", "Image", "Name", "Empty", "Release notes"], [["general", AMI, NAME, "", Link(URL, URL)]])
    assert printed(table).splitlines() == [
        "Class: general",
        f"  Image          {AMI}",
        f"  Name           {NAME}",
        "  Release notes",
        f"    {URL}",
    ]


def test_wide_and_combining_characters_keep_columns_aligned():
    assert printed(Table(["a", "b"], [["日本", "x"], ["e\u0301", "y"]])) == "a     b\n日本  x\ne\u0301     y\n"


def test_a_wide_word_that_ends_at_the_edge_of_its_column_is_not_cut():
    table = Table(["a"], [["the word 日本語 follows"]])
    assert printed(table, width=15) == "a\nthe word 日本語\nfollows\n"


WORDS = st.sampled_from([AMI, NAME, URL, "a", "well-known", "sentence,", "x" * 100])
PHRASES = st.lists(WORDS, max_size=6).map(" ".join)
ROWS = st.integers(1, 5).flatmap(lambda n: st.lists(st.lists(PHRASES, min_size=n, max_size=n), min_size=1, max_size=3))


@settings(deadline=None)
@given(ROWS, PHRASES, st.integers(20, 140))
def test_no_word_is_cut_or_lost_and_only_a_lone_word_overflows(rows, sentence, width):
    text = printed(Table(["H"] * len(rows[0]), rows), Line(sentence, "note"), width=width)
    given_words = " ".join([sentence, *(cell for row in rows for cell in row)]).split()
    assert sorted(word for word in text.split() if word not in ("H", "H:", "note:")) == sorted(given_words)
    for line in text.splitlines():
        assert line == line.rstrip()
        assert len(line) <= width or len(line.split()) == 1


@pytest.mark.parametrize("text", ["\x1b[2J", "\x1b]8;;x\x07", "a\rb\x08", "\x9b31m", "a\u202eb", "a\u2028b", "\udc80"])
def test_control_characters_are_harmless_everywhere(text):
    blocks = [Table([text], [[text], [Link(text, text)]]), Line(text)]
    report = render(Document(text, [Section(text, blocks)], {}, [Line(text)]), "table")
    assert report.replace("\n", "").isprintable()


def test_a_command_is_never_broken():
    command = "`tofu -chdir=prod apply -var-file=pins.tfvars.json`."
    assert printed(Line(f"Then run {command}"), width=30) == f"Then run\n  {command}\n"


def test_a_line_break_cannot_pose_as_another_message():
    assert printed(Line("a\nwarning: b \x1b[0m")) == "a\n  warning: b \\x1b[0m\n"


def test_colour_adds_nothing_but_colour():
    assert printed(Line("gone", "danger"), colour=True) == "\x1b[1;31mdanger:\x1b[0m gone\n"


def test_json_is_the_data_with_a_version():
    data = {"name": "a\x9b\x1b", "created": datetime(2026, 11, 1, tzinfo=UTC)}
    text = render(Document("Title", [], data), "json")
    assert json.loads(text) == {"version": 1, "name": "a\x9b\x1b", "created": "2026-11-01T00:00:00+00:00"}
    assert text.isascii()


def test_a_ragged_table_is_a_bug_that_shows_at_once():
    with pytest.raises(ValueError, match="one cell for each"):
        Table(["a", "b"], [["1"]])
