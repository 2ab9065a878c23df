import asyncio

import pytest

from nodeclass_provider.findings import NodeClassError
from nodeclass_provider.images.selection import alias_resolver
from nodeclass_provider.lifecycle.counterparts import Counterparts, choose_again
from tests.support.catalogue import ACCOUNT, BUILDER, NOW, STRANGER, MemoryCatalogue, image, selected, settings_for

B, C = "v20261110", "v20261120"
LATEST = "al2023@latest"
PROD = "444455556666"
WEST, EAST, EUROPE = "us-west-2", "us-east-1", "eu-west-1"
WORKERS = {"name": "worker-*"}
PROVED = image("worker-7", owner=BUILDER)
PROVED_ARM = image("worker-arm-7", owner=BUILDER, arch="arm64")


def promote(source, catalogue, settings, *, kubernetes="1.33", running=None):
    return asyncio.run(Counterparts(source, settings, kubernetes, catalogue, NOW).choose(running=running))


def warnings(choice):
    return "\n".join(notice.message for notice in choice.notices if notice.severity == "warning")


def running_release(release, family="al2023", **settings):
    staging = MemoryCatalogue()
    staging.publish(family, release, 5)
    return selected(staging, settings_for(f"{family}@latest", **settings)).images


def running_images(*images, family=None):
    return selected(MemoryCatalogue(*images), settings_for(*({"id": each.id} for each in images), family=family)).images


def prod(*images, region=EAST):
    return MemoryCatalogue(*images, region=region, account=PROD)


def copy_of(source, name=None, *, origin=WEST, owner=BUILDER, id="ami-c0", **fields):
    return image(name or source.name, id=id, owner=owner, source_id=source.id, source_region=origin, **fields)


class TestByRelease:
    @pytest.mark.parametrize(
        ("family", "release", "newer"),
        [("al2023", B, C), ("bottlerocket", "v1.9.0", "v1.10.0"), ("windows2022", "2026.10.13", "2026.11.10")],
    )
    def test_takes_the_targets_own_ids_of_the_deployed_release(self, family, release, newer):
        target = prod()
        wanted = target.publish(family, release, 5)
        target.publish(family, newer, 1)
        choice = promote(running_release(release, family), target, settings_for(f"{family}@latest"))
        assert choice.images == [each for (variant, _), each in wanted.items() if variant == "standard"]
        assert not warnings(choice)

    def test_is_not_held_back_by_age_or_deprecation(self):
        target = prod()
        target.publish("al2023", C, 1, deprecated_in=-1)
        settings = settings_for(LATEST, minimumAge="30d", includeDeprecated=False)
        assert promote(running_release(C), target, settings).release == C

    def test_fails_and_names_a_region_that_the_release_has_not_reached(self):
        target = prod()
        target.publish("al2023", B, 9)
        with pytest.raises(NodeClassError, match=f"al2023@{C} for Kubernetes 1.33 in us-east-1"):
            promote(running_release(C), target, settings_for(LATEST))

    def test_uses_the_targets_version_variant_and_architectures(self):
        target = prod()
        wanted = target.publish("al2023", C, 5, kubernetes="1.32")["nvidia", "arm64"]
        settings = settings_for(LATEST, variant="nvidia", architectures="arm64")
        choice = promote(running_release(C), target, settings, kubernetes="1.32")
        assert choice.images == [wanted]

    def test_goes_without_an_optional_build_unless_it_is_running(self):
        source, target = running_release(C, variant="nvidia"), prod()
        target.publish("al2023", C, 5, without=[("nvidia", "arm64")])
        settings = settings_for(LATEST, variant="nvidia")
        assert list(promote(source, target, settings).chosen) == ["amd64"]
        with pytest.raises(NodeClassError, match="needs an arm64 image"):
            promote(source, target, settings, running=running_release(B, variant="nvidia"))

    def test_refuses_another_family(self):
        with pytest.raises(NodeClassError, match="is Bottlerocket here, but AL2023 in the source"):
            promote(running_release(C), prod(), settings_for("bottlerocket@latest"))

    def test_refuses_private_images(self):
        with pytest.raises(NodeClassError, match="which is no AL2023 release"):
            promote(running_images(PROVED, family="AL2023"), prod(), settings_for(LATEST))


