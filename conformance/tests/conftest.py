"""What all conformance tests share: the ordinary tests' fixtures, and the closing list of judges."""

from collections import Counter

import pytest

from tests.conftest import (  # noqa: F401
    _interruptible_children,
    _no_real_cloud,
    _running_sandbox,
    apiserver,
    project,
    pytest_sessionfinish,
    sandbox,
    tool,
)


@pytest.fixture
def judged(record_property):
    """`judged("Karpenter: drift", "v1.15.3", 200)` adds to the closing list, if the test passes."""
    return lambda judge, version, cases: record_property("judged", [judge, version, cases])


def pytest_terminal_summary(terminalreporter):
    counts = Counter()
    for report in terminalreporter.stats.get("passed", []):
        for judge, version, cases in (value for name, value in report.user_properties if name == "judged"):
            counts[judge, version] += cases
    if counts:
        terminalreporter.section("judges")
    for (judge, version), cases in sorted(counts.items()):
        terminalreporter.write_line(f"{judge:<40} {version:<36} {cases:>7,} cases")
