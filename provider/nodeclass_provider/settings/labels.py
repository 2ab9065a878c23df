"""Kubernetes' rules for names and labels, and the keys that the manifest and `nodeclass nodes` must agree on."""

from __future__ import annotations

import re

AMI_ID_LABEL = "karpenter.k8s.aws/instance-ami-id"
INSTANCE_ID_LABEL = "karpenter.k8s.aws/instance-id"
ANNOTATION_PREFIX = "pulumi-nodeclass/"
AMI_ID_LABEL_ANNOTATION = f"{ANNOTATION_PREFIX}ami-id-label"
INSTANCE_ID_LABEL_ANNOTATION = f"{ANNOTATION_PREFIX}instance-id-label"

_DNS_NAME = re.compile(r"[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*")
_LONGEST_DNS_NAME = 253
_LABEL_NAME = re.compile(r"[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?")


def is_dns_name(text: str) -> bool:
    return len(text) <= _LONGEST_DNS_NAME and _DNS_NAME.fullmatch(text) is not None


def is_label_name(text: str) -> bool:
    """What follows a key's `/`. A value that is not empty has the same form."""
    return _LABEL_NAME.fullmatch(text) is not None


def is_label_key(text: str) -> bool:
    domain, slash, name = text.rpartition("/")
    return is_label_name(name) and (not slash or is_dns_name(domain))
