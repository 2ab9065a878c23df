"""Following the advice in an error about a class gives the images that the user was after."""

import re
from dataclasses import dataclass, field

import pytest
import yaml

from nodeclass_provider.findings import NodeClassError
from nodeclass_provider.stored.images import Volume
from tests.support.catalogue import BUILDER, MemoryCatalogue, id_of, image
from tests.support.environment import Clock, MemoryEnvironment, run
from tests.support.project import NETWORK, selecting
from tests.userdata.samples import NODE_CONFIG, NODE_CONFIG_TYPE, PUBLIC_KEY, SCRIPT, SHELL_TYPE, in_base64, multipart

OLD, WITHDRAWN, NEW, PARTIAL = "v20260101", "v20260128", "v20261120", "v20261130"
CLOUD_CONFIG = "#cloud-config\npackages: [jq]\n"
ADMIN = "[settings.host-containers.admin]\n"


@pytest.fixture(scope="module")
def aws():
    aws = MemoryCatalogue(
        image("plain-1"),
        image("retired-1", deprecated_in=-1),
        image("fresh-1", 1),
        image("theirs-1", owner=BUILDER),
        image("big-1", volumes=(Volume("/dev/xvda", 50),), root_device="/dev/xvda"),
        image("worker-1"),
        image("worker-gpu-1"),
        image("lone-x86_64-1"),
        image("lone-arm64-1", arch="arm64", deprecated_in=-1),
        image("split-x86_64-2", 5),
        image("split-arm64-2", 1, arch="arm64"),
        image("split-arm64-1", 9, arch="arm64"),
        image("original-1"),
        image("copy-1", source_id=id_of("original-1"), copied=True),
        image("amzn2-ami-ecs-hvm-2.0.20261101-x86_64-ebs"),
        image("golden-eks-1.33-1"),
        image("golden-eks-1.35-1", 5),
        image("ubuntu-eks/k8s_1.33/images/hvm-ssd/ubuntu-jammy-22.04-amd64-server-20261101"),
    )
    for release, age in ((OLD, 90), (WITHDRAWN, 80), (NEW, 10)):
        aws.publish("al2023", release, age)
    aws.publish("al2023", PARTIAL, 1, without=[("standard", "arm64")], recommend=False)
    aws.publish("bottlerocket", "v1.30.0", 90)
    aws.publish("bottlerocket", "v1.52.0", 9)
    aws.publish("windows2022", "2026.11.10", 9)
    aws.keys["ops"] = PUBLIC_KEY
    aws.put("/golden/us-west-2", id_of("plain-1"))
    return aws


def named(name, family="AL2023", **settings):
    return selecting({"name": name}, family=family, **settings)


def by_id(name, **settings):
    return selecting({"id": id_of(name)}, family="AL2023", **settings)


def with_text(alias, text, **settings):
    return selecting(f"{alias}@latest", spec={"userData": text}, **settings)


def disk(device, size):
    return {"blockDeviceMappings": [{"deviceName": device, "ebs": {"volumeSize": size}}]}


def terms(**term):
    return {"spec": {"amiSelectorTerms": [term]}}


def user_data(text):
    return {"spec": {"userData": text}}


@dataclass
class Case:
    code: str
    settings: dict
    advice: str
    """A pattern for the advice. If it has a group, that is a line of settings, which is applied as it is printed."""
    image: str
    """Part of the name of each image that the class then gets."""
    edit: dict = field(default_factory=dict)
    """What a reader does on advice that is only words."""
    defaults: dict = field(default_factory=dict)


