"""What NodeLaunchTemplate sends to pulumi-aws."""

import base64

import yaml

from nodeclass_provider.stored.pins import Pin
from nodeclass_provider.stored.state_format import plain_selection
from nodeclass_sandbox import PROD_ACCOUNT
from tests.support.mocked import SELECTION, TEMPLATE, UNKNOWN
from tests.support.planning import Planner
from tests.support.project import ROOT, selecting

AL2023 = 'ami_selector_terms=[{"alias": "al2023@latest"}]'
OWN = f'{AL2023}, architecture="amd64"'


def as_ec2_takes_it(value):
    """pulumi-aws's names are EC2's with a small first letter. It has tags as a map, and some booleans as text."""
    if isinstance(value, list):
        return [as_ec2_takes_it(item) for item in value]
    if not isinstance(value, dict):
        return {"true": True, "false": False}.get(value, value)
    return {
        key[0].upper() + key[1:]: [{"Key": k, "Value": v} for k, v in item.items()]
        if key == "tags"
        else as_ec2_takes_it(item)
        for key, item in value.items()
    }


def test_the_examples_arguments_launch_an_instance_with_the_classs_image_and_the_key(run, sandbox, latest):
    example = ROOT / "examples" / "launch-template"
    config = yaml.safe_load((example / "Pulumi.dev.yaml").read_text())["config"]
    result = run((example / "__main__.py").read_text(), config)
    data = as_ec2_takes_it(result.template())
    assert data.pop("UpdateDefaultVersion") is True

    ec2 = sandbox.client("ec2")
    own_tags = [{"ResourceType": "launch-template", "Tags": data.pop("Tags")}]
    ec2.create_launch_template(LaunchTemplateName="system", LaunchTemplateData=data, TagSpecifications=own_tags)
    (instance,) = ec2.run_instances(LaunchTemplate={"LaunchTemplateName": "system"}, MinCount=1, MaxCount=1)[
        "Instances"
    ]

    image = latest(architecture="arm64")
    assert (instance["ImageId"], instance["KeyName"], instance["InstanceType"]) == (image, "ops", "m7g.large")
    assert {"Key": "team", "Value": "platform"} in instance["Tags"]
    assert plain_selection(result.one(SELECTION).inputs)["images"]["arm64"]["id"] == image
    assert [entry["ResourceType"] for entry in data["TagSpecifications"]] == ["instance", "volume"]
    assert data["MetadataOptions"] == {
        "HttpEndpoint": "enabled",
        "HttpTokens": "required",
        "HttpPutResponseHopLimit": 1,
    }
    assert sandbox.client("eks").describe_cluster(name="staging")["cluster"]["endpoint"] in result.user_data()
    assert "karpenter.k8s.aws/instance-ami-id" in result.user_data()
    # The manifest's delivery may need the very nodes that this template starts.
    assert not result.one(TEMPLATE).dependencies


def test_its_own_selection_is_recorded_after_the_template_and_pinned_under_its_name(run, sandbox, tmp_path):
    source = f'NodeLaunchTemplate("system", {OWN}, key_name="ops")'
    plan = Planner(sandbox, tmp_path)
    floating, older = (plan(selecting(f"al2023@{at}", architectures=["amd64"])) for at in ("latest", "v20260714"))
    pin = Pin.of(older.selection.images, floating.selection.settings.selectors).to_plain()
    result = run(source, {"nodeclass:pins": {"system": pin}})
    assert result.template()["imageId"] == sandbox.release_image("al2023", "v20260714")
    assert any(urn.endswith(f"{TEMPLATE}::system") for urn in result.one(SELECTION, "system").dependencies)


def test_further_arguments_are_added_to_ours_in_any_spelling(run, latest):
    result = run(f"""
import asyncio
further = {{
    "instance_type": asyncio.sleep(0, "m7i.large"),
    "default_version": 1,
    "metadata_options": aws.ec2.LaunchTemplateMetadataOptionsArgs(http_put_response_hop_limit=Output.from_input(2)),
    "tag_specifications": [{{"resourceType": "network-interface", "tags": {{"a": "b"}}}}],
}}
shared = AmiSelection("images", {AL2023}, architectures=["amd64"])
opts = pulumi.ResourceOptions(protect=True, retain_on_delete=True)
NodeLaunchTemplate("parts", images=shared, tags={{"team": Output.from_input("a")}}, template_args=further, opts=opts)
NodeLaunchTemplate("whole", images=Output.from_input(shared), template_args=Output.from_input({{"name": "fixed"}}))
""")
    parts, whole = result.template("parts"), result.template("whole")
    assert (parts["imageId"], parts["instanceType"], parts["defaultVersion"]) == (latest(), "m7i.large", 1)
    assert "updateDefaultVersion" not in parts
    assert parts["metadataOptions"] == {
        "httpEndpoint": "enabled",
        "httpTokens": "required",
        "httpPutResponseHopLimit": 2,
    }
    assert [entry["resourceType"] for entry in parts["tagSpecifications"]] == [
        "instance",
        "volume",
        "network-interface",
    ]
    assert result.one(TEMPLATE, "parts").protect and result.one(TEMPLATE, "parts").retain_on_delete
    assert whole.keys() == {"name", "imageId", "userData", "metadataOptions", "updateDefaultVersion"}


