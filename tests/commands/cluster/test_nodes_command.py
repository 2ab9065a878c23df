"""`nodeclass nodes` against the real API server and Karpenter's real CRDs."""

import json

import pytest
import yaml

from nodeclass_provider.adapters.kubernetes import api
from nodeclass_provider.adapters.kubernetes.api import KubernetesCluster
from tests.commands.cluster.live import PATHS, create, documented_rules, grant, wait_for_access
from tests.commands.cluster.objects import (
    AMI_LABEL,
    ARN,
    INSTANCE_LABEL,
    NEW,
    NEW_ARM,
    OLD,
    claim,
    entries,
    error_of,
    instance,
    node,
    node_class,
    node_name,
    run,
)
from tests.support.apiserver import Rejected
from tests.support.json_keys import assert_documented

GENERAL = node_class("general", [{"id": NEW}, {"id": NEW_ARM}])

pytestmark = pytest.mark.xdist_group("cluster")


def stored_nodes(server):
    return {item["metadata"]["name"]: item["metadata"] for item in server.request("GET", PATHS["Node"])["items"]}


def test_a_cluster_without_karpenter_is_named_as_such(own_server):
    _, result = own_server
    assert "nodeclaims.karpenter.sh" in str(result.exception)
    assert "Karpenter 1.0 or later" in str(result.exception)


def test_an_empty_cluster_passes_the_gate(server):
    result = run(server.kubeconfig, "--fail-on", "outdated", "--label")
    assert (result.exit_code, result.stdout) == (0, "Nodes in admin\n\nThere are no NodeClaims.\n")


def test_the_table_groups_claims_by_image_with_outdated_ones_first(server):
    create(server, GENERAL, claim(1, NEW), claim(2, OLD), claim(3, NEW, joined=False), claim(4, None, joined=False))
    assert run(server.kubeconfig).stdout == (
        f"""\
Nodes in admin

Class    Image                  State     NodeClaims
general  {OLD}  outdated  1
general  unknown                unknown   1
general  {NEW}  current   2

general, {OLD}: outdated
The class now has {NEW}, {NEW_ARM}.

Node                                    Instance             NodeClaim
ip-10-0-0-2.us-west-2.compute.internal  i-00000000000000002  claim-0002

general, unknown image: unknown
note: no image is recorded yet.

Node      Instance  NodeClaim
none yet  unknown   claim-0004

general, {NEW}: current
Node                                    Instance             NodeClaim
ip-10-0-0-1.us-west-2.compute.internal  i-00000000000000001  claim-0001
none yet                                i-00000000000000003  claim-0003

4 NodeClaims: 1 outdated, 1 unknown, 2 current.
"""
    )


def test_what_cannot_be_judged_is_unknown_and_warned_about_but_passes_the_gate(server):
    floating = node_class("floating", [{"alias": "al2023@latest"}], resolved=[NEW])
    unresolved = node_class("unresolved", [{"alias": "al2023@latest"}])
    create(server, floating, unresolved, claim(1, NEW, "floating"), claim(2, OLD, "unresolved"), claim(3, OLD, "gone"))
    result = run(server.kubeconfig, "--format", "json", "--fail-on", "outdated")
    assert {number: entry["state"] for number, entry in entries(result).items()} == {
        1: "current",
        2: "unknown",
        3: "unknown",
    }
    assert result.exit_code == 0
    assert "there is no EC2NodeClass 'gone'" in result.stderr
    assert "resolved no image for 'unresolved'" in result.stderr


def test_the_filter_narrows_the_report_the_gate_and_the_labelling(server):
    create(server, GENERAL, claim(1, NEW), claim(2, OLD), claim(3, NEW_ARM), node(1), node(2), node(3))
    assert run(server.kubeconfig, "--fail-on", "outdated").exit_code == 3
    result = run(server.kubeconfig, "--ami", NEW, "--ami", NEW_ARM, "--label", "--fail-on=outdated", "--format=json")
    assert (result.exit_code, set(entries(result))) == (0, {1, 3})
    assert "labels" not in stored_nodes(server)[node_name(2)]
    assert "No NodeClaim runs ami-12345678." in run(server.kubeconfig, "--ami", "ami-12345678").stdout


