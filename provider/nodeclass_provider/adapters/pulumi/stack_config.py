"""A stack's config from outside its program. Nothing is decrypted unless a value that we need is ciphertext."""

from __future__ import annotations

import os
import shutil
import tempfile
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from nodeclass_provider.adapters.files.text import is_present, read_text, write_atomically
from nodeclass_provider.adapters.pulumi.command import Pulumi
from nodeclass_provider.adapters.pulumi.config import NAMESPACE, as_received, decoded
from nodeclass_provider.adapters.pulumi.project import Project, config_in, read_settings
from nodeclass_provider.adapters.pulumi.respelt_keys import respelt_keys
from nodeclass_provider.adapters.pulumi.stack_file import PINS_KEY, edit_entries, edit_pins, read_pins
from nodeclass_provider.core.nodeclass.layers import decides_images
from nodeclass_provider.model.findings import NodeClassError, Problem, raise_if_any
from nodeclass_provider.model.validation import Location

_DEFAULTS, _CLASSES = f"{NAMESPACE}defaults", f"{NAMESPACE}classes"


@dataclass(frozen=True)
class Config:
    values: Mapping[str, str]
    """As a program gets them, less what is sealed."""
    sealed: Mapping[str, Mapping[Location, object]]
    """The places, by key, that were not decrypted."""
    secret_keys: frozenset[str] = frozenset()

    def is_sealed(self, name: str) -> bool:
        """Whether a part of that class is."""
        return _DEFAULTS in self.sealed or any(at[:1] in ((), (name,)) for at in self.sealed.get(_CLASSES, ()))

    @property
    def hides_the_images(self) -> bool:
        """Whether something sealed bears on which images a class gets, or on where it looks for them."""
        within = [*self.sealed.get(_DEFAULTS, ()), *(at[1:] for at in self.sealed.get(_CLASSES, ()))]
        others = [
            key for key in self.sealed if key.startswith(("aws:", NAMESPACE)) and key not in (_DEFAULTS, _CLASSES)
        ]
        return bool(others) or any(not at or decides_images(at) for at in within)


class StackConfig:
    def __init__(self, project: Project, stack: str, pulumi: Pulumi) -> None:
        self.file = project.stack_file(stack)
        self._project, self._stack, self._pulumi = project, stack, pulumi

    @cached_property
    def _settings(self) -> dict[str, Any]:
        return read_settings(self._text(), source=self.file.name)

    @property
    def imports_environments(self) -> bool:
        return "environment" in self._settings

    def _text(self) -> str:
        return read_text(self.file, field="") if is_present(self.file) else ""

    def written(self) -> Config:
        """By the files alone."""
        values, sealed = as_received(self._project.shared_config | config_in(self._settings))
        return Config(values, sealed, frozenset(sealed))

    async def read(self, *, decrypt: bool = False) -> Config:
        """By Pulumi, which also knows ESC and remote config. It gives nothing of a key that holds a secret."""
        written = self.written()
        arguments = ("config", "--json", *(["--show-secrets"] if decrypt else ()), *self.untouched())
        values, sealed = {}, {}
        told = await self._pulumi.read(self._project.root, self._stack, *arguments)
        for key, entry in told.items():
            if "value" in entry:
                values[key] = entry["value"]
            else:
                sealed[key] = written.sealed.get(key) or {(): None}
                values |= {key: written.values[key]} if key in written.values else {}
        return Config(values, sealed, frozenset(key for key, entry in told.items() if entry.get("secret")))

    def untouched(self) -> list[str]:
        """Arguments that keep Pulumi from adding a salt to a file that has none, and from creating the file."""
        if self._settings.keys() & {"encryptionsalt", "encryptedkey"}:
            return []
        if (
            not (os.environ.keys() & {"PULUMI_CONFIG_PASSPHRASE", "PULUMI_CONFIG_PASSPHRASE_FILE"})
            and "secretsprovider" not in self._settings
        ):
            return []  # Pulumi Cloud keeps the key, and may keep the config too.
        copy = Path(tempfile.mkdtemp(dir=self._pulumi.scratch), self.file.name)
        if is_present(self.file):
            shutil.copyfile(self.file, copy)
        return [f"--config-file={copy}"]

    def pins_in(self, config: Config) -> dict[str, object]:
        read_pins(self._text(), source=self.file.name)  # for its refusals
        pins = decoded(config.values.get(PINS_KEY, "{}"))
        return pins if isinstance(pins, dict) else {}

    async def write_pins(
        self, changes: Mapping[str, Mapping[str, object] | None], before: Mapping[str, object], *, dry_run: bool
    ) -> None:
        """`before` is all that the stack reads now. A file's pins hide the project's, so those are carried over."""
        own = read_pins(self._text(), source=self.file.name)
        inherited = {name: pin for name, pin in before.items() if name not in own}
        raise_if_any(
            Problem(
                PINS_KEY, f"the pin of {name} comes from an ESC environment", "Remove it there.", code="pins-not-read"
            )
            for name, pin in changes.items()
            if pin is None and name in inherited and "environment" in self._settings
        )
        carried: dict[str, Any] = inherited
        raise_if_any(respelt_keys(self.file))
        edit_entries(self.file, {PINS_KEY: {**carried, **changes}}, dry_run=True)  # for its refusals
        if dry_run:
            return
        saved = self.file.read_bytes() if is_present(self.file) else None
        # In two steps, so that removing the last pin leaves an empty map to hide the project's.
        edit_pins(self.file, carried)
        edit_pins(self.file, changes)
        if not await self._reads(changes):
            self.file.unlink() if saved is None else write_atomically(self.file, saved)
            raise NodeClassError.of(
                PINS_KEY,
                f"{self._stack} does not read its pins from {self.file.name} as they are written there",
                "Nothing was written. With remote config, move it back into the file: `pulumi config env eject`. "
                "With ESC, take these classes' pins out of the environment.",
                code="pins-not-read",
            )

    async def _reads(self, changes: Mapping[str, Mapping[str, object] | None]) -> bool:
        try:
            pins = self.pins_in(await self.read())
        except NodeClassError:
            return True  # `unpin` needs no Pulumi, and every other command has just asked it.
        return all(pins.get(name) == pin for name, pin in changes.items())
