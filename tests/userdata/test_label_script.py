import json
import os
import subprocess

import pytest

from nodeclass_provider.userdata import Additions, build_launch_user_data, label_key_problem
from tests.userdata.fake_node import (
    AL2_SOURCE_UNIT,
    AMI_ID,
    INSTANCE_ID,
    NOBODY_LISTENS,
    UNIT,
    Node,
    point_at,
)
from tests.userdata.samples import (
    AMI_KEY,
    CLUSTER,
    INSTANCE_KEY,
    KEY,
    LABELS,
    NOTHING,
    content,
    leaves,
    script_for,
)

FLAG = f"--node-labels={AMI_KEY}={AMI_ID},{INSTANCE_KEY}={INSTANCE_ID}"
LINUX = ["AL2023", "AL2", "Ubuntu", "Bottlerocket"]
KARPENTER_FLAGS = '--node-labels="karpenter.sh/capacity-type=spot,karpenter.sh/nodepool=general"'


@pytest.fixture
def node(tmp_path):
    return Node(tmp_path, "AL2023")


@pytest.mark.parametrize(("family", "unit"), [("AL2023", UNIT), ("AL2", UNIT), ("AL2", AL2_SOURCE_UNIT)])
def test_the_kubelet_unit_gains_one_flag_and_loses_nothing(tmp_path, imds, family, unit):
    node = Node(tmp_path, family)
    before = node.kubelet_flags(unit, KARPENTER_FLAGS)
    assert node.run(script_for(family, LABELS), imds.url) == ""
    assert node.kubelet_flags(unit, KARPENTER_FLAGS) == [FLAG, *before]
    assert node.calls("systemctl") == [["daemon-reload"]]


def test_bottlerocket_sets_both_labels_in_one_call(tmp_path, imds):
    node = Node(tmp_path, "Bottlerocket")
    assert node.run(script_for("Bottlerocket", LABELS), imds.url) == ""
    ((*command, settings),) = node.calls("apiclient")
    assert command == ["set", "--json"]
    assert json.loads(settings) == {"kubernetes": {"node-labels": {AMI_KEY: AMI_ID, INSTANCE_KEY: INSTANCE_ID}}}


def test_one_label_alone_reads_only_its_own_value(node, imds):
    node.run(script_for("AL2023", Additions(instance_id_label="example.com/id")), imds.url)
    assert node.kubelet_flags() == [f"--node-labels=example.com/id={INSTANCE_ID}"]
    assert imds.requests == [("PUT", "/latest/api/token"), ("GET", "/latest/meta-data/instance-id")]


@pytest.mark.parametrize("family", ["AL2023", "AL2"])
def test_a_second_run_changes_nothing(tmp_path, imds, family):
    node = Node(tmp_path, family)
    node.run(script_for(family, LABELS), imds.url)
    once = node.units()
    assert node.run(script_for(family, LABELS), imds.url) == ""
    assert node.units() == once


def test_an_image_made_from_a_labelled_node_does_not_keep_that_nodes_ids(node, imds):
    node.run(script_for("AL2023", LABELS), imds.url)
    imds.values = {"ami-id": "ami-11111111", "instance-id": "i-22222222"}
    node.run(script_for("AL2023", LABELS), imds.url)
    assert node.kubelet_flags() == [f"--node-labels={AMI_KEY}=ami-11111111,{INSTANCE_KEY}=i-22222222"]


def test_the_ipv6_address_is_tried_next(node, imds):
    node.run(script_for("AL2023", LABELS), ipv6=imds.url)
    assert node.kubelet_flags() == [FLAG]


def test_a_proxy_is_not_asked(node, imds):
    node.run(script_for("AL2023", LABELS), imds.url, http_proxy=NOBODY_LISTENS, ALL_PROXY=NOBODY_LISTENS)
    assert node.kubelet_flags() == [FLAG]


def test_a_passing_fault_is_retried_after_a_pause(node, imds):
    imds.faults = [503, 200, 429]
    node.run(script_for("AL2023", LABELS), imds.url)
    assert node.kubelet_flags() == [FLAG]
    assert node.calls("sleep")[:3] == [["0"], ["1"], ["2"]]


def assert_boot_goes_on_without_labels(node, family, url):
    before = node.units()
    assert "no identity labels: could not read" in node.run(script_for(family, LABELS), url)
    assert node.units() == before
    assert node.calls("systemctl") == node.calls("apiclient") == []


@pytest.mark.parametrize("family", LINUX)
def test_the_boot_goes_on_when_the_service_is_down(tmp_path, family):
    assert_boot_goes_on_without_labels(Node(tmp_path, family), family, NOBODY_LISTENS)


