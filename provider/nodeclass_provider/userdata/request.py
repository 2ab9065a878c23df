"""The inputs and results of a merge of user data, and the findings that every family's module reports."""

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


@dataclass(frozen=True)
class Additions:
    """What a caller wants added to the user's text."""

    public_key: str | None = None
    """An OpenSSH public key line. Its comment is ignored."""
    ami_id_label: str | None = None
    instance_id_label: str | None = None


@dataclass(frozen=True)
class UserData:
    """The finished user data, with its warnings and notes."""

    text: str | None
    notices: tuple[Finding, ...]


@dataclass(frozen=True)
class MergedUserData:
    """The result of a family's merge, before `waive` is applied. Malformed text raises an error instead."""

    text: str
    findings: tuple[Finding, ...]


@dataclass(frozen=True)
class UserDataRequest:
    """The input of a family's merge. Everything but `text` has been validated."""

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
        """Whether there is anything to add to the user's text."""
        return bool(self.authorized_key or self.labels or self.cluster)


def marker(job: str) -> str:
    """Return the comment line that marks a script as ours, and names its job."""
    return f"# {SIGNATURE}: {job}"


def user_data_error(
    reason: str, message: str, hint: str, *, code: CheckName = "user-data-family", **facts: object
) -> Finding:
    """Return an error about the user data. `reason` goes into its facts, and tells cases of one code apart."""
    return Finding(FIELD, message, hint, code=code, facts={"reason": reason, **facts})


def user_data_warning(
    reason: str,
    message: str,
    *,
    code: CheckName = "user-data-family",
    level: Literal["warning", "note"] = "warning",
    **facts: object,
) -> Finding:
    """Return a warning or a note about the user data."""
    return Finding(FIELD, message, severity=level, code=code, facts={"reason": reason, **facts})


def second_bootstrap(request: UserDataRequest, line: int) -> Finding:
    """Return the warning for user data that calls the bootstrap script itself.

    A kubelet takes its labels and taints only when it registers, which the first call makes it do.
    """
    then = (
        "Karpenter adds a second call. The node may register before it has Karpenter's labels and taints."
        if request.via_karpenter
        else "giving a cluster adds a second call. Remove yours, or set own_bootstrap=True."
    )
    return user_data_warning("second-bootstrap", f"calls the bootstrap script at line {line}, and {then}", line=line)
