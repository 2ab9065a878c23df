"""What passes between the command and the program: two files in a private temporary folder."""

from __future__ import annotations

import json
import os
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Literal

from pydantic import Field

from nodeclass_provider.model.findings import NodeClassError, Notice, Problem
from nodeclass_provider.model.pins import Pin
from nodeclass_provider.model.records import ImageSet
from nodeclass_provider.model.validation import Record, validate

FOLDER_VARIABLE = "NODECLASS_ERRAND"
_FORMAT = 1
_ERRAND_FILE, _REPORTS_FILE = "errand.json", "reports.jsonl"


class Order(Record):
    """What to pin for one class. With nothing set: what its selectors give now."""

    release: str | None = None
    images: ImageSet | None = None
    """Deployed by another stack (promote), or by this one earlier (rollback)."""


class Errand(Record):
    format: int = _FORMAT
    task: Literal["review", "status", "pin", "promote", "rollback"]
    orders: dict[str, Order] = Field(default_factory=dict)
    others: Order | None = None
    """The order for classes that `orders` does not name."""
    deployed: dict[str, ImageSet] = Field(default_factory=dict)
    """What this stack runs now, by class."""
    force: bool = False
    secret_paths: list[list[str | int]] = Field(default_factory=list)
    """Where the stack's file has `secure:` values. The program has those values, but is not told which they are."""


class Report(Record):
    """The program makes one for every class and selection."""

    name: str
    unknown: list[str] = Field(default_factory=list)
    """Settings that have no value until `pulumi up`."""
    problems: list[Problem] = Field(default_factory=list)
    notices: list[Notice] = Field(default_factory=list)
    images: ImageSet | None = None
    """Review: what the next `up` deploys. Status: what the selectors give. Otherwise: what the new pin holds."""
    pin: Pin | None = None
    """Review: the class's pin. Otherwise: the new one."""
    node_settings: dict[str, str] | None = None
    current: ImageSet | None = None
    """Status: the deployed images, as EC2 describes them today."""
    pinned: ImageSet | None = None
    """Status: the pinned images, likewise."""
    health: dict[str, str] = Field(default_factory=dict)
    """Status: of each deployed or pinned image, by id."""


class Courier:
    """The program's end."""

    def __init__(self, folder: Path) -> None:
        raw = json.loads((folder / _ERRAND_FILE).read_text(encoding="utf-8"))
        if raw.get("format") != _FORMAT:
            message = "the nodeclass command and this program have different releases of pulumi-nodeclass"
            raise NodeClassError.of("", message, "Run the command from the program's virtual environment.")
        self.errand = validate(Errand, raw)
        self._reports = folder / _REPORTS_FILE

    @classmethod
    def from_environment(cls) -> Courier | None:
        return cls(Path(folder)) if (folder := os.environ.get(FOLDER_VARIABLE)) else None

    def report(self, report: Report, mask: Callable[[str], str] = str) -> None:
        masked = {
            "problems": [replace(p, message=mask(p.message), hint=mask(p.hint)) for p in report.problems],
            "notices": [replace(notice, message=mask(notice.message)) for notice in report.notices],
        }
        with self._reports.open("a", encoding="utf-8") as file:
            file.write(f"{json.dumps(report.model_copy(update=masked).to_plain())}\n")


def send(errand: Errand, folder: Path) -> None:
    (folder / _ERRAND_FILE).write_text(json.dumps(errand.to_plain()), encoding="utf-8")


def collect(folder: Path) -> dict[str, Report]:
    file = folder / _REPORTS_FILE
    lines = file.read_text(encoding="utf-8").splitlines() if file.exists() else []
    reports = [validate(Report, json.loads(line)) for line in lines]
    return {report.name: report for report in sorted(reports, key=lambda report: report.name)}