def test_unknown_selectors_give_an_unknown_template_and_no_aws_call(run, sandbox):
    terms = 'ami_selector_terms=[{"id": unknown}]'
    result = run(f'NodeLaunchTemplate("a", {terms}, key_name="ops", template_args={{"name": "fixed"}})', preview=True)
    template = result.template()
    assert [template[key] for key in ("imageId", "keyName", "userData", "name")] == [*[UNKNOWN] * 3, "fixed"]
    assert not sandbox.calls


def test_a_cluster_and_key_that_do_not_exist_yet_leave_the_image_known(run, sandbox, latest):
    later = 'cluster_name=unknown, key_name=unknown, tags={"a": unknown}'
    template = run(f'NodeLaunchTemplate("a", {OWN}, kubernetes_version="1.33", {later})', preview=True).template()
    assert template["imageId"] == latest()
    assert {template[key] for key in ("keyName", "userData", "tags", "tagSpecifications")} == {UNKNOWN}
    assert not {"DescribeCluster", "DescribeKeyPairs"} & {call.action for call in sandbox.calls}


def test_secrets_stay_secret_and_the_image_stays_readable(run, latest):
    secrets = 'user_data=Output.secret("#!/bin/sh\\necho hush\\n"), tags={"a": Output.secret("hush")}'
    template = run(f'NodeLaunchTemplate("a", {OWN}, key_name="ops", {secrets})').template()
    assert "echo hush" in base64.b64decode(template["userData"]["secret"]).decode()
    assert template["tags"].keys() == template["tagSpecifications"].keys() == {"secret"}
    assert (template["imageId"], template["keyName"]) == (latest(), "ops")


def test_user_data_that_joins_the_cluster_itself_is_passed_on_untouched(run):
    script = "#!/bin/bash\n/opt/join\n"
    result = run(f'NodeLaunchTemplate("a", {OWN}, own_bootstrap=True, user_data={script!r})')
    assert result.user_data() == script


def test_risks_are_said_at_preview(run, latest):
    bottlerocket = 'ami_selector_terms=[{"alias": "bottlerocket@latest"}], architecture="amd64", key_name="ops"'
    result = run(
        f"""
NodeLaunchTemplate("off", {bottlerocket}, user_data="[settings.host-containers.admin]\\nenabled = false\\n")
NodeLaunchTemplate("on", {bottlerocket}, user_data="[settings.host-containers.admin]\\nenabled = true\\n")
NodeLaunchTemplate("behind", {OWN}, kubernetes_version="1.32")
disk = {{"block_device_mappings": [{{"device_name": "/dev/sda1", "ebs": {{"volume_size": 99}}}}]}}
NodeLaunchTemplate("disk", {OWN}, template_args=disk)
NodeLaunchTemplate("mixed", images=AmiSelection("all", {AL2023}, emit="alias"), architecture="amd64")
""",
        preview=True,
    )
    assert not [line for line in result.log if "admin container" in line]
    assert any(line.startswith("behind: clusterName:") and "[kubernetes-skew]" in line for line in result.log)
    assert any(line.startswith("disk: templateArgs.") and "[unused-volume]" in line for line in result.log)
    assert any(line.startswith("mixed: images:") for line in result.log)
    assert result.template("mixed")["imageId"] == latest()


def test_an_explicit_provider_reaches_the_template_and_its_settings_the_look_ups(run, sandbox, latest):
    result = run(f"""
opts = pulumi.ResourceOptions(provider=aws.Provider("prod", region="eu-west-1"))
role = "arn:aws:iam::{PROD_ACCOUNT}:role/deploy"
NodeLaunchTemplate("a", {OWN}, key_name="ops", region="eu-west-1", assume_role=role, opts=opts)
""")
    assert result.template()["imageId"] == latest(region="eu-west-1")
    assert "::prod::" in result.one(TEMPLATE).provider
    asked = {(call.account, call.region) for call in sandbox.calls if call.service != "sts"}
    assert asked == {(PROD_ACCOUNT, "eu-west-1")}
