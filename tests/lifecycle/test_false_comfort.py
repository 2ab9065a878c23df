"""Changes that look harmless and are not, and the reverse, from the settings as typed to the gate."""

import pytest

from nodeclass_provider.lifecycle.gates import gates_held
from tests.lifecycle.stacks import LATEST, B, C, refused, said, two_stacks
from tests.support.catalogue import image
from tests.support.project import selecting


@pytest.mark.parametrize(("kubelet", "replaces"), [({"maxPods": None}, True), (None, False)])
def test_opting_out_of_a_new_default_replaces_nodes_if_it_leaves_an_empty_map(kubelet, replaces):
    _, prod = two_stacks()
    prod.up()
    prod.config["defaults"]["spec"]["kubelet"] = {"maxPods": 58}
    prod.config["classes"]["general"] = selecting("al2023@latest", spec={"kubelet": kubelet})
    assert ("replacement" in gates_held(prod.review()["general"])) == replaces


def test_another_spelling_of_a_volume_replaces_nothing():
    def with_volume(size, **more):
        mapping = {"deviceName": "/dev/xvda", "ebs": {"volumeSize": size}, **more}
        return {"general": selecting("al2023@latest", spec={"blockDeviceMappings": [mapping]})}

    _, prod = two_stacks(with_volume("1024Gi"))
    prod.up()
    prod.config["classes"] = with_volume("1Ti", rootVolume=False)
    assert prod.review()["general"].replaces == "no"


def test_a_removed_class_is_said_to_wait_for_its_nodes():
    _, prod = two_stacks()
    prod.up()
    prod.config["classes"] = {"general2": LATEST}
    assert "wait" in prod.review()["general"].comparison.reason


def test_an_earlier_kubernetes_of_the_same_release_holds_the_downgrade_gate():
    _, prod = two_stacks(kubernetesVersion="1.34")
    prod.up()
    prod.config["kubernetesVersion"] = "1.33"
    assert {"downgrade", "replacement"} <= gates_held(prod.review()["general"])


def test_status_refuses_a_pin_whose_id_was_changed_by_hand():
    _, prod = two_stacks()
    prod.deploy(B)
    earlier = prod.config["pins"]["general"]["images"]["amd64"]["id"]
    prod.deploy(C)
    for image_id in (earlier, "ami-0123456789abcdef0"):
        prod.config["pins"]["general"]["images"]["amd64"]["id"] = image_id
        assert sorted({problem.code for problem in prod.status()["general"].problems}) == refused(prod.up)


def test_a_release_leaves_the_classes_of_other_families_and_of_parameters_and_lists_them():
    golden = selecting({"ssmParameter": "/golden"}, family="AL2023")
    _, prod = two_stacks({"general": LATEST, "system": selecting("bottlerocket@latest"), "golden": golden})
    prod.aws.publish("bottlerocket", "v1.50.0", 9)
    prod.aws.put("/golden", prod.aws.add(image("golden-1")).id)
    plan = prod.pin(release=B)
    assert (list(plan.pins), said(plan)) == (["general"], {"left-alone"})
    assert all(name in str(plan.all_notices) for name in ("system", "golden"))
