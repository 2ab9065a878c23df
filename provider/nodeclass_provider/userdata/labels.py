"""The identity labels, and the keys that a kubelet may give its own node.

The values are read at boot, so one class serves several architectures. Karpenter cannot know them beforehand: a
`nodeSelector` on them matches running nodes, and never makes it launch one.
"""

from __future__ import annotations

from dataclasses import dataclass

from nodeclass_provider.settings.scalars import is_dns_name, is_label_name


@dataclass(frozen=True)
class Label:
    """A node label whose value is read from the instance metadata service at boot."""

    key: str
    variable: str
    """Holds the value in our scripts."""
    path: str
    """Under `meta-data/` in the instance metadata service."""
    prefix: str
    """What a true value has before its hyphen."""


def identity_labels(ami_id_key: str | None, instance_id_key: str | None) -> tuple[Label, ...]:
    """Return a label for each of the two keys that is given."""
    wanted = ((ami_id_key, "ami", "ami-id", "ami"), (instance_id_key, "instance", "instance-id", "i"))
    return tuple(Label(key, variable, path, prefix) for key, variable, path, prefix in wanted if key is not None)


def label_key_problem(key: str) -> str | None:
    """Return why `key` cannot be used in `--node-labels`, or None. A kubelet that is given a bad key exits."""
    domain, slash, name = key.rpartition("/")
    if not is_label_name(name):
        return (
            f"{key!r} is not a label key: its name must be 1 to 63 letters, digits, '-', '_' or '.', "
            "with a letter or digit at each end"
        )
    if slash and not is_dns_name(domain):
        return f"{key!r} is not a label key: before its '/' must be a lower-case DNS name of at most 253 characters"
    if _within(domain, "kubernetes.io", "k8s.io") and not _within(
        domain, "node.kubernetes.io", "kubelet.kubernetes.io"
    ):
        return (
            f"{key!r} is reserved: under kubernetes.io and k8s.io, a kubelet may add labels only in "
            "node.kubernetes.io and kubelet.kubernetes.io"
        )
    if key == "node.kubernetes.io/instance-type" or _within(domain, "karpenter.sh"):
        return f"{key!r} is reserved: Karpenter relies on its value"
    return None


def _within(domain: str, *parents: str) -> bool:
    return any(domain == parent or domain.endswith(f".{parent}") for parent in parents)
