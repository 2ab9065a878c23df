"""Defines `ManifestFile`, which writes a manifest to disk for GitOps."""

from __future__ import annotations

import json
import os
from collections.abc import Awaitable, Callable, Mapping
from operator import attrgetter
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pulumi
from pulumi import Input, Output, ResourceOptions

from nodeclass_provider.dynamic.manifest_file import ManifestFileProvider
from nodeclass_provider.findings import NodeClassError, raise_if_any
from nodeclass_provider.lifecycle.environment import DeclaredFile
from nodeclass_provider.manifest.render import render_yaml
from nodeclass_provider.secrets import Secrets
from nodeclass_provider.settings.scalars import kind_of
from nodeclass_provider.settings.validation import foreign_objects
from nodeclass_provider.stored.owner_facts import facts_of
from nodeclass_provider.stored.state_format import STATE_FORMAT
from pulumi_nodeclass._evaluation import ResourceValues
from pulumi_nodeclass._hosting import register
from pulumi_nodeclass._inputs import Inputs, Recipe, Settled, properties_from
from pulumi_nodeclass._owners import owner_of
from pulumi_nodeclass._run import current_run

_OF_A_CLASS: dict[str, Recipe[ResourceValues]] = {
    "path": (attrgetter("file"), str, attrgetter("file_is_secret")),
    "content": (attrgetter("manifest_yaml"), str, attrgetter("secret")),
}


class ManifestFile(pulumi.dynamic.Resource, module="nodeclass", name="ManifestFile"):
    """Writes a manifest at `pulumi up`, and again whenever the file is missing or was edited.

    :param path: Relative to the folder in which the program runs. Keep it relative, so that it holds in any checkout.
        `~` is the home folder.
    :param manifest: A Kubernetes object, or YAML text to write as it is.
    """

    if TYPE_CHECKING:  # Pulumi would evaluate these anew for each resource.
        path: Output[str]
        """The file."""
        content: Output[str]
        """The text that it holds."""

    def __init__(
        self,
        name: str,
        *,
        path: Input[str | os.PathLike[str]],
        manifest: Input[str | Mapping[str, Any]],
        opts: ResourceOptions | None = None,
    ) -> None:
        inputs, owner = Inputs(name, {"path": path, "manifest": manifest}), owner_of(name, opts)

        def holds_a_secret(key: str) -> Callable[[object], bool]:
            return lambda _: any(at[0] == key for at in inputs.settled.secret)

        recipes: dict[str, Recipe[dict[str, Any]]] = {
            "path": (lambda found: found.get("path"), str, holds_a_secret("path")),
            "content": (lambda found: found.get("manifest"), _as_text, holds_a_secret("manifest")),
            "private": (holds_a_secret("manifest"), bool, _never),
        }
        known = inputs.when_ready(lambda: self._prepare(inputs, owner, _is_retained(opts)))
        # Not format 2, as `content` is one of its outputs, and may be any text.
        self._register(name, {"format": STATE_FORMAT, **properties_from(known, recipes), "owner": owner}, opts)

    @classmethod
    def _of_class(cls, name: str, values: Output[ResourceValues], opts: ResourceOptions) -> ManifestFile:
        """Create a class's file. The class has checked its path and its secrets."""
        run, owner = current_run(), owner_of(name, opts)
        props: dict[str, Any] = {"owner": owner}
        recipes = dict(_OF_A_CLASS)
        if run.settings.allow_plaintext_secrets:
            recipes["private"] = (attrgetter("secret"), bool, _never)
        if run.settings.deploy_branch:  # The owner file then also describes the class.
            recipes["facts"] = (_facts_of, str, _never)
            props["deployBranch"] = run.settings.deploy_branch
        if describer := run.describer:

            async def described(found: ResourceValues) -> ResourceValues:
                text = found.manifest_yaml if found.file else None
                facts = json.loads(_facts_of(found) or "null") if run.settings.deploy_branch else None
                declared = DeclaredFile(await owner, text, found.secret, _is_retained(opts), facts)
                describer.describe_file(found.file or f"the file of {name}", declared)
                return found

            values = values.apply(described)
        file = cls.__new__(cls)
        file._register(name, props | properties_from(values, recipes), opts)
        return file

    def _register(self, name: str, props: dict[str, Any], opts: ResourceOptions | None) -> None:
        if _is_retained(opts):
            # Once the resource has left state, only its owner file can tell `render` to keep the manifest.
            props["retain"] = True
        # In a forced replacement both resources have one mark, so the old one would delete the new one's file.
        opts = ResourceOptions.merge(opts, ResourceOptions(delete_before_replace=True))
        register(self, "ManifestFile", ManifestFileProvider(), name, props, opts)

    async def _prepare(self, inputs: Inputs, owner: Awaitable[str], retain: bool) -> dict[str, Any]:
        """Check the arguments, describe the file to a command that has asked, and return those that are known."""
        settled = inputs.settled
        known = await inputs.check(self._check(settled), Secrets(texts=settled.secrets.texts))
        if describer := current_run().describer:
            path = known.get("path", f"the file of {inputs.name}")
            text = _as_text(known["manifest"]) if "manifest" in known and "path" in known else None
            private = any(at[0] == "manifest" for at in settled.secret)
            describer.describe_file(path, DeclaredFile(await owner, text, private, retain))
        return known

    async def _check(self, settled: Settled) -> dict[str, Any]:
        run, unknown = current_run(), {at[0] for at in settled.unknown}
        known = {key: value for key, value in settled.values.items() if key not in unknown}
        if not isinstance(manifest := known.get("manifest", ""), str | dict):
            hint = "Give a Kubernetes object, or YAML text."
            raise NodeClassError.of("manifest", f"is {kind_of(manifest)}", hint, code="manifest-invalid")
        raise_if_any(foreign_objects(manifest, ("manifest",)))
        if "path" in known:
            run.claim_file(known["path"], self)
            known["path"] = Path(known["path"]).as_posix()
        if any(at[0] == "manifest" for at in settled.secret) and not run.settings.allow_plaintext_secrets:
            raise NodeClassError.of(
                "",
                "the manifest has secret inputs, and its file would hold them in plain text",
                "Keep the secret out of the manifest, or deliver it without a file. If the folder is never committed, "
                "run `pulumi config set nodeclass:allowPlaintextSecrets true`.",
                code="plaintext-secret",
            )
        return known


def _as_text(manifest: str | Mapping[str, Any]) -> str:
    return manifest if isinstance(manifest, str) else render_yaml(manifest)


def _is_retained(opts: ResourceOptions | None) -> bool:
    return bool(opts and opts.retain_on_delete)


def _never(_: object) -> bool:
    return False


def _facts_of(values: ResourceValues) -> str | None:
    if not (values.record and values.selection):
        return None
    return json.dumps(facts_of(values.record, values.selection.images, record_is_secret=values.record_is_secret))
