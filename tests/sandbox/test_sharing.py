"""A golden image on its way from the account that built it to those that run it."""

import pytest
from botocore.exceptions import ClientError
from click.testing import CliRunner

from nodeclass_sandbox import ACCOUNT, BUILDER_ACCOUNT, PROD_ACCOUNT
from nodeclass_sandbox.image_commands import build, copy, share


def seen(sandbox, image_id, account, region="us-west-2"):
    filters = [{"Name": "image-id", "Values": [image_id]}]
    return next(iter(sandbox.client("ec2", account, region).describe_images(Filters=filters)["Images"]), None)


def tags(image):
    return {tag["Key"]: tag["Value"] for tag in image.get("Tags", [])}


def test_a_shared_image_leaves_its_tags_behind_and_its_copies_name_it(sandbox):
    image = sandbox.add_image("golden", owner=BUILDER_ACCOUNT, tags={"approved": "true", "ec2:SharedTag/os": "al"})
    with pytest.raises(ValueError, match="does not exist"):
        sandbox.copy_image(image, account=PROD_ACCOUNT)

    sandbox.share_image(image, PROD_ACCOUNT)
    assert seen(sandbox, image, ACCOUNT) is None
    sandbox.share_image(image, ACCOUNT)
    assert tags(seen(sandbox, image, PROD_ACCOUNT)) == {"ec2:SharedTag/os": "al"}

    copied = sandbox.copy_image(image, account=PROD_ACCOUNT, region="eu-west-1")
    found = seen(sandbox, copied, PROD_ACCOUNT, "eu-west-1")
    assert (found["OwnerId"], found["SourceImageId"], found["SourceImageRegion"]) == (PROD_ACCOUNT, image, "us-west-2")
    assert tags(found) == {}
    assert seen(sandbox, copied, ACCOUNT, "eu-west-1") is None


def test_only_the_owner_changes_launch_permissions_in_either_of_ec2s_spellings(sandbox):
    image, ec2 = sandbox.add_image("golden", encrypted=True), sandbox.client("ec2")
    accounts = [PROD_ACCOUNT, BUILDER_ACCOUNT]
    ec2.modify_image_attribute(ImageId=image, Attribute="launchPermission", OperationType="add", UserIds=accounts)
    ec2.modify_image_attribute(ImageId=image, LaunchPermission={"Remove": [{"UserId": BUILDER_ACCOUNT}]})
    described = ec2.describe_image_attribute(ImageId=image, Attribute="launchPermission")
    assert described["LaunchPermissions"] == [{"UserId": PROD_ACCOUNT}]

    everyone = {"ImageId": image, "LaunchPermission": {"Add": [{"Group": "all"}]}}
    with pytest.raises(ClientError, match="AuthFailure"):
        sandbox.client("ec2", PROD_ACCOUNT).modify_image_attribute(**everyone)
    with pytest.raises(ClientError, match="encrypted"):
        ec2.modify_image_attribute(**everyone)


def test_the_commands_take_a_build_to_another_region_and_account(sandbox, tmp_path):
    def run(command, *arguments, code=0):
        result = CliRunner().invoke(command, arguments, env=sandbox.env(tmp_path), catch_exceptions=False)
        assert result.exit_code == code, result.output
        return result.output.strip()

    image = run(build, "golden-4", "--architecture", "arm64", "--tag", "approved=true")
    copied = run(copy, "golden-4", "--to-region", "eu-west-1")
    run(share, "golden-4", "prod", "--region", "eu-west-1")
    found = seen(sandbox, copied, PROD_ACCOUNT, "eu-west-1")
    assert (found["Architecture"], found["SourceImageId"], tags(found)) == ("arm64", image, {})
    assert tags(seen(sandbox, image, BUILDER_ACCOUNT)) == {"approved": "true"}

    run(share, copied, PROD_ACCOUNT, "--region", "eu-west-1", "--revoke")
    assert seen(sandbox, copied, PROD_ACCOUNT, "eu-west-1") is None
    assert "--owner" in run(share, "golden-5", "prod", code=1)
    assert "12 digits" in run(share, "golden-4", "production", code=2)
    assert "does not exist" in run(copy, "golden-4", "--to-account", "prod", code=1)
