"""What a review says of the nodes of a linked cluster, and of an SSH key."""

import base64
import hashlib
from dataclasses import replace

import pytest

from nodeclass_provider.cluster.evidence import evidence
from nodeclass_provider.commands.pin_report import pins_report
from nodeclass_provider.commands.review_report import review_report
from nodeclass_provider.lifecycle.changes import Review
from nodeclass_provider.lifecycle.pin import plan_pin
from nodeclass_provider.lifecycle.review import review
from nodeclass_provider.manifest.reading import state_of_manifest
from nodeclass_provider.output import render
from tests.lifecycle.stacks import LATEST, A, B, two_stacks
from tests.support import catalogue
from tests.support import karpenter_objects as karpenter
from tests.support.environment import run
from tests.support.project import selecting


def headline(stack, cluster):
    changes = list(stack.review(cluster).values())
    return review_report("", [Review(changes, [], "test")], stack.clock.now).summary[0].text


def cluster_of(stack, *slots):
    """The deployed class as Karpenter has resolved it, with a node on the image of each of these slots."""
    images = run(stack.deployed())["general"].current.images
    amis = []
    for slot, image in images.items():
        architecture, _, variant = slot.partition("-")
        label = {"nvidia": "gpu_count", "neuron": "accelerator_count"}.get(variant)
        entry = karpenter.image(image.id, **({label: "Exists"} if label else {})) | {"name": image.name}
        entry["requirements"][0]["values"] = [architecture]
        amis.append(entry)
    live = karpenter.node_class(amis=amis) | {"spec": stack.live["general"]["spec"]}
    machines = [
        karpenter.machine(number, images[slot].id) if slot else karpenter.machine(number, stage="pending")
        for number, slot in enumerate(slots)
    ]
    return karpenter.cluster_with(live, karpenter.pool(), *machines, now=stack.clock.now)


def test_the_headline_counts_the_nodes():
    _, prod = two_stacks()
    prod.deploy(A)
    cluster = cluster_of(prod, "amd64", "amd64", "arm64")
    prod.pin(release=B)
    assert headline(prod, cluster) == "Nodes will be replaced in: general (3 nodes)."
    assert headline(prod, None) == "Nodes will be replaced in: general."


@pytest.mark.parametrize(
    ("slots", "said"),
    [
        (["amd64", "arm64"], "No node will be replaced."),
        (["amd64", "amd64-nvidia"], "Nodes may be replaced in: general (up to 1 node)."),
        (["amd64", None], "Nodes may be replaced in: general."),
    ],
)
def test_an_alias_that_becomes_ids_replaces_only_accelerated_nodes(slots, said):
    _, prod = two_stacks({"general": LATEST | {"emit": "alias"}})
    prod.up()
    cluster = cluster_of(prod, *slots)
    prod.config["classes"] = {"general": LATEST}
    assert headline(prod, cluster) == said


def test_ids_that_become_an_alias_may_move_a_node_whose_image_stays():
    _, prod = two_stacks()
    prod.up()
    cluster = cluster_of(prod, "amd64")
    prod.config["classes"] = {"general": LATEST | {"emit": "alias"}}
    assert prod.review(cluster)["general"].replaces == "maybe"


def test_ids_that_become_an_alias_move_the_accelerated_nodes_on_a_standard_image():
    _, prod = two_stacks()
    prod.up()
    cluster = cluster_of(prod, "amd64", "amd64")
    plain, with_gpu = cluster.claims
    cluster = cluster.model_copy(update={"claims": (plain, with_gpu.model_copy(update={"accelerator": "nvidia"}))})
    prod.config["classes"] = {"general": LATEST | {"emit": "alias"}}
    assert headline(prod, cluster) == "Nodes may be replaced in: general (up to 1 node)."


@pytest.mark.parametrize(("hash_version", "replaces"), [("v4", "yes"), ("v6", "no"), (None, "yes")])
def test_the_linked_karpenter_settles_whether_empty_kubelet_settings_replace_nodes(hash_version, replaces):
    _, prod = two_stacks()
    prod.up()
    cluster = cluster_of(prod, "amd64")
    live = cluster.classes[0].model_copy(update={"hash_version": hash_version})
    prod.config["classes"] = {"general": LATEST | {"spec": LATEST["spec"] | {"kubelet": {}}}}
    assert prod.review(cluster.model_copy(update={"classes": (live,)}))["general"].replaces == replaces


def key(number):
    blob = b"\0\0\0\x0bssh-ed25519\0\0\0\x20" + bytes([number]) * 32
    fingerprint = base64.b64encode(hashlib.sha256(blob).digest()).decode().rstrip("=")
    return f"ssh-ed25519 {base64.b64encode(blob).decode()} ops", f"SHA256:{fingerprint}"


@pytest.mark.parametrize(("family", "release"), [("al2023", A), ("al2", A), ("bottlerocket", "v1.50.0")])
def test_a_key_pair_that_was_replaced_is_named_with_its_fingerprints(family, release):
    (old, old_fingerprint), (new, new_fingerprint) = key(1), key(2)
    _, prod = two_stacks({"general": selecting(f"{family}@latest", keyName="ops")}, kubernetesVersion="1.32")
    prod.aws.publish(family, release, 9, kubernetes="1.32")
    prod.aws.keys["ops"] = old
    prod.up()
    prod.aws.keys["ops"] = new
    # On a deploy branch, the manifest is all there is.
    data = prod.data("program")
    merged = state_of_manifest(prod.live["general"]).with_history(data.deployed["general"].history)
    data = replace(data, deployed={"general": merged})

    said = f"the SSH key changes from {old_fingerprint} to {new_fingerprint}"
    assert said in run(review(data))[0].comparison.reason
    assert any(said in notice.message for notice in run(plan_pin(data, (), None, prod.packages)).all_notices)


def test_a_golden_image_is_shown_by_its_name_and_its_next_build_is_an_upgrade():
    _, prod = two_stacks({"general": selecting({"name": "golden-*"}, family="AL2023", architectures=["amd64"])})
    prod.aws.add(catalogue.image("golden-2", 9))
    prod.deploy(None)
    prod.aws.add(catalogue.image("golden-3", 1))
    pinned = render(pins_report("", [prod.pin()], prod.clock.now, dry_run=False), "markdown")
    assert "| golden-2 | golden-3 | upgrade |" in pinned
    reviewed = render(review_report("", [Review(list(prod.review().values()), [])], prod.clock.now), "markdown")
    assert "upgrade, golden-2 to golden-3" in reviewed


def test_a_source_without_nodes_is_said_to_have_none():
    staging, _ = two_stacks()
    staging.deploy(A)
    (refusal,) = evidence(cluster_of(staging), run(staging.deployed())["general"]).refusals
    assert refusal.message == "general has no nodes in test"
