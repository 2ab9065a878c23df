"""What `exclude` takes, and what it covers."""

import pytest

from nodeclass_provider.findings import NodeClassError
from nodeclass_provider.images.bans import ban_on, exclude_bans
from nodeclass_provider.stored.images import ImageRecord
from nodeclass_provider.stored.pins import Pin
from tests.support.catalogue import STRANGER, MemoryCatalogue, image, names, refused, selected, settings_for

HERE, ABROAD = "us-west-2", "eu-west-1"
GOLDEN = {"name": "golden-*"}
GOOD, BAD = image("golden-2", 20), image("golden-3", 10)


def made_from(source, name, region=HERE, **fields):
    return image(name, 5, source_id=source.id, source_region=region, **fields)


def chosen(catalogue, *exclude, **settings):
    return names(selected(catalogue, settings_for(GOLDEN, exclude=list(exclude), **settings)))["amd64"]


@pytest.mark.parametrize(
    ("typed", "read"),
    [
        (20261101, "v20261101"),
        (" V20240229 ", "v20240229"),
        ("1.52.0-0a1b2c3d", "v1.52.0"),
        ("v2026.11.10", "2026.11.10"),
        ("AMI-0123456789ABCDEF0", "ami-0123456789abcdef0"),
        *(
            (name, name)
            for name in (
                "Golden-AL2023-1.33-x86_64-3",
                "ami-golden-3",
                "web-20261101",
                "v2-golden",
                "1.33-golden-3",
                "EKS node (hardened) 7",
                "amazon-eks-node-1.32-v20251209",
                "ubuntu-eks/k8s_1.33/images/hvm-ssd-gp3/ubuntu-noble-24.04-amd64-server-20261101",
            )
        ),
    ],
)
def test_an_entry_is_a_release_an_id_or_a_name(typed, read):
    assert settings_for(GOLDEN, exclude=[typed]).exclude == (read,)


@pytest.mark.parametrize(
    "typed",
    [
        *("v20261272", 20261301, "v20260229", "v02261101", "2026.13.10", "2026.11.31"),
        *("v2026111", "v202611011", "v2026-11-01", "2026-11-01", "v 20261101", "vv20261101", "v2026110l", "2O261101"),
        *("v1.52", "1.52.x", "v1.052.0", "26.11.10", "2026.11.1", "1.33.5-20251016", "v1.52.0-0a1", 1.52, True),
        *("al2023@v20261101", "@v20261101", "al2023-v20261101", "release v20261101", "latest"),
        *("v20261101 v20261108", "v20261101,v20261108", "v20261101."),
        *("ami-0123456789abcdef", "ami-0123456789abcdef00", "ami-0123456789abcdefg", "ami_0123456789abcdef0", "ami-"),
        *("0123456789abcdef0", "i-0123456789abcdef0", "aim-0123456789abcdef0", "ami\N{EN DASH}0123456789abcdef0"),
        *("ami-0123456789abcdef0 (golden-3)", "ami-0123456789abcdef0."),
        *("ami-0123", "1.33-v20261101", "al2023-x86_64-standard-1.33-v20261101", "amazon-eks-node-al2023-v20261101"),
        *("bottlerocket-aws-k8s-1.33-x86_64-v1.52.0", "amazon/amazon-eks-node-1.32-v20251209"),
        *("golden-*", "golden-?", "", "x" * 129),
    ],
)
def test_a_slip_is_an_error_and_never_a_name_that_matches_nothing(typed):
    with pytest.raises(NodeClassError) as caught:
        settings_for(GOLDEN, exclude=["v20261101", typed])
    assert [problem.field for problem in caught.value.problems] == ["exclude[1]"]


def test_a_name_is_whole_and_keeps_its_letter_case():
    catalogue = MemoryCatalogue(GOOD, BAD)
    assert [chosen(catalogue, name) for name in ("golden-3", "Golden-3", "golden")] == [GOOD.name, BAD.name, BAD.name]


COPY = made_from(BAD, "golden-3-eu", ABROAD)
ENCRYPTED = made_from(BAD, "golden-3-encrypted", copied=True)
SIBLING = made_from(BAD, "other-3", ABROAD)
BACKUP = made_from(BAD, "backup-3", copied=True)
RELATIVES = {
    "a copy from another region": ([COPY], BAD.id),
    "a copy within the region": ([BAD, ENCRYPTED], BAD.id),
    "a copy of an image that is gone": ([ENCRYPTED], BAD.id),
    "a copy of an excluded name": ([BAD, ENCRYPTED], BAD.name),
    "a copy of a copy": ([SIBLING, made_from(SIBLING, "golden-3-again", copied=True)], BAD.id),
    "the original of a copy": ([BAD, BACKUP], BACKUP.id),
    "the original of a copy that is excluded by name": ([BAD, BACKUP], BACKUP.name),
    "another copy of the same original": ([COPY, SIBLING], SIBLING.id),
}


