"""Merges user data for Amazon Linux 2 and Ubuntu, where cloud-init runs scripts and the last calls bootstrap.sh."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from nodeclass_provider.findings import Finding
from nodeclass_provider.userdata import cloud_init, scripts, shell
from nodeclass_provider.userdata.cluster import ClusterBootstrap, dns_address, is_ipv6
from nodeclass_provider.userdata.kinds import UserDataKind, kind_of, wrong_format_error
from nodeclass_provider.userdata.mime import Part
from nodeclass_provider.userdata.request import MergedUserData, UserDataRequest, second_bootstrap, user_data_warning

# bootstrap.sh copies the second over the first.
_UNITS = ("/etc/systemd/system/kubelet.service", "/etc/eks/containerd/kubelet-containerd.service")


def merge(request: UserDataRequest) -> MergedUserData:
    """Check AL2 user data, and add what the request asks for."""
    return _merge(request, "AL2", "ec2-user", shell.kubelet_unit_script(request.labels, _UNITS))


def merge_ubuntu(request: UserDataRequest) -> MergedUserData:
    """Check Ubuntu user data, and add what the request asks for."""
    return _merge(request, "Ubuntu", "ubuntu", shell.bootstrap_argument_script(request.labels))


def _merge(request: UserDataRequest, system: str, user: str, label_script: str) -> MergedUserData:
    kind = kind_of(request.text)
    if kind is UserDataKind.NODE_CONFIG:
        raise wrong_format_error(kind, system, "a script, cloud-config or multipart MIME")
    parts = cloud_init.user_parts(request, kind, system, strict=request.via_karpenter)
    findings = (*cloud_init.check_parts(request, parts, system), *_check_scripts(request, parts, system))
    if not request.adds:
        return MergedUserData(request.text, findings)
    bootstrap = _bootstrap(request.cluster) if request.cluster else None
    return MergedUserData(cloud_init.assemble(request, parts, user, label_script, bootstrap), findings)


def _check_scripts(request: UserDataRequest, parts: Sequence[Part], system: str) -> Iterator[Finding]:
    if (request.via_karpenter or request.cluster) and (call := scripts.first_call(parts, scripts.BOOTSTRAP)):
        yield second_bootstrap(request, call.line)
    if system == "AL2":
        yield from scripts.lost_labels(request, parts)
    if call := scripts.first_call(parts, "nodeadm"):
        message = f"calls nodeadm at line {call.line}, which {system} has only if the image adds it."
        yield user_data_warning("other-family", message, line=call.line)


def _bootstrap(cluster: ClusterBootstrap) -> Part:
    family = "ipv6" if is_ipv6(cluster) else "ipv4"
    script = f"""{shell.opening("bootstrap")}/etc/eks/bootstrap.sh '{cluster.name}' \\
  --apiserver-endpoint '{cluster.endpoint}' \\
  --b64-cluster-ca '{cluster.certificate_authority}' \\
  --ip-family {family} \\
  --service-{family}-cidr '{cluster.service_cidr}' \\
  --dns-cluster-ip '{dns_address(cluster)}'
"""
    return cloud_init.typed_part(cloud_init.SCRIPT, script)
