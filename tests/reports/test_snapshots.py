"""Each report in each format. After a deliberate change, run with UPDATE_SNAPSHOTS=1 and read the diff."""

import json
import os
import re
from pathlib import Path

import pytest

from nodeclass_provider.commands.reports.pins import pins_report
from nodeclass_provider.commands.reports.status import status_report
from nodeclass_provider.findings import Finding
from nodeclass_provider.lifecycle.changes import Change
from nodeclass_provider.lifecycle.environment import Planned, Side
from nodeclass_provider.lifecycle.pin import PinMove, PinPlan, Written
from nodeclass_provider.lifecycle.status import ClassStatus, StackStatus
from nodeclass_provider.output import render
from nodeclass_provider.stored.pins import Pin
from tests.reports.fleet import NOW, change, eks, private, review_of

OLD, NEW = eks("v20261001"), eks("v20261120")
CHANGES = [
    change("general", OLD, NEW, notices=[Finding.note("", "an example.", code="follows")]),
    change("golden", private("golden-9", 3), private("golden-8", 30, owner="444455556666")),
    change("steady", OLD, OLD),
    Change("prod", "tagged", Side(OLD, {"tags": "1"}), Side(OLD, {"tags": "2"})),
    Change("prod", "waiting", Side(OLD), Side(None, unknown=["spec.amiSelectorTerms[0].ssmParameter"])),
    Change("prod", "retired", Side(private("legacy", 400)), None),
]
STACKS = [
    StackStatus(
        "prod",
        [
            ClassStatus("general", OLD, OLD, NEW),
            ClassStatus("golden", private("golden-9", 3, days_left=12), None, private("golden-9", 3)),
        ],
    ),
    StackStatus("staging", [ClassStatus("general", NEW, None, NEW)]),
    StackStatus("locked", [], [Finding("", "access denied", code="access-denied")]),
]
MOVE = PinMove(
    "general", Pin.of(OLD, "alias=al2023@latest"), False, OLD, Pin.of(NEW, "alias=al2023@latest"), Planned(Side(NEW))
)
WRITTEN = Written("prod", "Pulumi.prod.yaml", "pulumi up --stack prod", PinPlan([MOVE]), option="--stack prod")
REPORTS = {
    "review": review_of(CHANGES, "Node images: prod"),
    "status": status_report(STACKS, NOW),
    "promote": pins_report("Promote staging to prod", [WRITTEN], NOW, dry_run=False),
}


@pytest.mark.parametrize("name", REPORTS)
@pytest.mark.parametrize(("output_format", "suffix"), [("table", "txt"), ("markdown", "md"), ("json", "json")])
def test_snapshot(name, output_format, suffix):
    snapshot, text = Path(__file__).parent / f"snapshots/{name}.{suffix}", render(REPORTS[name], output_format)
    if os.environ.get("UPDATE_SNAPSHOTS"):
        snapshot.write_text(text)
    assert text == snapshot.read_text()


@pytest.mark.parametrize("name", REPORTS)
def test_a_table_fits_80_columns_with_whole_ids_and_json_has_a_version(name):
    table = render(REPORTS[name], "table")
    assert max(map(len, table.splitlines())) <= 80
    assert {len(found) for found in re.findall(r"ami-\w*", table)} == (set() if name == "status" else {21})
    assert json.loads(render(REPORTS[name], "json"))["version"] == 1
