import re

import pytest

from tests.support.project import ROOT

MANUAL = [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]
PAGES = [*MANUAL, ROOT / "CHANGELOG.md", *sorted(ROOT.glob("examples/**/README.md"))]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"(?m)^#+ (.*)", target.read_text())
            assert anchor in [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]


def test_the_readme_lists_every_page():
    readme = (ROOT / "README.md").read_text()
    assert [page for page in MANUAL[1:] if f"({page.relative_to(ROOT)})" not in readme] == []


def test_the_manual_stays_short():
    assert sum(len(page.read_text().split()) for page in MANUAL if page.parent.name != "reference") <= 14_000


def test_a_test_follows_each_page_that_shows_output():
    tests = "".join((ROOT / "tests" / name).read_text() for name in ("docs/test_guides.py", "terraform/test_guide.py"))
    pages = [page.relative_to(ROOT) for page in MANUAL if "```console" in page.read_text()]
    assert [page for page in pages if f'"{page}"' not in tests] == []