@pytest.mark.parametrize(("images", "entry"), RELATIVES.values(), ids=RELATIVES)
def test_it_covers(images, entry):
    catalogue = MemoryCatalogue(GOOD, *images)
    assert chosen(catalogue, entry) == GOOD.name
    unruled = chosen(catalogue, entry, waive=["excluded-copy"])
    assert unruled.startswith("golden-3")

    named = {"id": next(each.id for each in images if each.name == unruled)}
    plain = settings_for(named)
    for pin in (None, Pin.of(selected(catalogue, plain).images, plain.selectors).to_plain()):
        (problem,) = refused(catalogue, settings_for(named, exclude=[entry], waive=["family"]), pin=pin)
        assert (problem.code, problem.facts["entries"]) == ("excluded", [entry])
        assert "waive: [family, excluded-copy]" in problem.hint


@pytest.mark.parametrize("entry", [BAD.id, BAD.name, BACKUP.id])
def test_it_follows_a_copy_of_a_copy_through_other_regions(entry):
    between = made_from(BAD, "between", "us-east-1")
    catalogue = MemoryCatalogue(GOOD, made_from(between, "golden-renamed", ABROAD))
    catalogue.abroad = {ABROAD: [between], "us-east-1": [BAD, made_from(BAD, BACKUP.name, "us-east-1", copied=True)]}
    assert chosen(catalogue, entry) == GOOD.name
    assert chosen(catalogue, "golden-1") == "golden-renamed"


def test_an_outage_in_the_region_of_a_source_stops_the_run():
    async def down(*_):
        raise NodeClassError.of("", "no answer", code="aws-unreachable")

    catalogue = MemoryCatalogue(GOOD, COPY)
    catalogue.images_in = down
    assert [p.code for p in refused(catalogue, settings_for(GOLDEN, exclude=[BAD.name]))] == ["lineage-unread"]
    assert chosen(catalogue, BAD.name, waive=["excluded-copy"]) == COPY.name


def test_a_build_that_started_from_an_excluded_image_is_no_copy():
    assert chosen(MemoryCatalogue(BAD, made_from(BAD, "golden-3-fixed")), BAD.id) == "golden-3-fixed"


def test_nor_are_two_builds_from_one_base_copies_of_each_other():
    older, newer = made_from(GOOD, "golden-3"), made_from(GOOD, "golden-4")
    assert chosen(MemoryCatalogue(GOOD, older, newer), newer.id) == older.name


def test_a_stranger_cannot_get_an_image_excluded_by_copying_it_under_an_excluded_name():
    catalogue = MemoryCatalogue(GOOD, BAD, made_from(BAD, "golden-1", copied=True, owner=STRANGER))
    assert chosen(catalogue, "golden-1") == BAD.name


def test_an_alias_steps_back_past_the_copy_of_an_excluded_id():
    catalogue = MemoryCatalogue()
    catalogue.publish("al2023", "v20261101", 20)
    catalogue.change(
        catalogue.publish("al2023", "v20261120", 2)["standard", "arm64"], source_id=BAD.id, source_region=ABROAD
    )
    assert selected(catalogue, settings_for("al2023@latest", exclude=[BAD.id])).images.release == "v20261101"


def test_excluding_releases_costs_no_look_up():
    catalogue = MemoryCatalogue(GOOD, COPY)
    chosen(catalogue, "v20261101")
    assert catalogue.asked == ["search"]


def test_a_record_is_enough_for_ids_releases_names_and_direct_copies():
    published, build = image("my-amazon-eks-node-1.32-v20251209"), made_from(BAD, "golden-4")
    for subject, entry in ((BAD, BAD.id), (BAD, BAD.name), (published, "v20251209"), (COPY, BAD.id)):
        assert ban_on(ImageRecord.of(subject), exclude_bans([entry]), HERE)
        assert not ban_on(ImageRecord.of(subject), exclude_bans([GOOD.id, GOOD.name, "v20261101"]), HERE)
    assert not ban_on(ImageRecord.of(build), exclude_bans([BAD.id]), HERE)
