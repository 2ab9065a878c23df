"""Every finding has a code from the one catalogue."""

import ast
import re

from nodeclass_provider.codes import CODES, SECTIONS
from tests.support.project import ROOT

SOURCES = {
    file: ast.parse(file.read_text())
    for name in ("provider", "components")
    for file in (ROOT / name).rglob("*.py")
    if file.name != "codes.py"
}
CALLS = [(file, node) for file, tree in SOURCES.items() for node in ast.walk(tree) if isinstance(node, ast.Call)]


def texts(tree):
    return {node.value for node in ast.walk(tree) if isinstance(node, ast.Constant) and isinstance(node.value, str)}


def test_every_finding_is_made_with_a_code():
    makers = ("Finding", "Finding.warning", "Finding.note", "NodeClassError.of")
    made = [(file, call) for file, call in CALLS if ast.unparse(call.func) in makers]
    assert len(made) > 200
    # A check's findings get its name.
    bare = [(file, call) for file, call in made if not {"code", None} & {keyword.arg for keyword in call.keywords}]
    assert [f"{file.name}:{call.lineno}" for file, call in bare if file.parent.name != "checks"] == []


def test_the_catalogue_has_every_code_once_and_no_other():
    given = (keyword.value for _, call in CALLS for keyword in call.keywords if keyword.arg == "code")
    spelt = {value.value for value in given if isinstance(value, ast.Constant)}
    assert spelt - set(CODES) == set()
    assert set(CODES) - {text for tree in SOURCES.values() for text in texts(tree)} == {"on-hold"}
    assert len(CODES) == sum(map(len, SECTIONS.values()))
    assert all(re.fullmatch(r"[a-z0-9]+(-[a-z0-9]+)*", code) for code in CODES)


def codes_named_in(file):
    """Returns the words that a test file has as a whole text or in brackets, apart from the findings that it makes."""
    tree = ast.parse(file.read_text())
    given = {node.value for node in ast.walk(tree) if isinstance(node, ast.keyword) and node.arg == "code"}
    found = [node.value for node in ast.walk(tree) if isinstance(node, ast.Constant) and node not in given]
    whole = {text for text in found if isinstance(text, str)}
    bracketed = {word for text in whole for word in re.findall(r"\[([a-z0-9-]+)\\?\]", text)}
    # Elsewhere, a single word such as "removed" is seldom meant as a code.
    return bracketed | {text for text in whole if "-" in text or file.parent.name == "findings"}


def test_every_code_is_named_by_a_test():
    files = [file for file in (ROOT / "tests").rglob("test_*.py") if file.parent.name != "repository"]
    named = {word for file in files for word in codes_named_in(file)}
    # Only Pulumi's log shows this note, and without its code. Its words are tested in tests/findings.
    assert set(CODES) - named == {"floats"}, "Add a test to tests/findings in which bad input gives the code."
