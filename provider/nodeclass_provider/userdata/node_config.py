"""Check a NodeConfig as nodeadm reads it, with Karpenter's own laid over it."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from itertools import islice

from nodeclass_provider.findings import Finding, NodeClassError
from nodeclass_provider.settings.validation import dig
from nodeclass_provider.userdata import cloud_init, yaml_text
from nodeclass_provider.userdata.mime import Part
from nodeclass_provider.userdata.request import FIELD, UNREGISTERED, UserDataRequest, user_data_error, user_data_warning
from nodeclass_provider.userdata.shapes import ANY_KEY, Shape, WrongType, mismatches

_VERSION = "node.eks.aws/v1alpha1"
_BASE64 = re.compile(r"[A-Za-z0-9+/\r\n]{16,}={0,2}")
_MOST_FINDINGS = 20
"""YAML's aliases let a short text hold millions of values."""
_SHAPE: Shape = {
    "apiVersion": str,
    "kind": str,
    "metadata": {ANY_KEY: object},
    "spec": {
        "cluster": {
            **dict.fromkeys(("name", "apiServerEndpoint", "certificateAuthority", "cidr", "id"), str),
            "enableOutpost": bool,
        },
        "containerd": {"config": str, "baseRuntimeSpec": {ANY_KEY: object}},
        "featureGates": {ANY_KEY: bool},
        "instance": {
            "environment": {ANY_KEY: {ANY_KEY: str}},
            "localStorage": {"strategy": str, "mountPath": str, "disabledMounts": [str]},
            "network": {"nameservers": [str], "domains": [str]},
        },
        "kubelet": {"config": {ANY_KEY: object}, "flags": [str], "maxPodsExpression": str},
    },
}


def check(part: Part, request: UserDataRequest) -> Iterator[Finding]:
    """Yield a finding for each setting of a NodeConfig that nodeadm cannot read or ignores, or Karpenter overwrites."""
    text = part.text()
    # nodeadm also unpacks gzip, and base64 that no header declares.
    if text is None or _BASE64.fullmatch(text.strip()):
        return
    config, where = _read(part, text), f"the NodeConfig at line {part.line}"
    if dig(config, "apiVersion") != _VERSION:
        yield user_data_warning(
            "api-version", f"{where} is not {_VERSION}, the only version that we know nodeadm to read."
        )
        return
    if yaml_text.has_more_documents(text):
        message = f"nodeadm reads only the first YAML document of {where}, so the rest never takes effect"
        yield user_data_error("never-runs", message, "Give each document a MIME part of its own.", line=part.line)
    for found in islice(mismatches(config, _SHAPE, ""), _MOST_FINDINGS):
        if isinstance(found, WrongType):
            message = f"in {where}, {found.key} is {found.found}. nodeadm cannot read that, so the node would not join"
            yield user_data_error("wrong-type", message, f"Write it as {found.wanted}.", key=found.key, line=part.line)
        else:
            message = f"nodeadm ignores {found.key} in {where}, unless it is newer than we know. {found.hint}"
            yield user_data_warning("unknown-key", message.strip(), key=found.key, line=part.line)
    if request.via_karpenter:
        yield from _overwritten(dig(config, "spec", "kubelet"), request.kubelet, where)


def _read(part: Part, text: str) -> object:
    try:
        config = yaml_text.first_document(text)
    except yaml_text.YamlError as error:
        line = cloud_init.source_line(part, error.line)
        message = f"malformed YAML at line {line}, in a NodeConfig"
        hint = "Check the indentation, quotes and brackets there. Indent with spaces, not tabs."
        raise NodeClassError.of(FIELD, message, hint, code="malformed-node-config", facts={"line": line}) from None
    version = dig(config, "apiVersion")
    if dig(config, "kind") != "NodeConfig" or not (isinstance(version, str) and version.startswith("node.eks.aws/")):
        raise NodeClassError.of(
            FIELD,
            f"nodeadm cannot read the NodeConfig at line {part.line}, so the node would not join",
            f"It needs apiVersion: {_VERSION} and kind: NodeConfig.",
            code="malformed-node-config",
            facts={"line": part.line},
        )
    return config


def _overwritten(own: object, kubelet: Mapping[str, object], where: str) -> Iterator[Finding]:
    if dig(own, "config", "registerWithTaints"):
        message = f"Karpenter replaces registerWithTaints in {where} with the NodePool's taints. Set them there."
        yield user_data_warning("overwritten", message, key="spec.kubelet.config.registerWithTaints")
    flags = dig(own, "flags")
    if not isinstance(flags, list):
        flags = []
    taints = [flag for flag in flags if isinstance(flag, str) and "-with-taints" in flag]
    if taints and not any(UNREGISTERED in flag for flag in taints):
        message = f"--register-with-taints in {where} replaces Karpenter's taints, {UNREGISTERED} among them."
        yield user_data_warning("unregistered-taint", f"{message} Set taints in the NodePool.")
    for field, from_spec in kubelet.items():
        if _differ(dig(own, "config", field), from_spec):
            message = f"Karpenter replaces {field} in {where} with spec.kubelet.{field}, which differs."
            yield user_data_warning("overwritten", message, key=f"spec.kubelet.config.{field}")
    if "maxPods" not in kubelet and (dig(own, "config", "maxPods") or dig(own, "maxPodsExpression")):
        message = f"Karpenter replaces maxPods in {where} with the number that it schedules by."
        yield user_data_warning(
            "overwritten", f"{message} Set spec.kubelet.maxPods.", level="note", key="spec.kubelet.config.maxPods"
        )


def _differ(own: object, from_spec: object) -> bool:
    """Return whether the spec's value replaces the user's. nodeadm merges maps, so only a shared key can be lost."""
    if isinstance(own, dict) and isinstance(from_spec, dict):
        return any(_differ(own.get(key), value) for key, value in from_spec.items())
    return own is not None and own != from_spec
