"""The outcome of putting identity labels on one node."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal

Result = Literal["labelled", "to label", "up to date", "skipped", "failed"]


@dataclass(frozen=True)
class Labelling:
    """What one claim's node needs, and what became of it."""

    result: Result
    labels: Mapping[str, str] = field(default_factory=dict)
    annotations: Mapping[str, str] = field(default_factory=dict)
    reason: str = ""
    hint: str = ""
    node_uid: str = ""
