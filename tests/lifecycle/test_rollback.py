from tests.lifecycle.stacks import LATEST, A, B, C, refused, said, two_stacks
from tests.support.project import selecting


def test_each_rollback_goes_further_back_and_a_name_goes_anywhere():
    _, prod = two_stacks()
    prod.deploy(A, B, C)
    for expected in (B, A):
        prod.rollback()
        assert not prod.rollback().pins
        assert prod.pinned() == expected
        prod.up()
    assert refused(prod.rollback) == ["no-earlier-images"]
    prod.rollback(to=C)
    assert prod.pinned() == C


def test_an_excluded_release_is_passed_over():
    _, prod = two_stacks()
    prod.deploy(A, B, C)
    prod.config["defaults"]["exclude"] = [B, C]
    assert refused(prod.rollback, to=B) == ["excluded"]
    assert (said(prod.rollback()), prod.pinned()) == ({"passed-over"}, A)


def test_what_an_interrupted_update_delivered_is_what_is_undone():
    _, prod = two_stacks(dict.fromkeys(("finished", "delivered", "untouched"), LATEST))
    prod.deploy(A, B)
    prod.pin(release=C)
    prod.up(delivers=lambda name: name != "untouched", records=lambda name: name == "finished")
    assert {name: found.deployed.release for name, found in prod.status().items()} == {
        "finished": C,
        "delivered": C,
        "untouched": B,
    }
    plan = prod.rollback()
    assert {move.name: move.images.release for move in plan.changes} == {"finished": B, "delivered": B}
    assert "unrecorded-delivery" in said(plan)


def test_a_last_update_that_moved_no_image_is_not_reached_past():
    _, prod = two_stacks()
    prod.deploy(A, B)
    prod.config["defaults"]["spec"]["role"] = "other"
    prod.up()
    assert refused(prod.rollback) == ["last-update-moved-no-image"]
    prod.rollback("general")
    assert prod.pinned() == A


def test_nor_is_one_that_only_added_a_class():
    _, prod = two_stacks()
    prod.deploy(A, B)
    prod.config["classes"]["new"] = LATEST
    prod.up()
    assert refused(prod.rollback) == ["last-update-moved-no-image"]


def test_going_back_over_a_kubernetes_upgrade_says_so():
    _, prod = two_stacks()
    prod.deploy(B)
    prod.config["kubernetesVersion"] = "1.34"
    prod.deploy(B)
    (move,) = prod.rollback().changes
    assert "goes back to Kubernetes 1.33 kubelets" in move.change.risks["downgrade"].message


def test_the_pin_is_made_for_a_selector_that_was_reverted():
    _, prod = two_stacks()
    for release in (A, B):
        prod.config["classes"]["general"] = selecting(f"al2023@{release}")
        prod.up()
    prod.config["classes"]["general"] = selecting(f"al2023@{A}")
    prod.rollback()
    prod.up()
    assert prod.status()["general"].state(prod.clock.now) == ["current"]


def test_another_class_that_would_stop_the_update_is_named_with_a_way_round():
    _, prod = two_stacks({"general": LATEST, "other": LATEST})
    prod.deploy(A, B)
    prod.config["classes"]["other"] = LATEST | {"keyName": "gone"}
    (way,) = [notice for notice in prod.rollback("general").notices if notice.code == "update-will-fail"]
    assert "kubectl patch ec2nodeclass general" in way.message
    assert prod.config["pins"]["general"]["images"]["amd64"]["id"] in way.message
