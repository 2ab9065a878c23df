from pathlib import Path
from types import SimpleNamespace

import pytest

from nodeclass_provider.commands.pin_report import move_cells, pins_report
from nodeclass_provider.lifecycle.environment import EnvironmentData, EnvironmentInfo
from nodeclass_provider.lifecycle.pin import PinChange, PinPlan
from nodeclass_provider.manifest.class_state import ClassState
from nodeclass_provider.output import render
from nodeclass_provider.stored.pins import Pin
from tests.commands.reports.fleet import NOW, eks


def test_a_move_within_one_release_names_the_kubernetes_versions():
    old = eks("v20261001", architectures=["amd64"])
    image = old.images["amd64"]
    rebuilt = image.model_copy(update={"id": "ami-0123456789abcdef0", "name": image.name.replace("1.33", "1.34")})
    new = old.model_copy(update={"images": {"amd64": rebuilt}, "kubernetes_version": "1.34"})
    move = PinChange("general", Pin.of(old, "alias"), False, old, Pin.of(new, "alias"), ClassState(new))
    assert move_cells(move)[1:] == ["v20261001", "v20261001", "upgrade, Kubernetes 1.33 to 1.34"]


@pytest.mark.parametrize(
    ("is_rendered", "first"), [(False, "run `nodeclass render --stack a --stack b`, "), (True, "")]
)
def test_pins_that_a_merge_deploys_are_rendered_first_even_if_they_were_written_before(is_rendered, first):
    old, new = eks("v20261001"), eks("v20261101")
    move = PinChange("general", Pin.of(new, "alias"), False, old, Pin.of(new, "alias"), ClassState(new))
    plans = []
    for name in "ab":
        info = EnvironmentInfo(name, "--stack", "pulumi", Path(), name, "pulumi up", f"Pulumi.{name}.yaml")
        data = EnvironmentData(SimpleNamespace(info=info), NOW, "program", {}, deploy_branch="main")
        plans.append(PinPlan(data, [move], is_rendered=is_rendered))
    last = render(pins_report("Pin", plans, NOW, dry_run=False), "table", width=200).splitlines()[-1]
    assert last == f"Next: {first}run `nodeclass review --stack a --stack b`, commit, and merge into main."
