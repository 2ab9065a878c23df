"""Every finding has a code, and the docs list exactly those that the source has."""

import ast
import re

from tests.support.project import ROOT

SOURCES = {
    file: ast.parse(file.read_text()) for name in ("provider", "components") for file in (ROOT / name).rglob("*.py")
}
CALLS = [(file, node) for file, tree in SOURCES.items() for node in ast.walk(tree) if isinstance(node, ast.Call)]
LISTED = re.findall(r"(?m)^\| `([^`]+)` \|", (ROOT / "docs/findings.md").read_text())


def texts(tree):
    return {node.value for node in ast.walk(tree) if isinstance(node, ast.Constant) and isinstance(node.value, str)}


def test_every_finding_is_made_with_a_code():
    made = [
        (file, call) for file, call in CALLS if ast.unparse(call.func) in ("Problem", "Notice", "NodeClassError.of")
    ]
    assert len(made) > 200
    # A check's findings get its name.
    bare = [(file, call) for file, call in made if not {"code", None} & {keyword.arg for keyword in call.keywords}]
    assert [f"{file.name}:{call.lineno}" for file, call in bare if file.parent.name != "checks"] == []


def test_the_docs_list_every_code_once_and_no_other():
    given = (keyword.value for _, call in CALLS for keyword in call.keywords if keyword.arg == "code")
    spelt = {value.value for value in given if isinstance(value, ast.Constant)}
    assert spelt - set(LISTED) == set()
    assert set(LISTED) - {text for tree in SOURCES.values() for text in texts(tree)} == set()
    assert len(LISTED) == len(set(LISTED))
    assert all(re.fullmatch(r"[a-z0-9]+(-[a-z0-9]+)*", code) for code in LISTED)
