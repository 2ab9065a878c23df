"""The input of every check, and the note for a check that could not be made."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime

from nodeclass_provider.findings import Finding
from nodeclass_provider.settings.classes import SelectionSettings
from nodeclass_provider.stored.images import Image

NOT_CHECKED = "not-checked"


@dataclass(frozen=True)
class CheckInput:
    settings: SelectionSettings
    images: Sequence[Image]
    kubernetes: str | None
    account: str
    now: datetime
    actual_kubernetes: str | None = None
    """What EKS says that the cluster runs, where `kubernetes` was stated and EKS could be asked too."""


def unchecked(reason: str) -> Finding:
    """Return the note for a check that could not be made.

    Only an explanation shows it, as a good class would get it on every run.
    """
    return Finding.note("", f"not checked: {reason}.", code=NOT_CHECKED)
