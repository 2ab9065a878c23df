"""What callers ask for, what each family's module is given, and what comes back."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal

from nodeclass_provider.findings import Finding
from nodeclass_provider.settings.waivers import CheckName
from nodeclass_provider.userdata.cluster import ClusterBootstrap
from nodeclass_provider.userdata.labels import Label

FIELD = "spec.userData"

SIGNATURE = "pulumi-nodeclass"
"""Marks what we wrote, so that a second merge replaces it."""

UNREGISTERED = "karpenter.sh/unregistered"
"""The taint that keeps pods off a node until Karpenter has set its labels and taints."""


def marker(job: str) -> str:
    return f"# {SIGNATURE}: {job}"


@dataclass(frozen=True)
class Additions:
    public_key: str | None = None
    """An OpenSSH public key line. Its comment is ignored."""
    ami_id_label: str | None = None
    instance_id_label: str | None = None


@dataclass(frozen=True)
class UserData:
    text: str | None
    notices: tuple[Finding, ...]


@dataclass(frozen=True)
class MergedUserData:
    """What a family's module makes of a request, before `waive` is applied. Malformed text is raised instead."""

    text: str
    findings: tuple[Finding, ...]


@dataclass(frozen=True)
class UserDataRequest:
    """One merge. Everything but `text` has been validated."""

    text: str
    authorized_key: str | None
    labels: tuple[Label, ...]
    via_karpenter: bool
    """Karpenter will parse the result and add its bootstrap. Otherwise the result reaches the instance as it is."""
    cluster: ClusterBootstrap | None
    kubelet: Mapping[str, object] = field(default_factory=dict)
    """The class's `spec.kubelet`, which Karpenter lays over the user's settings."""

    @property
    def adds(self) -> bool:
        return bool(self.authorized_key or self.labels or self.cluster)


def fault(reason: str, message: str, hint: str, *, code: CheckName = "user-data-family", **facts: object) -> Finding:
    return Finding(FIELD, message, hint, code=code, facts={"reason": reason, **facts})


def doubt(
    reason: str,
    message: str,
    *,
    code: CheckName = "user-data-family",
    level: Literal["warning", "note"] = "warning",
    **facts: object,
) -> Finding:
    return Finding(FIELD, message, severity=level, code=code, facts={"reason": reason, **facts})


def second_bootstrap(request: UserDataRequest, line: int) -> Finding:
    """A kubelet takes its labels and taints only when it registers, which the first call makes it do."""
    then = (
        "Karpenter adds a second call. The node may register before it has Karpenter's labels and taints."
        if request.via_karpenter
        else "giving a cluster adds a second call. Remove yours, or set own_bootstrap=True."
    )
    return doubt("second-bootstrap", f"calls the bootstrap script at line {line}, and {then}", line=line)
