"""For each kind of change to a class, the nodes that `review` counts are the nodes that drift.

Each change has a class of its own. No pool has any budget, so a node that drifts stays and can be counted.
"""

import pytest

from conformance.tests.cluster.aws import ROLES
from nodeclass_sandbox.cluster.objects import POOL_LABEL, holds

CLASSES = "nodeclass:classes"


def volume(size):
    return [{"deviceName": "/dev/xvda", "ebs": {"volumeSize": size, "volumeType": "gp3"}}]


def add_classes(story, *names, **spec):
    for name in names:
        story.add_pool(story.add_class(name, **spec))


def change(story, settings):
    """Adds to the settings of each class that is named."""

    def edit(config):
        for name, own in settings.items():
            config[CLASSES][f"{story.name}-{name}"] |= own

    story.edit(edit)


def judge(story, after_deploying=lambda: None):
    """Reviews and deploys. Returns for each class the verdict, the nodes that it counts, and each drifted one's reason.

    Whatever the verdict, no node may drift that the review left out.
    """
    review = story.review()
    story.deploy()
    after_deploying()
    drifted, claims, outcome = story.drifted(), story.claims(), {}
    for name, said in review.items():
        counted = {pool["name"]: pool["nodes"] for pool in (said["impact"] or {}).get("pools", ())}
        own = [each for each in drifted if claims[each]["spec"]["nodeClassRef"]["name"] == name]
        pools = [claims[each]["metadata"]["labels"][POOL_LABEL] for each in own]
        assert all(pools.count(pool) <= counted.get(pool, 0) for pool in pools), (name, pools, said)
        reasons = [drifted[each] for each in own]
        outcome[name.removeprefix(f"{story.name}-")] = said["replacesNodes"], sum(counted.values()), reasons
    return outcome


def test_an_image_the_family_user_data_the_key_and_identity_labels_replace_nodes(story):
    kubernetes, (*_, before, after) = story.cluster.version, story.aws.releases("al2023")[:5]
    amd64, arm64 = (
        story.aws.release_image("al2023", before, architecture=each, kubernetes=kubernetes)
        for each in ("x86_64", "arm64")
    )
    newer = story.aws.release_image("al2023", after, kubernetes=kubernetes)
    add_classes(story, "image", "family", "user-data", "key", "labels")
    add_classes(story, "one-image", amiFamily="AL2023", amiSelectorTerms=[{"id": amd64}, {"id": arm64}])
    story.add_pool(f"{story.name}-one-image", suffix="-arm", architecture="arm64")
    story.take_over()

    change(
        story,
        {
            "image": {"spec": {"amiSelectorTerms": [{"alias": f"al2023@{after}"}]}},
            "one-image": {"spec": {"amiSelectorTerms": [{"id": newer}, {"id": arm64}]}},
            "family": {"spec": {"amiSelectorTerms": [{"alias": story.alias("bottlerocket")}]}},
            "user-data": {"spec": {"userData": "#!/bin/bash\necho hello\n"}},
            "key": {"keyName": "ops"},
            "labels": {"identityLabels": True},
        },
    )
    story.project.nodeclass("unpin", "--stack", "staging")
    assert judge(story) == {
        **dict.fromkeys(("image", "one-image"), ("yes", 1, ["AMIDrift"])),
        **dict.fromkeys(("family", "user-data", "key", "labels"), ("yes", 1, ["NodeClassDrift"])),
    }


def test_the_fields_that_karpenter_hashes_replace_nodes(story):
    specs = {
        "role": {"role": ROLES[1]},
        "tags": {"tags": {"team": "web"}},
        "kubelet": {"kubelet": {"maxPods": 20}},
        "volumes": {"blockDeviceMappings": volume("40Gi")},
        "empty-map": {"tags": {}},
    }
    add_classes(story, *specs)
    story.take_over()
    change(story, {name: {"spec": spec} for name, spec in specs.items()})
    assert judge(story) == dict.fromkeys(specs, ("yes", 1, ["NodeClassDrift"]))


def test_a_new_name_replaces_nodes_once_the_pool_follows(story):
    add_classes(story, "old")
    story.take_over()
    name = f"{story.name}-new"
    change(story, {"old": {"metadata": {"name": name}}})

    def follow():
        assert story.drifted() == {}
        template = {"spec": {"nodeClassRef": {"name": name}}}
        story.cluster.patch("NodePool", f"{story.name}-old", {"spec": {"template": template}})

    assert judge(story, follow) == {"old": ("yes", 1, ["NodePoolDrifted"])}


