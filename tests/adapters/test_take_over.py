"""Which live objects a stack imports, asked of a real API server with a provider's settings."""

from nodeclass_provider.adapters.kubernetes.destination import Destination
from tests.support.project import NETWORK

CLASSES = "/apis/karpenter.k8s.aws/v1/ec2nodeclasses"


def test_only_what_pulumi_does_not_manage_yet_is_imported(apiserver, karpenter_data, monkeypatch):
    apiserver.install_crds(karpenter_data / "crds" / "v1.14.1")
    managers = {"of-helm": "helm", "of-pulumi": "pulumi-kubernetes-0a1b2c3d", "just-created": "pulumi-kubernetes"}
    spec = NETWORK | {"amiSelectorTerms": [{"alias": "al2023@latest"}]}
    for name, manager in managers.items():
        body = {"apiVersion": "karpenter.k8s.aws/v1", "kind": "EC2NodeClass", "metadata": {"name": name}, "spec": spec}
        apiserver.request("POST", f"{CLASSES}?fieldManager={manager}", body)
    try:
        monkeypatch.setenv("KUBECONFIG", str(apiserver.kubeconfig))
        for kubeconfig in ("", str(apiserver.kubeconfig), apiserver.kubeconfig.read_text()):
            assert Destination(kubeconfig, "admin").unmanaged_classes() & managers.keys() == {"of-helm"}
        for unreadable in (Destination(context="limited"), Destination(context="typo"), Destination("{ damaged")):
            assert unreadable.unmanaged_classes() == set()
    finally:
        for name in managers:
            apiserver.request("DELETE", f"{CLASSES}/{name}")
