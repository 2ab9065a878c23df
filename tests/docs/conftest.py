import os
import shutil

import pytest

from tests.docs.company import Company
from tests.docs.guide import Guide
from tests.support.project import ROOT
from tests.terraform.roots import servers  # noqa: F401 (a fixture)


@pytest.fixture
def guide(project, tool):
    """Opens pages. Each must have been followed to its end, and must show what its commands printed."""
    project.env["PATH"] += f"{os.pathsep}{tool('helm')}"
    shutil.copytree(ROOT / "examples/check/chart", project.path / "chart")
    opened = []

    def open_page(page, after_each=lambda: None):
        opened.append(Guide(page, project, after_each))
        return opened[-1]

    yield open_page
    for page in reversed(opened):
        page.check()


@pytest.fixture
def company(project, sandbox, monkeypatch, servers):  # noqa: F811
    return Company(project, sandbox, monkeypatch, servers)
