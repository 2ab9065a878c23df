"""Our manifests before a real kube-apiserver with Karpenter's own CRDs, and Karpenter's own examples."""

import json
import ssl
import urllib.request

import pytest
import yaml

from nodeclass_provider.manifest.render import render_yaml
from tests.support.apiserver import Rejected
from tests.support.project import selecting

pytestmark = pytest.mark.xdist_group("apiserver")

CLASSES = [
    selecting("al2023@latest", keyName="ops", identityLabels=True, spec={"userData": "#!/bin/sh\necho é\n"}),
    selecting("al2023@v20260714", variant="nvidia", spec={"kubelet": {"maxPods": 110.0}}),
    selecting("al2023@latest", variant="neuron"),
    selecting("al2023@latest", emit="alias"),
    selecting("al2@latest", keyName="ops", identityLabels=True),
    selecting("bottlerocket@latest", variant="fips", keyName="ops", identityLabels=True),
    selecting("bottlerocket@latest", emit="alias", family="Custom", spec={"userData": "[settings]\n"}),
    selecting("windows2022@latest", keyName="ops", identityLabels=True),
    selecting({"name": "worker-*"}, family="Custom", metadata={"labels": {"a": "b"}, "annotations": {"c": "d"}}),
    selecting({"ssmParameter": "arn:aws:ssm:us-west-2:111122223333:parameter/golden/eks/amd64:prod"}, family="AL2023"),
]


def test_every_crd_version_accepts_our_manifests_and_requirements(apiserver, karpenter_data, plan):
    plans = [plan(raw, kubernetes="1.32" if "al2@" in str(raw) else "1.33") for raw in CLASSES]
    versions = sorted((karpenter_data / "crds").iterdir())
    assert versions
    for version in versions:
        apiserver.install_crds(version)
        for planned in plans:
            manifest = yaml.safe_load(render_yaml(planned.manifest))
            accepted = apiserver.dry_run(manifest)["spec"]
            assert {key: accepted[key] for key in manifest["spec"]} == manifest["spec"]

            reference = {"group": "karpenter.k8s.aws", "kind": "EC2NodeClass", "name": "general"}
            template = {"spec": {"nodeClassRef": reference, "requirements": planned.selection.requirements}}
            pool = {"apiVersion": "karpenter.sh/v1", "kind": "NodePool", "metadata": {"name": "general"}}
            apiserver.dry_run(pool | {"spec": {"template": template}})

        with pytest.raises(Rejected, match=r"unknown field .spec\.keyName"):
            apiserver.dry_run(manifest | {"spec": manifest["spec"] | {"keyName": "ops"}})


def test_the_servers_own_yaml_parser_reads_back_what_we_wrote(apiserver, karpenter_data, plan):
    """Go takes more plain words for numbers and booleans than Python does."""
    words = [
        "y",
        "n",
        "on",
        "off",
        "1e3",
        "0o17",
        "0x1F",
        "012345678901",
        "1_000",
        "1.30",
        ".5",
        "-1",
        "2026-01-02",
        "1:20",
        "null",
        "~",
        "=",
        "<<",
        "*a",
        "&a",
        "!a",
    ]
    texts = [*words, " lead", "trail ", "a: b", "a #b", "a\n", "\n a", "a\r\nb", "a\u2028b", "a\x85b", "\t$(é) 😀"]
    raw = selecting("al2023@latest", spec={"tags": {text: text for text in texts}})
    apiserver.install_crds(next((karpenter_data / "crds").iterdir()))

    (user, *_) = yaml.safe_load(apiserver.kubeconfig.read_text())["users"]
    request = urllib.request.Request(
        f"{apiserver.url}/apis/karpenter.k8s.aws/v1/ec2nodeclasses?dryRun=All&fieldValidation=Strict",
        render_yaml(plan(raw).manifest).encode(),
        {"Authorization": f"Bearer {user['user']['token']}", "Content-Type": "application/yaml"},
    )
    with urllib.request.urlopen(request, context=ssl._create_unverified_context(), timeout=30) as reply:
        assert json.load(reply)["spec"]["tags"] == raw["spec"]["tags"]


def test_karpenters_examples_differ_only_in_images_and_our_annotations(
    apiserver, karpenter_data, plan, sandbox, tmp_path
):
    sandbox.add_image("custom-x86", image_id="ami-123")
    sandbox.add_image("custom-arm", image_id="ami-456", architecture="arm64")
    apiserver.install_crds(
        max((karpenter_data / "crds").iterdir(), key=lambda p: list(map(int, p.name[1:].split("."))))
    )
    examples = sorted((karpenter_data / "examples").glob("*.yaml"))
    assert examples
    for example in examples:
        text = example.read_text().replace("${CLUSTER_NAME}", "staging")
        (copy := tmp_path / example.name).write_text(text)
        (theirs,) = [item for item in yaml.safe_load_all(text) if item and item["kind"] == "EC2NodeClass"]
        kubernetes = "1.35" if "windows2025" in text else "1.32"

        planned = plan({"fromFile": str(copy)}, name=theirs["metadata"]["name"], defaults={}, kubernetes=kubernetes)
        ours = yaml.safe_load(render_yaml(planned.manifest))
        apiserver.dry_run(ours)
        assert all(term.keys() == {"id"} for term in ours["spec"]["amiSelectorTerms"]), example.name
        assert theirs["spec"].get("amiFamily") in (None, ours["spec"]["amiFamily"]), example.name
        for manifest in (ours, theirs):
            del manifest["spec"]["amiSelectorTerms"]
            manifest["spec"].pop("amiFamily", None)
        annotations = ours["metadata"]["annotations"]
        ours["metadata"]["annotations"] = {
            k: v for k, v in annotations.items() if not k.startswith("pulumi-nodeclass/")
        }
        assert ours == theirs, example.name
