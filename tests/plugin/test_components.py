"""Arguments as they come over the wire, under Pulumi's mocks: pulumi-aws has no plugin that we can install."""

import pytest
from pulumi.runtime import rpc

from nodeclass_provider.adapters.files.manifests import Manifest, write
from nodeclass_provider.manifest.header import HEADER
from nodeclass_provider.stored.state_format import plain_selection
from tests.support.mocked import TEMPLATE, UNKNOWN
from tests.support.project import stack_config

_PRELUDE = """
from pulumi_nodeclass._run import PLUGIN, Plugin
from pulumi_nodeclass._plugin import wire
from pulumi_nodeclass._plugin.components import Components
from nodeclass_provider.findings import NodeClassError

PLUGIN.set(Plugin(None))
components = Components()

def build(kind, name, arguments, **options):
    given, opts = wire.read(wire.written(arguments)), pulumi.ResourceOptions(**options)
    try:
        return components.build(f"nodeclass:index:{kind}", name, given, opts)[1]
    except NodeClassError as error:
        pulumi.log.error(str(error))
"""
TERMS = {"amiSelectorTerms": [{"alias": "al2023@latest"}]}
FILE = "nodeclass:index:ManifestFile"


def secret(value):
    return rpc.wrap_rpc_secret(value)


@pytest.fixture
def run(mocked):
    def run(source, classes=None, preview=False, **settings):
        return mocked(
            _PRELUDE + source, stack_config("dev", classes, clusterName="staging", **settings), preview=preview
        )

    return run


def test_a_template_takes_a_classs_images_and_the_arguments_of_pulumi_aws_in_camel_case(run, sandbox):
    further = {
        "instanceType": "m7g.large",
        "blockDeviceMappings": [{"deviceName": "/dev/xvda", "ebs": {"volumeSize": 40}}],
        "metadataOptions": {"httpProtocolIpv6": "enabled"},
        "tagSpecifications": [{"resourceType": "network-interface", "tags": {"costCentre": "7"}}],
    }
    arguments = {"architecture": "arm64", "keyName": "ops", "templateArgs": further, "importId": "lt-1"}
    result = run(
        f"images = build('NodeClasses', 'all', {{}})['classes']['general']['images']\n"
        f"images.apply(lambda urn: build('NodeLaunchTemplate', 'system', {{'images': urn, **{arguments}}}))",
        {"general": {"spec": TERMS}},
    )
    sent = result.template()
    assert sent["imageId"] == sandbox.release_image("al2023", sandbox.releases("al2023")[-1], architecture="arm64")
    assert {key: sent[key] for key in ("instanceType", "blockDeviceMappings")}.items() <= further.items()
    assert sent["metadataOptions"].items() > {"httpTokens": "required", "httpProtocolIpv6": "enabled"}.items()
    assert further["tagSpecifications"][0] in sent["tagSpecifications"]
    assert result.one(TEMPLATE).import_id == "lt-1"


def test_a_templates_disks_are_checked(run):
    disks = {"blockDeviceMappings": [{"deviceName": "/dev/xvda", "ebs": {"volumeSize": 1}}]}
    arguments = {**TERMS, "architecture": "amd64", "templateArgs": disks}
    assert "[volume-size]" in run(f"build('NodeLaunchTemplate', 'system', {arguments})").error


def test_a_secret_or_unknown_leaf_hides_no_image(run):
    spec = {**TERMS, "role": rpc.UNKNOWN, "userData": secret("#!/bin/sh")}
    result = run(f"build('NodeClass', 'a', {{'spec': {spec}}})", preview=True, allowPlaintextSecrets=True)
    assert plain_selection(result.one("nodeclass:index:AmiSelection").inputs)["images"].keys() == {"amd64", "arm64"}
    assert result.one(FILE).inputs["content"] == {"secret": UNKNOWN}
    assert "[plaintext-secret]" in run(f"build('NodeClass', 'a', {{'spec': {spec}}})", preview=True).error


def test_bad_arguments_are_named(run):
    asset = {rpc._special_sig_key: rpc._special_asset_sig, "path": "general.sh"}
    mistakes = {
        "minimum_age: is not an argument [unknown-key]\n  Did you mean 'minimumAge'?": (
            "NodeClass",
            {"minimum_age": "7d"},
        ),
        "parameterName: is missing": ("SsmAlias", {}),
        "applyToCluster: decides which resources there are": ("NodeClass", {"applyToCluster": rpc.UNKNOWN}),
        "applyToCluster: is 'false'": ("NodeClass", {"applyToCluster": "false"}),
        "classes.a.keyname: is not an argument": ("NodeClasses", {"classes": {"a": {"keyname": "ops"}}}),
        "classes.b: is 7": ("NodeClasses", {"classes": {"b": 7}}),
        "classes.general: is in nodeclass:classes too": ("NodeClasses", {"classes": {"general": {}}}),
        "images: is not that of a class": ("NodeLaunchTemplate", {"images": "general"}),
        "Did you mean 'nodeclass:index:NodeClass'?": ("Nodeclass", {}),
        "last: spec.userData: ": ("NodeClass", {"spec": {**TERMS, "userData": asset}}),
    }
    source = "".join(f"build({kind!r}, 'last', {arguments})\n" for kind, arguments in mistakes.values())
    result = run(source, {"general": {"spec": TERMS}})
    said = "\n".join([*result.log, result.error])
    assert [mistake for mistake in mistakes if mistake not in said] == [], said
    assert not [each for each in result.resources if each.type == FILE]


def test_the_pin_and_the_file_of_a_class_in_config_that_has_yet_to_arrive_are_no_strays(run, tmp_path):
    for name in ("late", "gone"):
        write(Manifest(tmp_path / f"manifests/dev/{name}.yaml", f"{HEADER}kind: EC2NodeClass\n", "project/stack/0"))
    pins = {name: {"format": 1} for name in ("late", "gone")}
    log = run(f"build('AmiSelection', 'first', {TERMS})", {"late": {"spec": TERMS}}, pins=pins).log
    strays = [line for line in log if "[pin-unused]" in line or "[manifest-left-behind]" in line]
    assert [("gone" in line, "late." in line) for line in strays] == [(True, False)] * 2


def test_node_classes_takes_layers_under_and_over_config(run):
    arguments = {
        "defaults": {"spec": {"tags": {"a": "under", "b": "under"}}},
        "overrides": {"open": {"spec": {"role": rpc.UNKNOWN}}, "shut": {"spec": {"tags": {"b": secret("over")}}}},
    }
    classes = {name: {"spec": TERMS} for name in ("open", "shut")}
    result = run(f"build('NodeClasses', 'all', {arguments})", classes, preview=True, allowPlaintextSecrets=True)
    assert plain_selection(result.one("nodeclass:index:AmiSelection", "open").inputs)["images"].keys() == {
        "amd64",
        "arm64",
    }
    assert result.one(FILE, "open").inputs["content"] == UNKNOWN
    assert "a: under\n    b: over\n" in result.one(FILE, "shut").inputs["content"]["secret"]
