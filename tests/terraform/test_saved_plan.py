"""`review --plan`, on a plan that OpenTofu printed and on what may become of it."""

import asyncio
import copy
import json

import pytest
import yaml

from nodeclass_provider.adapters.terraform import saved_plan
from nodeclass_provider.adapters.terraform.saved_plan import SavedPlan
from nodeclass_provider.cluster.link import ClusterLink
from nodeclass_provider.commands.cluster_link import snapshot_of
from nodeclass_provider.findings import NodeClassError
from nodeclass_provider.lifecycle.gates import gates_held
from nodeclass_provider.lifecycle.review import review as review_classes
from tests.support.catalogue import NOW
from tests.support.karpenter_objects import cluster_with, node_class
from tests.terraform.module import FROZEN

TEXT = (FROZEN / "deployment-1/plan.json").read_text()
DEPLOYMENT, DELIVERY = "nodeclass_deployment.general", "terraform_data.general"


@pytest.fixture
def plan():
    """Takes `general` from v20260714 to v20260715, and leaves the images of `system` alone."""
    return json.loads(TEXT)


@pytest.fixture
def review(tmp_path):
    def review(content, link=None):
        path = tmp_path / "plan.json"
        path.write_bytes(content if isinstance(content, bytes) else json.dumps(content).encode())
        return {change.name: change for change in asyncio.run(reviewed(path, link or ClusterLink()))}

    async def reviewed(path, link):
        plan = SavedPlan(path, NOW)
        return await review_classes(await plan.read("program"), await snapshot_of(plan, link, workloads=True))

    return review


def change_of(plan, address):
    return next(each["change"] for each in plan["resource_changes"] if each["address"] == address)


def read_as(plan, record):
    """Makes that what the data source gave."""
    resources = plan["prior_state"]["values"]["root_module"]["resources"]
    next(each for each in resources if each["type"] == "nodeclass_manifest")["values"]["record"] = record


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_an_upgrade(review, encoding):
    general, system = review(TEXT.encode(encoding)).values()
    assert (general.kind, general.before.release, general.after.release) == ("upgrade", "v20260714", "v20260715")
    assert (general.comparison.reason, gates_held(general)) == ("the image changes (amd64)", {"change", "replacement"})
    assert (system.name, gates_held(system), system.notices) == ("system", set(), [])


def test_a_downgrade(plan, review):
    deployment, delivery = change_of(plan, DEPLOYMENT), change_of(plan, DELIVERY)
    deployment["before"]["record"], deployment["after"]["record"] = (
        deployment[k]["record"] for k in ("after", "before")
    )
    delivery["before"], delivery["after"] = delivery["after"], delivery["before"]
    read_as(plan, deployment["after"]["record"])
    assert gates_held(review(plan)["general"]) == {"change", "replacement", "downgrade"}


@pytest.mark.parametrize("is_first", [False, True])
def test_an_unknown_record_holds_every_gate(plan, review, is_first):
    del change_of(plan, DEPLOYMENT)["after"]["record"]
    if is_first:
        change_of(plan, DEPLOYMENT).update(actions=["create"], before=None)
        delivered = change_of(plan, DELIVERY)["before"]
        delivered["triggers_replace"] = delivered["triggers_replace"].replace("name: general", "name: other")
    root = plan["prior_state"]["values"]["root_module"]
    root["resources"] = [each for each in root["resources"] if each["type"] != "nodeclass_manifest"]
    general = review(plan)["general"]
    assert (general.replaces, general.risks) == ("unknown", {})
    assert gates_held(general) == {"change", "replacement", "removal", "downgrade", "owner-change"}


def test_the_first_deployment_of_a_running_class_goes_by_its_delivery(plan, review):
    change_of(plan, DEPLOYMENT).update(actions=["create"], before=None)
    assert review(plan)["general"].replaces == "yes"
    change_of(plan, DELIVERY).update(actions=["no-op"], before=change_of(plan, DELIVERY)["after"])
    assert review(plan)["general"].replaces == "no"


def test_undoing_a_delivery_that_was_never_recorded_replaces_nodes(plan, review):
    deployment, delivery = change_of(plan, DEPLOYMENT), change_of(plan, DELIVERY)
    deployment.update(actions=["no-op"], after=deployment["before"])
    delivery["before"], delivery["after"] = delivery["after"], delivery["before"]
    read_as(plan, deployment["after"]["record"])
    general = review(plan)["general"]
    assert general.comparison.reason == f"against {DELIVERY}, the image changes (amd64)"
    assert "downgrade" in gates_held(general)


