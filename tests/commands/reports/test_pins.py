from nodeclass_provider.commands.pin_report import move_cells
from nodeclass_provider.lifecycle.pin import PinChange
from nodeclass_provider.manifest.class_state import ClassState
from nodeclass_provider.stored.pins import Pin
from tests.commands.reports.fleet import eks


def test_a_move_within_one_release_names_the_kubernetes_versions():
    old = eks("v20261001", architectures=["amd64"])
    image = old.images["amd64"]
    rebuilt = image.model_copy(update={"id": "ami-0123456789abcdef0", "name": image.name.replace("1.33", "1.34")})
    new = old.model_copy(update={"images": {"amd64": rebuilt}, "kubernetes_version": "1.34"})
    move = PinChange("general", Pin.of(old, "alias"), False, old, Pin.of(new, "alias"), ClassState(new))
    assert move_cells(move)[1:] == ["v20261001", "v20261001", "upgrade, Kubernetes 1.33 to 1.34"]