def test_a_dry_run_says_what_it_would_set_and_changes_nothing(server):
    create(server, GENERAL, claim(1, NEW), node(1))
    before = stored_nodes(server)
    result = run(server.kubeconfig, "--label", "--dry-run")
    assert "Labels: 1 to label." in result.stdout
    assert all(key in result.stdout for key in (AMI_LABEL, INSTANCE_LABEL, ARN))
    assert stored_nodes(server) == before


def test_labels_correct_wrong_values_keep_others_and_spare_another_instances_node(server):
    create(server, GENERAL, claim(1, OLD, zone="us-west-2-lax-1a"), node(1, {AMI_LABEL: NEW, "team": "web"}))
    create(server, claim(2, NEW), node(2, instance_id=instance(99)), claim(3, NEW), claim(4, None), node(4))
    result = run(server.kubeconfig, "--label", "--format", "json")
    assert [entries(result)[number]["labelling"]["result"] for number in (1, 2, 3, 4)] == ["labelled"] + ["skipped"] * 3
    stored = stored_nodes(server)
    assert stored[node_name(1)]["labels"] == {AMI_LABEL: OLD, INSTANCE_LABEL: instance(1), "team": "web"}
    assert stored[node_name(1)]["annotations"] == {ARN: f"arn:aws:ec2:us-west-2::image/{OLD}"}
    assert "labels" not in stored[node_name(2)]


def test_keys_come_from_the_options_then_the_class_then_the_defaults(server):
    annotations = {"pulumi-nodeclass/ami-id-label": "example.com/ami", "pulumi-nodeclass/instance-id-label": "ec2"}
    create(server, node_class("own", [{"id": NEW}], annotations=annotations), GENERAL)
    create(server, claim(1, NEW, "own"), node(1), claim(2, NEW), node(2))
    run(server.kubeconfig, "--label", "--instance-id-label", "example.com/instance")
    stored = stored_nodes(server)
    assert stored[node_name(1)]["labels"] == {"example.com/ami": NEW, "example.com/instance": instance(1)}
    assert stored[node_name(2)]["labels"] == {AMI_LABEL: NEW, "example.com/instance": instance(2)}
    run(server.kubeconfig, "--label")
    assert stored_nodes(server)[node_name(1)]["labels"]["ec2"] == instance(1)


def test_a_bad_key_on_one_class_does_not_stop_the_others(server):
    broken = node_class("broken", [{"id": NEW}], annotations={"pulumi-nodeclass/ami-id-label": "not a key"})
    create(server, broken, GENERAL, claim(1, NEW, "broken"), node(1), claim(2, NEW), node(2))
    assert "'not a key' is not a valid label key" in error_of(server.kubeconfig, "--label")
    assert stored_nodes(server)[node_name(2)]["labels"][AMI_LABEL] == NEW


def test_nodes_that_go_or_are_replaced_after_the_listing_are_not_mislabelled(server, monkeypatch):
    create(server, GENERAL, claim(1, NEW), node(1), claim(2, NEW), node(2))
    list_nodes = KubernetesCluster.nodes

    def list_then_churn(cluster):
        listed = list(list_nodes(cluster))
        server.request("DELETE", PATHS["Node"])
        create(server, node(2, instance_id=instance(99)))
        return listed

    monkeypatch.setattr(KubernetesCluster, "nodes", list_then_churn)
    found = entries(run(server.kubeconfig, "--label", "--format", "json"))
    assert [found[number]["labelling"]["result"] for number in (1, 2)] == ["skipped", "failed"]
    assert "labels" not in stored_nodes(server)[node_name(2)]