AMAZONS = image("worker-aws", owner="000000000001", owner_alias="amazon")
COPIED = copy_of(image("original", id="ami-a0"), "worker-7", origin=EUROPE, id="ami-b0")
BUILT = copy_of(image("base", id="ami-a0"), "worker-7", origin=WEST, id="ami-b0")


@pytest.mark.parametrize(
    ("proved", "region", "wanted", "decoy", "found_by"),
    [
        pytest.param(PROVED, WEST, PROVED, copy_of(PROVED, owner=PROD), "id", id="the same image before any copy"),
        pytest.param(
            PROVED, EAST, copy_of(PROVED, "renamed"), PROVED_ARM, "copy lineage", id="a copy under another name"
        ),
        pytest.param(
            PROVED,
            EAST,
            copy_of(PROVED, owner=PROD),
            image("worker-7", id="ami-d0", owner=BUILDER),
            "copy lineage",
            id="the target's own copy before a namesake",
        ),
        pytest.param(
            PROVED,
            EAST,
            copy_of(PROVED),
            copy_of(PROVED, "renamed", id="ami-d0"),
            "copy lineage",
            id="of two copies the one that kept the name",
        ),
        pytest.param(
            PROVED,
            WEST,
            copy_of(PROVED, owner=PROD),
            copy_of(PROVED, "hardened", owner=PROD, id="ami-d0"),
            "copy lineage",
            id="a copy in the same region that kept the name",
        ),
        pytest.param(
            COPIED, EUROPE, image("original", id="ami-a0", owner=BUILDER), PROVED_ARM, "copy lineage", id="the original"
        ),
        pytest.param(
            COPIED,
            EAST,
            copy_of(image("original", id="ami-a0"), origin=EUROPE),
            PROVED_ARM,
            "copy lineage",
            id="another copy of the original",
        ),
        pytest.param(
            PROVED,
            EAST,
            image("worker-7", id="ami-c0", owner=BUILDER),
            copy_of(PROVED, owner=STRANGER, id="ami-d0"),
            "name and owner",
            id="the owner's namesake before a stranger's copy",
        ),
        pytest.param(
            AMAZONS,
            EAST,
            image("worker-aws", id="ami-c0", owner="000000000002", owner_alias="amazon"),
            image("worker-aws", id="ami-d0", owner=ACCOUNT),
            "name and owner",
            id="Amazon's namesake from its account in that region",
        ),
    ],
)
def test_a_private_image_is_promoted_as(proved, region, wanted, decoy, found_by):
    target = prod(decoy, wanted, image("worker-8", 0, owner=PROD), region=region)
    (candidate,) = promote(running_images(proved), target, settings_for(WORKERS)).chosen.values()
    assert (candidate.image, candidate.found_by) == (wanted, found_by)


@pytest.mark.parametrize(
    ("proved", "region", "impostor"),
    [
        pytest.param(PROVED, EAST, copy_of(PROVED, owner=STRANGER), id="a stranger's copy"),
        pytest.param(PROVED, EAST, image("worker-7", id="ami-c0", owner=PROD), id="another account's namesake"),
        pytest.param(PROVED, EAST, copy_of(PROVED, state="pending"), id="an unfinished copy"),
        pytest.param(PROVED, EAST, image("worker-7", id="ami-c0", owner=BUILDER, arch="arm64"), id="another CPU's"),
        pytest.param(PROVED, WEST, copy_of(PROVED, "worker-8"), id="an image built from it"),
        pytest.param(BUILT, WEST, image("base", id="ami-a0", owner=BUILDER), id="the image it was built from"),
        pytest.param(BUILT, EAST, copy_of(image("base", id="ami-a0")), id="a copy of the image it was built from"),
        pytest.param(PROVED, WEST, image("worker-7", 0, id="ami-c0", owner=BUILDER), id="a rebuild under its name"),
        pytest.param(image("worker-*", owner=BUILDER), EAST, PROVED, id="a match of its name read as a pattern"),
    ],
)
def test_a_private_image_is_never_promoted_as(proved, region, impostor):
    with pytest.raises(NodeClassError, match=f"no available copy in {region} for account {PROD}"):
        promote(running_images(proved), prod(impostor, region=region), settings_for(WORKERS))


def test_a_third_accounts_copy_counts_once_the_class_names_that_owner():
    copy = copy_of(PROVED, owner="777777777777")
    assert promote(running_images(PROVED), prod(copy), settings_for(WORKERS | {"owner": copy.owner})).images == [copy]


