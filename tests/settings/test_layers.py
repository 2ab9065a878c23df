import codecs
import copy

import pytest
import yaml

from nodeclass_provider.adapters.files.local import LocalFiles
from nodeclass_provider.findings import NodeClassError
from nodeclass_provider.settings.layers import load_class, load_selection
from tests.support.project import NETWORK, selecting

CLASS = """\
apiVersion: karpenter.k8s.aws/v1
kind: EC2NodeClass
metadata:
  name: general
spec:
  amiSelectorTerms:
    - alias: al2023@latest
  instanceProfile: nodes
  subnetSelectorTerms: &ours [{tags: {team: "ünï"}}]
  securityGroupSelectorTerms: *ours
  userData: |
    #!/bin/bash
    echo hello
"""
POOL = "apiVersion: karpenter.sh/v1\nkind: NodePool\nmetadata: {name: general}\nspec: {}\n"


@pytest.fixture(autouse=True)
def _in_a_project(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def from_file(tmp_path):
    def load(content, name="general", defaults=None, **settings):
        (tmp_path / "class.yaml").write_bytes(content if isinstance(content, bytes) else content.encode())
        return load_class(name, {"fromFile": "class.yaml", **settings}, defaults or {}, LocalFiles())

    return load


def beta(**spec):
    document = yaml.safe_load(CLASS) | {"apiVersion": "karpenter.k8s.aws/v1beta1"}
    return yaml.safe_dump(document | {"spec": NETWORK | spec})


def test_maps_merge_lists_replace_and_null_drops():
    defaults = selecting(
        "al2@latest", spec=NETWORK | {"tags": {"a": "1", "b": "2"}}, keyName="ops", exclude=["ami-00000001"]
    )
    untouched = copy.deepcopy(defaults)
    own = selecting("al2023@latest", spec={"tags": {"b": None, "c": "3"}}, keyName=None, exclude=["ami-00000002"])
    settings = load_class("general", own, defaults, LocalFiles()).settings
    assert (settings.spec.tags, settings.key_name, settings.exclude) == (
        {"a": "1", "c": "3"},
        None,
        ("ami-00000001", "ami-00000002"),
    )
    assert str(settings.spec.alias) == "al2023@latest"
    assert defaults == untouched


def test_the_file_lies_between_defaults_and_the_class(from_file):
    defaults = {"spec": NETWORK | {"context": "default", "userData": "#!/bin/sh"}}
    spec = from_file(CLASS, defaults=defaults, spec={"amiSelectorTerms": [{"alias": "al2@latest"}]}).settings.spec
    assert (spec.context, spec.user_data, spec.family) == ("default", "#!/bin/bash\necho hello\n", "AL2")
    assert (spec.instance_profile, spec.role) == ("nodes", None)


def test_user_data_comes_from_the_highest_layer_that_gives_any(tmp_path, from_file):
    (tmp_path / "boot.sh").write_bytes(codecs.BOM_UTF8 + b"#!/bin/sh\r\necho file\r\n")
    assert from_file(CLASS, userDataFile="boot.sh").settings.spec.user_data == "#!/bin/sh\necho file\n"
    assert "hello" in from_file(CLASS, defaults={"userDataFile": "boot.sh"}).settings.spec.user_data
    with pytest.raises(NodeClassError, match=r"userDataFile: is set, and so is spec\.userData"):
        from_file(CLASS, userDataFile="boot.sh", spec={"userData": "#!/bin/sh"})
    with pytest.raises(NodeClassError, match=r"userDataFile: gone\.sh does not exist"):
        from_file(CLASS, userDataFile="gone.sh")


def test_a_selection_takes_only_the_image_settings_from_defaults():
    defaults = {"keyName": "ops", "userDataFile": "not-read.sh", "minimumAge": "1d", "spec": NETWORK}
    assert load_selection("images", selecting("al2023@latest"), defaults, LocalFiles()).settings.minimum_age.days == 1


@pytest.mark.parametrize(
    "saved",
    [
        codecs.BOM_UTF8 + CLASS.encode(),
        CLASS.replace("\n", "\r\n"),
        CLASS.replace("\n", "\r\n").encode("utf-8-sig"),
        f"---\n# nothing\n---\n{POOL}---\n{CLASS}---\n",
        CLASS.replace("kind: EC2NodeClass", "kind:   EC2NodeClass  ").replace("al2023@latest", "AL2023@Latest"),
        f"{CLASS.replace('general', 'other').replace('nodes', 'wrong')}---\n{CLASS}",
        yaml.safe_dump({"apiVersion": "v1", "kind": "List", "items": [yaml.safe_load(CLASS)]}),
    ],
    ids=["bom", "crlf", "bom-and-crlf", "documents", "spaces-and-case", "two-classes", "list"],
)
def test_a_file_as_people_save_it_reads_as_a_clean_one(from_file, saved):
    dirty, clean = from_file(saved), from_file(CLASS)
    assert (dirty.settings, dirty.notices) == (clean.settings, clean.notices)


def test_kubectl_output_loses_its_bookkeeping(from_file):
    live = yaml.safe_load(CLASS) | {"status": {"amis": [{"id": "ami-1"}]}}
    live["metadata"] |= {
        "uid": "1",
        "resourceVersion": "2",
        "generation": 3,
        "creationTimestamp": "2026-01-02T03:04:05Z",
        "finalizers": ["karpenter.k8s.aws/termination"],
        "managedFields": [{"manager": "helm"}],
        "labels": {
            "team": "a",
            "app.kubernetes.io/instance": "nodes",
            "app.kubernetes.io/managed-by": "Helm",
            "helm.sh/chart": "nodes-1",
        },
        "annotations": {
            "note": "mine",
            "argocd.argoproj.io/tracking-id": "nodes:karpenter.k8s.aws/EC2NodeClass:/general",
            "argocd.argoproj.io/installation-id": "1",
            "karpenter.k8s.aws/ec2nodeclass-hash": "123",
            "karpenter.k8s.aws/ec2nodeclass-hash-version": "v4",
            "kubectl.kubernetes.io/last-applied-configuration": "{}",
            "meta.helm.sh/release-name": "nodes",
            "pulumi-nodeclass/release": "v20260101",
        },
    }
    metadata = from_file(yaml.safe_dump(live)).settings.metadata
    assert metadata.to_plain() == {"labels": {"team": "a"}, "annotations": {"note": "mine"}}
    wanted = {"labels": {"app.kubernetes.io/instance": "ours"}}
    assert from_file(yaml.safe_dump(live), metadata=wanted).settings.metadata.labels == {
        "team": "a",
        **wanted["labels"],
    }


def test_v1beta1_keeps_its_meaning_and_says_what_differs(from_file):
    loaded = from_file(f"{POOL}---\n{beta(amiFamily='Bottlerocket')}")
    assert str(loaded.settings.spec.alias) == "bottlerocket@latest"
    assert loaded.settings.spec.metadata_options.http_put_response_hop_limit == 2
    (notice,) = loaded.notices
    assert (notice.code, notice.severity) == ("v1beta1", "note")
    for said in ("converted to v1", "meant bottlerocket@latest", "hop limit"):
        assert said in notice.message


def test_kubelet_settings_are_not_left_behind_on_a_v1beta1_pool(from_file):
    def file(user):
        template = {"spec": {"nodeClassRef": {"name": user}, "kubelet": {"maxPods": 20}}}
        return (
            f"{POOL.replace('spec: {}', yaml.safe_dump({'spec': {'template': template}}))}---\n{beta(amiFamily='AL2')}"
        )

    with pytest.raises(NodeClassError, match=r'kubelet: {"maxPods": 20}') as raised:
        from_file(file("general"))
    assert raised.value.codes == ["kubelet-left-behind"]
    assert from_file(file("general"), spec={"kubelet": {"maxPods": 20}}).settings.spec.kubelet.max_pods == 20
    assert from_file(file("general"), waive="kubelet-left-behind").settings.spec.kubelet is None
    # With no pool of its own in the file, that cannot be told.
    assert [notice.code for notice in from_file(file("other")).notices] == ["kubelet-left-behind", "v1beta1"]


def test_v1beta1_terms_and_hop_limit_are_kept_when_given(from_file):
    text = beta(amiFamily="AL2", amiSelectorTerms=[{"id": "ami-1"}], metadataOptions={"httpPutResponseHopLimit": 1})
    spec = from_file(text).settings.spec
    assert (spec.alias, spec.metadata_options.http_put_response_hop_limit) == (None, 1)


def test_a_live_object_of_another_name_is_taken_over_or_copied_only_on_request(from_file):
    live = CLASS.replace("  name: general\n", "  name: general\n  uid: 3f2a\n")
    with pytest.raises(NodeClassError) as raised:
        from_file(live, name="renamed")
    assert raised.value.codes == ["other-object-name"]
    for meant in ("general", "renamed"):
        loaded = from_file(live, name="renamed", metadata={"name": meant})
        assert (loaded.settings.metadata.name, loaded.notices) == (meant, ())


def test_a_manifest_of_another_name_may_be_a_template(from_file):
    assert [notice.code for notice in from_file(CLASS, name="renamed").notices] == ["other-object-name"]
    assert not load_class("renamed", {}, {"fromFile": "class.yaml"}, LocalFiles()).notices


def test_a_placeholder_in_a_file_stops_the_run_but_in_user_data_it_is_the_shells(from_file):
    text = CLASS.replace("hello", "${NAME}").replace("nodes", "${ROLE}") + "  tags: {'owned-by/${TEAM}': a}\n"
    with pytest.raises(NodeClassError) as raised:
        from_file(text)
    found = [(problem.code, problem.field) for problem in raised.value.problems]
    assert found == [("placeholder", "spec.instanceProfile"), ("placeholder", "spec.tags.owned-by/${TEAM}")]
    overridden = from_file(text, spec={"role": "a", "tags": {"owned-by/${TEAM}": None, "b": "c"}})
    assert (overridden.settings.spec.user_data, overridden.notices) == ("#!/bin/bash\necho ${NAME}\n", ())


def test_a_tag_of_ones_own_that_looks_like_a_placeholder_is_only_warned_of(from_file):
    loaded = from_file(CLASS, spec={"tags": {"home": "${HOME}"}})
    assert (loaded.settings.spec.tags, [n.code for n in loaded.notices]) == ({"home": "${HOME}"}, ["placeholder"])


def test_what_was_read_is_handed_on(from_file, tmp_path):
    (tmp_path / "boot.sh").write_text("#!/bin/sh\n")
    live = yaml.safe_load(CLASS) | {"status": {"amis": [{"id": "ami-1"}]}}
    loaded = from_file(yaml.safe_dump(live), userDataFile=" boot.sh", spec={"tags": {"a": "b"}})
    assert (loaded.source, loaded.files) == (live, ("class.yaml", "boot.sh"))


@pytest.mark.parametrize(
    ("text", "key"),
    [
        (f"{CLASS}metadataOptions:\n  httpTokens: required\n", "metadataOptions"),
        (f"{CLASS}\xa0\xa0context: a\n", "\xa0\xa0context"),
        (f"{CLASS}\u3000tags: {{a: b}}\n", "\u3000tags"),
        (CLASS.replace("metadata:\n", "labels: {a: b}\nmetadata:\n"), "labels"),
        (CLASS.replace("metadata:\n", "metadata:\n  label: {a: b}\n"), "label"),
        (CLASS.replace("metadata:\n", "metadata:\n  tags: {a: b}\n"), "tags"),
        (f"{CLASS}status:\n  instanceProfile: a\n  detailedMonitoring: true\n", "detailedMonitoring"),
        (f"{CLASS}---\n  tags: {{a: b}}\n", "tags"),
    ],
)
def test_a_key_that_slipped_out_of_its_place_is_not_dropped(from_file, text, key):
    with pytest.raises(NodeClassError) as raised:
        from_file(text)
    (problem,) = raised.value.problems
    assert (problem.code, problem.field, problem.facts["key"]) == ("stray-key", "fromFile", key)
    assert repr(key) in problem.message


@pytest.mark.parametrize(
    ("own", "excluded", "alone"),
    [
        ({}, ("v20261101",), ("v20261101",)),
        ({"exclude": ["v20260101", 20261101]}, ("v20261101", "v20260101"), ("v20260101", "v20261101")),
        ({"exclude": "ami-00000001"}, ("v20261101", "ami-00000001"), ("ami-00000001",)),
        *(({"exclude": nothing}, ("v20261101",), ()) for nothing in ([], None, "")),
    ],
)
@pytest.mark.parametrize("load", [load_class, load_selection])
def test_exclude_adds_to_the_defaults_unless_waived(load, own, excluded, alone):
    defaults = {"spec": NETWORK, "exclude": ["20261101"]}
    loaded = load("general", selecting("al2023@latest", **own), defaults, LocalFiles())
    assert (loaded.settings.exclude, loaded.own_exclude) == (excluded, alone)
    waived = load("general", selecting("al2023@latest", **own, waive=["inherited-exclude"]), defaults, LocalFiles())
    assert waived.settings.exclude == waived.own_exclude == alone


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("", "holds no EC2NodeClass"),
        (POOL, "holds no EC2NodeClass"),
        (f"{CLASS.replace('general', 'a')}---\n{CLASS.replace('general', 'b')}", "holds the classes 'a', 'b'"),
        (CLASS.replace("aws/v1", "aws/v2"), "has apiVersion 'karpenter.k8s.aws/v2'"),
        (CLASS.partition("spec:")[0], "has no spec"),
        (f"{CLASS}  instanceProfile: again\n", "line 14"),
        (beta(amiFamily="Ubuntu"), "Ubuntu, which v1 does not have"),
    ],
)
def test_an_unusable_file_says_why(from_file, text, said):
    with pytest.raises(NodeClassError) as raised:
        from_file(text)
    assert raised.value.problems[0].field == "fromFile"
    assert said in str(raised.value)
