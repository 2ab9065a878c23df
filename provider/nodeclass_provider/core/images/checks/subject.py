"""What a check looks at, and what it may find."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime

from nodeclass_provider.model.catalogue import Image
from nodeclass_provider.model.findings import Notice, Problem
from nodeclass_provider.model.settings import SelectionSettings

Finding = Problem | Notice


@dataclass(frozen=True)
class Subject:
    settings: SelectionSettings
    images: Sequence[Image]
    kubernetes: str | None
    account: str
    now: datetime


def unchecked(reason: str) -> Notice:
    return Notice("", f"not checked: {reason}.", "note")
