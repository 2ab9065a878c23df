"""Taking a running class over, and what its nodes boot with."""

import base64
import json
import tomllib

import pytest

LABELS = ("karpenter.k8s.aws/instance-ami-id", "karpenter.k8s.aws/instance-id")


def test_adopting_an_alias_a_gpu_and_a_bottlerocket_class_replaces_no_node(story):
    general = story.add_class(userData="#!/bin/bash\necho hello\n", tags={"team": "web"}, kubelet={"maxPods": 58})
    gpu, bottlerocket = story.add_class("gpu"), story.add_class("bottlerocket", "bottlerocket")
    story.add_pool(general)
    story.add_pool(general, suffix="-arm", architecture="arm64")
    story.add_pool(gpu, gpus=True)
    story.add_pool(bottlerocket)

    adopted = story.adopt()
    before = story.images()
    assert {name: each["nodes"] for name, each in adopted.items()} == {general: 2, gpu: 1, bottlerocket: 1}
    assert len(set(before.values())) == 4
    assert {each["replacesNodes"] for each in story.review().values()} == {"no"}

    story.deploy()
    terms = {name: set(each["spec"]["amiSelectorTerms"][0]) for name, each in story.own("EC2NodeClass").items()}
    assert terms == {general: {"id"}, gpu: {"alias"}, bottlerocket: {"id"}}
    assert story.drifted() == {}
    assert story.images() == before
    assert [(each["state"], each["findings"]) for each in story.rollout().values()] == [("complete", [])] * 3
    story.save_objects("adopted")


@pytest.mark.beyond_the_stand_in("It makes no launch template.")
def test_the_launch_template_has_the_key_and_the_labels(story):
    key = " ".join(story.aws.add_key_pair(story.name).split()[:2])
    al2023 = story.add_class(userData="#!/bin/bash\necho hello\n")
    bottlerocket = story.add_class("bottlerocket", "bottlerocket")
    for name in story.classes:
        story.add_pool(name, budget="1")
    story.take_over()
    assert not any(key in story.aws.user_data_of(claim) for claim in story.claims().values())

    story.edit(lambda config: config.update({"nodeclass:defaults": {"keyName": story.name, "identityLabels": True}}))
    story.deploy()
    story.follow()
    (script,), (toml,) = (map(story.aws.user_data_of, story.claims(name).values()) for name in (al2023, bottlerocket))
    # Karpenter's own part, the user's and ours are all there.
    for text in (f"karpenter.sh/nodepool={al2023}", "echo hello", key, *LABELS):
        assert text in script

    settings = tomllib.loads(toml)["settings"]
    admin, labels = settings["host-containers"]["admin"], settings["bootstrap-containers"]["nodeclass-labels"]
    (authorized,) = json.loads(base64.b64decode(admin["user-data"]))["ssh"]["authorized-keys"]
    assert (admin["enabled"], authorized.startswith(key)) == (True, True)
    assert all(label in base64.b64decode(labels["user-data"]).decode() for label in LABELS)
    assert settings["kubernetes"]["node-labels"]["karpenter.sh/nodepool"] == bottlerocket
