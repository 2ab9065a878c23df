"""Says in a preview that nodes will be replaced. Without --diff, it would show only the names of properties."""

from __future__ import annotations

from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from nodeclass_provider.adapters.files.manifests import parse_manifest, read_manifest
from nodeclass_provider.dynamic.host import tell
from nodeclass_provider.findings import NodeClassError
from nodeclass_provider.lifecycle.deployment_record import announcement, stored_side
from nodeclass_provider.lifecycle.environment import Side
from nodeclass_provider.lifecycle.manifests import side_of


def announce_update(olds: Mapping[str, Any], news: Mapping[str, Any]) -> None:
    _announce(news["className"], stored_side(olds, "state"), stored_side(news, "the update"))


def announce_overwrite(path: Path, content: str) -> None:
    """For a file that is not what state has: a reverted one, or that of a class under its former name."""
    with suppress(NodeClassError):  # A ManifestFile writes any text as it is.
        if held := read_manifest(path):
            new = side_of(parse_manifest(content, source=str(path)), place="the update")
            _announce(str(path), side_of(held, place=str(path)), new)


def _announce(name: str, old: Side, new: Side) -> None:
    if said := announcement(old, new):
        tell(f"warning: {name}: {said[0]}. {said[1]}")
