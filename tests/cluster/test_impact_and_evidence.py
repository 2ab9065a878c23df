from datetime import timedelta

import pytest

from nodeclass_provider.cluster.disruption import impact
from nodeclass_provider.cluster.evidence import evidence
from nodeclass_provider.commands.rollout_report import impact_blocks, impact_data
from nodeclass_provider.output import Document, Section, render
from tests.support.comparing import deployed_class, deployment
from tests.support.karpenter_objects import (
    LONG_AGO,
    NEW,
    NEW_ARM,
    NOW,
    OLD,
    OLD_ARM,
    cluster_with,
    machine,
    machines,
    node_class,
    pdb,
    pod,
    pool,
)

DEPLOYED = deployed_class({"amd64": NEW}, LONG_AGO - timedelta(days=1))
YESTERDAY = NOW - timedelta(days=1)
MIXED = (
    node_class([OLD, OLD_ARM]),
    pool({"nodes": "20%"}),
    pool(name="arm"),
    machines(range(12), drifted=False),
    machines(range(12, 15), OLD_ARM, drifted=False, pool="arm"),
    machine(15, class_name="other", pool="other"),
    pod(1),
    pdb(),
)


def test_a_new_image_takes_only_its_own_architectures_nodes():
    data = impact_data(impact(cluster_with(*MIXED), "general", {"amd64": OLD, "arm64": NEW_ARM}, every_node=False))
    assert (data["nodes"], [(each["name"], each["mayStart"]) for each in data["pools"]]) == (3, [("arm", 1)])
    assert data["findings"] == []


def test_new_settings_take_every_node_and_the_review_says_what_will_hold_them():
    found = impact(cluster_with(*MIXED), "general", {"amd64": OLD, "arm64": OLD_ARM}, every_node=True)
    text = render(Document("Review", [Section("", impact_blocks(found, "prod"))], {}), "table", width=200)
    assert "This replaces 15 nodes in prod." in text
    assert ["web", "12", "1", "3", "3"] in [line.split() for line in text.splitlines()]
    assert "default/api allows no eviction of default/api-1" in text


@pytest.mark.parametrize(
    ("objects", "codes"),
    [
        ([node_class(), machine(1, NEW), machine(2, OLD, ready=False)], []),
        ([node_class()], ["no-ready-node"]),
        ([node_class(), machine(1, OLD), machine(2, NEW, class_name="other")], ["no-ready-node"]),
        ([node_class(), machine(1, NEW), machine(2, NEW, ready=False)], ["failing"]),
        ([node_class(ready="False"), machine(1, NEW)], ["failing"]),
        ([node_class([OLD]), machine(1, OLD)], ["unsynced", "no-ready-node"]),
        ([node_class(generation=2), machine(1, NEW), machine(2, NEW, ready=False)], ["unsynced", "failing"]),
    ],
)
def test_each_reason_to_refuse_a_promotion_has_its_own_code(objects, codes):
    assert [refusal.code for refusal in evidence(cluster_with(*objects), DEPLOYED).refusals] == codes


def test_soak_counts_from_the_oldest_ready_node_and_never_from_before_the_deployment():
    seen = cluster_with(node_class(), machine(1, NEW), machine(2, NEW, created=YESTERDAY))
    assert evidence(seen, DEPLOYED).since == LONG_AGO
    assert evidence(seen, deployed_class({"amd64": NEW}, YESTERDAY)).since == YESTERDAY
    assert evidence(cluster_with(node_class()), DEPLOYED).since is None


def test_earlier_images_are_judged_by_their_own_nodes():
    found = evidence(
        cluster_with(node_class(), machine(1, OLD), machine(2, NEW, ready=False)),
        DEPLOYED,
        deployment({"amd64": OLD, "arm64": OLD_ARM}, LONG_AGO),
    )
    assert (found.refusals, found.notices[0].facts) == ((), {"imageIds": [OLD_ARM]})
