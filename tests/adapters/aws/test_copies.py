"""`exclude` follows copies through EC2's own replies."""

import pytest

from nodeclass_provider.adapters.aws.ec2 import images_by_id
from nodeclass_provider.findings import NodeClassError
from tests.adapters.aws.runs import connect, finish, ids, run
from tests.support.catalogue import settings_for


def test_a_renamed_copy_of_a_copy_is_excluded_by_its_originals_id_or_name(sandbox):
    original = sandbox.add_image("built-3", region="us-east-1")
    between = sandbox.add_image("staged-3", region="eu-west-1", copied_from=(original, "us-east-1"))
    plain = sandbox.add_image("web-3", age_days=2, copied_from=(between, "eu-west-1"))
    encrypted = sandbox.add_image("web-3-encrypted", age_days=1, copied_from=(plain, "us-west-2"))
    good = sandbox.add_image("web-2", age_days=9)

    entries = [original, "built-3", between, plain, encrypted, "built-4"]
    selections = run(*(settings_for({"name": "web-*"}, exclude=[entry]) for entry in entries))
    assert [ids(selection) for selection in selections] == [[good]] * 5 + [[encrypted]]


def test_a_region_that_is_closed_shows_nothing_and_one_that_is_throttled_fails(sandbox):
    there = sandbox.add_image("built-3", region="us-east-1")
    assert list(finish(connect().images_in("us-east-1", [there]))) == [there]
    sandbox.inject("deny", action="DescribeImages", times=1)
    assert finish(connect().images_in("us-east-1", [there])) == {}
    sandbox.inject("throttle", action="DescribeImages")
    with pytest.raises(NodeClassError):
        finish(connect().images_in("us-east-1", [there]))


def test_an_image_that_was_made_from_an_instance_is_no_copy():
    class Replying:
        def call(self, *_, **__):
            copy = {"ImageId": "ami-1", "SourceImageId": "ami-0", "SourceImageRegion": "us-west-2"}
            return {"Images": [copy, {**copy, "ImageId": "ami-2", "SourceInstanceId": "i-1"}, {"ImageId": "ami-3"}]}

    assert [each.copied for each in images_by_id(Replying(), ["ami-1", "ami-2", "ami-3"]).values()] == [
        True,
        False,
        False,
    ]