def test_two_equal_copies_are_an_error_that_lists_both():
    target = prod(copy_of(PROVED), copy_of(PROVED, owner=PROD, id="ami-d0"))
    with pytest.raises(NodeClassError, match=r"several images in us-east-1 .*ami-c0.*ami-d0"):
        promote(running_images(PROVED), target, settings_for(WORKERS))


def test_an_image_that_was_disabled_since_is_not_promoted():
    target = MemoryCatalogue(PROVED)
    target.change(PROVED, state="disabled")
    with pytest.raises(NodeClassError, match="is disabled"):
        promote(running_images(PROVED), target, settings_for(WORKERS))


def test_gpu_images_are_not_promoted_into_a_standard_class():
    gpu = image("worker-gpu-7")
    with pytest.raises(NodeClassError, match=r"variant: .* nvidia, not standard"):
        promote(running_images(gpu), MemoryCatalogue(gpu), settings_for(WORKERS, variant="standard"))


class TestArchitectures:
    def test_all_move_or_none(self):
        with pytest.raises(NodeClassError, match="worker-arm-7"):
            promote(running_images(PROVED, PROVED_ARM), prod(copy_of(PROVED)), settings_for(WORKERS))

    def test_only_the_listed_ones_are_carried(self):
        both = running_images(PROVED, PROVED_ARM)
        choice = promote(both, prod(copy_of(PROVED)), settings_for(WORKERS, architectures="amd64"), running=both)
        assert list(choice.chosen) == ["amd64"]

    def test_a_listed_one_must_have_been_proved(self):
        with pytest.raises(NodeClassError, match="needs an arm64 image"):
            promote(running_images(PROVED), prod(copy_of(PROVED)), settings_for(WORKERS, architectures="arm64"))

    def test_a_running_one_is_not_dropped(self):
        running = running_images(PROVED, PROVED_ARM)
        with pytest.raises(NodeClassError, match="needs an arm64 image"):
            promote(running_images(PROVED), prod(copy_of(PROVED)), settings_for(WORKERS), running=running)

    def test_the_variants_of_an_alias_that_ran_before_are_not_architectures(self):
        source, target = running_images(PROVED, PROVED_ARM), prod(PROVED, PROVED_ARM, region=WEST)
        choice = promote(source, target, settings_for(WORKERS), running=running_release(B, emit="alias"))
        assert choice.images == [PROVED, PROVED_ARM]


class TestRollback:
    @pytest.fixture
    def catalogue(self):
        catalogue = MemoryCatalogue()
        catalogue.earlier = catalogue.publish("al2023", B, 5, deprecated_in=-1)
        catalogue.publish("al2023", C, 1)
        return catalogue

    def test_takes_the_very_same_ids_even_when_deprecated(self, catalogue):
        choice = asyncio.run(choose_again(running_release(B), settings_for(LATEST), catalogue))
        assert {slot: each.image.id for slot, each in choice.chosen.items()} == running_release(B).ids
        assert catalogue.asked == ["images"]

    def test_refuses_an_image_that_can_no_longer_launch(self, catalogue):
        del catalogue.held[catalogue.earlier["standard", "arm64"].id]
        with pytest.raises(NodeClassError, match="is not visible"):
            asyncio.run(choose_again(running_release(B), settings_for(LATEST), catalogue))

    def test_refuses_the_gpu_images_of_a_class_that_is_now_standard(self, catalogue):
        with pytest.raises(NodeClassError, match="nvidia, not standard"):
            asyncio.run(choose_again(running_release(B, variant="nvidia"), settings_for(LATEST), catalogue))


def test_a_release_to_pin_is_read_leniently_but_must_be_of_the_family():
    catalogue = MemoryCatalogue()
    catalogue.publish("al2023", B, 5)
    resolver = alias_resolver(settings_for(LATEST), "1.33", catalogue, NOW)
    assert asyncio.run(resolver.for_pin(" 20261110 ")).release == B
    with pytest.raises(NodeClassError, match="is not a release of AL2023"):
        asyncio.run(resolver.for_pin("v1.52.0"))
    with pytest.raises(NodeClassError, match="only an alias has releases"):
        alias_resolver(settings_for(WORKERS), "1.33", catalogue, NOW)
