"""What a check looks at, and what it may find."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime

from nodeclass_provider.model.catalogue import Image
from nodeclass_provider.model.findings import Notice, Problem
from nodeclass_provider.model.settings import SelectionSettings

Finding = Problem | Notice
NOT_CHECKED = "not-checked"


@dataclass(frozen=True)
class Subject:
    settings: SelectionSettings
    images: Sequence[Image]
    kubernetes: str | None
    account: str
    now: datetime
    actual_kubernetes: str | None = None
    """What EKS says that the cluster runs, where `kubernetes` was stated and EKS could be asked too."""


def unchecked(reason: str) -> Notice:
    """No run prints this, as a good class would get it every time."""
    return Notice("", f"not checked: {reason}.", "note", code=NOT_CHECKED)
