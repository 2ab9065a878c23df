"""Warns in a preview that nodes will be replaced. Without --diff, Pulumi shows only the names of properties."""

from __future__ import annotations

from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from nodeclass_provider.adapters.files.manifests import parse_manifest, read_manifest
from nodeclass_provider.dynamic.host import tell
from nodeclass_provider.findings import NodeClassError
from nodeclass_provider.lifecycle.deployment_record import announcement, image_moves, state_of_properties
from nodeclass_provider.manifest.class_state import ClassState
from nodeclass_provider.manifest.compare import compare
from nodeclass_provider.manifest.reading import state_of_manifest


def announce_update(olds: Mapping[str, Any], news: Mapping[str, Any]) -> None:
    _announce(news["className"], state_of_properties(olds, "state"), state_of_properties(news, "the update"))


def announce_overwrite(path: Path, content: str) -> None:
    """Warn if overwriting a file that differs from state may replace nodes.

    Such a file was reverted, or was written for the class under its former name.
    """
    with suppress(NodeClassError):  # A ManifestFile writes any text as it is.
        if held := read_manifest(path):
            new = state_of_manifest(parse_manifest(content, source=str(path)), place="the update")
            _announce(str(path), state_of_manifest(held, place=str(path)), new)


def _announce(name: str, old: ClassState, new: ClassState) -> None:
    if warning := announcement(compare(old, new)):
        tell(f"warning: {name}: {warning.message}. {image_moves(old, new)}")
