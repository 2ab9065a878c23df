from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

from nodeclass_provider.findings import NodeClassError
from nodeclass_provider.manifest.render import render_yaml
from tests.support.project import selecting

FROZEN = Path(__file__).with_name("frozen-manifest.yaml")
PUBLIC_KEY = "ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIPutHVa6HnQCxxw69vNNZ+Pn9sb6K9DA3pDGE7QsPVH0"


def test_the_bytes_of_a_manifest_are_frozen(plan, sandbox):
    """A change to the spec here replaces users' nodes. Neither the day nor the order of keys may show in it."""
    sandbox.add_key_pair("frozen", PUBLIC_KEY)
    spec = {"tags": {"team": "platform", "cost": "012"}, "kubelet": {"maxPods": 110.0}, "userData": "#!/bin/sh\nid\n"}
    raw = selecting("al2023@v20260714", spec=spec, keyName="frozen", identityLabels=True)
    backwards = {**raw, "spec": dict(reversed(raw["spec"].items()))}
    assert render_yaml(plan(raw).manifest) == FROZEN.read_text()
    assert render_yaml(plan(backwards, now=datetime.now(UTC) + timedelta(days=1)).manifest) == FROZEN.read_text()


@pytest.mark.parametrize(("alias", "kubernetes"), [("al2023@latest", "1.33"), ("al2@latest", "1.32")])
def test_a_key_pair_becomes_user_data_a_tag_and_an_annotation(plan, sandbox, alias, kubernetes):
    sandbox.add_key_pair("team", PUBLIC_KEY)
    raw = selecting(alias, keyName="team", spec={"userData": "#!/bin/bash\necho mine\n"})
    manifest = plan(raw, kubernetes=kubernetes).manifest
    assert "keyName" not in manifest["spec"]
    assert PUBLIC_KEY in manifest["spec"]["userData"]
    assert "echo mine" in manifest["spec"]["userData"]
    assert manifest["spec"]["tags"] == {"KeyName": "team"}
    assert manifest["metadata"]["annotations"]["pulumi-nodeclass/key-name"] == "team"


def test_a_key_on_bottlerocket_is_said_to_turn_the_admin_container_on(plan):
    assert any("admin container" in n.message for n in plan(selecting("bottlerocket@latest", keyName="ops")).notices)


def test_without_key_or_labels_user_data_is_untouched(plan):
    text = "#!/bin/bash\r\n\techo 'é'  \n\n"
    assert plan(selecting("al2023@latest", spec={"userData": text})).manifest["spec"]["userData"] == text
    assert "userData" not in plan(selecting("al2023@latest")).manifest["spec"]


@pytest.mark.parametrize(
    ("raw", "said"),
    [
        (selecting("al2023@latest", keyName="op*"), "keyName: there is no key pair 'op*' in us-west-2"),
        (selecting("al2023@latest", keyName="ops", spec={"tags": {"KeyName": "x"}}), "but keyName is 'ops'"),
        (selecting("al2023@latest", identityLabels={"amiId": "kubernetes.io/ami"}), "identityLabels"),
        (selecting("al2023@latest", family="Custom", keyName="ops"), "userDataFormat"),
        (selecting("al2023@latest", spec={"metadataOptions": {"httpEndpoint": "disabled"}}), "httpEndpoint"),
        (selecting("bottlerocket@latest", spec={"userData": "[settings]\nnot toml"}), "line 2"),
    ],
)
def test_what_would_fail_at_launch_fails_now(plan, raw, said):
    with pytest.raises(NodeClassError) as raised:
        plan(raw)
    assert said in str(raised.value)


def test_labels_are_refused_on_a_bottlerocket_release_too_old_for_them(plan, sandbox):
    sandbox.publish_release("bottlerocket", "v1.33.0", age_days=400, recommend=False)
    with pytest.raises(NodeClassError, match="identityLabels"):
        plan(selecting("bottlerocket@v1.33.0", identityLabels=True))


def test_emit_alias_writes_the_dated_alias_and_shows_every_variant(plan, sandbox):
    manifest = plan(selecting("al2023@latest", emit="alias")).manifest
    assert manifest["spec"]["amiSelectorTerms"] == [{"alias": f"al2023@{sandbox.releases('al2023')[-1]}"}]
    shown = [
        key.removeprefix("pulumi-nodeclass/image-") for key in manifest["metadata"]["annotations"] if "image" in key
    ]
    assert shown == ["amd64", "amd64-neuron", "amd64-nvidia", "arm64", "arm64-nvidia"]


@settings(derandomize=True, max_examples=300, deadline=None)
@given(st.dictionaries(st.text(), st.text() | st.text("a: #-\n\t\r'\"|>0.e \x85\u2028\ufeff")))
def test_any_text_survives_yaml(texts):
    assert yaml.safe_load(render_yaml({"texts": texts})) == {"texts": texts}
