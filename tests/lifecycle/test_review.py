import pytest

from nodeclass_provider.lifecycle.gates import gates_held
from nodeclass_provider.lifecycle.review import with_sources
from tests.lifecycle.stacks import LATEST, A, B, C, refused, said, two_stacks
from tests.support.catalogue import image
from tests.support.environment import run
from tests.support.project import selecting

MOVES = {"change", "replacement"}
ALIAS = LATEST | {"emit": "alias"}


def reviewed(before, after, **config):
    _, prod = two_stacks({"general": before})
    prod.up()
    prod.config |= {"classes": after if "spec" not in after else {"general": after}, **config}
    return prod.review()


@pytest.mark.parametrize(
    ("before", "after", "replaces"),
    [
        (LATEST, LATEST | {"metadata": {"labels": {"a": "b"}}}, "no"),
        (LATEST | {"architectures": ["amd64"]}, LATEST, "no"),
        (LATEST, LATEST | {"architectures": ["amd64"]}, "yes"),
        (LATEST, ALIAS, "maybe"),
        (ALIAS, LATEST, "maybe"),
        (ALIAS, ALIAS | {"architectures": ["amd64"]}, "no"),
        (LATEST, ALIAS | {"architectures": ["amd64"]}, "maybe"),
        (LATEST | {"variant": "nvidia"}, ALIAS | {"architectures": ["amd64"]}, "maybe"),
        (selecting(f"al2023@{B}", emit="alias"), ALIAS, "yes"),
        (LATEST, selecting("al2023@latest", spec={"kubelet": {}}), "yes"),
        (LATEST, selecting("al2023@latest", spec={"subnetSelectorTerms": [{"id": "subnet-1"}]}), "maybe"),
    ],
)
def test_whether_nodes_are_replaced(before, after, replaces):
    change = reviewed(before, after)["general"]
    assert change.replaces == replaces
    assert ("replacement" in gates_held(change)) == (replaces != "no")


def test_narrowing_the_architectures_of_an_alias_is_no_change():
    change = reviewed(ALIAS, ALIAS | {"architectures": ["amd64"]})["general"]
    assert (gates_held(change), change.risks) == (set(), {})


def test_classes_are_matched_by_the_object_that_they_deliver():
    keeps = {"metadata": {"name": "general"}}
    (renamed,) = reviewed(LATEST, {"workers": LATEST | keeps}).values()
    assert (renamed.name, gates_held(renamed)) == ("workers", set())
    (older,) = reviewed(LATEST, {"workers": selecting(f"al2023@{A}") | keeps}).values()
    assert gates_held(older) == MOVES | {"downgrade"}


def test_two_classes_that_swap_their_objects_are_each_held_against_the_other():
    _, prod = two_stacks({"a": selecting(f"al2023@{A}"), "b": LATEST})
    prod.up()
    for name, other in ("ab", "ba"):
        prod.config["classes"][name]["metadata"] = {"name": other}
    assert {name: change.kind for name, change in prod.review().items()} == {"a": "downgrade", "b": "upgrade"}


def test_a_class_under_a_new_object_name_holds_the_gate():
    changes = reviewed(LATEST, {"general2": LATEST})
    assert gates_held(changes["general"]) == MOVES | {"removal"}
    assert "launch no more nodes" in changes["general"].comparison.reason
    assert [notice.code for notice in changes["general2"].notices] == ["not-compared"]


def test_an_object_that_is_renamed_under_the_same_key_is_a_removal():
    assert "removal" in gates_held(reviewed(LATEST, LATEST | {"metadata": {"name": "other"}})["general"])


def test_a_removed_class_is_said_to_lose_its_history():
    assert "Its history is lost" in reviewed(LATEST, {"other": LATEST})["general"].risks["removed"].message


def test_a_delivery_that_is_lost_is_a_risk():
    change = reviewed(LATEST, LATEST, applyToCluster=False)["general"]
    assert (list(change.risks), gates_held(change)) == (["delivery-change"], MOVES | {"removal"})