@pytest.mark.beyond_the_stand_in("It looks up no subnet or security group.")
def test_subnet_and_security_group_terms_replace_nodes_if_what_they_find_changes(story):
    specs = {
        "same-subnet": {"subnetSelectorTerms": [{"id": story.aws.subnets["main"]}]},
        "other-subnet": {"subnetSelectorTerms": [{"id": story.aws.subnets["other"]}]},
        "same-group": {"securityGroupSelectorTerms": [{"id": story.aws.groups["main"]}]},
        "other-group": {"securityGroupSelectorTerms": [{"id": story.aws.groups["other"]}]},
    }
    add_classes(story, *specs)
    story.take_over()
    change(story, {name: {"spec": spec} for name, spec in specs.items()})
    assert judge(story) == {
        "same-subnet": ("maybe", 1, []),
        "other-subnet": ("maybe", 1, ["SubnetDrift"]),
        "same-group": ("maybe", 1, []),
        "other-group": ("maybe", 1, ["SecurityGroupDrift"]),
    }


def test_emit_replaces_only_accelerated_nodes(story):
    standard = story.aws.release_image("al2023", story.alias().partition("@")[2], kubernetes=story.cluster.version)
    add_classes(story, "to-ids", "plain")
    add_classes(story, "to-alias", amiFamily="AL2023", amiSelectorTerms=[{"id": standard}])
    for name in ("to-ids", "to-alias"):
        story.add_pool(f"{story.name}-{name}", suffix="-gpu", gpus=True)
    story.adopt()
    change(story, {"plain": {"emit": "alias"}})
    story.project.nodeclass("unpin", "--stack", "staging")
    story.deploy()

    alias = {"emit": "alias", "spec": {"amiSelectorTerms": [{"alias": story.alias()}]}}
    change(story, {"to-ids": {"emit": "ids", "variant": "standard"}, "plain": {"emit": "ids"}, "to-alias": alias})
    assert judge(story) == {
        "to-ids": ("maybe", 1, ["AMIDrift"]),
        "plain": ("no", 0, []),
        "to-alias": ("maybe", 1, ["AMIDrift"]),
    }


@pytest.mark.beyond_the_stand_in("It puts no finalizer on a class.")
def test_a_removed_class_keeps_its_nodes_and_waits_for_them(story):
    add_classes(story, "removed", "kept")
    story.take_over()
    name, before = f"{story.name}-removed", story.images()
    story.edit(lambda config: [config[key].pop(name) for key in (CLASSES, "nodeclass:pins")])
    said = story.review()[name]
    assert (said["replacesNodes"], said["impact"]["nodes"]) == ("maybe", 1)

    story.cluster.delete("EC2NodeClass", name)
    story.set_budget(name, "1")
    story.wait_for("the pool to stop", lambda: not holds(story.own("NodePool")[name], "Ready"))
    story.wait_until_idle()
    assert (story.images(), story.in_flight(), name in story.own("EC2NodeClass")) == (before, set(), True)
    report = story.project.report("rollout", "--context", "admin", name)[name]
    assert (report["state"], report["findings"][0]["facts"]) == ("failing", {"reason": "Deleting"})
    story.save_objects("class-deleted")

    (claim,) = story.claims(name)
    story.cluster.delete("Deployment", f"{name}-a")
    story.cluster.delete("NodeClaim", claim)
    story.wait_for("the class to go", lambda: name not in story.own("EC2NodeClass"))
    assert story.claims(name) == {}


def test_labels_annotations_a_default_a_new_architecture_and_a_pin_replace_no_node(story):
    add_classes(story, "metadata", "prefixes", "default", "architecture", "pinned")
    story.adopt()
    story.project.nodeclass("unpin", "--stack", "staging", f"{story.name}-pinned", f"{story.name}-architecture")
    change(story, {"architecture": {"architectures": ["amd64"]}})
    story.deploy()

    settings = {
        "metadata": {"metadata": {"labels": {"team": "web"}, "annotations": {"note": "hello"}}},
        "prefixes": {"spec": {"ipPrefixCount": 1}},
        "default": {"spec": {"metadataOptions": None}},
        "architecture": {"architectures": ["amd64", "arm64"]},
    }
    change(story, settings)
    story.project.nodeclass("pin", "--stack", "staging", f"{story.name}-pinned")
    before = story.own("EC2NodeClass")
    assert judge(story) == dict.fromkeys([*settings, "pinned"], ("no", 0, []))
    edited = {name for name, each in story.own("EC2NodeClass").items() if each["metadata"] != before[name]["metadata"]}
    assert edited >= {f"{story.name}-{name}" for name in settings}


@pytest.mark.beyond_the_stand_in("It hashes a spec as it is written.")
def test_a_respelt_quantity_and_empty_kubelet_settings_replace_no_node(story):
    specs = {"quantity": {"blockDeviceMappings": volume("1Ti")}, "kubelet": {"kubelet": {}}}
    add_classes(story, *specs, blockDeviceMappings=volume("1024Gi"))
    story.take_over()
    change(story, {name: {"spec": spec} for name, spec in specs.items()})
    assert judge(story) == dict.fromkeys(specs, ("no", 0, []))
    for name, spec in specs.items():
        assert spec.items() <= story.own("EC2NodeClass")[f"{story.name}-{name}"]["spec"].items()