def test_denied_access_names_the_missing_right(server):
    wait_for_access(server, allowed=False)
    message = error_of(server.kubeconfig, "--context", "limited")
    assert "the context 'limited' may not list ec2nodeclasses.karpenter.k8s.aws" in message
    assert "ClusterRole" in message


def test_wrong_credentials_read_differently_from_denial(server, tmp_path):
    config = yaml.safe_load(server.kubeconfig.read_text())
    config["users"][0]["user"]["token"] = "expired"
    (tmp_path / "config").write_text(json.dumps(config))
    assert "does not accept the credentials of the context 'admin'" in error_of(tmp_path / "config")


def test_an_untrusted_certificate_is_named(server, tmp_path):
    config = yaml.safe_load(server.kubeconfig.read_text())
    del config["clusters"][0]["cluster"]["certificate-authority"]
    (tmp_path / "config").write_text(json.dumps(config))
    assert "TLS failed" in error_of(tmp_path / "config")


def test_the_role_in_the_manual_is_enough(server):
    create(server, GENERAL, claim(1, NEW), node(1))
    grant(server, documented_rules("nodeclass-nodes"))
    assert run(server.kubeconfig, "--context", "limited", "--label").exit_code == 0
    assert stored_nodes(server)[node_name(1)]["labels"][AMI_LABEL] == NEW


def test_refused_nodes_are_told_once_and_do_not_hide_the_rest(server):
    create(server, GENERAL, *(make for number in range(6) for make in (claim(number, OLD), node(number))))
    read = {"apiGroups": ["*"], "resources": ["*"], "verbs": ["list"]}
    grant(
        server, [read, {"apiGroups": [""], "resources": ["nodes"], "verbs": ["patch"], "resourceNames": [node_name(5)]}]
    )
    result = run(server.kubeconfig, "--context", "limited", "--label", "--fail-on", "outdated")
    assert "Labels: 1 labelled, 5 failed." in result.stdout
    (problem,) = result.exception.problems
    assert f"{node_name(2)} and 2 more: the context 'limited' may not patch nodes" in problem.message
    assert stored_nodes(server)[node_name(5)]["labels"][AMI_LABEL] == OLD


def test_the_test_server_enforces_the_schema_just_installed(server, karpenter_data):
    manifest = GENERAL | {"spec": GENERAL["spec"] | {"ipPrefixCount": 1}}
    server.install_crds(karpenter_data / "crds" / "v1.1.0")
    try:
        with pytest.raises(Rejected, match=r'unknown field "spec\.ipPrefixCount"'):
            server.dry_run(manifest)
    finally:
        server.install_crds(karpenter_data / "crds" / "v1.14.1")
    assert server.dry_run(manifest)["spec"]["ipPrefixCount"] == 1
    assert server.request("GET", PATHS["EC2NodeClass"])["items"] == []


def test_many_claims_are_paged_judged_and_labelled_once(server, monkeypatch):
    monkeypatch.setattr(api, "PAGE_SIZE", 50)
    images = {number: OLD if number % 4 == 0 else NEW for number in range(120)}
    create(server, GENERAL, *(claim(number, image) for number, image in images.items()), *map(node, images))

    result = run(server.kubeconfig, "--label", "--fail-on", "outdated", "--format", "json")
    assert_documented("nodes", json.loads(result.stdout))
    assert result.exit_code == 3
    assert json.loads(result.stdout)["counts"] == {"outdated": 30, "unknown": 0, "current": 90}
    assert {name: metadata["labels"] for name, metadata in stored_nodes(server).items()} == {
        node_name(number): {AMI_LABEL: image, INSTANCE_LABEL: instance(number)} for number, image in images.items()
    }

    monkeypatch.setattr(KubernetesCluster, "patch_node", lambda *_: pytest.fail("patched a node that needed nothing"))
    assert "Labels: 120 up to date." in run(server.kubeconfig, "--label").stdout
