"""Turns the `defaults` and `overrides` of `from_config`, once waited for, into layers of one class."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import replace

from nodeclass_provider.findings import Finding, suggest
from nodeclass_provider.settings.classes import ClassSettings
from nodeclass_provider.settings.scalars import kind_of
from nodeclass_provider.settings.stacking import CodeLayers, inherits, known_part, marked
from nodeclass_provider.settings.validation import UNKNOWN, keys_of
from pulumi_nodeclass._inputs import Settled


def code_layers(settled: Settled, stack_defaults: Mapping[str, object]) -> tuple[CodeLayers, Settled]:
    """Return the layers, and the arguments with each secret at its place in the class's settings.

    A default that a higher layer replaces is left out if it is unknown or secret, so that it hides nothing.
    """
    overrides = marked(settled.values["overrides"], settled.unknown, ("overrides",))
    higher = (stack_defaults, settled.values["settings"], overrides)
    replaced = [
        at
        for at in (*settled.unknown, *settled.secret)
        if at[0] == "defaults" and not all(inherits(layer, at[1:]) for layer in higher)
    ]
    unknown = [at for at in settled.unknown if at not in replaced]
    secret = [("settings", *at[1:]) for at in settled.secret if at not in replaced]
    defaults = known_part(marked(settled.values["defaults"], replaced, ("defaults",)))
    defaults = marked(defaults, unknown, ("defaults",))
    layers = CodeLayers(*({} if layer is None else layer for layer in (defaults, overrides)))
    return layers, replace(settled, unknown=unknown, secret=secret)


def layer_problems(name: str, code: CodeLayers) -> Iterator[Finding]:
    """Yield the errors that are better said of the argument than of the merged settings."""
    for argument, layer in (("defaults", code.defaults), (f"overrides.{name}", code.overrides)):
        if layer is UNKNOWN:
            continue
        if not isinstance(layer, Mapping):
            message = f"expected a map of settings, got {kind_of(layer)}"
            yield Finding(argument, message, "Write it as a class in the stack's config.", code="wrong-type")
            continue
        for key in layer:
            if key not in keys_of(ClassSettings):
                hint = suggest(str(key), keys_of(ClassSettings))
                yield Finding(f"{argument}.{key}", f"unknown key {key!r}", hint, code="unknown-key", facts={"key": key})
        metadata = layer.get("metadata", {})
        if metadata is None or (isinstance(metadata, Mapping) and "name" in metadata):
            yield Finding(
                f"{argument}.metadata",
                "would change the object's name, which commands read from the stack's config",
                "Set metadata.name on the class under nodeclass:classes.",
                code="conflicting-settings",
            )
