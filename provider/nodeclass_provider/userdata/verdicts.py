"""Findings about user data that is well formed, but will not do on a node what it says. `waive` lifts them.

A fault is certain, and stops the run. A doubt depends on something that we cannot see, such as a NodePool. The code is
the name to waive, and the fact `reason` tells the findings of one code apart.
"""

from __future__ import annotations

from typing import Literal

from nodeclass_provider.findings import Finding
from nodeclass_provider.settings.waivers import CheckName
from nodeclass_provider.userdata.request import FIELD, Request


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


def second_bootstrap(request: Request, line: int) -> Finding:
    """A kubelet takes its labels and taints only when it registers, which the first call makes it do."""
    then = (
        "Karpenter adds a second call. The node may register before it has Karpenter's labels and taints."
        if request.via_karpenter
        else "giving a cluster adds a second call. Remove yours, or set own_bootstrap=True."
    )
    return doubt("second-bootstrap", f"calls the bootstrap script at line {line}, and {then}", line=line)
