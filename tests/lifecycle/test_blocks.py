from typing import get_args

import pytest

from nodeclass_provider.codes import LIFTABLE
from nodeclass_provider.lifecycle.block import with_other_names
from nodeclass_provider.settings.blocks import Block
from nodeclass_provider.settings.waivers import CheckName
from nodeclass_sandbox import ACCOUNT
from tests.lifecycle.stacks import LATEST, A, B, C, refused, two_stacks
from tests.support.catalogue import MemoryCatalogue, image, refusal, selected, settings_for
from tests.support.environment import run
from tests.support.project import selecting

OTHER = "999988887777"


def codes(mending):
    return {problem.place: problem.code for problem in mending.problems}


def test_nothing_brings_a_blocked_release_back():
    staging, prod = two_stacks({"general": selecting("al2023@latest", waive=list(get_args(CheckName)))})
    staging.deploy(C)
    prod.deploy(B, C)
    prod.block(release=C)
    assert prod.pinned() == B
    assert "blocked" in prod.status()["general"].conditions(prod.clock.now)
    prod.up()
    assert "blocked" not in prod.status()["general"].conditions(prod.clock.now)
    assert refused(prod.pin, release=C, allow=LIFTABLE) == ["blocked"]
    assert refused(prod.promote_from, staging, allow=LIFTABLE) == ["blocked"]
    assert refused(prod.rollback, to=C) == ["blocked"]
    prod.config["pins"].clear()
    prod.up()
    assert prod.status()["general"].deployed.release == B


def test_a_floating_class_that_steps_back_stays_floating():
    staging, _ = two_stacks()
    staging.up()
    (move,) = staging.block(release=C).changes
    assert (move.images.release, staging.pinned()) == (B, None)


def test_a_floating_class_is_not_left_to_take_something_untried():
    staging, _ = two_stacks()
    staging.deploy(A, B)
    staging.config["pins"].clear()
    staging.block(release=B)
    assert staging.pinned() == A


def test_a_pin_that_is_not_deployed_yet_goes_back_to_what_runs():
    _, prod = two_stacks()
    prod.deploy(A, B)
    prod.pin(release=C)
    prod.block(release=C)
    assert prod.pinned() == B


def test_images_that_cannot_launch_are_passed_over():
    _, prod = two_stacks()
    prod.deploy(A, B, C)
    prod.aws.held = {key: each for key, each in prod.aws.held.items() if B not in each.name}
    assert not prod.block(release=C).problems
    assert prod.pinned() == A


@pytest.mark.parametrize(
    ("ran", "withdrawn", "taken", "said"),
    [
        ((A, B, C), [B], A, "passed-over"),
        ((B, C), [B], B, "withdrawn-release"),
        ((A, B, C), [A, B], B, "withdrawn-release"),
    ],
)
def test_a_withdrawn_release_is_the_last_resort(ran, withdrawn, taken, said):
    _, prod = two_stacks()
    prod.deploy(*ran)
    plan = prod.block(release=C, withdrawn=withdrawn)
    assert (prod.pinned(), [notice.code for notice in plan.all_notices]) == (taken, [said])


def test_a_floating_class_is_not_left_to_step_back_to_a_withdrawn_release():
    staging, _ = two_stacks()
    staging.deploy(A, C)
    staging.config["pins"].clear()
    staging.block(release=C, withdrawn=[B])
    assert staging.pinned() == A


def test_a_class_stays_on_the_withdrawn_release_that_it_runs():
    _, prod = two_stacks()
    prod.deploy(A, B)
    prod.pin(release=C)
    prod.block(release=C, withdrawn=[B])
    assert prod.pinned() == B


def test_no_record_keeps_a_block_that_was_lifted():
    staging, _ = two_stacks()
    staging.up()
    staging.block(release=C)
    staging.up()
    assert C not in run(staging.deployed())["general"].record.to_text()
    staging.blocks = []
    assert staging.status()["general"].available.release == C


def test_a_class_with_nothing_earlier_is_named_and_the_others_move():
    _, prod = two_stacks()
    prod.deploy(B)
    prod.config["classes"]["new"] = LATEST
    prod.deploy(C)
    mending = prod.block(release=C)
    assert codes(mending) == {"new": "no-earlier-images"}
    assert mending.problems[0].facts["command"] == "nodeclass pin --env prod new"
    assert (prod.pinned(), prod.pinned("new")) == (B, C)
    prod.pin("new")
    assert prod.pinned("new") == B


def test_a_variant_narrows_the_block_and_a_later_block_moves_only_its_own():
    _, prod = two_stacks({"general": LATEST, "gpu": selecting("al2023@latest", variant="nvidia")})
    prod.deploy(B, C)
    assert not prod.block(release=C, variants=["gpu"], moves_pins=False).changes
    assert not prod.block(release=A).changes
    prod.block(release=C, variants=["nvidia"])
    assert (prod.pinned(), prod.pinned("gpu")) == (C, B)


def test_an_environment_that_a_release_spares_asks_nothing_of_aws():
    _, prod = two_stacks()
    prod.deploy(B)
    prod.aws.asked.clear()
    assert not prod.block(release=C).changes
    assert prod.aws.asked == []


def test_an_id_of_one_region_blocks_that_image_in_the_others():
    staging, prod = two_stacks(region="eu-west-1")
    for stack in (staging, prod):
        stack.deploy(B, C)
    deployed = run(prod.deployed())["general"]
    block = with_other_names(Block(image=deployed.current.ids["amd64"]), [deployed])
    staging.block(**block.to_plain())
    assert staging.pinned() == B


def renamed_copy(of_name="golden-3"):
    original = image(of_name, 9, owner=OTHER)
    copy = image("ours-3", 8, source_id=original.id, source_region="us-east-1")
    catalogue = MemoryCatalogue(copy, image("ours-2", 20))
    catalogue.abroad["us-east-1"] = [original]
    return original, catalogue


@pytest.mark.parametrize(
    ("entry", "taken"),
    [
        ({"image": "golden-3"}, "ours-2"),
        ({"image": "golden-3", "owner": OTHER}, "ours-2"),
        ({"image": "golden-3", "owner": ACCOUNT}, "ours-3"),
        ({"image": renamed_copy()[0].id}, "ours-2"),
        ({"release": C}, "ours-3"),
    ],
)
def test_a_block_covers_copies_whatever_is_waived(entry, taken):
    settings = settings_for({"name": "ours-*"}, family="AL2023", waive=["excluded-copy"])
    found = selected(renamed_copy()[1], settings, blocks=[Block(**entry)])
    assert found.images.images["amd64"].name == taken


def test_a_release_covers_a_copy_that_was_renamed():
    _, catalogue = renamed_copy(f"amazon-eks-node-al2023-x86_64-standard-1.33-{C}")
    found = selected(catalogue, settings_for({"name": "ours-*"}, family="AL2023"), blocks=[Block(release=C)])
    assert found.images.images["amd64"].name == "ours-2"


def test_a_term_that_names_a_blocked_release_stops_with_the_reason():
    staging, _ = two_stacks()
    found = refusal(staging.aws, settings_for(f"al2023@{C}"), blocks=[Block(release=C, reason="Pods lose\nDNS")])
    assert "is blocked (Pods lose DNS) [blocked]" in str(found)
