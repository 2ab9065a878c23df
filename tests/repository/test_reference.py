"""The pages of docs/reference are those that the code generates."""

import pytest

from tools.reference import FOLDER, PAGES, generate


@pytest.mark.parametrize("name", PAGES)
def test_the_page_is_current(name):
    assert (FOLDER / f"{name}.md").read_text() == generate(name), "Run `make schema`."


def test_no_page_is_written_by_hand():
    assert sorted(page.stem for page in FOLDER.iterdir()) == sorted(PAGES)
