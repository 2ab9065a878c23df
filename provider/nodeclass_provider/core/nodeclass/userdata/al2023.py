"""Amazon Linux 2023: nodeadm reads the NodeConfig parts, cloud-init runs the rest, and then the kubelet starts."""

from __future__ import annotations

import re

from nodeclass_provider.core.nodeclass.userdata import cloud_init, mime, yaml_text
from nodeclass_provider.core.nodeclass.userdata.cluster import ClusterBootstrap
from nodeclass_provider.core.nodeclass.userdata.kinds import Kind, kind_of
from nodeclass_provider.core.nodeclass.userdata.mime import Part
from nodeclass_provider.core.nodeclass.userdata.request import FIELD, Request, UserData, marker
from nodeclass_provider.model.findings import NodeClassError, Notice

_UNITS = ("/etc/systemd/system/kubelet.service",)
_BASE64 = re.compile(r"[A-Za-z0-9+/\r\n]{16,}={0,2}")


def merge(request: Request) -> UserData:
    parts = cloud_init.own_parts(request, _kind(request), "AL2023", strict=True)
    notices = list(cloud_init.check_parts(request, parts))
    for index, part in enumerate(parts):
        if part.media_type == cloud_init.NODE_CONFIG:
            _check_node_config(part)
        elif request.via_karpenter and part.encoding == "base64":
            lost = f"on AL2023 Karpenter drops the Content-Transfer-Encoding of the base64 part at line {part.line}"
            if request.adds:
                parts[index] = _proof_against_karpenter(part)
                notices.append(Notice(FIELD, f"{lost}, so the part is passed on in a form that still runs", "note"))
            else:
                notices.append(Notice(FIELD, f"{lost}, so the part will not run. Write it as plain text."))
    if not request.adds:
        return UserData(request.text, tuple(notices))
    bootstrap = _bootstrap(request.cluster) if request.cluster else None
    return UserData(cloud_init.assemble(request, parts, units=_UNITS, bootstrap=bootstrap), tuple(notices))


def _proof_against_karpenter(part: Part) -> Part:
    """Karpenter keeps only the Content-Type of a part, so cloud-init would not know to decode this one."""
    text = part.text()
    if text is not None and text.isascii() and "\r" not in text and "--//" not in text:
        return Part(part.without("Content-Transfer-Encoding"), text)
    # Decoded, it would be garbled on the way. Karpenter does not look inside a nested multipart, and cloud-init does.
    return mime.enclose([part])


def _kind(request: Request) -> Kind:
    """Karpenter takes any text that is not MIME, and that parses as a YAML mapping, for a NodeConfig."""
    kind = kind_of(request.text)
    if not request.text or kind in (Kind.MIME, Kind.NODE_CONFIG, Kind.TOML, Kind.WINDOWS):
        return kind
    try:
        fields = yaml_text.top_level(request.text)
    except yaml_text.YamlError:
        return kind
    if fields is None:
        return kind
    if fields.get("kind") == "NodeConfig":
        return Kind.NODE_CONFIG
    # With additions the text becomes a part of the right type, which leaves Karpenter nothing to guess.
    if request.via_karpenter and (not request.adds or (fields and kind is Kind.UNKNOWN)):
        raise NodeClassError.of(
            FIELD,
            f"is {kind.value} that from line 1 on also reads as {'a YAML mapping' if fields else 'empty YAML'}, so "
            "Karpenter would pass it on as a NodeConfig, and the node would not join",
            "Make it a part of a multipart MIME document, with its own Content-Type. A NodeConfig needs its kind.",
        )
    return kind


def _check_node_config(part: Part) -> None:
    text = part.text()
    # nodeadm also unpacks gzip, and base64 that no header declares.
    if text is None or _BASE64.fullmatch(text.strip()):
        return
    try:
        fields = yaml_text.top_level(text) or {}
    except yaml_text.YamlError as error:
        line = cloud_init.source_line(part, error.line)
        raise NodeClassError.of(FIELD, f"malformed YAML at line {line}, in a NodeConfig") from None
    if fields.get("kind") != "NodeConfig" or not fields.get("apiVersion", "").startswith("node.eks.aws/"):
        raise NodeClassError.of(
            FIELD,
            f"nodeadm cannot read the NodeConfig at line {part.line}, so the node would not join",
            "It needs apiVersion: node.eks.aws/v1alpha1 and kind: NodeConfig.",
        )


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
    return cloud_init.typed(cloud_init.NODE_CONFIG, config)
