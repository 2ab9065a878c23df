"""A Pulumi project's files."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from nodeclass_provider.adapters.files.text import read_text
from nodeclass_provider.adapters.files.yaml_reader import load_documents
from nodeclass_provider.adapters.pulumi.stack_file import read_pins
from nodeclass_provider.model.findings import NodeClassError
from nodeclass_provider.model.validation import leaves

_SUFFIXES = (".yaml", ".yml")


@dataclass(frozen=True)
class Project:
    root: Path
    config_dir: Path
    suffix: str

    @classmethod
    def find(cls, start: Path) -> Project:
        """In that folder or the nearest above it, as Pulumi does."""
        for folder in (start.resolve(), *start.resolve().parents):
            for suffix in _SUFFIXES:
                if (file := folder / f"Pulumi{suffix}").is_file():
                    return cls(folder, folder / str(_read_mapping(file).get("stackConfigDir") or ""), suffix)
        raise NodeClassError.of(
            "", f"there is no Pulumi.yaml in {start.resolve()} or above", "Run this in a Pulumi project, or give --cwd."
        )

    def stack_file(self, stack: str) -> Path:
        return self.config_dir / f"Pulumi.{short_name(stack)}{self.suffix}"

    def stack_of(self, file_name: str) -> str | None:
        """The stack that a file in the config folder belongs to."""
        stack = file_name.removeprefix("Pulumi.").removesuffix(self.suffix)
        return stack if self.stack_file(stack).name == file_name else None

    def configured_stacks(self) -> list[str]:
        return sorted(filter(None, (self.stack_of(file.name) for file in self.config_dir.glob("Pulumi.*"))))

    def pins(self, stack: str) -> dict[str, object]:
        file = self.stack_file(stack)
        return read_pins(read_text(file, field=""), source=file.name) if file.exists() else {}

    def requires_pins(self, stack: str) -> bool:
        config = _read_mapping(self.stack_file(stack)).get("config") or {}
        return str(config.get("nodeclass:requirePins")).lower() == "true"

    def secret_paths(self, stack: str) -> list[list[str | int]]:
        """From a config key down to each `secure:` value."""
        file = self.stack_file(stack)
        config = _read_mapping(file).get("config") if file.exists() else None
        return [list(at[:-1]) for at, _ in leaves(config) if len(at) > 1 and at[-1] == "secure"]


def _read_mapping(file: Path) -> dict[str, Any]:
    settings = next(iter(load_documents(read_text(file, field=""), source=str(file))), None)
    return settings if isinstance(settings, dict) else {}


def short_name(stack: str) -> str:
    """`prod` for `acme/nodes/prod`."""
    return stack.rpartition("/")[2]
