"""Finds and reads a Pulumi project's files, in the working tree or at a commit."""

from __future__ import annotations

import os
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from nodeclass_provider.adapters.files.text import read_text
from nodeclass_provider.adapters.files.yaml_scalars import PULUMI_BOOLEANS
from nodeclass_provider.adapters.files.yaml_tree import parse
from nodeclass_provider.findings import NodeClassError

PROJECT_FILES = ("Pulumi.json", "Pulumi.yaml", "Pulumi.yml")
"""In the order in which Pulumi looks for them."""


@dataclass(frozen=True)
class Project:
    file: Path
    settings: Mapping[str, Any]

    @classmethod
    def find(cls, start: Path) -> Project:
        """Return the project in that folder or the nearest above it, as Pulumi does."""
        for folder in (start.resolve(), *start.resolve().parents):
            for name in PROJECT_FILES:
                if (file := folder / name).is_file():
                    return cls(file, read_settings(read_text(file, field=""), source=str(file)))
        message, hint = (
            f"there is no Pulumi.yaml in {start.resolve()} or above",
            "Run this in a Pulumi project, or give --cwd.",
        )
        raise NodeClassError.of("", message, hint, code="no-project")

    @property
    def root(self) -> Path:
        return self.file.parent

    @property
    def name(self) -> str:
        return str(self.settings.get("name"))

    @property
    def config_dir(self) -> Path:
        return Path(os.path.normpath(self.root / str(self.settings.get("stackConfigDir") or "")))

    @property
    def program_dir(self) -> Path:
        """Where the paths in a class's settings start."""
        main = Path(os.path.normpath(self.root / str(self.settings.get("main") or "")))
        return main.parent if main.is_file() or (main.suffix and not main.is_dir() and main != self.root) else main

    def stack_file(self, stack: str) -> Path:
        *qualifiers, name = stack.split("/")
        if len(qualifiers) > 2 or qualifiers[1:] not in ([], [self.name]):
            raise NodeClassError.of(
                "",
                f"{stack} is no stack of the project {self.name}, which is the one in {self.root}",
                "Run this in that stack's project, or give --cwd.",
                code="other-project",
            )
        return self.config_dir / f"Pulumi.{name}{self.file.suffix}"

    def stack_of(self, file_name: str) -> str | None:
        """Return the stack that a file in the config folder belongs to, or None."""
        stack = file_name.removeprefix("Pulumi.").removesuffix(self.file.suffix)
        return stack if self.stack_file(stack).name == file_name else None

    def configured_stacks(self) -> list[str]:
        return sorted(filter(None, (self.stack_of(file.name) for file in self.config_dir.glob("Pulumi.*"))))

    @property
    def shared_config(self) -> dict[str, Any]:
        """The config that a stack gets for each key that its own file lacks."""
        shared = {}
        for key, entry in config_in(self.settings).items():
            value = entry.get("value", entry.get("default")) if isinstance(entry, dict) else entry
            if value is not None:
                shared[key if ":" in key else f"{self.name}:{key}"] = value
        return shared


def read_settings(text: str, *, source: str) -> dict[str, Any]:
    roots = parse(text, booleans=PULUMI_BOOLEANS, source=source)
    settings = roots[0].value() if roots else None
    return settings if isinstance(settings, dict) else {}


def config_in(settings: Mapping[str, Any]) -> dict[str, Any]:
    config = settings.get("config")
    return config if isinstance(config, dict) else {}


def short_name(stack: str) -> str:
    """Return a stack's own name, such as `prod` for `acme/nodes/prod`."""
    return stack.rpartition("/")[2]
