"""Holds the rules for a stack's classes that its program applies, and that a command applies in its place."""

from __future__ import annotations

import shlex
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from datetime import datetime
from pathlib import Path

from nodeclass_provider.adapters.files.local import state_of_file
from nodeclass_provider.adapters.files.manifests import file_key
from nodeclass_provider.adapters.files.text import locate
from nodeclass_provider.findings import Finding, NodeClassError
from nodeclass_provider.lifecycle.from_config import cluster_of
from nodeclass_provider.manifest.class_state import ClassState
from nodeclass_provider.manifest.evaluate import ClassDefinition, EvaluationContext
from nodeclass_provider.secrets import Secrets
from nodeclass_provider.settings.blocks import Block
from nodeclass_provider.settings.classes import ClassSettings, SelectionSettings, StackSettings
from nodeclass_provider.settings.layers import Loaded
from nodeclass_provider.stored.class_record import plain_settings, recorded_part

CLASS_TYPE = "nodeclass:index:NodeClass"


class ClassFiles:
    """Keeps track of the files that a stack's classes write and read. Paths start at `folder`."""

    def __init__(self, folder: Path = Path()) -> None:
        self._folder = folder
        self.written: dict[str, object] = {}
        """The class that writes each manifest, by `file_key`."""
        self.sources: set[str] = set()

    def will_write(self, path: str, claimant: object) -> None:
        """Note a manifest's path, and raise if another class writes it or any class reads it."""
        key = file_key(locate(path, self._folder))
        if self.written.setdefault(key, claimant) is not claimant:
            raise used_twice("file", key, "Give each class its own.")
        if key in self.sources:
            raise source_is_output("", path)

    def has_read(self, path: str) -> None:
        """Note a class's source file, and raise if any class writes it."""
        self.sources.add(key := file_key(locate(path, self._folder)))
        if key in self.written:
            raise source_is_output("fromFile", path)


def stack_argument(owner_stack: str) -> str:
    """Return a stack's name as a command must give it. On Pulumi Cloud, a bare name means the default organisation."""
    parts = owner_stack.split("/")
    return owner_stack if len(parts) == 3 else parts[-1]


def evaluation_context(
    stack: str,
    settings: StackSettings,
    declared: Collection[str],
    *,
    now: datetime,
    blocks: Sequence[Block],
    read_deployed: Callable[[str, str], Mapping[str, ClassState]],
    folder: Path = Path(),
) -> EvaluationContext:
    """Return what a stack's classes are evaluated with. A pin counts as unused unless its class is in `declared`."""
    quoted = shlex.quote(stack)
    return EvaluationContext(
        now,
        blocks,
        settings.pins,
        settings.require_pins,
        how_to_pin=lambda name: f"run `nodeclass pin --stack {quoted} {shlex.quote(name)}`",
        release_option="--release",
        pins_required_by="this stack has requirePins",
        unused_pins=settings.pins.keys() - declared,
        unpin_command=f"nodeclass unpin --stack {quoted}",
        read_file=lambda path: state_of_file(locate(path, folder), place=path),
        read_deployed=read_deployed,
    )


def with_loaded(declared: ClassDefinition, loaded: Loaded[SelectionSettings], stack: StackSettings) -> ClassDefinition:
    """Return a class or selection with its valid settings, which its record then holds too."""
    version, cluster = cluster_of(declared.record.arguments, stack)
    return replace(
        declared,
        record=declared.record.model_copy(update={"settings": recorded_part(plain_settings(loaded.settings))}),
        settings=loaded.settings,
        is_whole=isinstance(loaded.settings, ClassSettings),
        own_exclude=loaded.own_exclude,
        source=loaded.source,
        kubernetes_version=version,
        cluster_name=cluster,
    )


def plaintext_secrets(settings: StackSettings, secrets: Secrets) -> Iterator[Finding]:
    """Yield an error if a class's manifest file would hold one of these secrets, and the stack does not allow that."""
    if secrets and not settings.allow_plaintext_secrets:
        yield Finding(
            "",
            f"its manifest file would hold a secret in plain text ({', '.join(secrets.fields[:3])})",
            "Keep the secret out of the manifest, or deliver the class without a file. If the folder is never "
            "committed, set nodeclass:allowPlaintextSecrets: true.",
            code="plaintext-secret",
        )


def used_twice(kind: str, name: str, hint: str) -> NodeClassError:
    return NodeClassError.of("", f"the {kind} {name} is used twice in this program", hint, code="used-twice")


def source_is_output(field: str, path: str) -> NodeClassError:
    return NodeClassError.of(
        field,
        f"{path} is both a class's source and a manifest that this stack writes, so the source would be lost",
        "Copy it to a folder that is not deployed, such as classes/, restore its selectors, and name the copy.",
        code="source-is-output",
    )


def not_config_only(field: str, what: str, hint: str) -> NodeClassError:
    """Return the error for something in a program that commands would miss under `nodeclass:configOnly`."""
    message = f"{what}, but nodeclass:configOnly tells commands to read the stack's config alone"
    return NodeClassError.of(field, message, f"{hint}, or remove nodeclass:configOnly.", code="config-only")
