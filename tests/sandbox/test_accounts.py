import base64

import boto3
import pytest
from botocore.exceptions import ConnectionClosedError, EndpointConnectionError

from nodeclass_sandbox import ACCOUNT, PROD_ACCOUNT, REGION, Sandbox
from tests.sandbox.checks import code, value, where


def test_a_public_key_is_sent_only_when_asked_for(sandbox, ec2):
    key = sandbox.add_key_pair("oncall")
    assert "PublicKey" not in ec2.describe_key_pairs(KeyNames=["oncall"])["KeyPairs"][0]
    (found,) = ec2.describe_key_pairs(Filters=where("key-name", "oncall", "absent"), IncludePublicKey=True)["KeyPairs"]
    assert found["PublicKey"].strip() == key
    assert code(ec2.describe_key_pairs, KeyNames=["ops", "absent"]) == "InvalidKeyPair.NotFound"


def test_key_pairs_can_be_made_through_the_api(empty, ec2):
    assert "PRIVATE KEY" in ec2.create_key_pair(KeyName="made", KeyType="ed25519")["KeyMaterial"]
    public = ec2.describe_key_pairs(IncludePublicKey=True)["KeyPairs"][0]["PublicKey"]
    ec2.import_key_pair(KeyName="imported", PublicKeyMaterial=public.encode())
    ec2.delete_key_pair(KeyName="made")
    (left,) = ec2.describe_key_pairs(IncludePublicKey=True)["KeyPairs"]
    assert left["PublicKey"].split() == [*public.split()[:2], "imported"]


def test_a_cluster_has_what_a_node_needs_to_join(sandbox):
    eks = sandbox.client("eks")
    cluster = eks.describe_cluster(name="prod")["cluster"]
    assert cluster["version"] == "1.33"
    assert cluster["kubernetesNetworkConfig"] == {"ipFamily": "ipv4", "serviceIpv4Cidr": "10.100.0.0/16"}
    assert b"CERTIFICATE" in base64.b64decode(cluster["certificateAuthority"]["data"])
    assert code(eks.describe_cluster, name="absent") == "ResourceNotFoundException"


def test_an_assumed_role_acts_as_its_account(empty):
    empty.put_parameter("/whose", "prod's", account=PROD_ACCOUNT)
    role = f"arn:aws:iam::{PROD_ACCOUNT}:role/teams/deploy"
    keys = empty.client("sts").assume_role(RoleArn=role, RoleSessionName="ci")["Credentials"]
    session = boto3.Session(keys["AccessKeyId"], keys["SecretAccessKey"], keys["SessionToken"], REGION)

    identity = session.client("sts", endpoint_url=empty.url).get_caller_identity()

    assert identity["Arn"] == f"arn:aws:sts::{PROD_ACCOUNT}:assumed-role/deploy/ci"
    assert value(session.client("ssm", endpoint_url=empty.url), "/whose") == "prod's"
    assert [call.account for call in empty.calls] == [ACCOUNT, PROD_ACCOUNT, PROD_ACCOUNT]


def test_moto_launches_our_image_with_our_key(sandbox, ec2):
    launch = {"ImageId": sandbox.add_image("node"), "KeyName": "ops"}
    one = {"MinCount": 1, "MaxCount": 1}
    ec2.create_launch_template(LaunchTemplateName="nodes", LaunchTemplateData=launch)

    (instance,) = ec2.run_instances(LaunchTemplate={"LaunchTemplateName": "nodes"}, **one)["Instances"]

    assert {key: instance[key] for key in launch} == launch
    assert ec2.run_instances(**launch, **one)["Instances"][0]["KeyName"] == "ops"
    assert code(ec2.run_instances, **one, ImageId=launch["ImageId"], KeyName="absent") == "InvalidKeyPair.NotFound"
    assert sandbox.client("ec2", account=PROD_ACCOUNT).describe_launch_templates()["LaunchTemplates"] == []


def test_a_later_sandbox_shares_nothing_with_an_earlier_one():
    with Sandbox() as first:
        old = first.client("ec2")
        image = first.add_image("left-over")
        old.create_launch_template(LaunchTemplateName="left-over", LaunchTemplateData={"ImageId": image})
    with pytest.raises((ConnectionClosedError, EndpointConnectionError)):
        old.describe_key_pairs()

    with Sandbox() as second:
        ec2 = second.client("ec2")
        assert ec2.describe_images(Filters=where("name", "left-over"))["Images"] == []
        assert ec2.describe_launch_templates()["LaunchTemplates"] == []


def test_a_childs_environment_holds_nothing_of_the_users(sandbox, tmp_path, monkeypatch):
    for name in ("AWS_PROFILE", "AWS_SESSION_TOKEN", "AWS_ENDPOINT_URL_EC2", "PULUMI_ACCESS_TOKEN", "KUBECONFIG"):
        monkeypatch.setenv(name, "the user's own")

    env = sandbox.env(tmp_path, region=None)

    assert "the user's own" not in env.values()
    assert not {"AWS_REGION", "AWS_DEFAULT_REGION"} & env.keys()
    for name in ("AWS_CONFIG_FILE", "AWS_SHARED_CREDENTIALS_FILE", "KUBECONFIG", "PULUMI_HOME", "PULUMI_BACKEND_URL"):
        assert str(tmp_path) in env[name]
