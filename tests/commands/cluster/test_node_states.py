import json

import botocore.loaders
import pytest

from nodeclass_provider.cluster.reading import take_snapshot
from nodeclass_provider.cluster.states import node_statuses, rollout_of
from nodeclass_provider.commands.nodes import image_arn
from nodeclass_provider.manifest.class_state import ClassState
from nodeclass_provider.settings.scalars import is_label_key
from tests.commands.cluster.objects import NEW, OLD, claim, instance, node_class, page, run
from tests.support import karpenter_objects as real


def statuses(claims, classes):
    cluster = real.MemoryCluster([*claims, *classes], denied=["Node", "NodePool", "Pod", "PodDisruptionBudget"])
    return node_statuses(take_snapshot(cluster, real.NOW, claims_only=True))


def arn_in(zone):
    (found,) = statuses([claim(1, OLD, zone=zone)], [])
    return image_arn(found.claim)


@pytest.mark.parametrize(
    ("terms", "resolved", "state"),
    [
        pytest.param([{"id": NEW}], [OLD], "outdated", id="ids win over a status that lags"),
        pytest.param([{"id": OLD}], [], "current", id="ids need no status"),
        pytest.param([{"id": OLD}, {"name": "golden-*"}], [NEW], "outdated", id="mixed terms go by status"),
        pytest.param([{"alias": "al2023@latest"}], [OLD, NEW], "current", id="an alias goes by status"),
        pytest.param([{"id": NEW}, {"name": "golden-*"}], [], "unknown", id="no status yet"),
    ],
)
def test_a_claim_is_judged_by_its_classs_current_images(terms, resolved, state):
    (found,) = statuses([claim(1, OLD)], [node_class("general", terms, resolved)])
    assert found.state == state


def test_a_class_of_another_kind_is_not_mistaken_for_its_namesake():
    (found,) = statuses([claim(1, OLD, kind="NodeClass")], [node_class("general", [{"id": NEW}])])
    assert (found.class_name, found.state) == ("NodeClass/general", "unknown")


@pytest.mark.parametrize(
    ("zone", "place"),
    [
        ("us-west-2-lax-1a", "aws:ec2:us-west-2"),
        ("us-east-1-wl1-bos-wlz-1", "aws:ec2:us-east-1"),
        ("cn-north-1-pkx-1a", "aws-cn:ec2:cn-north-1"),
    ],
)
def test_a_local_zones_image_is_in_its_parent_region(zone, place):
    assert arn_in(zone) == f"arn:{place}::image/{OLD}"


def test_every_region_that_botocore_knows_gets_its_partition():
    partitions = botocore.loaders.Loader().load_data("endpoints")["partitions"]
    expected = {
        region: f"arn:{partition['partition']}:ec2:{region}::image/{OLD}"
        for partition in partitions
        for region in partition["regions"]
    }
    assert {region: arn_in(f"{region}a") for region in expected} == expected


def test_without_a_zone_there_is_an_instance_but_no_guessed_arn():
    (found,) = statuses([claim(1, OLD, zone="")], [])
    assert (found.claim.instance_id, image_arn(found.claim)) == (instance(1), None)


@pytest.mark.parametrize("key", ["a", "example.com/Ami_id.1", "x" * 63])
def test_label_keys_that_kubernetes_takes(key):
    assert is_label_key(key)


@pytest.mark.parametrize("key", ["", "a b", "/a", "a/", "a/b/c", "Example.com/a", "x" * 64, "x" * 254 + "/a", "a\n"])
def test_label_keys_that_kubernetes_refuses(key):
    assert not is_label_key(key)


def state_of(live, *arguments, **options):
    return statuses(real.machine(1, *arguments, **options)[:1], [live])[0].state


def test_of_two_ids_for_one_architecture_only_the_one_that_karpenter_chose_is_current():
    live = real.node_class([OLD, NEW], amis=[real.image(NEW)])
    assert [state_of(live, OLD), state_of(live, OLD, drifted=False), state_of(live, NEW)] == [
        "outdated",
        "outdated",
        "current",
    ]


def test_a_listed_image_is_outdated_where_another_comes_first_or_karpenter_says_so():
    assert state_of(real.node_class([NEW, OLD]), OLD, drifted=False) == "outdated"
    assert state_of(real.node_class([NEW]), NEW, drifted="AMIDrift") == "outdated"
    assert state_of(real.node_class([NEW]), NEW, drifted="NodeClassDrift") == "current"


@pytest.mark.parametrize("terms", [[{"alias": "al2023@latest"}], [{"id": OLD}, {"id": NEW}]])
def test_a_status_from_before_the_latest_change_makes_no_claim_current(terms):
    live = real.node_class(amis=[real.image(OLD)], generation=2, amiSelectorTerms=terms)
    assert state_of(live, OLD, drifted=False) == "unknown"


def test_an_outranked_image_is_outdated_whatever_else_the_claim_has_drifted_in():
    assert state_of(real.node_class([NEW, OLD]), OLD, drifted="NodeClassDrift") == "outdated"


def test_after_a_rollback_the_order_in_a_status_that_is_behind_decides_nothing():
    live = real.node_class([OLD], amis=[real.image(NEW), real.image(OLD)], generation=2)
    assert state_of(live, OLD, drifted=False) == "current"


@pytest.mark.parametrize(
    "live",
    [
        real.node_class([NEW]),
        real.node_class([NEW, OLD]),
        real.node_class([NEW], amis=[real.image(OLD)], generation=2),
        real.node_class(amis=[real.image(OLD)], generation=2, amiSelectorTerms=[{"alias": "al2023@latest"}]),
        real.node_class(amis=[], amiSelectorTerms=[{"alias": "al2023@latest"}]),
        real.node_class(name="another"),
    ],
)
def test_nodes_and_rollout_count_the_same_claims(live):
    snapshot = real.cluster_with(live, real.machine(1, OLD, drifted=False), real.machines([2, 3], NEW))
    states = [status.state for status in node_statuses(snapshot)]
    rollout = rollout_of(snapshot, ClassState(None, object_name="general"))
    unknown = sum(each.facts["count"] for each in rollout.findings if each.code == "claims-not-judged")
    assert (rollout.current, rollout.outdated, unknown) == tuple(map(states.count, ("current", "outdated", "unknown")))
    assert not rollout.is_done


def test_a_node_on_the_right_image_is_shown_with_karpenters_reason_and_a_loop_is_named(serve):
    looping, _ = real.machine(1, NEW, drifted="SecurityGroupDrift")
    objects = {"nodeclaims": [looping], "ec2nodeclasses": [real.node_class()]}
    kubeconfig = serve(lambda _method, kind, _query: page(*objects[kind]))
    result = run(kubeconfig)
    assert f"general, {NEW}: current, drifted (SecurityGroupDrift)" in result.stdout
    assert "[drift-loop]" in result.stderr
    report = json.loads(run(kubeconfig, "--format", "json").stdout)
    assert (report["reasons"], report["nodes"][0]["drift"]) == ({"SecurityGroupDrift": 1}, "SecurityGroupDrift")
    assert "[drift-loop]" not in run(kubeconfig, "--ami", OLD).stderr
