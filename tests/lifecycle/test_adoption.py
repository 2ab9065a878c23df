import asyncio
import json
import re
from functools import partial
from random import Random

import pytest

from nodeclass_provider.adapters.files.yaml_reader import load_documents
from nodeclass_provider.findings import NodeClassError
from nodeclass_provider.images.catalogue import Search
from nodeclass_provider.images.selection import Scope
from nodeclass_provider.lifecycle import adopt as adoption
from nodeclass_provider.lifecycle.adopt import AdoptRequest, adopt_class, choose, refuse_secrets
from nodeclass_provider.manifest.evaluate import ClassDefinition, EvaluationContext
from nodeclass_provider.manifest.plan import plan_class
from nodeclass_provider.secrets import Secrets
from nodeclass_provider.settings.layers import load_class
from nodeclass_provider.stored.class_record import ClassRecord
from tests.support import catalogue as made
from tests.support.karpenter_objects import cluster_with, machine, node_class, pool

RUNNING, NEWER = "v20261001", "v20261020"
ALIAS = [{"alias": "al2023@latest"}]
NO_ACCELERATORS = pool()
NO_ACCELERATORS["spec"]["template"]["spec"]["requirements"] = [
    {"key": "karpenter.k8s.aws/instance-category", "operator": "In", "values": ["c", "m"]}
]


class OneFile:
    def __init__(self, path, text):
        self._documents = {path: load_documents(text, source=path, field="")}

    def documents(self, path, *, field):
        return self._documents[path]


@pytest.fixture
def aws():
    catalogue = made.MemoryCatalogue()
    catalogue.publish("al2023", RUNNING, 30)
    catalogue.publish("al2023", NEWER, 10)
    return catalogue


def id_of(aws, words):
    (found,) = (each.id for each in published(aws) if words in each.name)
    return found


def published(aws):
    found = asyncio.run(aws.search(Search((("name", f"*-{RUNNING}"),), ())))
    return sorted(found, key=lambda each: "standard" not in each.name)


def listed(image, **needs):
    others = [{"key": f"karpenter.k8s.aws/instance-{key}-count", "operator": "Exists"} for key in needs if needs[key]]
    architecture = {"key": "kubernetes.io/arch", "operator": "In", "values": [image.architecture]}
    return {"id": image.id, "name": image.name, "requirements": [architecture, *others]}


def on_alias(aws, name="general", **options):
    amis = [listed(each, gpu="nvidia" in each.name, accelerator="neuron" in each.name) for each in published(aws)]
    return node_class(name=name, amis=amis, amiSelectorTerms=ALIAS, **options)


def adopted(aws, live, *others, pools=(NO_ACCELERATORS,), defaults=None, kubernetes="1.33", **options):
    """The adoption, and the manifest that an update then makes of what was written."""
    scope, name = partial(Scope, aws, made.NOW, kubernetes), live["metadata"]["name"]
    definition = ClassDefinition(ClassRecord(name=name, object_name=name), kubernetes_version=kubernetes)
    request = AdoptRequest(
        cluster_with(live, *others),
        pools,
        defaults or {},
        definition,
        aws,
        EvaluationContext(made.NOW),
        OneFile,
        **options,
    )
    found = asyncio.run(adopt_class(live, request))
    settings = load_class(found.name, found.entry, defaults or {}, OneFile(found.path, found.text)).settings
    return found, asyncio.run(plan_class(found.name, settings, scope(pin=found.pin.to_plain()))).manifest


def refusal(*arguments, **options):
    with pytest.raises(NodeClassError) as caught:
        adopted(*arguments, **options)
    return caught.value.codes


def test_what_runs_is_pinned_though_a_newer_release_is_out(aws):
    amd64, arm64 = id_of(aws, "x86_64-standard"), id_of(aws, "arm64-standard")
    found, manifest = adopted(aws, on_alias(aws), machine(1, amd64), machine(2, arm64, drifted="NodePoolDrifted"))
    assert (found.pin.release, found.nodes, found.notices) == (RUNNING, 2, ())
    assert manifest["spec"]["amiSelectorTerms"] == [{"id": amd64}, {"id": arm64}]


