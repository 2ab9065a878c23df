from datetime import UTC, datetime

import pytest

from nodeclass_sandbox import ACCOUNT, BUILDER_ACCOUNT, REGION
from tests.sandbox.checks import code, names, where


def test_a_deprecated_foreign_image_is_hidden_unless_asked_for(empty, ec2):
    image = empty.add_image("old", owner=BUILDER_ACCOUNT, public=True, deprecated_in_days=-1)

    assert names(ec2) == []
    assert names(ec2, Filters=where("image-id", image)) == []
    assert names(ec2, Filters=where("image-id", image), IncludeDeprecated=True) == ["old"]
    assert names(ec2, ImageIds=[image]) == ["old"]
    assert names(empty.client("ec2", account=BUILDER_ACCOUNT)) == ["old"]


def test_a_coming_deprecation_hides_nothing(empty, ec2):
    empty.add_image("ageing", owner=BUILDER_ACCOUNT, public=True, deprecated_in_days=5)
    (image,) = ec2.describe_images()["Images"]
    assert datetime.fromisoformat(image["DeprecationTime"]) > datetime.now(UTC)


def test_a_shared_image_shows_only_shared_tags_and_the_readers_own(empty, ec2):
    tags = {"approved": "true", "ec2:SharedTag/os": "al2023"}
    image = empty.add_image("golden", owner=BUILDER_ACCOUNT, shared_with=[ACCOUNT], tags=tags)
    ec2.create_tags(Resources=[image], Tags=[{"Key": "mine", "Value": "<&>"}])

    seen = ec2.describe_images()["Images"][0]["Tags"]
    assert {tag["Key"]: tag["Value"] for tag in seen} == {"ec2:SharedTag/os": "al2023", "mine": "<&>"}
    assert names(ec2, Filters=where("tag:approved", "true")) == []
    assert names(ec2, Filters=where("tag-key", "ec2:SharedTag/*")) == ["golden"]
    assert names(empty.client("ec2", account=BUILDER_ACCOUNT), Filters=where("tag-key", "mine")) == []

    ec2.delete_tags(Resources=[image], Tags=[{"Key": "mine"}])
    assert names(ec2, Filters=where("tag-key", "mine")) == []


def test_private_images_stay_in_their_account_and_region(empty, ec2):
    theirs, elsewhere = empty.add_image("theirs", owner=BUILDER_ACCOUNT), empty.add_image("far", region="eu-west-1")
    assert names(ec2) == []
    assert code(ec2.describe_images, ImageIds=[theirs]) == "InvalidAMIID.NotFound"
    assert code(ec2.describe_images, ImageIds=[elsewhere]) == "InvalidAMIID.NotFound"


def test_only_the_owner_can_ask_for_a_disabled_image(empty, ec2):
    empty.add_image("mine", state="disabled")
    empty.update_image(empty.add_image("theirs", owner=BUILDER_ACCOUNT, public=True), state="disabled")
    assert names(ec2) == []
    assert names(ec2, IncludeDisabled=True) == ["mine"]


def test_owners_take_ids_and_aliases_and_apply_to_ids_too(empty, ec2):
    empty.add_image("mine")
    amazons = empty.add_image("amazons", owner="602401143452", owner_alias="amazon", public=True)
    empty.add_image("strangers", owner=BUILDER_ACCOUNT, public=True)

    assert names(ec2, Owners=["self", "amazon"]) == ["amazons", "mine"]
    assert names(ec2, Owners=[BUILDER_ACCOUNT]) == ["strangers"]
    assert names(ec2, Owners=[]) == ["amazons", "mine", "strangers"]
    assert names(ec2, Owners=["self"], ImageIds=[amazons]) == []


