"""Implements `resource "nodeclass_file"`, which writes a manifest to a file.

A `local_sensitive_file` is replaced at every change, and Terraform deletes the old file before it comes to the class.
An apply that a block stops would then leave no file, and Argo CD or Flux would delete the object.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from nodeclass_provider.adapters.files.text import delete_file, write_atomically
from nodeclass_provider.adapters.terraform.deliveries import manifests_in, read_delivered
from nodeclass_provider.findings import NodeClassError
from nodeclass_provider.images.bans import block_on_any
from nodeclass_provider.manifest.reading import state_of_manifest
from nodeclass_provider.settings.blocks import Block


def is_as_written(attributes: Mapping[str, Any]) -> bool:
    """Return whether the file still holds what the resource wrote."""
    return bool(read_delivered(Path(attributes["filename"])) == attributes["content"])


def apply_file(before: Mapping[str, Any] | None, after: Mapping[str, Any] | None, blocks: Sequence[Block]) -> None:
    """Write the new file, and then delete the old one if it is another."""
    if after:
        # An apply that only restores a file does not plan its class again.
        for manifest in manifests_in(after["content"]):
            if block := block_on_any(state_of_manifest(manifest).images, blocks):
                message = f"{after['filename']} was not written: {block.label} {block.verdict}"
                raise NodeClassError.of("", message, "Plan again.", code="blocked")
        write_atomically(Path(after["filename"]), after["content"].encode(), mode=0o600)
    is_left = before and not (after and Path(after["filename"]).resolve() == Path(before["filename"]).resolve())
    # Another class may have taken the path in this same apply.
    if before and is_left and is_as_written(before):
        delete_file(Path(before["filename"]))
