"""Reads a stack's config from outside its program. Nothing is decrypted unless a value that we need is ciphertext."""

from __future__ import annotations

import json
import os
import shutil
import tempfile
from collections.abc import Awaitable, Callable, Collection, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

from nodeclass_provider.adapters.files.text import is_present, read_as_saved, read_text
from nodeclass_provider.adapters.pulumi.command import Pulumi
from nodeclass_provider.adapters.pulumi.config import NAMESPACE, as_received, decoded
from nodeclass_provider.adapters.pulumi.project import Project, config_in, read_settings
from nodeclass_provider.adapters.pulumi.respelt_keys import respelt_keys
from nodeclass_provider.adapters.pulumi.stack_file import PINS_KEY, PinChanges, read_pins, with_entries
from nodeclass_provider.findings import Finding, NodeClassError, raise_if_any
from nodeclass_provider.settings.layers import decides_images
from nodeclass_provider.settings.validation import Location, leaves

_DEFAULTS, _CLASSES = f"{NAMESPACE}defaults", f"{NAMESPACE}classes"


_NOT_OPENED = "[unknown]"
"""What `pulumi config` prints for a value that ESC gives only once the environment is opened."""

Places = Mapping[str, Collection[Location]]
"""By config key, some places in its value. The empty location is the whole value."""


@dataclass(frozen=True)
class Config:
    values: Mapping[str, str]
    """The values as a program gets them, without what is sealed or unknown."""
    sealed: Places
    """The places that were not decrypted."""
    secret_keys: frozenset[str] = frozenset()
    unknown: Places = field(default_factory=dict)
    """The places whose values ESC did not give."""

    def lacks_part_of(self, name: str) -> bool:
        """Return whether any setting of that class is sealed or unknown."""
        return any(
            _DEFAULTS in places or any(at[:1] in ((), (name,)) for at in places.get(_CLASSES, ()))
            for places in (self.sealed, self.unknown)
        )


def keys_that_decide_images(places: Places) -> list[str]:
    """Return the keys in which one of these places bears on which images a class gets, or where it looks for them."""
    keys = []
    for key, locations in places.items():
        if key in (_DEFAULTS, _CLASSES):
            in_class = [at[1:] if key == _CLASSES else at for at in locations]
            if any(not at or decides_images(at) for at in in_class):
                keys.append(key)
        elif key.startswith(("aws:", NAMESPACE)):
            keys.append(key)
    return keys