WAIVE, ARCHITECTURES = r"set (waive: \[.*?\])", r"set (architectures: \[.*?\])"
DEPRECATED = {"name": "retired-*", "includeDeprecated": False}
BOTH_PARTS = multipart((SHELL_TYPE, SCRIPT), (NODE_CONFIG_TYPE, NODE_CONFIG))
SELECTORS = [
    Case("no-match", named("retired-*"), r"set (includeDeprecated: true)\.", "retired-1"),
    Case(
        "no-match",
        selecting(DEPRECATED, family="AL2023"),
        "set includeDeprecated: true in the term",
        "retired-1",
        terms(name="retired-*", includeDeprecated=True),
    ),
    Case("deprecated", by_id("retired-1", includeDeprecated=False), r"set (includeDeprecated: true)\.", "retired-1"),
    Case("no-match", named("theirs-*"), "Set owner", "theirs-1", terms(name="theirs-*", owner=BUILDER)),
    Case("too-young", by_id("fresh-1", minimumAge="7d"), "lower minimumAge", "fresh-1", {"minimumAge": "1h"}),
    Case("excluded", by_id("plain-1", exclude=["plain-1"]), "take it out of exclude", "plain-1", {"exclude": []}),
    Case("excluded", by_id("copy-1", exclude=["original-1"], waive=["family"]), WAIVE, "copy-1"),
    Case("excluded", by_id("plain-1", exclude=[OLD]), WAIVE, "plain-1", defaults={"exclude": ["plain-1"]}),
    Case("architecture-missing", named("lone-*"), ARCHITECTURES, "lone-x86_64-1"),
    Case("not-published", selecting(f"al2023@{PARTIAL}"), ARCHITECTURES, PARTIAL),
    Case("mixed-builds", named("split-*", minimumAge="3d"), WAIVE, "split-"),
    Case("mixed-variants", named("worker-*"), "Set variant", "worker-gpu-1", {"variant": "nvidia"}),
    Case("wrong-variant", by_id("worker-gpu-1", variant="standard"), "Change variant", "gpu", {"variant": "nvidia"}),
    Case("no-match", named("amzn2-ami-ecs-*", "AL2", waive=["al2-end-of-life"]), WAIVE, "ecs"),
    Case("no-match", named("amazon-eks-node-al2023-*-standard-1.33-v202601?8"), WAIVE, WITHDRAWN),
    Case("excluded", selecting("al2023@latest", exclude=[OLD, NEW]), WAIVE, WITHDRAWN),
    Case(
        "parameter-region",
        selecting({"ssmParameter": "arn:aws:ssm:eu-west-1:123456789012:parameter/golden/eu-west-1"}, family="AL2023"),
        r"\{region\} stands for",
        "plain-1",
        terms(ssmParameter="/golden/{region}"),
    ),
    Case("invalid-value", selecting("al2023"), "Write al2023@latest", NEW, terms(alias="al2023@latest")),
    Case(
        "invalid-value",
        selecting("bottlerocket-fips@latest"),
        "`(variant: fips)`",
        "-fips-",
        terms(alias="bottlerocket@latest"),
    ),
]
CHECKS = [
    Case(
        "family",
        named("bottlerocket-aws-k8s-1.33-x86_64-*"),
        "Correct amiFamily",
        "v1.52.0",
        {"spec": {"amiFamily": "Bottlerocket"}},
    ),
    Case(
        "kubernetes-skew",
        named("golden-eks-*"),
        r"Put \{kubernetesVersion\} into the name",
        "golden-eks-1.33-1",
        terms(name="golden-eks-{kubernetesVersion}-*"),
    ),
    Case("kubernetes-skew", named("golden-eks-1.35-*"), WAIVE, "golden-eks-1.35-1"),
    Case("not-published", selecting("al2@latest"), "Move to al2023", NEW, terms(alias="al2023@latest")),
    Case("volume-size", named("big-*"), "Give /dev/xvda a size of 50Gi", "big-1", {"spec": disk("/dev/xvda", "50Gi")}),
    Case(
        "unused-volume",
        named("big-*", spec={"blockDeviceMappings": [{"deviceName": "/dev/sda1", "ebs": {"volumeSize": "90Gi"}}]}),
        "Give the space to /dev/xvda",
        "big-1",
        {"spec": disk("/dev/xvda", "90Gi")},
    ),
    Case("withdrawn-release", selecting(f"al2023@{WITHDRAWN}"), "Move to another", NEW, terms(alias=f"al2023@{NEW}")),
    Case("key-pair-missing", selecting("al2023@latest", keyName="opz"), "Check the name", NEW, {"keyName": "ops"}),
]
USER_DATA = [
    Case("user-data-os", named("ubuntu-eks/*", "AL2", keyName="ops"), r"Set (userDataFormat: \w+)", "ubuntu"),
    Case(
        "user-data-format",
        named("plain-*", "Custom", keyName="ops", spec={"userData": SCRIPT}),
        r"boots like: .*al2023",
        "plain-1",
        {"userDataFormat": "al2023"},
    ),
    Case(
        "user-data-format",
        selecting("al2023@latest", userDataFormat="ubuntu"),
        "Remove it",
        NEW,
        {"userDataFormat": None},
    ),
    Case(
        "bottlerocket-too-old",
        selecting("bottlerocket@v1.30.0", identityLabels=True),
        "remove identityLabels",
        "v1.30.0",
        {"identityLabels": None},
    ),
    Case(
        "admin-container-off",
        with_text("bottlerocket", f"{ADMIN}enabled = false\n", keyName="ops"),
        "Remove either keyName or `enabled = false`",
        "v1.52.0",
        user_data(ADMIN),
    ),
    Case(
        "bottlerocket-settings",
        with_text("bottlerocket", '[settings.kubernetes]\nlog-level = "2"\n'),
        "Write it as a whole number",
        "v1.52.0",
        user_data("[settings.kubernetes]\nlog-level = 2\n"),
    ),
    Case(
        "bottlerocket-settings",
        with_text("bottlerocket", 'motd = "hi"\n'),
        r"Put it under \[settings\]",
        "v1.52.0",
        user_data('[settings]\nmotd = "hi"\n'),
    ),
    Case(
        "taken-for-node-config",
        with_text("al2023", CLOUD_CONFIG),
        "a part of a multipart MIME document",
        NEW,
        user_data(multipart(("Content-Type: text/cloud-config", CLOUD_CONFIG))),
    ),
    Case(
        "user-data-family",
        with_text("al2023", f"{SCRIPT}/etc/eks/bootstrap.sh prod\n"),
        "Remove it",
        NEW,
        user_data(SCRIPT),
    ),
    Case(
        "user-data-family",
        with_text("al2023", multipart(in_base64(SCRIPT))),
        "Write it as plain text",
        NEW,
        user_data(multipart((SHELL_TYPE, SCRIPT))),
    ),
    Case(
        "user-data-family",
        with_text("al2023", multipart(("Content-Type: text/plain", NODE_CONFIG))),
        f"Give it {NODE_CONFIG_TYPE}",
        NEW,
        user_data(multipart((NODE_CONFIG_TYPE, NODE_CONFIG))),
    ),
    Case(
        "user-data-family",
        with_text("al2023", multipart((SHELL_TYPE, "echo hello"))),
        "Make #!/bin/bash its very first",
        NEW,
        user_data(multipart((SHELL_TYPE, SCRIPT))),
    ),
    Case(
        "malformed-mime",
        with_text("al2023", f"\n{BOTH_PARTS}"),
        "Start the text with MIME-Version",
        NEW,
        user_data(BOTH_PARTS),
    ),
    Case(
        "malformed-mime",
        with_text("al2023", BOTH_PARTS.removesuffix("--B--\n")),
        "End the text with a line of two hyphens",
        NEW,
        user_data(BOTH_PARTS),
    ),
    Case(
        "powershell-tags",
        with_text("windows2022", "<powershell>\ndir\n</powershell>\n"),
        "the PowerShell commands alone",
        "2026.11.10",
        user_data("dir\n"),
    ),
    Case(
        "invalid-label-key",
        selecting("al2023@latest", identityLabels={"amiId": "kubernetes.io/ami"}),
        "set (identityLabels: true)",
        NEW,
    ),
    Case(
        "metadata-endpoint-off",
        selecting("al2023@latest", spec={"metadataOptions": {"httpEndpoint": "disabled"}}),
        "set httpPutResponseHopLimit: 1 and httpTokens: required",
        NEW,
        {
            "spec": {
                "metadataOptions": {"httpEndpoint": "enabled", "httpPutResponseHopLimit": 1, "httpTokens": "required"}
            }
        },
    ),
]


