import time

import pytest

from nodeclass_sandbox import ACCOUNT, BUILDER_ACCOUNT, PROD_ACCOUNT
from tests.sandbox.checks import code, value

IMAGE_TYPE = {"Type": "String", "DataType": "aws:ec2:image"}


def test_a_batch_is_sorted_and_carries_selectors_and_invalid_names(empty, ssm):
    empty.put_parameter("/b/ami", "one", labels=["prod"])
    arn = empty.put_parameter("/b/ami", "two")
    empty.put_parameter("/a/ami", "other")

    reply = ssm.get_parameters(Names=[f"{arn}:2", "/b/ami:prod", "/a/ami", "/absent", "/b/ami:9", "/ill*formed"])

    assert [(each["Name"], each.get("Selector"), each["Value"]) for each in reply["Parameters"]] == [
        ("/a/ami", None, "other"),
        ("/b/ami", ":prod", "one"),
        ("/b/ami", ":2", "two"),
    ]
    assert reply["Parameters"][2]["ARN"] == arn
    assert reply["InvalidParameters"] == ["/absent", "/b/ami:9", "/ill*formed"]
    assert code(ssm.get_parameters, Names=[f"/p/{number}" for number in range(11)]) == "ValidationException"


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("/absent", "ParameterNotFound"),
        ("/a/ami:2", "ParameterVersionNotFound"),
        ("/a/my ami", "ValidationException"),
        ("/aws/service/eks/absent", "ParameterNotFound"),
        ("/aws/service/nonesuch/x", "AccessDeniedException"),
        (f"arn:aws:ssm:eu-west-1:{ACCOUNT}:parameter/a/ami", "ValidationException"),
    ],
)
def test_failed_reads_differ(empty, ssm, name, expected):
    empty.put_parameter("/a/ami", "x")
    assert code(ssm.get_parameter, Name=name) == expected


def test_a_shared_parameter_needs_its_arn_and_a_share(empty, ssm):
    arn = empty.put_parameter("/golden/ami", "ami-123", account=BUILDER_ACCOUNT, shared_with=[ACCOUNT])
    assert value(ssm, arn) == "ami-123"
    assert code(ssm.get_parameter, Name="/golden/ami") == "ParameterNotFound"
    assert code(empty.client("ssm", account=PROD_ACCOUNT).get_parameter, Name=arn) == "AccessDeniedException"


def test_a_secure_string_stays_encrypted_unless_asked(empty, ssm):
    empty.put_parameter("secret", "ami-123", type="SecureString")
    assert "ami-123" not in value(ssm, "secret")
    assert value(ssm, "secret", WithDecryption=True) == "ami-123"


def test_an_image_value_appears_only_after_validation(empty, ssm):
    image, tags = empty.add_image("built"), [{"Key": "by", "Value": "us"}]
    empty.validation_delay = 0.5

    assert ssm.put_parameter(Name="/team/ami", Value=image, Tags=tags, **IMAGE_TYPE)["Version"] == 1
    assert code(ssm.get_parameter, Name="/team/ami") == "ParameterNotFound"
    time.sleep(0.5)

    assert value(ssm, "/team/ami") == image
    assert ssm.list_tags_for_resource(ResourceType="Parameter", ResourceId="/team/ami")["TagList"] == tags


def test_a_bad_image_value_is_accepted_and_never_stored(empty, ssm):
    good = empty.add_image("good")
    empty.validation_delay = 0
    ssm.put_parameter(Name="/team/ami", Value=good, **IMAGE_TYPE)
    for bad in ("junk", empty.add_image("building", state="pending"), empty.add_image("x", owner=BUILDER_ACCOUNT)):
        assert ssm.put_parameter(Name="/team/ami", Value=bad, Overwrite=True, **IMAGE_TYPE)["Version"] == 2
        assert value(ssm, "/team/ami") == good


def test_labels_move_and_bad_ones_are_reported_without_an_error(empty, ssm):
    empty.put_parameter("/team/ami", "one", labels=["prod", "first"])
    empty.put_parameter("/team/ami", "two")

    reply = ssm.label_parameter_version(Name="/team/ami", Labels=["prod", "AWSome", "1st"])
    ssm.unlabel_parameter_version(Name="/team/ami", ParameterVersion=1, Labels=["first"])

    assert reply["InvalidLabels"] == ["AWSome", "1st"]
    assert [each["Labels"] for each in ssm.get_parameter_history(Name="/team/ami")["Parameters"]] == [[], ["prod"]]


def test_a_hundred_versions_are_kept_and_a_label_on_the_oldest_blocks_writes(empty, ssm):
    for number in range(1, 102):
        empty.put_parameter("/team/ami", str(number), labels=["prod"] if number == 2 else [])
    assert code(ssm.get_parameter, Name="/team/ami:1") == "ParameterVersionNotFound"
    assert code(ssm.put_parameter, Name="/team/ami", Value="x", Overwrite=True) == "ParameterMaxVersionLimitExceeded"


def test_a_parameter_is_described_guarded_and_deleted(empty, ssm):
    empty.put_parameter("/team/ami-other", "x")
    ssm.put_parameter(Name="/team/ami", Value="x", Type="StringList", Tier="Advanced", Description="ours")

    (found,) = ssm.describe_parameters(ParameterFilters=[{"Key": "Name", "Values": ["/team/ami"]}])["Parameters"]
    assert (found["Type"], found["Tier"], found["Description"]) == ("StringList", "Advanced", "ours")

    again = {"Name": "/team/ami", "Value": "y"}
    assert code(ssm.put_parameter, **again) == "ParameterAlreadyExists"
    assert code(ssm.put_parameter, **again, Overwrite=True, Tier="Standard") == "ValidationException"
    assert code(ssm.put_parameter, **again, Overwrite=True, Tags=[{"Key": "a", "Value": "b"}]) == "ValidationException"

    ssm.delete_parameter(Name="/team/ami")
    assert code(ssm.delete_parameter, Name="/team/ami") == "ParameterNotFound"


def test_a_path_is_listed_ten_at_a_time(empty, ssm):
    for number in range(12):
        empty.put_parameter(f"/team/{number}/ami", "x")
    pages = ssm.get_paginator("get_parameters_by_path").paginate(Path="/team", Recursive=True)
    assert [len(page["Parameters"]) for page in pages] == [10, 2]
    assert ssm.get_parameters_by_path(Path="/team")["Parameters"] == []