def test_the_boot_goes_on_when_the_service_never_answers(node, imds):
    imds.faults = ["hang"] * 10
    assert_boot_goes_on_without_labels(node, "AL2023", imds.url)
    assert len(imds.requests) == 3


@pytest.mark.parametrize("family", ["AL2023", "Bottlerocket"])
@pytest.mark.parametrize(
    "junk", ["", "<html>Blocked</html>", AMI_ID, f"{INSTANCE_ID},a=b", f"{INSTANCE_ID}\nmore", "i-" + "0" * 70]
)
def test_the_boot_goes_on_when_the_service_returns_junk(tmp_path, imds, family, junk):
    imds.values["instance-id"] = junk
    assert_boot_goes_on_without_labels(Node(tmp_path, family), family, imds.url)


@pytest.mark.parametrize(("family", "command"), [("AL2", "systemctl"), ("Bottlerocket", "apiclient")])
def test_a_failing_command_is_logged(tmp_path, imds, family, command):
    node = Node(tmp_path, family)
    node.stand_in(command, status=1)
    assert "no identity labels" in node.run(script_for(family, LABELS), imds.url)


def test_an_image_without_the_unit_is_logged(node, imds):
    (node.root / UNIT).unlink()
    assert "found no kubelet unit" in node.run(script_for("AL2023", LABELS), imds.url)


def test_an_al2_image_with_only_one_unit_is_labelled(tmp_path, imds):
    node = Node(tmp_path, "AL2")
    (node.root / UNIT).unlink()
    assert "no identity labels" not in node.run(script_for("AL2", LABELS), imds.url)
    assert node.kubelet_flags(AL2_SOURCE_UNIT)[0] == FLAG


@pytest.mark.parametrize("left", ["curl 169.254.169.254", "curl [FD00:EC2::254]", "curl http://example.test/"])
def test_the_harness_refuses_text_with_another_address_left_in_it(left):
    with pytest.raises(AssertionError):
        point_at(left, NOBODY_LISTENS)


def test_shellcheck_finds_nothing(tool, tmp_path):
    scripts = [script_for(family, each) for family in LINUX for each in (LABELS, Additions(ami_id_label="ami"))]
    scripts.append(script_for("AL2023", KEY))
    scripts += map(content, leaves(build_launch_user_data("AL2", None, NOTHING, cluster=CLUSTER).text))
    for number, script in enumerate(scripts):
        (tmp_path / str(number)).write_text(script)
    done = subprocess.run([tool("shellcheck") / "shellcheck", *tmp_path.iterdir()], capture_output=True, text=True)
    assert (done.returncode, done.stdout) == (0, "")


@pytest.fixture
def kubelet_accepts(tool, tmp_path):
    """The kubelet validates its flags and then loads its config. With none to load it stops, having touched nothing."""

    def run(flags):
        command = [tool("kubernetes") / "kubelet", *flags, f"--config={tmp_path / 'absent.json'}"]
        done = subprocess.run(command, env={"PATH": os.defpath}, capture_output=True, text=True, timeout=60)
        refused = "failed to validate kubelet flags" in done.stderr
        assert refused != ("failed to load kubelet config file" in done.stderr), done.stderr
        return not refused

    return run


@pytest.mark.parametrize("family", ["AL2023", "AL2"])
def test_the_real_kubelet_accepts_our_flag_beside_the_users_and_karpenters(tmp_path, imds, kubelet_accepts, family):
    node = Node(tmp_path, family)
    node.run(script_for(family, LABELS), imds.url)
    ours, *others = node.kubelet_flags(later_flags=f"--node-labels=team=data {KARPENTER_FLAGS}")
    assert kubelet_accepts([ours, *others])
    # The control also shows that later flags add to ours: if they replaced it, its junk would go unseen.
    assert not kubelet_accepts([ours.replace(AMI_ID, "<html>"), *others])


def test_the_real_kubelet_agrees_about_label_keys(kubelet_accepts):
    good = [AMI_KEY, "ami", "A_b.c-9", "node.kubernetes.io/ami", "x.kubelet.kubernetes.io/a", "notk8s.io/a", "a" * 63]
    assert [label_key_problem(key) for key in good] == [None] * len(good)
    assert kubelet_accepts([f"--node-labels={key}=x" for key in good])
    for key in ["k8s.io/ami", "node-role.kubernetes.io/ami", "Example.com/ami", "a/b/c", "/ami", "ami-", "a" * 64]:
        assert label_key_problem(key)
        assert not kubelet_accepts([f"--node-labels={key}=x"]), key