@pytest.mark.parametrize("pools", [[pool()], [NO_ACCELERATORS, pool(name="any")], [], None])
def test_accelerated_images_stay_unless_every_pool_rules_them_out(aws, pools):
    assert adopted(aws, on_alias(aws), pools=pools)[1]["spec"]["amiSelectorTerms"] == [{"alias": f"al2023@{RUNNING}"}]


def test_a_running_gpu_node_keeps_its_image_whatever_the_pools_say(aws):
    found, _ = adopted(aws, on_alias(aws), machine(1, id_of(aws, "x86_64-nvidia")))
    assert (found.entry["emit"], found.nodes) == ("alias", 1)


def test_of_private_images_the_one_that_karpenter_chose_is_pinned(aws):
    old, new = made.image("golden-1", 20), made.image("golden-2", 5)
    aws.add(old)
    aws.add(new)
    live = node_class(amis=[listed(old)], amiSelectorTerms=[{"name": "golden-*", "owner": "self"}])
    assert adopted(aws, live, machine(1, old.id), kubernetes=None)[1]["spec"]["amiSelectorTerms"] == [{"id": old.id}]


def test_no_default_changes_the_class(aws):
    random = Random(1)
    choices = {
        "tags": [{}, {"team": "web"}, {"team": "ops", "cost": "1"}],
        "kubelet": [{}, {"maxPods": 58}, {"kubeReserved": {"cpu": "1"}}, {"kubeReserved": {"memory": "1Gi"}}],
        "metadataOptions": [{"httpPutResponseHopLimit": 2}, {"httpTokens": "optional"}],
        "userData": ["#!/bin/bash\necho 1 \n\n", "#!/bin/bash\n\techo 'é: ${X}'"],
        "blockDeviceMappings": [[], [{"deviceName": "/dev/xvda", "ebs": {"volumeSize": "50Gi"}}]],
        "detailedMonitoring": [True, False],
        "ipPrefixCount": [1],
    }
    beside = {
        "keyName": "ops",
        "identityLabels": True,
        "variant": "nvidia",
        "architectures": ["arm64"],
        "fromFile": "base.yaml",
        "minimumAge": "90d",
        "metadata": {"name": "other", "labels": {"team": "ops"}},
    }
    for _ in range(60):
        own, inherited = (
            {key: random.choice(of) for key, of in choices.items() if random.random() < 0.5} for _ in "12"
        )
        defaults = {key: value for key, value in beside.items() if random.random() < 0.4}
        defaults["spec"] = inherited | {random.choice(["role", "instanceProfile"]): "theirs"}
        if "userData" not in inherited and random.random() < 0.5:
            defaults["userDataFile"] = "theirs.sh"
        live = on_alias(aws, **own)
        if random.random() < 0.5:
            live["spec"]["instanceProfile"] = live["spec"].pop("role")
        _, manifest = adopted(aws, live, defaults=defaults, pools=random.choice([[NO_ACCELERATORS], None]))
        assert json.loads(json.dumps(manifest["spec"])) | {"amiSelectorTerms": ALIAS} == live["spec"], defaults
        assert (manifest["metadata"]["name"], "labels" in manifest["metadata"]) == ("general", False)


def test_the_proof_catches_a_default_that_got_through(aws, monkeypatch):
    monkeypatch.setattr(adoption, "_overrides", lambda *_: {})
    assert refusal(aws, on_alias(aws), defaults={"spec": {"tags": {"team": "ops"}}}) == ["would-drift"]


def test_the_file_keeps_no_bookkeeping(aws):
    live = on_alias(aws)
    live["metadata"] |= {
        "uid": "bookkeeping",
        "annotations": {"kubectl.kubernetes.io/last-applied-configuration": "bookkeeping", "owner": "platform"},
    }
    found, manifest = adopted(aws, live)
    assert ("bookkeeping" in found.text, manifest["metadata"]["annotations"]["owner"]) == (False, "platform")


