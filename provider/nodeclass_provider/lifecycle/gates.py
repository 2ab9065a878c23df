"""Defines the conditions of `review --fail-on`.

A condition that cannot be ruled out holds, or an unknown value would pass a gate. To add one, list it in `GATES`.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping

from nodeclass_provider.lifecycle.changes import Change
from nodeclass_provider.lifecycle.package_changes import CONDITIONS as PACKAGE_CONDITIONS
from nodeclass_provider.packages.advisories import RETURNS_CONDITION


def _package_gate(name: str) -> Callable[[Change], bool]:
    def holds(change: Change) -> bool:
        if not change.packages:
            return False
        has_unknown_release = name == "withdrawn" and change.kind == "added" and not change.after
        return change.has_unknown_images or has_unknown_release or name in change.packages.conditions

    return holds


GATES: Mapping[str, Callable[[Change], bool]] = {
    "change": lambda change: change.is_change,
    "replacement": lambda change: change.replaces != "no",
    "removal": lambda change: change.may_delete_object or change.loses_history,
    "downgrade": lambda change: (
        "downgrade" in change.risks or change.has_unknown_direction or change.has_unknown_images
    ),
    "owner-change": lambda change: "owner-change" in change.risks or change.has_unknown_images,
    "blocked": lambda change: "blocked" in change.risks or change.blocks_unread,
    "unpromoted": lambda change: bool(change.unpromoted),
    **{name: _package_gate(name) for name in (*PACKAGE_CONDITIONS, RETURNS_CONDITION)},
}


def gates_held(change: Change) -> set[str]:
    """Return the names of the conditions that hold for this change."""
    return {name for name, holds in GATES.items() if holds(change)}