@pytest.mark.parametrize("is_first", [False, True])
def test_a_delivery_that_goes_may_take_its_object(plan, review, is_first):
    if is_first:
        change_of(plan, DEPLOYMENT).update(actions=["create"], before=None)
    change_of(plan, DELIVERY).update(actions=["delete"], after=None)
    assert "delivery-change" in review(plan)["general"].risks


def test_a_live_class_that_agrees_does_not_hide_that_its_old_delivery_goes(plan, review, monkeypatch):
    change_of(plan, DEPLOYMENT).update(actions=["create"], before=None)
    spec = yaml.safe_load(change_of(plan, DELIVERY)["after"]["triggers_replace"])["spec"]
    live = node_class([term["id"] for term in spec["amiSelectorTerms"]]) | {"spec": spec}
    monkeypatch.setattr("nodeclass_provider.commands.cluster_link.read_cluster", lambda *_, **__: cluster_with(live))
    link = ClusterLink(context="prod")
    assert review(plan, link)["general"].replaces == "no"
    change_of(plan, DELIVERY).update(actions=["delete"], after=None)
    assert review(plan, link)["general"].replaces == "maybe"


@pytest.fixture
def applied(plan):
    """The change of a kubernetes_manifest that delivers `general`, in a plan that leaves the class as it is."""
    deployment = change_of(plan, DEPLOYMENT)
    deployment.update(actions=["no-op"], after=deployment["before"])
    read_as(plan, deployment["after"]["record"])
    manifest = yaml.safe_load(change_of(plan, DELIVERY)["before"]["triggers_replace"])
    padding = {"userData": None, "cpuOptions": {"nestedVirtualization": None}}
    held = {"manifest": manifest, "object": manifest | {"spec": padding | manifest["spec"]}}
    next(each for each in plan["resource_changes"] if each["address"] == DELIVERY)["type"] = "kubernetes_manifest"
    change_of(plan, DELIVERY).update(actions=["update"], before=copy.deepcopy(held), after=held)
    return change_of(plan, DELIVERY)


@pytest.mark.parametrize(
    ("edit", "replaces"),
    [
        ({}, "no"),
        ({"amiSelectorTerms": [{"id": "ami-0123456789abcdef0", "alias": None}]}, "yes"),
        ({"kubelet": {"maxPods": 50, "podsPerCore": None}}, "yes"),
        ({"role": None}, "yes"),
    ],
)
def test_undoing_an_edit_of_the_live_class_replaces_nodes(plan, review, applied, edit, replaces):
    applied["before"]["object"]["spec"] |= edit
    assert review(plan)["general"].replaces == replaces


def test_an_imported_object_is_not_judged_by_its_padding(plan, review, applied):
    change_of(plan, DEPLOYMENT).update(actions=["create"], before=None)
    applied["before"]["manifest"] = None
    general = review(plan)["general"]
    assert (general.replaces, general.comparison.differs) == ("unknown", "unknown")


def test_replacing_the_resource_of_an_object_deletes_that(plan, review, applied):
    applied["actions"] = ["delete", "create"]
    assert review(plan)["general"].replaces == "maybe"


def test_a_destroy_removes_every_class(plan, review):
    plan["planned_values"] = {"root_module": {}}
    for each in plan["resource_changes"]:
        each["change"].update(actions=["delete"], after=None)
    assert [(change.kind, change.replaces) for change in review(plan).values()] == [
        ("removed", "maybe"),
        ("removed", "no"),
    ]


def test_classes_of_one_name_go_by_their_addresses(plan, review):
    change = copy.deepcopy(change_of(plan, DEPLOYMENT))
    change.update(actions=["no-op"], after=change["before"])
    other = f"module.east.{DEPLOYMENT}"
    plan["resource_changes"].append(
        {"address": other, "mode": "managed", "type": "nodeclass_deployment", "change": change}
    )
    assert {name: change.replaces for name, change in review(plan).items()} == {
        DEPLOYMENT: "yes",
        other: "no",
        "system": "no",
    }


def test_a_cluster_that_cannot_be_read_holds_every_gate(plan, review, tmp_path):
    assert "owner-change" in gates_held(review(plan, ClusterLink(snapshot=tmp_path / "absent.json"))["general"])


def without(plan, *addresses):
    return plan | {"resource_changes": [each for each in plan["resource_changes"] if each["address"] not in addresses]}