def evaluate(aws, settings, defaults):
    """Returns the class's errors and warnings, and the names of its images."""
    stack = MemoryEnvironment("prod", aws, Clock(), {"general": settings}, defaults={"spec": NETWORK, **defaults})
    try:
        found = run(stack.declared()).classes["general"]
    except NodeClassError as error:
        return error.problems, []
    findings = [*found.problems, *(notice for notice in found.notices if notice.severity == "warning")]
    return findings, [image.name for image in found.planned.images.images.values()] if found.planned else []


@pytest.mark.parametrize("case", [*SELECTORS, *CHECKS, *USER_DATA], ids=lambda case: case.code)
def test_the_advice_gives_the_images_that_were_wanted(aws, case):
    findings, _ = evaluate(aws, case.settings, case.defaults)
    text = "\n".join(str(finding) for finding in findings if finding.code == case.code)
    advice = re.search(case.advice, text)
    assert advice, list(map(str, findings))

    edit = case.edit | (yaml.safe_load(advice[1]) if advice.groups() else {})
    edited = case.settings | edit | {"spec": case.settings["spec"] | edit.get("spec", {})}
    left, names = evaluate(aws, edited, case.defaults)
    assert [str(finding) for finding in left if finding.is_error or finding in findings] == []
    assert names
    assert all(case.image in name for name in names), names