@pytest.mark.parametrize(
    ("pattern", "expected"),
    [
        ("a*", ["a*c", "a[b]c", "abbc", "abc", "ac"]),
        ("a?c", ["a*c", "abc", "ac"]),
        (r"a\*c", ["a*c"]),
        ("a[b]*", ["a[b]c"]),
        ("ABC", []),
        ("b*", []),
    ],
)
def test_wildcards_follow_ec2(empty, ec2, pattern, expected):
    for name in ("ac", "abc", "abbc", "a*c", "a[b]c"):
        empty.add_image(name)
    assert names(ec2, Filters=where("name", pattern)) == expected


def test_filters_are_anded_and_their_values_ored(empty, ec2):
    for name in ("ax", "bx", "ay", "cx"):
        empty.add_image(name)
    assert names(ec2, Filters=where("name", "a*", "b*") + where("name", "*x")) == ["ax", "bx"]


@pytest.mark.parametrize(
    ("params", "expected"),
    [
        ({"Filters": where("name", *map(str, range(201)))}, "FilterLimitExceeded"),
        ({"Filters": where("name", "x") * 51}, "FilterLimitExceeded"),
        ({"Filters": where("name", "x" * 256)}, "FilterLimitExceeded"),
        ({"Filters": where("colour", "red")}, "InvalidParameterValue"),
        ({"ImageIds": ["ami-123"], "MaxResults": 10}, "InvalidParameterCombination"),
        ({"ImageIds": ["ami-123", "ami-456"]}, "InvalidAMIID.Malformed"),
        ({"ImageIds": ["ami-123", "ami-0123456789abcdef0"]}, "InvalidAMIID.NotFound"),
        ({"Owners": ["me"]}, "InvalidUserID.Malformed"),
        ({"NextToken": "made-up"}, "InvalidPaginationToken"),
    ],
)
def test_bad_requests_are_refused(empty, ec2, params, expected):
    empty.add_image("short", image_id="ami-123")
    assert code(ec2.describe_images, **params) == expected


def test_pages_hold_every_match_once(empty, ec2):
    for number in range(50):
        empty.add_image(f"{'odd' if number % 2 else 'even'}-{number:02}")
    found = names(ec2, Filters=where("name", "odd-*"), MaxResults=10)
    assert found == [f"odd-{number:02}" for number in range(1, 50, 2)]
    assert len(empty.calls) == 3


def test_an_image_is_described_in_full(empty, ec2):
    volumes = {"/dev/sda1": 50, "/dev/xvdb": 5}
    source = ("ami-123", "us-east-1")
    empty.add_image("win", volumes=volumes, encrypted=True, platform="windows", copied_from=source, state="failed")

    (image,) = ec2.describe_images(Filters=where("source-image-id", "ami-123") + where("creation-date", "2*Z"))[
        "Images"
    ]

    assert (image["SourceImageId"], image["SourceImageRegion"]) == source
    assert (image["RootDeviceName"], image["Platform"], image["State"]) == ("/dev/sda1", "windows", "failed")
    assert {each["DeviceName"]: each["Ebs"]["VolumeSize"] for each in image["BlockDeviceMappings"]} == volumes
    assert all(each["Ebs"]["Encrypted"] for each in image["BlockDeviceMappings"])


def test_an_image_can_live_its_life_through_the_api(empty, ec2):
    image = ec2.register_image(Name="built", Architecture="arm64")["ImageId"]
    assert code(ec2.register_image, Name="built") == "InvalidAMIName.Duplicate"

    east = empty.client("ec2", region="us-east-1")
    east.copy_image(Name="copy", SourceImageId=image, SourceRegion=REGION)
    assert names(east, Filters=where("source-image-id", image) + where("architecture", "arm64")) == ["copy"]

    ec2.enable_image_deprecation(ImageId=image, DeprecateAt=datetime(2040, 1, 1, tzinfo=UTC))
    ec2.disable_image(ImageId=image)
    assert names(ec2) == []
    ec2.enable_image(ImageId=image)
    assert ec2.describe_images()["Images"][0]["DeprecationTime"] == "2040-01-01T00:00:00.000Z"
    ec2.deregister_image(ImageId=image)
    assert code(ec2.describe_images, ImageIds=[image]) == "InvalidAMIID.NotFound"