class StackConfig:
    def __init__(
        self, project: Project, stack: str, pulumi: Pulumi, is_self_managed: Callable[[], Awaitable[bool]]
    ) -> None:
        self.file = project.stack_file(stack)
        self._project, self._stack, self._pulumi, self._is_self_managed = project, stack, pulumi, is_self_managed

    @cached_property
    def _settings(self) -> dict[str, Any]:
        return read_settings(self._text(), source=self.file.name)

    @property
    def imports_environments(self) -> bool:
        return "environment" in self._settings

    def _text(self) -> str:
        return read_text(self.file, field="") if is_present(self.file) else ""

    def written(self) -> Config:
        """Return the config that the files give, without asking Pulumi."""
        return self._written

    @cached_property
    def _written(self) -> Config:
        values, sealed = as_received(self._project.shared_config | config_in(self._settings))
        return Config(values, sealed, frozenset(sealed))

    async def read(self, *, decrypt: bool = False) -> Config:
        """Ask Pulumi, which also knows ESC and remote config. Without `decrypt`, secrets stay sealed."""
        config = await self._ask(*(["--show-secrets"] if decrypt else ()))
        if config.unknown and not decrypt:
            # Opening an environment may sign in to other services, so it is done only for a value that we need.
            with suppress(NodeClassError):  # The values then stay unknown.
                return await self._ask("--open")
        return config

    async def _ask(self, *options: str) -> Config:
        written = self.written()
        arguments = ("config", "--json", *options, *await self.untouched())
        told = await self._pulumi.read(self._project.root, self._stack, *arguments)
        values: dict[str, str] = {}
        sealed, unknown = {}, {}
        for key, entry in told.items():
            if "value" not in entry:  # Pulumi gives nothing of a key that holds a secret.
                sealed[key] = written.sealed.get(key) or [()]
                if key in written.values:
                    values[key] = written.values[key]
            elif key.startswith(("aws:", NAMESPACE)) and (
                places := _not_opened(entry["value"], written.values.get(key))
            ):
                unknown[key] = places
                if () not in places:
                    values[key] = entry["value"].replace(json.dumps(_NOT_OPENED), "null")
            else:
                values[key] = entry["value"]
        return Config(values, sealed, frozenset(key for key, entry in told.items() if entry.get("secret")), unknown)

    async def untouched(self) -> list[str]:
        """Return the arguments that keep Pulumi from adding a salt to a file that has none, or creating the file."""
        if self._settings.keys() & {"encryptionsalt", "encryptedkey"}:
            return []
        if "secretsprovider" not in self._settings:
            has_passphrase = os.environ.keys() & {"PULUMI_CONFIG_PASSPHRASE", "PULUMI_CONFIG_PASSPHRASE_FILE"}
            # Pulumi Cloud keeps the key itself. It may keep the config too, which --config-file would hide.
            if not (has_passphrase and await self._is_self_managed()):
                return []
        copy = Path(tempfile.mkdtemp(dir=self._pulumi.scratch), self.file.name)
        if is_present(self.file):
            shutil.copyfile(self.file, copy)
        return [f"--config-file={copy}"]

    def pins_in(self, config: Config) -> dict[str, object]:
        read_pins(self._text(), source=self.file.name)  # for its refusals
        pins = decoded(config.values.get(PINS_KEY, "{}"))
        return pins if isinstance(pins, dict) else {}

    def saved_text(self) -> str:
        """Return the file's text with its own line ends, for an edit."""
        raise_if_any(respelt_keys(self.file))
        return read_as_saved(self.file, field="") if is_present(self.file) else ""

    def with_pins(self, changes: PinChanges, before: Mapping[str, object]) -> str:
        """Return the file's text with these pins. `before` is all that the stack reads now."""
        own = read_pins(self._text(), source=self.file.name)
        # A file's pins hide the project's, so those are carried over.
        inherited: dict[str, Any] = {name: pin for name, pin in before.items() if name not in own}
        raise_if_any(
            Finding(
                PINS_KEY, f"the pin of {name} comes from an ESC environment", "Remove it there.", code="pins-not-read"
            )
            for name, pin in changes.items()
            if pin is None and name in inherited and self.imports_environments
        )
        # In two steps, so that removing the last pin leaves an empty map to hide the project's.
        text = with_entries(self.saved_text(), {PINS_KEY: inherited}, source=str(self.file))
        return with_entries(text, {PINS_KEY: changes}, source=str(self.file))

    async def check_pins(self, changes: PinChanges) -> None:
        """Raise unless Pulumi gives these pins. Remote config ignores the file, and ESC merges with it."""
        try:
            pins = self.pins_in(await self.read())
        except NodeClassError:
            return  # `unpin` needs no Pulumi, and every other command has just asked it.
        if any(pins.get(name) != pin for name, pin in changes.items()):
            raise NodeClassError.of(
                PINS_KEY,
                f"{self._stack} does not read its pins from {self.file.name} as they are written there",
                "Nothing was written. With remote config, move it back into the file: `pulumi config env eject`. "
                "With ESC, take these classes' pins out of the environment.",
                code="pins-not-read",
            )


def _not_opened(told: str, written: str | None) -> list[Location]:
    """Return the places in a value that ESC has left open. The same text in the stack's own file is only text."""
    own = dict(leaves(decoded(written or "")))
    return [at for at, value in leaves(decoded(told)) if value == _NOT_OPENED and own.get(at) != value]


def not_opened(key: str) -> Finding:
    message = "comes from an ESC environment that could not be opened, so its value is unknown"
    return Finding(key, message, "`pulumi config --open` shows why.", code="value-unknown")