def test_nodes_that_are_drifting_already_stop_it_unless_allowed(aws):
    nodes = machine(1), machine(2, id_of(aws, "x86_64-standard"))
    assert refusal(aws, on_alias(aws), *nodes) == ["already-drifted"]
    found, _ = adopted(aws, on_alias(aws), *nodes, allow=["already-drifted"])
    assert (found.nodes, found.notices[0].facts) == (1, {"nodeClaims": ["claim-1"]})


def test_what_cannot_be_proved_is_refused(aws):
    assert refusal(aws, on_alias(aws, generation=2)) == ["class-unobserved"]
    assert refusal(aws, node_class(amis=[], ready="False")) == ["class-not-ready"]
    assert refusal(aws, node_class()) == ["image-unavailable"]
    assert refusal(aws, on_alias(aws), kubernetes="1.34") == ["other-kubernetes-version"]
    assert refusal(aws, on_alias(aws), kubernetes=None) == ["other-kubernetes-version"]
    assert refusal(aws, on_alias(aws), defaults={"exclude": [RUNNING]})


def test_a_check_that_the_live_class_fails_can_be_waived(aws):
    live = on_alias(aws, tags={"owner": "${TEAM}"})
    assert refusal(aws, live) == ["placeholder"]
    found, _ = adopted(aws, live, waive=["placeholder"], defaults={"waive": "family"})
    assert found.entry["waive"] == ["family", "placeholder"]


def test_classes_are_known_by_their_object():
    assert choose([], ["a", "b"], {"workers": "b"}, "prod") == (["a"], ["b"])
    for names, declared, code in ((["c"], {}, "class-missing"), ([], {"a": "other"}, "class-name-taken")):
        with pytest.raises(NodeClassError) as caught:
            choose(names, ["a", "b"], declared, "prod")
        assert caught.value.codes == [code]


def test_a_secret_of_the_stack_is_not_copied_into_a_file():
    secrets = Secrets.of({("token",): "hunter2"})
    refuse_secrets(node_class(userData="join"), secrets)
    with pytest.raises(NodeClassError, match=r"spec.userData: .* \[plaintext-secret\]"):
        refuse_secrets(node_class(userData="join --token hunter2"), secrets)


def test_a_class_that_is_behind_its_selectors_keeps_its_pin_and_one_that_is_not_floats(aws):
    found, _ = adopted(aws, on_alias(aws), latest="floating")
    (notice,) = found.notices
    assert (found.floats, f"it runs {RUNNING}, and floating gives {NEWER}" in notice.message) == (False, True)
    assert adopted(aws, on_alias(aws), latest="floating", defaults={"minimumAge": "20d"})[0].floats


@pytest.mark.parametrize(
    ("spec", "nodes", "options", "advice"),
    [
        ({"tags": {"owner": "${TEAM}"}}, (), {}, r"--(waive) ([\w-]+)"),
        ({"userData": "#!/bin/sh\n/etc/eks/bootstrap.sh prod\n"}, (), {}, r"--(waive) ([\w-]+)"),
        ({}, [machine(1)], {}, r"--(allow) ([\w-]+)"),
        ({}, (), {"kubernetes": "1.34"}, r'set nodeclass:(kubernetes)Version: "(.*)"'),
    ],
)
def test_following_a_refusals_advice_adopts_the_class_as_it_runs(aws, spec, nodes, options, advice):
    live = on_alias(aws, **spec)
    with pytest.raises(NodeClassError) as caught:
        adopted(aws, live, *nodes, **options)
    option, value = re.search(advice, str(caught.value)).groups()
    found, manifest = adopted(aws, live, *nodes, **options | {option: value if option == "kubernetes" else [value]})
    assert found.pin.release == RUNNING
    assert manifest["spec"] | {"amiSelectorTerms": ALIAS} == live["spec"]
