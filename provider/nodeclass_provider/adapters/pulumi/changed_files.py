"""Decides which of the files that differ between two revisions may change what a stack deploys."""

from __future__ import annotations

import os
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from functools import cached_property
from pathlib import Path

from nodeclass_provider.adapters.files.fleet_file import FILE_NAME, fleet_in
from nodeclass_provider.adapters.files.owner_files import manifest_of, owner_file, parse_owner
from nodeclass_provider.adapters.files.text import locate
from nodeclass_provider.adapters.pulumi.config import NAMESPACE
from nodeclass_provider.adapters.pulumi.program_source import DEPENDENCY_FILES, without_comments
from nodeclass_provider.adapters.pulumi.project import config_in, read_settings
from nodeclass_provider.adapters.pulumi.revisions import HARMLESS_PROJECT_KEYS, Revision, holds_a_class
from nodeclass_provider.findings import NodeClassError
from nodeclass_provider.lifecycle.base_review import StackInputs
from nodeclass_provider.manifest.header import HEADER
from nodeclass_provider.stored.owners import same_stack

# What is known to be harmless. Any other file has an unknown effect when it changes.
_HARMLESS_FILE_NAMES = (
    *("*.md", "*.rst", "*.adoc", "README", "README.txt", "LICENSE", "LICENSE.txt", "CODEOWNERS"),
    *(".gitignore", ".editorconfig", ".pre-commit-config.yaml", ".gitlab-ci.yml"),
    *("Pulumi.yaml", "Pulumi.yml", "Pulumi.json", "Pulumi.*.yaml", "Pulumi.*.yml", "Pulumi.*.json"),
)
_HARMLESS_FOLDERS = (".github", "__pycache__")

_OUR_PACKAGES = ("pulumi_nodeclass", "nodeclass_provider")
_IMPORTED_MODULES = {*sys.stdlib_module_names, "boto3", "botocore", "kubernetes", "pulumi", "pydantic", "yaml"}
_SOURCE_SUFFIXES = ("py", "ts", "js", "mjs", "cjs", "go", "cs", "fs", "java")


@dataclass(frozen=True)
class ChangedFiles:
    """The files of the repository that differ between two revisions, by their paths from its root."""

    old: Revision
    new: Revision
    names: Sequence[str]

    def read_by(self, stack: str, old: StackInputs, new: StackInputs) -> list[str]:
        """List the files that the stack's update may read, and that are neither compared nor known to be harmless."""
        if not (old.has_unseen_classes or new.has_unseen_classes):
            return [name for name in self.names if self._is_imported(self._root / name)]
        compared = set()
        for revision, written in ((self.old, old), (self.new, new)):
            places = [str(found.file.place) for found in written.classes.values() if found.file]
            compared |= {Path(os.path.normpath(locate(place, revision.project.program_dir))) for place in places}
        # A YAML program or a config value may name a file too.
        ignored = ("main", *HARMLESS_PROJECT_KEYS)
        program = [value for key, value in self.new.project.settings.items() if key not in ignored]
        settings = repr([program, new.code_inputs])

        found = []
        for name in self.names:
            path = self._root / name
            if path in compared:
                continue
            is_named = path.name in self._named_in_code or path.name in settings
            if is_named or not self._is_harmless(path, stack):
                found.append(name)
        return found

    @property
    def _root(self) -> Path:
        return self.new.repository.root

    @cached_property
    def _named_in_code(self) -> set[str]:
        """The names that the program has in quotes. It may read such a file byte by byte, whatever its kind."""
        folder = self.new.project.program_dir
        inside = folder.relative_to(self._root) if folder.is_relative_to(self._root) else Path()
        patterns = [f":(glob){(inside / '**' / f'*.{suffix}').as_posix()}" for suffix in _SOURCE_SUFFIXES]
        return self.new.repository.quoted(sorted({Path(name).name for name in self.names}), patterns)

    def _is_imported(self, path: Path) -> bool:
        """Return whether a program that only builds the classes in config depends on this file."""
        folder = self.new.project.program_dir
        if path.name in DEPENDENCY_FILES and folder.is_relative_to(path.parent):
            return not self._is_dependency_that_was_read(path)
        if path.suffix != ".py":
            return False
        if any(name in path.relative_to(self._root).parts for name in _OUR_PACKAGES):
            return True
        # Python looks in the program's folder first, so a module there takes the place of an installed one.
        module = path.relative_to(folder).parts[0].removesuffix(".py") if path.is_relative_to(folder) else ""
        return module in _IMPORTED_MODULES or module.startswith(("pulumi_", *_OUR_PACKAGES))

    def _is_dependency_that_was_read(self, path: Path) -> bool:
        return path in self.old.dependencies or path in self.new.dependencies

    def _is_harmless(self, path: Path, stack: str) -> bool:
        if any(fnmatchcase(path.name, pattern) for pattern in _HARMLESS_FILE_NAMES):
            return True
        if any(folder in _HARMLESS_FOLDERS for folder in path.relative_to(self._root).parts):
            return True
        if manifest_of(path) or self._is_dependency_that_was_read(path):
            return True
        if path.suffix not in (".py", ".yaml"):
            return False
        try:
            texts = [self.old.tree.text(path), self.new.tree.text(path)]
            present = [text for text in texts if text is not None]
            if path.suffix == ".py":
                return len(present) == 2 and without_comments(path, present[0]) == without_comments(path, present[1])
            if path.name == FILE_NAME:
                return all(fleet_in(text, path) for text in present)  # Blocks are compared apart.
            if not all(HEADER in text for text in present):
                return False
            return not any(map(holds_a_class, present)) or self._is_of_another_stack(path, stack)
        except NodeClassError:
            return False

    def _is_of_another_stack(self, manifest: Path, stack: str) -> bool:
        """Return whether a manifest's owner file names another stack or, if it has none, its folder is another's."""
        file = owner_file(manifest)
        text = self.old.tree.text(file) or self.new.tree.text(file)
        if mark := parse_owner(text or "", source=file.name):
            return not same_stack(mark, f"{self.new.project.name}/{stack}/")
        return manifest.parent in self._manifest_folders

    @cached_property
    def _manifest_folders(self) -> set[Path]:
        folders = set()
        for stack in self.new.stacks:
            config = config_in(read_settings(self.new.text(stack), source=stack))
            if isinstance(folder := config.get(f"{NAMESPACE}manifestDir"), str):
                folders.add(Path(os.path.normpath(locate(folder, self.new.project.program_dir))))
        return folders
