"""Each report in each format. After a deliberate change, run with UPDATE_SNAPSHOTS=1 and read the diff."""

import json
import os
import re
from pathlib import Path
from types import SimpleNamespace

import pytest

from nodeclass_provider.commands.pin_report import pins_report
from nodeclass_provider.commands.status import status_report
from nodeclass_provider.findings import Finding
from nodeclass_provider.lifecycle.changes import Change
from nodeclass_provider.lifecycle.environment import EnvironmentData, EnvironmentInfo
from nodeclass_provider.lifecycle.pin import PinChange, PinPlan
from nodeclass_provider.lifecycle.status import ClassStatus, StackStatus
from nodeclass_provider.manifest.class_state import ClassState
from nodeclass_provider.output import render
from nodeclass_provider.stored.pins import Pin
from tests.commands.reports.fleet import NOW, change, eks, private, review_of

OLD, NEW = eks("v20261001"), eks("v20261120")
CHANGES = [
    change("general", OLD, NEW, notices=[Finding.note("", "an example.", code="follows")]),
    change("golden", private("golden-9", 3), private("golden-8", 30, owner="444455556666")),
    change("steady", OLD, OLD),
    Change("prod", "tagged", ClassState(OLD, {"tags": "1"}), ClassState(OLD, {"tags": "2"})),
    Change("prod", "waiting", ClassState(OLD), ClassState(None, unknown=["spec.amiSelectorTerms[0].ssmParameter"])),
    Change("prod", "retired", ClassState(private("legacy", 400)), None),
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
MOVE = PinChange(
    "general", Pin.of(OLD, "alias=al2023@latest"), False, OLD, Pin.of(NEW, "alias=al2023@latest"), ClassState(NEW)
)
PROD = EnvironmentInfo("prod", "--stack", "pulumi", Path(), "prod", "pulumi up --stack prod", "Pulumi.prod.yaml")
WRITTEN = PinPlan(EnvironmentData(SimpleNamespace(info=PROD), NOW, "program", {}), [MOVE])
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
