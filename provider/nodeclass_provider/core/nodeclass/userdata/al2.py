"""Amazon Linux 2: cloud-init runs scripts, the last of which calls bootstrap.sh."""

from __future__ import annotations

from nodeclass_provider.core.nodeclass.userdata import cloud_init, shell
from nodeclass_provider.core.nodeclass.userdata.cluster import ClusterBootstrap, dns_address, is_ipv6
from nodeclass_provider.core.nodeclass.userdata.kinds import Kind, kind_of, unsuitable
from nodeclass_provider.core.nodeclass.userdata.mime import Part
from nodeclass_provider.core.nodeclass.userdata.request import FIELD, Request, UserData
from nodeclass_provider.model.findings import Notice

# bootstrap.sh copies the second over the first.
_UNITS = ("/etc/systemd/system/kubelet.service", "/etc/eks/containerd/kubelet-containerd.service")


def merge(request: Request) -> UserData:
    kind = kind_of(request.text)
    if kind is Kind.NODE_CONFIG:
        raise unsuitable(kind, "AL2", "a script, cloud-config or multipart MIME")
    parts = cloud_init.own_parts(request, kind, "AL2", strict=request.via_karpenter)
    notices = list(cloud_init.check_parts(request, parts))
    notices += (
        Notice(FIELD, f"AL2 ignores the NodeConfig at line {part.line}: only AL2023 reads one")
        for part in parts
        if part.media_type == cloud_init.NODE_CONFIG
    )
    if request.adds:
        bootstrap = _bootstrap(request.cluster) if request.cluster else None
        return UserData(cloud_init.assemble(request, parts, units=_UNITS, bootstrap=bootstrap), tuple(notices))
    if request.via_karpenter and kind in (Kind.CLOUD_CONFIG, Kind.CLOUD_INIT):
        notices.append(
            Notice(FIELD, f"is {kind.value}, but Karpenter will pass it on as a shell script. Make it a MIME part.")
        )
    return UserData(request.text, tuple(notices))


def _bootstrap(cluster: ClusterBootstrap) -> Part:
    family = "ipv6" if is_ipv6(cluster) else "ipv4"
    script = f"""{shell.opening("bootstrap")}/etc/eks/bootstrap.sh '{cluster.name}' \\
  --apiserver-endpoint '{cluster.endpoint}' \\
  --b64-cluster-ca '{cluster.certificate_authority}' \\
  --ip-family {family} \\
  --service-{family}-cidr '{cluster.service_cidr}' \\
  --dns-cluster-ip '{dns_address(cluster)}'
"""
    return cloud_init.typed(cloud_init.SCRIPT, script)
