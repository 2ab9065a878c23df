"""Finds the secret values in a stack's config. Pulumi tells a program only which keys hold one.

A value under such a key counts as secret unless the stack's file has the same value, in the same place, in plain text.
So `secure:` values are found exactly, and whatever came from elsewhere (ESC, `--config-file`) stays secret.
"""

from __future__ import annotations

from collections.abc import Collection, Iterator, Mapping
from pathlib import Path
from typing import Any

from nodeclass_provider.adapters.files.text import read_text
from nodeclass_provider.adapters.pulumi.config import NAMESPACE, decoded
from nodeclass_provider.adapters.pulumi.project import Project
from nodeclass_provider.adapters.pulumi.stack_file import read_config
from nodeclass_provider.findings import NodeClassError
from nodeclass_provider.secrets import Secrets, texts_of
from nodeclass_provider.settings.layers import decides_images
from nodeclass_provider.settings.stacking import inherits
from nodeclass_provider.settings.validation import Location

_DEFAULTS, _CLASSES, _PINS = (NAMESPACE + key for key in ("defaults", "classes", "pins"))
_Values = dict[Location, object]


def find_stack_file(folder: Path, stack: str) -> Path | None:
    """Return the stack file of a program that runs in or below its project's folder. An inline program has none."""
    try:
        return Project.find(folder).stack_file(stack)
    except NodeClassError:
        return None


class ConfigSecrets:
    def __init__(self, config: Mapping[str, str], secret_keys: Collection[str], stack_file: Path | None) -> None:
        keys = [key for key in config if key in secret_keys]
        written = _written_config(stack_file) if keys and stack_file else {}
        self._values = {key: _secret_values(decoded(config[key]), written.get(key)) for key in keys}
        others = [key for key in keys if key not in (_DEFAULTS, _CLASSES, _PINS)]
        self._elsewhere = Secrets(texts=frozenset(texts_of([self._values[key] for key in others])))
        self._by_class: dict[object, _Values] = {}
        for at, value in self._values.get(_CLASSES, {}).items():
            if at:
                self._by_class.setdefault(at[0], {})[at[1:]] = value
            elif isinstance(value, Mapping):
                self._by_class = {name: {(): settings} for name, settings in value.items()}

    @property
    def locations(self) -> dict[str, list[Location]]:
        """The secret places under each config key. The empty location is the key's whole value."""
        return {key: list(values) for key, values in self._values.items()}

    @property
    def of_stack(self) -> Secrets:
        """The secrets to hide in findings about the config itself, whose fields begin with a config key."""
        return Secrets.of({(key, *at): value for key, found in self._values.items() for at, value in found.items()})

    def of_class(
        self, name: str, own: object, *, from_config: bool, is_class: bool = True, unknown: Collection[Location] = ()
    ) -> Secrets:
        """Return one class's secrets in config: its own `secure:` values, and those of the defaults it inherits.

        `own` is the class's layer, and `unknown` the places in it that have no value yet. A bare selection
        (`is_class=False`) inherits only what decides images.
        """
        inherited = {
            at: value
            for at, value in self._values.get(_DEFAULTS, {}).items()
            if inherits(own, at, unknown) and (is_class or not at or decides_images(at))
        }
        return Secrets.of(inherited) | Secrets.of(self._by_class.get(name, {}) if from_config else {}) | self._elsewhere


def _written_config(stack_file: Path) -> Mapping[str, Any]:
    """Return the file's config, or nothing if it cannot be read, so that every value stays secret."""
    try:
        return read_config(read_text(stack_file, field=""), source=stack_file.name)
    except NodeClassError:
        return {}


def _secret_values(value: object, written: object) -> _Values:
    # If the file accounts for everything, the secret that Pulumi reports could be any of it.
    return dict(_not_written(value, written, ())) or {(): value}


def _not_written(value: object, written: object, at: Location) -> Iterator[tuple[Location, object]]:
    if isinstance(written, dict) and written.keys() == {"secure"}:
        yield at, value
    elif isinstance(value, dict):
        for key, item in value.items():
            yield from _not_written(item, written.get(key) if isinstance(written, dict) else None, (*at, key))
    elif isinstance(value, list):
        items = dict(enumerate(written)) if isinstance(written, list) else {}
        for index, item in enumerate(value):
            yield from _not_written(item, items.get(index), (*at, index))
    elif value is not None and value != written:
        yield at, value
