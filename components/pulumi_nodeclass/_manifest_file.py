"""A manifest on disk, for GitOps."""

from __future__ import annotations

import os
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import pulumi
from pulumi import Input, Output, ResourceOptions

from nodeclass_provider.core.nodeclass.render import render_yaml
from nodeclass_provider.dynamic.manifest_file import ManifestFileProvider
from nodeclass_provider.model.findings import NodeClassError, Notice, raise_if_any
from nodeclass_provider.model.scalars import kind_of
from nodeclass_provider.model.state_format import STATE_FORMAT
from nodeclass_provider.model.validation import foreign_objects
from pulumi_nodeclass._inputs import Settled, as_output, derive, settle
from pulumi_nodeclass._owners import owner_of
from pulumi_nodeclass._run import current_run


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
        settled = Settled()

        def holds_a_secret(key: str) -> Callable[[object], bool]:
            return lambda _: any(at[0] == key for at in settled.secret)

        known = as_output(self._prepare(name, {"path": path, "manifest": manifest}, settled), settled)
        props = {
            "format": STATE_FORMAT,
            "path": derive(known, lambda found: found.get("path"), str, holds_a_secret("path")),
            "content": derive(known, lambda found: found.get("manifest"), _as_text, holds_a_secret("manifest")),
            "owner": owner_of(name, opts),
            "private": known.apply(holds_a_secret("manifest")),
        }
        super().__init__(ManifestFileProvider(), name, props, opts)

    async def _prepare(self, name: str, arguments: Mapping[str, Any], settled: Settled) -> dict[str, Any]:
        """The arguments that are known."""
        await settle(name, arguments, settled)
        return await current_run().reporter.together(name, self._check(name, settled), settled.mask)

    async def _check(self, name: str, settled: Settled) -> dict[str, Any]:
        run, unknown = current_run(), {at[0] for at in settled.unknown}
        known = {key: value for key, value in settled.values.items() if key not in unknown}
        if not isinstance(manifest := known.get("manifest", ""), str | dict):
            raise NodeClassError.of("manifest", f"is {kind_of(manifest)}", "Give a Kubernetes object, or YAML text.")
        raise_if_any(foreign_objects(manifest, ("manifest",)))
        if "path" in known:
            if not isinstance(path := known["path"], str) or not Path(path).name or Path(path).is_dir():
                raise NodeClassError.of("path", f"{path!r} does not name a file", "Give one such as out/class.yaml.")
            # Without regard to case, as a colleague's file system may have none.
            run.claim("file", os.path.relpath(os.path.realpath(path)).lower(), self, "Give each class its own.")
            known["path"] = Path(path).as_posix()
        if any(at[0] == "manifest" for at in settled.secret):
            message = "the manifest has secret inputs, and its file holds them in plain text. Keep it out of git."
            run.reporter.tell(name, [Notice("", message)])
        return known


def _as_text(manifest: str | Mapping[str, Any]) -> str:
    return manifest if isinstance(manifest, str) else render_yaml(manifest)