@pytest.mark.parametrize(("old", "new", "kind"), [("1.34", "1.33", "downgrade"), ("1.33", "1.34", "upgrade")])
def test_a_kubernetes_version_has_a_direction(old, new, kind):
    _, prod = two_stacks(kubernetesVersion=old)
    prod.up()
    prod.config["kubernetesVersion"] = new
    assert prod.review()["general"].kind == kind


def test_a_renamed_class_does_not_leave_its_pin_behind():
    _, prod = two_stacks()
    prod.deploy(B)
    prod.config["classes"] = {"workers": LATEST | {"metadata": {"name": "general"}}}
    assert refused(prod.up) == ["pin-left-behind"]
    prod.config["pins"] = {"never-deployed": prod.config["pins"]["general"]}
    assert refused(prod.up) == ["pin-left-behind"]


def test_a_return_to_what_was_rolled_back_from_is_a_risk():
    _, prod = two_stacks()
    prod.deploy(B, C, B)
    prod.config["pins"].clear()
    assert set(prod.review()["general"].risks) == {"unpinned", "rolled-back"}


@pytest.mark.parametrize(
    ("spoil", "code"),
    [
        (lambda config: config["defaults"].update(exclude=[C]), "excluded"),
        (lambda config: config["pins"]["general"].update(release=B), "pin-damaged"),
        (lambda config: config.update(kubernetesVersion="1.34"), "pin-stale"),
    ],
)
def test_status_has_the_error_that_the_next_update_would(spoil, code):
    _, prod = two_stacks()
    prod.deploy(C)
    spoil(prod.config)
    found = prod.status()["general"]
    assert sorted({problem.code for problem in found.problems}) == refused(prod.up) == [code]
    assert "error" in found.state(prod.clock.now)


def test_status_does_not_call_settings_current_that_were_never_delivered():
    _, prod = two_stacks()
    prod.up()
    prod.config["defaults"]["spec"]["role"] = "other"
    assert prod.status()["general"].state(prod.clock.now) == ["pending"]


def test_a_release_is_pinned_in_the_classes_of_its_family():
    _, prod = two_stacks({"general": LATEST, "system": selecting("bottlerocket@latest")})
    prod.aws.publish("bottlerocket", "v1.50.0", 9)
    plan = prod.pin(release=B)
    assert (list(plan.pins), said(plan)) == (["general"], {"left-alone"})
    assert refused(prod.pin, "system", release=B)


def proof_from(source, target):
    source.clock.wait(days=17)
    (change,) = with_sources(list(target.review().values()), {source.name: run(source.deployed())}, source.clock.now)
    return change.source and (change.source.environment, change.source.soak.days)


@pytest.mark.parametrize(
    ("in_source", "in_target", "config", "proof"),
    [
        ({}, {}, {}, ("staging", 17)),
        ({}, {}, {"region": "eu-west-1"}, ("staging", 17)),
        ({}, {"architectures": ["arm64"]}, {}, ("staging", 17)),
        ({}, {}, {"kubernetesVersion": "1.34"}, None),
        ({}, {"variant": "nvidia"}, {}, None),
        ({"architectures": ["arm64"]}, {}, {}, None),
    ],
)
def test_a_soak_counts_only_where_the_source_ran_those_builds(in_source, in_target, config, proof):
    staging, prod = two_stacks({"general": LATEST | in_source}, target={"general": LATEST | in_target}, **config)
    staging.up()
    assert proof_from(staging, prod) == proof


@pytest.mark.parametrize(
    ("name", "origin", "proof"),
    [
        ("golden-1", "us-west-2", ("staging", 17)),
        ("copy", "us-west-2", ("staging", 17)),
        ("built-on", "eu-west-1", None),
    ],
)
def test_a_copy_in_another_region_has_the_soak_of_its_original(name, origin, proof):
    staging, prod = two_stacks(
        {"general": selecting({"name": "*", "owner": "self"}, family="Custom")}, region="eu-west-1"
    )
    original = staging.aws.add(image("golden-1"))
    prod.aws.add(image(name, id="ami-0123456789abcdef0", source_id=original.id, source_region=origin))
    staging.up()
    assert proof_from(staging, prod) == proof
