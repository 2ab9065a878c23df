"""A manifest on disk, for GitOps."""

from __future__ import annotations

import asyncio
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import pulumi
from pulumi import Input, Output, ResourceOptions

from nodeclass_provider.dynamic.manifest_file import ManifestFileProvider
from nodeclass_provider.manifest.render import render_yaml
from nodeclass_provider.model.findings import NodeClassError, Notice
from nodeclass_provider.model.records import STATE_FORMAT
from pulumi_nodeclass._run import current_run, owner_of


class ManifestFile(pulumi.dynamic.Resource, module="nodeclass", name="ManifestFile"):
    """Writes a manifest at `pulumi up`, and again whenever the file is missing or was edited.

    :param path: Relative to the folder in which the program runs. Keep it relative, so that it holds in any checkout.
    :param manifest: A Kubernetes object, or YAML text to write as it is.
    """

    path: Output[str]
    content: Output[str]

    def __init__(
        self,
        name: str,
        *,
        path: Input[str | os.PathLike[str]],
        manifest: Input[str | Mapping[str, Any]],
        opts: ResourceOptions | None = None,
    ) -> None:
        run = current_run()

        async def claim(wanted: object) -> str:
            if not isinstance(wanted, str | os.PathLike) or not Path(wanted).name or Path(wanted).is_dir():
                raise NodeClassError.of("path", f"{wanted!r} does not name a file", "Give one such as out/class.yaml.")
            # Without regard to case, as a colleague's file system may have none.
            run.claim("file", os.path.relpath(os.path.realpath(wanted)).lower(), self, "Give each class its own.")
            return Path(wanted).as_posix()

        async def is_private() -> bool:
            if secret := await content.is_secret():
                message = "the manifest has secret inputs, and its file holds them in plain text. Keep it out of git."
                pulumi.log.warn(str(Notice(name, message)))
            return secret

        claimed: Output[str] = Output.all(path).apply(lambda given: run.reporter.together(name, claim(given[0])))
        content = Output.from_input(manifest).apply(_as_text)
        props = {
            "format": STATE_FORMAT,
            "path": claimed,
            "content": content,
            "owner": owner_of(name, opts),
            "private": asyncio.ensure_future(is_private()),
        }
        super().__init__(ManifestFileProvider(), name, props, opts)


def _as_text(manifest: Any) -> str:
    return manifest if isinstance(manifest, str) else render_yaml(manifest)
