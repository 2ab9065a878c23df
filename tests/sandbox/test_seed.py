import json

import pytest

from nodeclass_sandbox import BUILDER_ACCOUNT, PROD_ACCOUNT, REGIONS
from tests.sandbox.checks import code, names, value, where

AL2023 = "/aws/service/eks/optimized-ami/1.33/amazon-linux-2023/x86_64/standard"


@pytest.mark.parametrize(
    ("family", "build", "path", "name"),
    [
        (
            "al2023",
            {"architecture": "arm64", "variant": "nvidia"},
            "eks/optimized-ami/1.33/amazon-linux-2023/arm64/nvidia/recommended",
            "amazon-eks-node-al2023-arm64-nvidia-1.33-{}",
        ),
        (
            "al2",
            {"variant": "nvidia", "kubernetes": "1.32"},
            "eks/optimized-ami/1.32/amazon-linux-2-gpu/recommended",
            "amazon-eks-gpu-node-1.32-{}",
        ),
        (
            "bottlerocket",
            {"architecture": "arm64", "variant": "fips"},
            "bottlerocket/aws-k8s-1.33-fips/arm64/latest",
            "bottlerocket-aws-k8s-1.33-fips-aarch64-{}-*",
        ),
        (
            "windows2025",
            {"kubernetes": "1.35"},
            "ami-windows-latest/Windows_Server-2025-English-Core-EKS_Optimized-1.35",
            "Windows_Server-2025-English-Core-EKS_Optimized-1.35-{}",
        ),
    ],
)
def test_the_newest_release_is_recommended_under_its_real_name(sandbox, ec2, ssm, family, build, path, name):
    release = sandbox.releases(family)[-1]
    (image,) = ec2.describe_images(Owners=["amazon"], Filters=where("name", name.format(release)))["Images"]
    assert image["ImageId"] == value(ssm, f"/aws/service/{path}/image_id")
    assert image["ImageId"] == sandbox.release_image(family, release, **build)


def test_fixed_releases_come_first_by_name_and_by_date(sandbox, ec2):
    al2023 = sandbox.releases("al2023")
    assert al2023[:2] == ["v20240625", "v20260714"]
    assert al2023 == sorted(al2023)
    assert sandbox.releases("bottlerocket")[0] == "v1.46.0"
    current = names(ec2, Filters=where("name", "amazon-eks-node-al2023-x86_64-standard-1.33-*"))
    assert [name.rpartition("-")[2] for name in current] == al2023[1:]


def test_earlier_releases_have_their_own_parameters(sandbox, ssm):
    document = json.loads(value(ssm, f"{AL2023}/amazon-eks-node-al2023-x86_64-standard-1.33-v20260714"))
    assert document["image_id"] == sandbox.release_image("al2023", "v20260714")

    folder = "/aws/service/bottlerocket/aws-k8s-1.33/x86_64"
    with_commit = value(ssm, f"{folder}/1.46.0/image_version")
    assert value(ssm, f"{folder}/{with_commit}/image_id") == sandbox.release_image("bottlerocket", "v1.46.0")


def test_a_release_can_reach_one_region_and_be_withdrawn(sandbox, ssm):
    before = sandbox.releases("al2023")[-1]
    release = sandbox.publish_release("al2023", regions=["us-west-2"])

    assert value(ssm, f"{AL2023}/recommended/image_name").endswith(release)
    assert value(sandbox.client("ssm", region="us-east-1"), f"{AL2023}/recommended/image_name").endswith(before)
    sandbox.recommend("al2023", before)
    assert value(ssm, f"{AL2023}/recommended/image_name").endswith(before)
    assert sandbox.publish_release("al2023") > release


def test_bottlerocket_has_another_owner_in_each_region(sandbox):
    replies = [
        sandbox.client("ec2", region=region).describe_images(Filters=where("name", "bottlerocket-*"), MaxResults=5)
        for region in REGIONS
    ]
    assert len({reply["Images"][0]["OwnerId"] for reply in replies}) == len(REGIONS)


def test_a_search_without_owners_finds_a_strangers_newer_worker(sandbox, ec2):
    def newest(**params):
        images = ec2.describe_images(Filters=where("name", "worker-x86_64-*") + where("state", "available"), **params)
        return max(images["Images"], key=lambda image: image["CreationDate"])["Name"]

    assert (newest(), newest(Owners=["self"])) == ("worker-x86_64-99", "worker-x86_64-3")


def test_golden_images_reach_production_in_other_regions_as_copies(sandbox, ssm):
    def arn(region):
        return f"arn:aws:ssm:{region}:{BUILDER_ACCOUNT}:parameter/golden/eks/arm64:prod"

    there = {"account": PROD_ACCOUNT, "region": "eu-west-1"}
    copy = value(sandbox.client("ssm", **there), arn("eu-west-1"))
    (image,) = sandbox.client("ec2", **there).describe_images(ImageIds=[copy])["Images"]
    assert image["SourceImageId"] == value(ssm, arn("us-west-2"))


def test_a_reset_undoes_every_change(sandbox, ec2, ssm):
    image = value(ssm, f"{AL2023}/recommended/image_id")
    sandbox.remove_image(image)
    sandbox.remove_parameter(f"{AL2023}/recommended/image_id")
    assert code(ssm.get_parameter, Name=f"{AL2023}/recommended/image_id") == "ParameterNotFound"
    sandbox.inject("deny")
    sandbox.latency = 5

    sandbox.reset()

    assert (sandbox.calls, sandbox.latency) == ([], 0)
    assert value(ssm, f"{AL2023}/recommended/image_id") == image
    assert len(names(ec2, ImageIds=[image])) == 1
