"""Promotions of a shared private image, from a source that knows it only by its manifest."""

from dataclasses import replace

import pytest

from nodeclass_provider.stored.images import ImageRecord
from tests.lifecycle.stacks import LATEST, refused, two_stacks
from tests.support.catalogue import BUILDER, STRANGER, id_of, image
from tests.support.project import selecting

GOLDEN = {"general": selecting({"ssmParameter": "/golden"}, family="Custom")}


def only_in_manifests(stack, *, region=True):
    """Makes the stack's history hold no more than the ids and names that a manifest has."""
    read = stack.deployed

    def bare(turn):
        images = {slot: ImageRecord(id=each.id, name=each.name) for slot, each in turn.images.items()}
        return turn.model_copy(update={"images": images, "region": turn.region if region else None})

    async def deployed():
        return {name: state.with_history(list(map(bare, state.history))) for name, state in (await read()).items()}

    stack.deployed = deployed


def build(number):
    return image(f"golden-{number}", 20 - number, owner=BUILDER)


def copy_of(original, **fields):
    copy = replace(original, id=id_of("copy", original.name), source_id=original.id, source_region="us-west-2")
    return replace(copy, **fields)


def float_to(stack, found):
    stack.aws.put("/golden", stack.aws.add(found).id)
    stack.up()


@pytest.fixture
def stacks():
    """Staging has floated on to build 3, and prod runs its region's copy of build 2."""
    staging, prod = two_stacks(GOLDEN, region="eu-west-1")
    float_to(staging, build(2))
    float_to(prod, copy_of(build(2)))
    float_to(staging, build(3))
    only_in_manifests(staging)
    only_in_manifests(prod)
    return staging, prod


@pytest.mark.parametrize("is_shared", [True, False], ids=["the original is shared", "only its copy is"])
@pytest.mark.parametrize("how", ["promote_from", "advance"])
def test_the_copy_is_promoted_as_an_upgrade_with_the_same_owner(stacks, how, is_shared):
    staging, prod = stacks
    copy = prod.aws.add(copy_of(build(3)))
    prod.aws.add(copy_of(build(3), id=id_of("forged"), owner=STRANGER))
    if is_shared:
        prod.aws.abroad["us-west-2"] = [build(3)]
    (move,) = getattr(prod, how)(staging).changes
    assert (move.images.ids, move.change.kind, move.change.risks) == ({"amd64": copy.id}, "upgrade", {})


def test_a_namesake_is_found_once_the_owner_is_known(stacks):
    staging, prod = stacks
    prod.aws.add(replace(build(3), id=id_of("namesake")))
    assert refused(prod.promote_from, staging) == ["no-counterpart"]
    prod.aws.abroad["us-west-2"] = [build(3)]
    assert prod.promote_from(staging).changes[0].images.ids == {"amd64": id_of("namesake")}


def test_another_account_takes_the_same_image_though_the_sources_region_is_unknown():
    staging, prod = two_stacks(GOLDEN)
    float_to(staging, build(3))
    only_in_manifests(staging, region=False)
    assert prod.promote_from(staging).changes[0].images.ids == {"amd64": build(3).id}


def test_a_wave_waits_for_a_copy_only_while_one_is_being_made(stacks):
    staging, prod = stacks
    found = prod.advance(staging)
    assert ([problem.code for problem in found.problems], found.waits) == (["no-counterpart"], {})
    prod.aws.add(copy_of(build(3), state="pending"))
    found = prod.advance(staging)
    assert (found.problems, [wait.code for wait in found.waits["general"]]) == ([], ["no-counterpart"])


def test_a_wave_of_another_family_is_an_error(stacks):
    staging, prod = stacks
    prod.config["classes"] = {"general": LATEST}
    assert [problem.code for problem in prod.advance(staging).problems] == ["no-counterpart"]


def test_a_block_does_not_take_an_unknown_owner_for_another(stacks):
    staging, _ = stacks
    (move,) = staging.block(image="golden-3").changes
    assert (move.images.ids, list(move.change.risks)) == ({"amd64": build(2).id}, ["downgrade"])
