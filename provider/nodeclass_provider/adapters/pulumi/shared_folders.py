"""Tells from their stack files which stacks of a project write the same manifest."""

from __future__ import annotations

from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from nodeclass_provider.adapters.files.manifests import same_file
from nodeclass_provider.adapters.files.text import locate, read_text
from nodeclass_provider.adapters.pulumi.project import Project
from nodeclass_provider.adapters.pulumi.stack_file import CLASSES_KEY, read_config
from nodeclass_provider.findings import NodeClassError


def writers(manifest: Path, stack: str) -> set[str]:
    """Return the stacks of the project in the current folder whose settings lead to this file.

    One that deploys from a branch is among them if it is `stack`, as its state need never have its files.
    """
    found = set()
    with suppress(NodeClassError):
        project = Project.find(Path.cwd())
        for each in project.configured_stacks():
            with suppress(NodeClassError):  # What is wrong with another stack's file is that stack's business.
                file = project.stack_file(each)
                config = project.shared_config | read_config(read_text(file, field=""), source=file.name)
                if _writes(config, manifest) or (each == stack and config.get("nodeclass:deployBranch")):
                    found.add(each)
    return found


def _writes(config: Mapping[str, Any], manifest: Path) -> bool:
    folder, classes = config.get("nodeclass:manifestDir"), config.get(CLASSES_KEY)
    if not isinstance(folder, str) or not folder or not same_file(locate(folder), manifest.parent):
        return False
    # With none of its own, it has those of the program or the project, as every stack does.
    return not isinstance(classes, dict) or manifest.stem in (_object_name(*entry) for entry in classes.items())


def _object_name(key: str, settings: object) -> object:
    metadata = settings.get("metadata") if isinstance(settings, dict) else None
    return (metadata.get("name") if isinstance(metadata, dict) else None) or key
