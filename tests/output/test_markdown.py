import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from nodeclass_provider.output import Document, Line, Link, Section, Table, harmless, render
from nodeclass_provider.output.markdown import MAX_CHARACTERS

PARSER = MarkdownIt("commonmark").enable(["table", "strikethrough"])
MARKUP = [
    *("|", "\\", "`", "``", "*", "_", "__", "~~", "[", "]", "(", ")", "![", "<b>", "<!--", "&amp;", "&#35;", "$", "."),
    *("#", "-", "+", ">", "=", "---", "1", "1.", ":", "@team", "#12", ":tada:", "https://a.test", "a", "é", " ", "\n"),
]
TEXTS = st.lists(st.sampled_from(MARKUP), min_size=1, max_size=8).map("".join).filter(str.strip)


def markdown(*blocks):
    return render(Document("", [Section(blocks=blocks)], {}), "markdown")


def inlines(source):
    return [token.children for token in PARSER.parse(source) if token.type == "inline"]


def everywhere(text):
    return render(Document(text, [Section(text, [Table([text], [[text]]), Line(text)])], {}), "markdown")


def test_a_report_has_its_summary_under_its_title():
    table = Table(["Arch", "Notes"], [["amd64", Link("v1", "https://example.com/v1")]])
    document = Document("Review", [Section("general", [table, Line("soon", "warning")])], {}, [Line("1 change.")])
    assert render(document, "markdown") == (
        "## Review\n\n1 change.\n\n### general\n\n| Arch | Notes |\n| --- | --- |\n"
        "| amd64 | [v1](https://example.com/v1) |\n\n**Warning:** soon\n"
    )


@settings(max_examples=400, deadline=None)
@given(TEXTS)
def test_any_text_is_shown_as_it_is_and_changes_no_structure(text):
    source = everywhere(text)
    assert [token.type for token in PARSER.parse(source)] == [token.type for token in PARSER.parse(everywhere("a"))]
    for children in inlines(source):
        assert {child.type for child in children} <= {"text", "code_inline"}
        assert "".join(child.content for child in children) == harmless(text)


@pytest.mark.parametrize(
    "word",
    [
        "@octocat",
        "(@org/team)",
        "_@a",
        "#123",
        "a/b#1",
        "GH-7",
        ":tada:",
        ":+1:",
        ":100:",
        "a@b.test",
        "www.a.test",
        "$x$",
    ],
)
def test_what_github_would_act_on_is_put_where_it_does_not(word):
    (children,) = inlines(markdown(Line(f"see {word}, then")))
    assert [(child.type, child.content) for child in children] == [
        ("text", "see "),
        ("code_inline", word),
        ("text", ", then"),
    ]


@pytest.mark.parametrize(
    "text",
    [
        "ami-0123456789abcdef0 => ami-0123456789abcdef1",
        "amazon-eks-node-al2023-x86_64-standard-1.33-v20261101",
        "Windows_Server-2022-English-Core-EKS_Optimized-1.33-2026.11.01",
        "2026-11-01T10:30:00Z",
        "1.33 is newer than al2023@latest (by 3 days): run nodeclass pin --stack prod & wait!",
    ],
)
def test_ordinary_text_is_left_readable(text):
    assert markdown(Line(text)) == text + "\n"


def test_a_link_cannot_break_out_of_its_cell():
    _, (opening, *label, closing) = inlines(markdown(Table(["a"], [[Link("x](y) |", "https://a.test/b (c)|<d>")]])))
    assert (opening.attrs["href"], closing.type) == ("https://a.test/b%20%28c%29%7C%3Cd%3E", "link_close")
    assert "".join(child.content for child in label) == "x](y) |"


def test_only_web_addresses_become_links():
    assert markdown(Line(Link("notes", "file:notes"))) == "notes (file:notes)\n"


def shortened(sections, summary=("The summary.",)):
    text = render(Document("Review", sections, {}, [Line(line) for line in summary]), "markdown")
    assert len(text) <= MAX_CHARACTERS
    assert summary[0] in text
    return text


def rows(count):
    return Table(["Image"], [[f"ami-{number:017}"] for number in range(count)])


def test_two_hundred_classes_lose_whole_sections_from_the_end():
    text = shortened([Section(f"class-{number}", [rows(20)]) for number in range(200)])
    kept = text.count("### ")
    assert len(text) > MAX_CHARACTERS - 1500
    assert text.count("| ami-") == 20 * kept
    assert re.search(rf"{200 - kept} sections \(class-{kept}, .* and \d+ more\)", text.splitlines()[-1])


def test_one_huge_table_loses_rows():
    text = shortened([Section("small", [rows(1)]), Section("huge", [rows(5000)]), Section("last", [rows(1)])])
    assert f"{5001 - text.count('| ami-'):,} rows and 1 section (last)." in text


@pytest.mark.parametrize("title", ["", "big"])
def test_a_single_line_too_long_for_a_comment_is_left_out(title):
    assert "Left out to fit a comment:** 1 " in shortened([Section(title, [Line("x" * 70_000)])])


def test_even_a_summary_that_overflows_stays_within_the_limit():
    text = shortened([Section("a", [rows(1)])], summary=[f"class-{number} changes" for number in range(5000)])
    assert f"{5000 - text.count(' changes'):,} lines and 1 section (a)." in text


def test_a_report_of_exactly_the_limit_is_whole():
    assert markdown(Line("x" * (MAX_CHARACTERS - 1))) == "x" * (MAX_CHARACTERS - 1) + "\n"
