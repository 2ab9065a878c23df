"""Our checks of a spec, against Karpenter's own examples and a real API server with its CRDs."""

import pytest
import yaml

from nodeclass_provider.adapters.files.local import LocalFiles
from nodeclass_provider.findings import NodeClassError
from nodeclass_provider.settings.layers import load_class
from tests.settings.test_spec_checks import WAIVABLE, load
from tests.support.apiserver import Rejected

TRUE_ALARMS = {
    # An AL2023 class that edits a kubelet file of AL2's.
    "al2-kubelet-log-query.yaml": {"user-data-family"},
    # These lack the taint that Karpenter's own docs demand of Custom user data.
    "custom-family.yaml": {"user-data-family"},
    "custom-family-with-alias.yaml": {"user-data-family"},
}


def test_karpenters_examples_raise_no_false_alarm(karpenter_data, plan, sandbox, tmp_path):
    sandbox.add_image("custom-x86", image_id="ami-123")
    sandbox.add_image("custom-arm", image_id="ami-456", architecture="arm64")
    examples = sorted((karpenter_data / "examples").glob("*.yaml"))
    assert examples
    alarms = {}
    for example in examples:
        text = example.read_text()
        (name,) = [d["metadata"]["name"] for d in yaml.safe_load_all(text) if d and d["kind"] == "EC2NodeClass"]
        with pytest.raises(NodeClassError) as raised:
            load_class(name, {"fromFile": str(example)}, {}, LocalFiles())
        assert set(raised.value.codes) == {"placeholder"}, example.name

        (filled := tmp_path / example.name).write_text(text.replace("${CLUSTER_NAME}", "staging"))
        raw, kubernetes = {"fromFile": str(filled)}, "1.35" if "windows2025" in text else "1.32"
        planned = plan(raw, name=name, defaults={}, kubernetes=kubernetes)
        notices = (*load_class(name, raw, {}, LocalFiles()).notices, *planned.notices)
        codes = {notice.code for notice in notices if notice.severity == "warning"}
        # True of the images, whatever the file says.
        if codes := codes - {"al2-end-of-life", "windows-expiry", "deprecated"}:
            alarms[example.name] = codes
    assert alarms == TRUE_ALARMS


@pytest.mark.xdist_group("apiserver")
def test_every_crd_version_rejects_what_we_call_incomplete(apiserver, karpenter_data):
    def manifest(spec):
        images = {"amiSelectorTerms": [{"alias": "al2023@latest"}]}
        ours = load(spec, waive="incomplete-spec").settings.spec.passed_through() | images
        return {"apiVersion": "karpenter.k8s.aws/v1", "kind": "EC2NodeClass", "metadata": {"name": "a"}, "spec": ours}

    for version in sorted((karpenter_data / "crds").iterdir()):
        apiserver.install_crds(version)
        apiserver.dry_run(manifest({}))
        for spec in (spec for spec, code, _ in WAIVABLE if code == "incomplete-spec"):
            with pytest.raises(Rejected):
                apiserver.dry_run(manifest(spec))