@pytest.mark.parametrize(
    ("content", "code", "words"),
    [
        (b"PK\x03\x04\x14\x00", "not-a-plan", "binary form"),
        (b"", "not-a-plan", "is empty"),
        (TEXT[:5000].encode(), "not-a-plan", "cut short"),
        (b"OpenTofu will perform the following actions:", "not-a-plan", "not JSON"),
        (b'{"@level":"info","type":"version"}\n{"@level":"info"}\n', "not-a-plan", "`plan -json`"),
        ((FROZEN / "deployment-1/state.json").read_bytes(), "not-a-plan", "is a state"),
        (json.loads(TEXT)["prior_state"], "not-a-plan", "is a state"),
        ({"encrypted_data": "AAAA"}, "not-a-plan", "is encrypted"),
        ([], "not-a-plan", "no plan"),
        (json.loads(TEXT) | {"resource_changes": [1]}, "not-a-plan", "not laid out"),
        (json.loads(TEXT) | {"format_version": "2.0"}, "format-too-new", "2.0"),
        (json.loads(TEXT) | {"errored": True}, "plan-failed", "failed"),
        ({"format_version": "1.2", "planned_values": {}}, "no-deployment", "has no nodeclass_deployment"),
        (without(json.loads(TEXT), DEPLOYMENT), "no-deployment", "data.nodeclass_manifest.general"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_says_nothing_of_a_class_passes_no_gate(review, content, code, words):
    with pytest.raises(NodeClassError) as raised:
        review(content)
    assert raised.value.codes == [code]
    assert words in str(raised.value)


def test_a_file_past_the_limit_is_refused(review, monkeypatch):
    monkeypatch.setattr(saved_plan, "MAX_PLAN_BYTES", 1000)
    with pytest.raises(NodeClassError, match="file-too-large"):
        review(TEXT.encode())


def codes_of(change):
    return [notice.code for notice in change.notices]


@pytest.mark.parametrize("is_replaced", [False, True])
def test_a_deployment_that_is_made_anew_loses_its_history(plan, review, is_replaced):
    assert codes_of(review(plan)["general"]) == []
    change = change_of(plan, DEPLOYMENT)
    if is_replaced:
        change["actions"] = ["delete", "create"]
    else:
        created = {"address": f"module.new.{DEPLOYMENT}", "change": change | {"actions": ["create"], "before": None}}
        plan["resource_changes"].append({"mode": "managed", "type": "nodeclass_deployment", **created})
        change.update(actions=["delete"], after=None)
    general = review(plan)["general"]
    assert (general.kind, codes_of(general)) == ("upgrade", ["history-lost"])


@pytest.mark.parametrize("is_delivery_deleted", [False, True])
def test_a_destroyed_deployment_takes_its_object_only_with_its_delivery(plan, review, is_delivery_deleted):
    gone = (DEPLOYMENT, DELIVERY) if is_delivery_deleted else (DEPLOYMENT,)
    plan["resource_changes"] = [each for each in plan["resource_changes"] if each["address"] in gone]
    for address in gone:
        change_of(plan, address).update(actions=["delete"], after=None)
    general = review(plan)["general"]
    expected = ("removed", "maybe", []) if is_delivery_deleted else ("unchanged", "no", ["history-lost"])
    assert (general.kind, general.replaces, codes_of(general)) == expected


@pytest.mark.parametrize(("alias", "replaces"), [("al2023@v20260715", "no"), ("al2023@latest", "unknown")])
def test_a_take_over_that_keeps_a_dated_alias_replaces_no_node(plan, review, alias, replaces):
    deployment, delivery = change_of(plan, DEPLOYMENT), change_of(plan, DELIVERY)
    details = json.loads(deployment["after"]["record"]["details"])
    record = json.loads(details["record"])
    record["settings"]["emit"] = "alias"
    record["settings"].pop("variant", None)
    deployment["after"]["record"]["details"] = json.dumps(details | {"record": json.dumps(record)})
    deployment.update(actions=["create"], before=None)
    read_as(plan, deployment["after"]["record"])
    theirs = yaml.safe_load(delivery["after"]["triggers_replace"])
    del theirs["metadata"]["annotations"]
    theirs["spec"]["amiSelectorTerms"] = [{"alias": alias}]
    delivery["before"]["triggers_replace"] = yaml.safe_dump(theirs)
    assert review(plan)["general"].replaces == replaces
