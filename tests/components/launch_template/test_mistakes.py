"""Each program holds several mistakes, and one run must name them all and make no template."""

from nodeclass_sandbox import PROD_ACCOUNT
from tests.components.launch_template.test_template import AL2023, OWN
from tests.support.mocked import TEMPLATE


def assert_refused(result, *texts):
    assert not [text for text in texts if text not in result.error], result.error
    assert not [each for each in result.resources if each.type == TEMPLATE]


def test_arguments_that_would_undo_ours_or_do_nothing_are_refused(run):
    result = run(f"""
NodeLaunchTemplate("a", {OWN}, template_args={{
    "image_id": "ami-1",
    "region": "eu-west-1",
    "instanceType": "m7i.large",
    "metadata_options": {{"httpTokens": "optional"}},
    "tag_specifications": [aws.ec2.LaunchTemplateTagSpecificationArgs(resource_type="volume", tags={{"a": "b"}})],
}})
NodeLaunchTemplate("b", images="al2023@latest", minimum_age="7d", architecture="sparc", template_args=["m7i.large"])
NodeLaunchTemplate("c", ami_selector_terms=[{{"alias": "al2032@latest"}}], template_args={{"tag_specifications": 1}})
""")
    assert_refused(
        result,
        "a: templateArgs.image_id: is set by NodeLaunchTemplate",
        "a: templateArgs.region",
        "Did you mean 'instance_type'?",
        "a: templateArgs.metadata_options.http_tokens: is 'optional'",
        "a: templateArgs.tag_specifications: has an entry for volume",
        "b: images: expected a NodeClass or an AmiSelection",
        "b: minimumAge: has no effect beside images",
        "b: architecture: unknown architecture",
        "b: templateArgs: expected a map",
        "c: spec.amiSelectorTerms[0].alias: unknown family",
        "c: templateArgs.tag_specifications: expected a list",
    )


def test_what_would_fail_at_launch_fails_at_preview(run):
    result = run(
        f"""
both = AmiSelection("both", {AL2023})
own = AmiSelection("own", ami_selector_terms=[{{"name": "worker-x86_64-3"}}])
NodeLaunchTemplate("a", images=both, key_name="nobody", user_data="[settings.kubernetes]")
NodeLaunchTemplate("b", images=own, architecture="arm64", cluster_name=Output.secret("hush"), identity_labels=True)
NodeLaunchTemplate("c", images=own, own_bootstrap=True, assume_role="arn:aws:iam::{PROD_ACCOUNT}:role/deploy")
""",
        {"nodeclass:clusterName": None, "nodeclass:kubernetesVersion": "1.33"},
        preview=True,
    )
    assert_refused(
        result,
        "a: architecture: is needed, as there are images for amd64 and arm64",
        "a: keyName: there is no key pair 'nobody'",
        "a: userData: is Bottlerocket TOML",
        "a: clusterName: is not set",
        "own_bootstrap=True",
        "b: architecture: is arm64, but the images are for amd64",
        "(clusterName) [cluster-missing]",
        "b: userDataFormat: is needed",
        f"is not visible to account {PROD_ACCOUNT}",
    )


def test_a_provider_in_another_region_than_the_images_is_refused(run):
    result = run(f"""
here = AmiSelection("here", {AL2023}, architectures=["amd64"])
opts = pulumi.ResourceOptions(providers=[aws.Provider("ireland", region="eu-west-1")])
NodeLaunchTemplate("explicit", images=here, region="us-west-2", assume_role=[], opts=opts)
""")
    assert_refused(result, "explicit: region: the images are in us-west-2, but the template would be made in eu-west-1")


def test_the_default_provider_in_another_region_than_the_images_is_refused(run):
    result = run(f'NodeLaunchTemplate("a", {OWN}, region="eu-west-1")', {"aws:region": None})
    assert_refused(result, "the images are in eu-west-1, but the template would be made in us-west-2")


def test_an_explicit_provider_without_its_settings_is_refused(run):
    result = run(f"""
opts = pulumi.ResourceOptions(provider=aws.Provider("other", region="us-west-2"))
NodeLaunchTemplate("a", images=AmiSelection("images", {AL2023}), architecture="amd64", opts=opts)
""")
    assert_refused(result, "a: opts: has an explicit aws.Provider")


def test_a_template_gets_the_checks_of_a_class_and_can_waive_them(run):
    def program(waive):
        return f"""
shared = AmiSelection("shared", {AL2023}, architectures=["amd64"])
ahead = AmiSelection("images", {AL2023}, architectures=["amd64"], kubernetes_version="1.34")
def disk(size, device="/dev/xvda"):
    return {{"block_device_mappings": [{{"deviceName": device, "ebs": {{"volume_size": size}}}}]}}
ebs = aws.ec2.LaunchTemplateBlockDeviceMappingEbsArgs(volume_size=8)
typed = [aws.ec2.LaunchTemplateBlockDeviceMappingArgs(device_name="/dev/xvda", ebs=ebs)]
def template(name, check, **arguments):
    NodeLaunchTemplate(name, waive=[check] if {waive} else None, **arguments)
template("own", "volume-size", {OWN}, template_args=disk(Output.from_input(9)))
template("typed", "volume-size", images=shared, template_args={{"block_device_mappings": typed}})
template("script", "user-data-family", images=shared, user_data="#!/bin/bash\\n/etc/eks/bootstrap.sh a")
template("ahead", "kubernetes-skew", images=ahead)
template("admin", "bottlerocket-settings", ami_selector_terms=[{{"alias": "bottlerocket@latest"}}],
    architecture="amd64", key_name="ops")
"""

    stopped = run(program(False), preview=True)
    assert_refused(
        stopped,
        "own: templateArgs.block_device_mappings: /dev/xvda gets 9Gi",
        "typed: templateArgs.block_device_mappings: /dev/xvda gets 8Gi",
        "script: userData: line 2",
        "ahead: clusterName:",
        "admin: keyName:",
    )
    waived = run(program(True), preview=True)
    assert len([each for each in waived.resources if each.type == TEMPLATE]) == 5
    assert "admin" not in waived.user_data("admin")


def test_a_template_with_its_own_selection_gets_them_too(run):
    result = run(f"""
disk = {{"block_device_mappings": [{{"device_name": "/dev/xvda", "ebs": {{"volume_size": 9}}}}]}}
NodeLaunchTemplate("own", {OWN}, template_args=disk)
""")
    assert_refused(result, "[volume-size]")
