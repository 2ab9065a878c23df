"""Clusters that cannot be read, and what `nodes`, `adopt` and a promotion find in one that can."""

import pytest

from nodeclass_provider.cluster.evidence import evidence
from tests.commands.cluster.objects import NEW, claim, node, page, write_kubeconfig
from tests.findings.asserts import assert_found, assert_printed
from tests.lifecycle.test_adoption import RUNNING, adopted, on_alias
from tests.support.catalogue import MemoryCatalogue
from tests.support.comparing import deployed_class
from tests.support.karpenter_objects import LONG_AGO, NEW_ARM, OLD, cluster_with, machine, node_class
from tests.support.karpenter_objects import NEW as DEPLOYED


def test_a_kubeconfig_must_exist(command, monkeypatch):
    monkeypatch.setenv("KUBECONFIG", "absent")
    assert_printed(command("nodes"), "kubeconfig-missing", "absent", "update-kubeconfig")


def test_a_kubeconfig_must_be_whole(command, tmp_path):
    path = write_kubeconfig(tmp_path / "config", clusters=[3])
    assert_printed(command("nodes", "--kubeconfig", path), "kubeconfig-invalid", "'test'", "kubectl config view")


@pytest.mark.parametrize(
    ("status", "code", "words"),
    [
        (401, "cluster-credentials", ["'test'", "Log in again"]),
        (404, "karpenter-missing", ["'test'", "Choose a cluster that runs Karpenter"]),
    ],
)
def test_a_refusal_of_the_api_server_is_explained(command, serve, status, code, words):
    assert_printed(command("nodes", "--kubeconfig", serve(lambda *_: (status, {}))), code, *words)


def one_node(method, kind, _query):
    """Answers as a cluster with one node, whose class is gone, and which allows no patch."""
    if method == "PATCH":
        return 403, {"message": "forbidden"}
    found = node(1)
    found["metadata"]["uid"] = "1"
    return page(*{"nodeclaims": [claim(1, NEW)], "nodes": [found]}.get(kind, []))


def test_a_claim_without_its_class_is_not_judged(command, serve):
    assert_printed(command("nodes", "--kubeconfig", serve(one_node), exit_code=0), "claims-not-judged", "general")


def test_a_node_that_cannot_be_labelled_is_named(command, serve):
    text = command("nodes", "--label", "--kubeconfig", serve(one_node))
    assert_printed(text, "label-failed", "could not label ip-10-0-0-1", "Ask for a ClusterRole")


def test_adoption_warns_of_user_data_and_of_another_stack():
    aws = MemoryCatalogue()
    aws.publish("al2023", RUNNING, 30)
    live = on_alias(aws, userData="#!/bin/bash\necho hello\n")
    live["metadata"].setdefault("annotations", {})["pulumi-nodeclass/selectors"] = "al2023@latest"
    adoption, _ = adopted(aws, live)
    assert_found(adoption.notices, "user-data-copied", adoption.path, "Look for secrets")
    assert_found(adoption.notices, "adopted-from-stack", "another stack")


def test_an_image_that_no_node_has_run_is_named():
    deployed = deployed_class({"amd64": DEPLOYED, "arm64": NEW_ARM}, LONG_AGO)
    found = evidence(cluster_with(node_class([DEPLOYED, NEW_ARM]), machine(1, DEPLOYED)), deployed)
    assert_found(found.notices, "image-untried", "no Ready arm64 node")
    assert [each.facts["imageIds"] for each in found.notices if each.code == "image-untried"] == [[NEW_ARM]]


@pytest.mark.parametrize(
    ("objects", "code", "words"),
    [
        ([node_class([OLD]), machine(1, OLD)], "unsynced", [OLD]),
        ([node_class(), machine(1, DEPLOYED), machine(2, DEPLOYED, ready=False)], "failing", ["Ready"]),
    ],
)
def test_the_sources_cluster_may_speak_against_a_promotion(objects, code, words):
    found = evidence(cluster_with(*objects), deployed_class({"amd64": DEPLOYED}, LONG_AGO))
    assert_found(found.refusals, code, *words)
