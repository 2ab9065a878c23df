"""Mistakes in a Pulumi program, and in what Pulumi or Terraform asks of a plugin."""

import asyncio

import pytest

from nodeclass_provider.adapters.pulumi.aws_access import read_stack_access
from nodeclass_provider.adapters.terraform import describing
from nodeclass_provider.images.catalogue import EksCluster
from nodeclass_provider.images.checks.volumes import Disks
from nodeclass_provider.images.selection import Scope
from nodeclass_provider.manifest.launch_template import TemplateSettings, plan_template
from nodeclass_provider.settings.validation import validate
from pulumi_nodeclass._plugin.package import entry
from tests.findings.asserts import assert_found, assert_printed, problems_of
from tests.support.catalogue import NOW, MemoryCatalogue, selected, settings_for
from tests.userdata.samples import NODE_CONFIG

STACK = {"aws:region": "us-west-2", "nodeclass:clusterName": "staging"}
IMAGES = """
images = AmiSelection("images", ami_selector_terms=[{"alias": "al2023@latest"}], architectures=["amd64"])
ireland = pulumi.ResourceOptions(providers=[aws.Provider("ireland", region="eu-west-1")])
"""
MISTAKES = """
NodeLaunchTemplate("a", images=images, template_args={"instanceType": "m7i.large"})
AmiSelection("c", ami_selector_terms=[{"alias": "al2023@latest"}], opts=ireland)
"""


def test_one_run_names_each_mistake_of_a_program(mocked):
    error = mocked(IMAGES + MISTAKES, STACK).error
    assert_printed(error, "template-argument", "a: templateArgs.instanceType", "Did you mean 'instance_type'?")
    assert_printed(error, "explicit-aws-provider", "c: opts", "Repeat its settings here")


def test_a_template_in_another_region_than_its_images_is_refused(mocked):
    program = IMAGES + 'NodeLaunchTemplate("b", images=images, region="us-west-2", assume_role=[], opts=ireland)'
    assert_printed(mocked(program, STACK).error, "template-region", "b: region", "Choose the images in eu-west-1")


def test_a_selection_without_a_pin_is_said_to_float(mocked):
    assert "images: not pinned, so `pulumi up` may take other images" in " ".join(mocked(IMAGES, STACK).log)


def template(settings, **selection):
    aws = MemoryCatalogue()
    aws.publish("al2023", "v20261001", 30)
    aws.eks["creating"] = EksCluster("creating", "1.33")
    images = selected(aws, settings_for("al2023@latest", **selection))
    disks = Disks("blockDeviceMappings", [])
    return asyncio.run(plan_template(validate(TemplateSettings, settings), images, Scope(aws, NOW, "1.33"), disks))


@pytest.mark.parametrize(
    ("settings", "code", "words"),
    [
        ({"ownBootstrap": True}, "template-architecture", ["architecture", "Set amd64 or arm64"]),
        ({"architecture": "amd64"}, "template-without-cluster", ["clusterName", "Set cluster_name"]),
        ({"architecture": "amd64", "clusterName": "creating"}, "cluster-not-ready", ["'creating'", "Wait until"]),
    ],
)
def test_a_template_that_lacks_something_is_refused(settings, code, words):
    assert_found(problems_of(template, settings), code, *words)


def test_a_template_says_which_variant_of_an_alias_it_takes():
    planned = template({"architecture": "amd64", "ownBootstrap": True, "userData": NODE_CONFIG}, emit="alias")
    assert_found(planned.notices, "standard-variant", planned.image.id, "x86_64-standard")


def test_an_aws_setting_that_look_ups_cannot_follow_is_refused():
    problems = problems_of(read_stack_access, {"aws:sharedConfigFiles": '["team.ini"]'})
    assert_found(problems, "aws-setting-not-followed", "aws:sharedConfigFiles", "Set AWS_CONFIG_FILE")


def test_a_misspelt_type_gets_the_nearest_one():
    problems = problems_of(entry, "resources", "nodeclass:index:NodeClas")
    assert_found(problems, "no-such-type", "nodeclass:index:NodeClas ", "Did you mean 'nodeclass:index:NodeClass'?")


def test_the_terraform_provider_refuses_a_command_of_another_release(monkeypatch):
    monkeypatch.setenv(describing.VARIABLE, "1")
    assert_found(
        problems_of(describing.is_description_wanted), "plugin-version", "terraform-provider-nodeclass install"
    )
