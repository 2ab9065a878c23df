"""What pulumi-kubernetes is sent. Its plugin cannot be installed, so these run under Pulumi's mocks."""

import yaml

from nodeclass_sandbox import PROD_ACCOUNT
from tests.support.mocked import SELECTION, UNKNOWN
from tests.support.project import selecting, stack_config

OBJECT = "kubernetes:karpenter.k8s.aws/v1:EC2NodeClass"
FILE = "pulumi-python:dynamic/nodeclass:ManifestFile"
WITH_OPTIONS = """
import pulumi_kubernetes as k8s
cluster = k8s.Provider("cluster", kubeconfig="none")
karpenter = k8s.apiextensions.CustomResource("karpenter", api_version="a/v1", kind="Chart")
from_config(pulumi.ResourceOptions(
    provider=cluster, depends_on=[karpenter], protect=True, retain_on_delete=True, import_="general",
))
"""


def test_the_object_has_a_fixed_name_and_the_users_options(mocked, sandbox):
    general = selecting("al2023@latest", metadata={"labels": {"a": "b"}})
    config = stack_config("dev", {"general": general}, applyToCluster=True)
    result = mocked(WITH_OPTIONS, config)
    applied = result.one(OBJECT)

    assert applied.inputs == yaml.safe_load(result.one(FILE).inputs["content"])
    assert applied.provider.startswith(result.one("pulumi:providers:kubernetes").urn)
    assert result.one("kubernetes:a/v1:Chart").urn in applied.dependencies
    assert (applied.protect, applied.retain_on_delete, applied.import_id) == (True, True, "general")
    assert not result.one("nodeclass:index:NodeClass").import_id
    assert {applied.urn, result.one(FILE).urn} <= set(result.one(SELECTION).dependencies)

    sandbox.publish_release("al2023")
    moved = mocked(WITH_OPTIONS, config).one(OBJECT)
    assert (moved.urn, moved.inputs["metadata"]["name"]) == (applied.urn, "general")
    assert moved.inputs["spec"]["amiSelectorTerms"] != applied.inputs["spec"]["amiSelectorTerms"]


def test_the_name_is_known_in_a_preview_even_when_the_spec_is_not(mocked, sandbox):
    result = mocked("NodeClass('general', spec=unknown, apply_to_cluster=True)", stack_config("dev"), preview=True)
    applied = result.one(OBJECT).inputs
    assert (applied["metadata"]["name"], applied["spec"]) == ("general", UNKNOWN)
    assert sandbox.calls == []


def test_an_explicit_aws_provider_needs_its_settings_repeated(mocked, sandbox):
    program = """
team = pulumi.ComponentResource("my:index:Team", "team", opts=pulumi.ResourceOptions(providers=[aws.Provider("eu")]))
AmiSelection("a", ami_selector_terms=[{"alias": "al2023@latest"}], opts=pulumi.ResourceOptions(parent=team), %s)
"""
    assert "has an explicit aws.Provider" in mocked(program % "region='eu-west-1'", stack_config("dev")).error
    assert sandbox.calls == []

    settings = f"region='eu-west-1', assume_role='arn:aws:iam::{PROD_ACCOUNT}:role/deploy'"
    context = mocked(program % settings, stack_config("dev")).one(SELECTION).inputs["context"]
    assert (context["account"], context["region"]) == (PROD_ACCOUNT, "eu-west-1")
    asked = {(call.account, call.region) for call in sandbox.calls if call.service != "sts"}
    assert asked == {(PROD_ACCOUNT, "eu-west-1")}
