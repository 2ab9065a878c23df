"""Merges user data for Amazon Linux 2023, where nodeadm reads the NodeConfig parts and cloud-init runs the rest.

The kubelet starts after both.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from nodeclass_provider.findings import Finding, NodeClassError
from nodeclass_provider.userdata import cloud_init, mime, node_config, scripts, shell, yaml_text
from nodeclass_provider.userdata.cluster import ClusterBootstrap
from nodeclass_provider.userdata.kinds import UserDataKind, kind_of
from nodeclass_provider.userdata.mime import Part
from nodeclass_provider.userdata.request import (
    FIELD,
    MergedUserData,
    UserDataRequest,
    marker,
    user_data_error,
    user_data_warning,
)

_UNITS = ("/etc/systemd/system/kubelet.service",)
_AL2_KUBELET_CONFIG = "/etc/kubernetes/kubelet/kubelet-config.json"
_ONLY_ON_AL2 = {
    scripts.BOOTSTRAP: "Remove it: nodeadm joins the node, and takes its settings from a NodeConfig.",
    _AL2_KUBELET_CONFIG: "Put the settings under spec.kubelet.config in a NodeConfig.",
    "/etc/eks/containerd/containerd-config.toml": "Put the settings under spec.containerd.config in a NodeConfig.",
}


def merge(request: UserDataRequest) -> MergedUserData:
    """Check AL2023 user data, and add what the request asks for."""
    parts = cloud_init.user_parts(request, _kind(request), "AL2023", strict=True)
    findings = [*cloud_init.check_parts(request, parts, "AL2023"), *_check_scripts(parts)]
    findings += scripts.lost_labels(request, parts)
    if request.via_karpenter and (call := scripts.first_call(parts, "nodeadm init")):
        message = f"calls nodeadm init at line {call.line}, which AWS's images do by themselves. Remove it."
        findings.append(user_data_warning("second-bootstrap", message, line=call.line))
    for index, part in enumerate(parts):
        if part.media_type == cloud_init.NODE_CONFIG:
            findings += node_config.check(part, request)
        elif request.via_karpenter and part.encoding == "base64":
            if request.adds:
                parts[index] = _protect_base64_part(part)
            else:
                lost = f"on AL2023 Karpenter drops the Content-Transfer-Encoding of the base64 part at line {part.line}"
                hint = "Write it as plain text."
                findings.append(
                    user_data_error("never-runs", f"{lost}, so the part will not run", hint, line=part.line)
                )
    if not request.adds:
        return MergedUserData(request.text, tuple(findings))
    label_script = shell.kubelet_unit_script(request.labels, _UNITS)
    bootstrap = _bootstrap(request.cluster) if request.cluster else None
    return MergedUserData(cloud_init.assemble(request, parts, "ec2-user", label_script, bootstrap), tuple(findings))


def _check_scripts(parts: Sequence[Part]) -> Iterator[Finding]:
    for path, hint in _ONLY_ON_AL2.items():
        if use := max(scripts.uses(parts, path), key=lambda found: found.is_certain, default=None):
            message = f"line {use.line} relies on {path}, which works on AL2 and not on AL2023"
            # One of Karpenter's own examples edits AL2's kubelet config on AL2023, and its examples must go through.
            if use.is_certain and path != _AL2_KUBELET_CONFIG:
                yield user_data_error("other-family", message, hint, line=use.line, path=path)
            else:
                yield user_data_warning("other-family", f"{message}. {hint}", line=use.line, path=path)


def _protect_base64_part(part: Part) -> Part:
    """Rewrite a base64 part so that it still runs after Karpenter has read it.

    Karpenter keeps only a part's Content-Type, so cloud-init would not know to decode it.
    """
    text = part.text()
    if text is not None and text.isascii() and "\r" not in text and "--//" not in text:
        return Part(part.without("Content-Transfer-Encoding"), text)
    # Decoded, it would be garbled on the way. Karpenter does not look inside a nested multipart, and cloud-init does.
    return mime.enclose([part])


def _kind(request: UserDataRequest) -> UserDataKind:
    """Return the kind of the user's text, or raise an error if Karpenter would mistake it.

    Karpenter takes any text that is not MIME, and that parses as a YAML mapping, for a NodeConfig.
    """
    kind = kind_of(request.text)
    if not request.text or kind in (
        UserDataKind.MIME,
        UserDataKind.NODE_CONFIG,
        UserDataKind.TOML,
        UserDataKind.WINDOWS,
    ):
        return kind
    try:
        fields = yaml_text.top_level(request.text)
    except yaml_text.YamlError:
        return kind
    if fields is None:
        return kind
    if fields.get("kind") == "NodeConfig":
        return UserDataKind.NODE_CONFIG
    # With additions the text becomes a part of the right type, which leaves Karpenter nothing to guess.
    if request.via_karpenter and (not request.adds or (fields and kind is UserDataKind.UNKNOWN)):
        raise NodeClassError.of(
            FIELD,
            f"is {kind.value} that from line 1 on also reads as {'a YAML mapping' if fields else 'empty YAML'}, so "
            "Karpenter would pass it on as a NodeConfig, and the node would not join",
            "Make it a part of a multipart MIME document, with its own Content-Type. A NodeConfig needs its kind.",
            code="taken-for-node-config",
        )
    return kind


def _bootstrap(cluster: ClusterBootstrap) -> Part:
    config = f"""{marker("bootstrap")}
apiVersion: node.eks.aws/v1alpha1
kind: NodeConfig
spec:
  cluster:
    name: '{cluster.name}'
    apiServerEndpoint: '{cluster.endpoint}'
    certificateAuthority: '{cluster.certificate_authority}'
    cidr: '{cluster.service_cidr}'
"""
    return cloud_init.typed_part(cloud_init.NODE_CONFIG, config)
