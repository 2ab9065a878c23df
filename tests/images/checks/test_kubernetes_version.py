"""Where the skew check gets the two versions that it compares."""

import pytest

from nodeclass_provider.findings import NodeClassError
from nodeclass_provider.images.catalogue import EksCluster
from tests.support.catalogue import MemoryCatalogue, image, refused, selected, settings_for


@pytest.mark.parametrize(
    "name",
    [
        *("golden-eks-1.34-7", "golden-k8s_1_34", "golden-k8s-1-34-7", "golden-k8s134-7", "golden-eks-134-7"),
        *("golden-kubernetes-v1.34.2-7", "AcmeEKS1.34", "acme kubelet 1.34", "golden-1.34-eks-7"),
        *("acme-eks-node-al2023-arm64-1.34-7", "golden-al2023-1.34-x86_64-3", "acme-ubuntu-24.04-1.34-7"),
        *("acme-bottlerocket-1.45-k8s-1.34", "acme-k8s-1.34-bottlerocket-1.45", "acme-eks-1.34-cilium-1.16"),
        "acme-al2023-cis-1.34",
        "ubuntu-eks/k8s_1.34/images/hvm-ssd-gp3/ubuntu-noble-24.04-amd64-server-20261101",
    ],
)
def test_a_name_that_marks_a_version_is_read(name):
    (problem,) = refused(MemoryCatalogue(image(name)), settings_for({"name": name}))
    assert (problem.code, problem.facts["kubelet"]) == ("kubernetes-skew", "1.34")


@pytest.mark.parametrize(
    "name",
    [
        *("acme-bottlerocket-1.45-hardened", "acme-bottlerocket-1.34", "acme-eks-bottlerocket-v1.34.0"),
        *("bottlerocket-1.34-eks", "acme-eks-cilium-1.16", "acme-al2023-agent-1.34", "acme-ubuntu-1.45-hardened"),
        *("acme-al2023-1.34.2", "weeks-1.34", "golden-eks-134", "golden-eks-1-20261101", "golden-eks-21.34"),
    ],
)
def test_no_other_number_is_taken_for_one(name):
    assert selected(MemoryCatalogue(image(name)), settings_for({"name": name})).notices == ()


def cluster_on(version):
    catalogue = MemoryCatalogue()
    for kubernetes in ("1.33", "1.34"):
        catalogue.publish("al2023", "v20261101", 9, kubernetes=kubernetes)
    catalogue.eks["prod"] = EksCluster("prod", version)
    return catalogue


def test_a_stated_version_that_is_newer_than_the_real_cluster_is_refused():
    problems = refused(cluster_on("1.33"), settings_for("al2023@latest"), kubernetes="1.34", cluster_name="prod")
    assert {(problem.code, problem.facts["cluster"]) for problem in problems} == {("kubernetes-skew", "1.33")}


def test_one_that_is_older_holds_the_nodes_back_without_a_warning():
    selection = selected(cluster_on("1.34"), settings_for("al2023@latest"), "1.33", cluster_name="prod")
    assert selection.images.kubernetes_version == "1.33"
    assert {notice.severity for notice in selection.notices} == {"note"}


def test_but_cannot_hold_back_an_alias_that_karpenter_resolves():
    (problem,) = refused(cluster_on("1.34"), settings_for("al2023@latest", emit="alias"), cluster_name="prod")
    assert (problem.field, problem.code) == ("kubernetesVersion", "kubernetes-skew")


@pytest.mark.parametrize("trouble", ["absent", "denied"])
def test_a_cluster_that_cannot_be_read_leaves_the_stated_version(trouble):
    async def denied(_):
        raise NodeClassError.of("", "denied", code="access-denied")

    catalogue = cluster_on("1.33")
    if trouble == "denied":
        catalogue.clusters = denied
    assert selected(catalogue, settings_for("al2023@latest"), "1.34", cluster_name="next").notices == ()
