"""Ubuntu's scripts, run by bash in the order that cloud-init would, with a stand-in for Canonical's bootstrap."""

import pytest

from nodeclass_provider.userdata import build_launch_user_data, build_user_data
from tests.userdata.fake_node import AMI_ID, BOOTSTRAP, INSTANCE_ID, Node
from tests.userdata.samples import (
    BOTH,
    CLUSTER,
    INSTALLED_KEY,
    KEY,
    LABELS,
    SCRIPT,
    content,
    leaves,
    script_for,
)
from tests.userdata.test_label_script import FLAG, KARPENTER_FLAGS


@pytest.fixture
def node(tmp_path):
    return Node(tmp_path, "Ubuntu")


def bootstrap(node, arguments, before=""):
    """The kubelet's arguments as the snap gets them, and the rest of what bootstrap.sh was given."""
    node.run(f"#!/bin/bash -e\n{before}\n/etc/eks/bootstrap.sh {arguments}\n")
    _, _, flags, *others = node.calls("snap")[-1]
    return flags.removeprefix("args=").split(), others


def test_the_key_goes_to_the_user_ubuntu(node):
    assert node.run(script_for("Ubuntu", KEY)) == ""
    assert INSTALLED_KEY in (node.home / ".ssh/authorized_keys").read_text().splitlines()
    assert node.calls("chown")[0][0] == "ubuntu:"


@pytest.mark.parametrize(
    ("before", "arguments", "theirs"),
    [
        ("", f"prod --kubelet-extra-args '{KARPENTER_FLAGS} --v=2' --x 'a b'", [KARPENTER_FLAGS, "--v=2"]),
        ("", "--kubelet-extra-args '$(x) *' prod --x 'a b'", ["$(x)", "*"]),
        ("", "prod --x 'a b' --kubelet-extra-args ''", []),
        ("", "prod --x 'a b'", []),
        ("export KUBELET_EXTRA_ARGS=--v=3", "prod --x 'a b'", ["--v=3"]),
    ],
)
def test_the_kubelet_gains_one_flag_and_loses_nothing(node, imds, before, arguments, theirs):
    assert node.run(script_for("Ubuntu", LABELS), imds.url) == ""
    assert bootstrap(node, arguments, before) == ([FLAG, *theirs], ["prod", "--x", "a b"])
    assert (node.root / BOOTSTRAP).is_symlink()


def test_an_image_made_from_a_labelled_node_does_not_keep_that_nodes_ids(node, imds):
    imds.values = {"ami-id": "ami-11111111", "instance-id": "i-22222222"}
    node.run(script_for("Ubuntu", LABELS), imds.url)
    imds.values = {"ami-id": AMI_ID, "instance-id": INSTANCE_ID}
    node.run(script_for("Ubuntu", LABELS), imds.url)
    assert bootstrap(node, "prod --kubelet-extra-args --v=2")[0] == [FLAG, "--v=2"]


@pytest.mark.parametrize("text", [None, "#!/usr/bin/python3\n"])
def test_a_bootstrap_that_is_missing_or_not_bash_is_left_alone(node, imds, text):
    (script := node.root / BOOTSTRAP).unlink()
    if text:
        script.write_text(text)
    assert "found no bootstrap.sh" in node.run(script_for("Ubuntu", LABELS), imds.url)
    assert (script.read_text() if script.exists() else None) == text


def test_a_launch_templates_parts_label_the_node_that_they_join(node, imds):
    text = build_launch_user_data("Custom", None, LABELS, cluster=CLUSTER, custom_format="ubuntu").text
    for part in leaves(text):
        node.run(content(part), imds.url)
    assert node.calls("snap")[0][2:4] == [f"args={FLAG} ", "prod"]


def test_scripts_from_an_earlier_merge_for_al2_give_way():
    earlier = build_user_data("AL2", SCRIPT, BOTH).text
    again, fresh = (build_user_data("AL2", text, BOTH, custom_format="ubuntu") for text in (earlier, SCRIPT))
    assert again == fresh
    assert fresh.notices == ()
