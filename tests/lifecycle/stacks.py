"""Two environments in memory, and three releases, oldest first."""

import pytest

from nodeclass_provider.findings import NodeClassError
from tests.support.catalogue import MemoryCatalogue
from tests.support.environment import Clock, MemoryEnvironment
from tests.support.project import selecting

A, B, C = "v20261001", "v20261020", "v20261120"
LATEST = selecting("al2023@latest")


def two_stacks(classes=None, *, target=None, region="us-west-2", **config):
    clock, catalogues = Clock(), {name: MemoryCatalogue(region=name) for name in ("us-west-2", region)}
    for catalogue in catalogues.values():
        for release, age in ((A, 60), (B, 40), (C, 10)):
            for kubernetes in ("1.33", "1.34"):
                catalogue.publish("al2023", release, age, kubernetes=kubernetes)
    classes = classes or {"general": LATEST}
    staging = MemoryEnvironment("staging", catalogues["us-west-2"], clock, classes)
    return staging, MemoryEnvironment("prod", catalogues[region], clock, target or classes, **config)


def refused(command, *arguments, **options):
    """The codes of the refusal. No pin may have moved."""
    before = dict(command.__self__.config["pins"])
    with pytest.raises(NodeClassError) as caught:
        command(*arguments, **options)
    assert command.__self__.config["pins"] == before
    assert all(problem.hint for problem in caught.value.problems)
    return sorted(set(caught.value.codes))


def said(plan):
    return {notice.code for notice in plan.all_notices} - {"cluster-not-read"}
