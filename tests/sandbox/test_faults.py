import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from botocore.exceptions import ConnectionClosedError

from tests.sandbox.checks import code, names, refusal, where


@pytest.mark.parametrize(
    ("kind", "from_ec2", "from_ssm", "from_sts", "from_eks"),
    [
        ("throttle", "RequestLimitExceeded", "ThrottlingException", "Throttling", "TooManyRequestsException"),
        ("server-error", "InternalError", "InternalServerError", "InternalFailure", "ServerException"),
        ("expired", "RequestExpired", "ExpiredTokenException", "ExpiredToken", "ExpiredTokenException"),
        ("deny", "UnauthorizedOperation", "AccessDeniedException", "AccessDenied", "AccessDeniedException"),
    ],
)
def test_each_service_fails_in_its_own_words(empty, ec2, ssm, kind, from_ec2, from_ssm, from_sts, from_eks):
    empty.inject(kind)
    assert code(ec2.describe_images) == from_ec2
    assert code(ssm.get_parameter, Name="x") == from_ssm
    assert code(empty.client("sts").get_caller_identity) == from_sts
    assert code(empty.client("eks").describe_cluster, name="x") == from_eks


def test_a_fault_is_spent_only_on_its_action(empty, ec2):
    empty.inject("throttle", action="DescribeImages", times=1)
    assert ec2.describe_key_pairs()["KeyPairs"] == []
    assert refusal(ec2.describe_images) == ("RequestLimitExceeded", 503)
    assert names(ec2) == []
    assert [call.action for call in empty.calls] == ["DescribeKeyPairs", "DescribeImages", "DescribeImages"]


def test_one_denied_name_sinks_only_its_batch(empty, ssm):
    empty.inject("deny", name="/locked")
    assert code(ssm.get_parameters, Names=["/open", "/locked:3"]) == "AccessDeniedException"
    assert ssm.get_parameters(Names=["/open"])["InvalidParameters"] == ["/open"]


def test_a_reset_connection_gives_no_reply(empty, ec2):
    empty.inject("reset", times=1)
    with pytest.raises(ConnectionClosedError):
        ec2.describe_images()
    assert names(ec2) == []


def test_a_hang_lasts_until_the_sandbox_is_reset(empty, ec2):
    empty.inject("hang", seconds=20)
    with ThreadPoolExecutor() as pool:
        waiting = pool.submit(ec2.describe_images)
        while not empty.calls:
            time.sleep(0.01)
        with pytest.raises(TimeoutError):
            waiting.result(0.1)
        empty.reset()
        assert isinstance(waiting.exception(5), ConnectionClosedError)


def test_empty_pages_and_shuffling_lose_nothing(empty, ec2):
    for number in range(20):
        empty.add_image(f"image-{number:02}")
    in_order = ec2.describe_images()["Images"]
    empty.inject("shuffle")
    assert ec2.describe_images()["Images"] != in_order

    empty.inject("empty-pages")
    assert ec2.describe_images(MaxResults=5)["Images"] == []
    assert names(ec2, MaxResults=5) == sorted(image["Name"] for image in in_order)


def test_delayed_calls_wait_side_by_side(empty, ec2):
    empty.latency = 0.3
    started = time.monotonic()
    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(lambda _: names(ec2), range(8))) == [[]] * 8
    assert 0.3 <= time.monotonic() - started < 8 * 0.3


def test_calls_are_recorded_as_boto3_spells_them(empty, ec2):
    params = {"Owners": ["self"], "Filters": where("name", *"abcdefghijk"), "IncludeDeprecated": True, "MaxResults": 9}
    ec2.describe_images(**params)
    (call,) = empty.calls
    assert (call.service, call.region, call.params) == ("ec2", "us-west-2", params)


def test_an_unknown_fault_is_refused(empty):
    with pytest.raises(ValueError, match="Choose from: throttle"):
        empty.inject("throtle")
