"""Reads a project's stacks at a commit or in the working tree, as data. None of the project's code runs."""

from __future__ import annotations

import os
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from difflib import SequenceMatcher
from functools import cached_property
from itertools import product
from pathlib import Path
from typing import Any

from nodeclass_provider.adapters.files.fleet_file import find_fleet_paths, fleet_in, fleet_paths, read_fleet
from nodeclass_provider.adapters.files.manifests import parse_manifest
from nodeclass_provider.adapters.files.text import is_present, locate
from nodeclass_provider.adapters.files.yaml_reader import load_documents
from nodeclass_provider.adapters.git import CommitTree, Repository, Tree, TreeFiles
from nodeclass_provider.adapters.pulumi.config import NAMESPACE, as_received, read_stack_settings
from nodeclass_provider.adapters.pulumi.program_source import ProgramKind, program_kind, read_dependencies
from nodeclass_provider.adapters.pulumi.project import PROJECT_FILES, Project, config_in, read_settings
from nodeclass_provider.adapters.pulumi.stack_file import PINS_KEY, read_pins
from nodeclass_provider.findings import Finding, NodeClassError, placed, raise_if_any
from nodeclass_provider.lifecycle.base_review import ClassInputs, StackInputs
from nodeclass_provider.lifecycle.from_config import class_in_config, manifest_path, may_be_completed_by_code
from nodeclass_provider.manifest.class_state import ClassState
from nodeclass_provider.manifest.header import HEADER
from nodeclass_provider.manifest.reading import is_class, state_of_manifest
from nodeclass_provider.settings.blocks import Block
from nodeclass_provider.settings.classes import StackSettings
from nodeclass_provider.settings.validation import dig
from nodeclass_provider.stored.pins import Pin, read_pin

_CLASSES_KEY = f"{NAMESPACE}classes"

# What is known to be harmless. Whatever these lists lack has an unknown effect when it changes.
HARMLESS_PROJECT_KEYS = ("description", "author", "website", "license", "template", "stackConfigDir")
_HARMLESS_STACK_KEYS = ("secretsprovider", "encryptedkey", "encryptionsalt")
_HARMLESS_CONFIG = (
    *(NAMESPACE + key for key in ("requirePins", "allowPlaintextSecrets", "deployBranch")),
    *("pulumi:tags", "pulumi:template"),
)
_AWS_KEYS_THAT_CHOOSE_NO_IMAGE = ("aws:defaultTags", "aws:ignoreTags", "aws:maxRetries", "aws:retryMode")


@dataclass(frozen=True)
class Revision:
    repository: Repository
    project: Project
    tree: Tree
    is_strict: bool
    """Whether a mistake raises. It does not at the base, as the pull request that fixes it must be reviewable."""

    @cached_property
    def stacks(self) -> list[str]:
        return sorted(filter(None, map(self.project.stack_of, self.tree.names(self.project.config_dir))))

    def text(self, stack: str) -> str:
        path = self.project.stack_file(stack)
        if (text := self.tree.text(path)) is None:
            raise NodeClassError.of("", f"{path.name} leads to no file", "Check the link.", code="file-missing")
        return text

    def written(self, stack: str) -> StackInputs:
        """Return everything in this revision that decides what a stack deploys."""
        file = self.project.stack_file(stack).name
        try:
            found = self._written(stack, file)
        except NodeClassError as error:
            if self.is_strict:
                raise NodeClassError(*placed(file, error.problems)) from None
            return StackInputs(has_unseen_classes=self.has_code, unread=[f"{file} cannot be read at the base"])
        unread = []
        if not self.project.settings:
            unread.append(f"{self.project.file.name} cannot be read at the base")
        if self.blocks is None:
            unread.append("a fleet file cannot be read at the base")
        return replace(found, blocks=self.blocks or (), unread=unread)

    @cached_property
    def blocks(self) -> list[Block] | None:
        """The blocks of all fleet files that hold for the program, or None if one at the base cannot be read."""
        blocks: list[Block] = []
        try:
            for path in fleet_paths(self._folder):
                if path.is_relative_to(self.repository.root):
                    text = self.tree.text(path)
                    file = None if text is None else fleet_in(text, path)
                else:
                    # The user's environment or an outer repository gives this one, and no pull request can change it.
                    file = read_fleet(path) if is_present(path) and path in find_fleet_paths(self._folder) else None
                blocks += file.fleet.blocked if file else ()
            if self.is_strict:
                find_fleet_paths(self._folder)  # It refuses what would stop an update, such as a misspelt name.
        except NodeClassError:
            if self.is_strict:
                raise
            return None
        return blocks

    @cached_property
    def _folder(self) -> Path:
        """The program's folder. A pull request must not lead the search for files out of the repository."""
        folder = self.project.program_dir
        return folder if folder.resolve().is_relative_to(self.repository.root) else self.project.root

    @cached_property
    def has_code(self) -> bool:
        """Whether the program may do anything but build the classes in config."""
        return self._program == "code"

    @cached_property
    def _program(self) -> ProgramKind:
        return program_kind(self.project, self.tree)

    @cached_property
    def dependencies(self) -> dict[Path, object]:
        """The content of the files that say which packages are installed, nearest to the program first."""
        return read_dependencies(self.tree, self._folder, self.repository.root)

    def _written(self, name: str, file: str) -> StackInputs:
        text = self.text(name)
        read_pins(text, source=file)  # for its refusals
        own = read_settings(text, source=file)
        config = dict(self.project.shared_config)
        for key, value in config_in(own).items():
            config[key if ":" in key else f"{self.project.name}:{key}"] = value
        values, sealed = as_received(config)
        stack = read_stack_settings(values, self.project.name)

        inputs = self._project_inputs()
        inputs |= {f"{key} in the stack's file": own[key] for key in own.keys() - {"config", *_HARMLESS_STACK_KEYS}}
        code_inputs: dict[str, object] = {"the stack's name": name} if self.has_code else {}
        has_unseen_classes = self.has_code or bool(own.get("environment"))
        for key, value in config.items():
            if key in _HARMLESS_CONFIG:
                continue
            if key.startswith(NAMESPACE) and () in sealed.get(key, {}):
                inputs[key] = value
                has_unseen_classes = has_unseen_classes or key == _CLASSES_KEY
            elif _reaches_every_class(key, stack):
                inputs[key] = value
            elif key not in (PINS_KEY, _CLASSES_KEY) and (self.has_code or key.startswith(NAMESPACE)):
                code_inputs[key] = value
        classes = self._classes(stack, sealed)
        return StackInputs(classes, inputs, code_inputs if has_unseen_classes else {}, has_unseen_classes)

    def _project_inputs(self) -> dict[str, object]:
        inputs: dict[str, object] = {"the program": self._program}
        for key, value in self.project.settings.items():
            if key not in ("config", *HARMLESS_PROJECT_KEYS):
                inputs[f"{key} in the project's file"] = value
        # They go by name and not by path, so that a project can move with them.
        for name in {path.name for path in self.dependencies}:
            inputs[name] = [content for path, content in self.dependencies.items() if path.name == name]
        return inputs

    def _classes(self, stack: StackSettings, sealed: Mapping[str, Mapping[Any, object]]) -> dict[str, ClassInputs]:
        problems: list[Finding] = []
        classes = {}
        for name, raw in stack.classes.items():
            files = TreeFiles(self.tree, self.project.program_dir)
            hidden = {("own", *at[1:]): text for at, text in sealed.get(_CLASSES_KEY, {}).items() if at[0] == name}
            hidden |= {
                (key, *at): text
                for key, found in sealed.items()
                if key.startswith(NAMESPACE) and key != _CLASSES_KEY
                for at, text in found.items()
            }
            declared = class_in_config(name, stack, files)
            if self.has_code and may_be_completed_by_code(declared, stack):
                declared = replace(declared, problems=())
            # Without its secrets a class may seem to lack something. And what git does not hold is no mistake.
            problems += placed(name, (p for p in declared.problems if not hidden and p.code != "outside-repository"))
            # Loading stops at the first file that it cannot read, and the other one may still have changed.
            for layer, key in product((raw, stack.defaults), ("fromFile", "userDataFile")):
                if isinstance(path := dig(layer, key), str):
                    with suppress(NodeClassError):
                        files.text(path.strip(), field=key)
            classes[name] = replace(
                self._manifest(declared.record.delivery.file),
                declared=declared,
                layers=(raw, stack.defaults, files.seen),
                sealed=dict(hidden.items()),
                code_may_add_settings=self.has_code and not stack.config_only,
            )
        taken = {found.object_name() for found in classes.values()}
        for name, found in self._manifests(stack.manifest_dir):
            if name not in taken:
                classes.setdefault(name, found)
        for name, raw in stack.pins.items():
            classes[name] = replace(classes.get(name, ClassInputs()), pin=_pin(name, raw, problems))
        raise_if_any(problems if self.is_strict else ())
        return classes

    def _manifests(self, folder: str | None) -> Iterator[tuple[str, ClassInputs]]:
        """Yield the classes that we wrote into the folder, by their files' names."""
        if not folder:
            return
        path = Path(os.path.normpath(locate(folder, self.project.program_dir)))
        if not path.is_relative_to(self.repository.root):
            return  # No commit can change what lies there.
        for name in self.tree.names(path):
            if name.endswith(".yaml"):
                found = self._manifest(manifest_path(folder, stem := name.removesuffix(".yaml")))
                if HEADER in (found.file_text or "") and holds_a_class(found.file_text):
                    yield stem, found

    def _manifest(self, path: str | None) -> ClassInputs:
        """Return a class that has only this manifest, or nothing if the repository holds no such file."""
        if not path:
            return ClassInputs()
        text = None
        try:
            if not (text := self.tree.text(locate(path, self.project.program_dir))):
                return ClassInputs()
            return ClassInputs(file=state_of_manifest(parse_manifest(text, source=path), place=path), file_text=text)
        except NodeClassError as error:
            if "outside-repository" in error.codes:
                return ClassInputs()
            return ClassInputs(file=ClassState(None, place=path), file_text=text)


def _reaches_every_class(key: str, stack: StackSettings) -> bool:
    """Return whether a config key may change any class, and is not one that is compared for each class."""
    namespace = key.partition(":")[0]
    if namespace == "kubernetes" or key == f"{NAMESPACE}kubeContext":
        return stack.apply_to_cluster
    return namespace in ("aws", "pulumi") and key not in _AWS_KEYS_THAT_CHOOSE_NO_IMAGE


def holds_a_class(text: str | None) -> bool:
    """Return whether a manifest may hold an EC2NodeClass. One that cannot be parsed may."""
    try:
        return any(map(is_class, load_documents(text or "", source="")))
    except NodeClassError:
        return True


def _pin(name: str, raw: object, problems: list[Finding]) -> Pin | None:
    try:
        return read_pin(raw, repair="run `nodeclass pin`")
    except NodeClassError as error:
        problems += placed(name, error.problems)
        return None


def project_at(project: Project, tree: CommitTree) -> Project:
    """Return the project where it was at that commit, with the settings that it had, or none if those are unreadable.

    A project that is new is taken as it is now.
    """
    repository = tree.repository

    def read(file: Path) -> Project:
        try:
            return Project(file, read_settings(tree.text(file) or "", source=file.name))
        except NodeClassError:
            return Project(file, {})

    names = tree.names(project.root)
    if name := next((name for name in PROJECT_FILES if name in names), None):
        return read(project.root / name)
    files = (repository.root / name for name in repository.names_in(tree.commit, recursive=True))
    gone = [read(file) for file in files if file.name in PROJECT_FILES and not file.exists()]
    # A project may have been renamed as it moved, and taking it for new would compare nothing.
    return next((found for found in gone if found.name == project.name), gone[0] if gone else project)


def renamed_stacks(old: Revision, new: Revision) -> Mapping[str, str]:
    """Map each new stack to its former name, which is that of the removed stack that it is most like."""
    gone, come = set(old.stacks) - set(new.stacks), set(new.stacks) - set(old.stacks)

    def likeness(pair: tuple[str, str]) -> float:
        try:
            return SequenceMatcher(None, old.text(pair[0]).splitlines(), new.text(pair[1]).splitlines()).ratio()
        except NodeClassError:
            return 0  # Comparing the stack reports the file.

    names: dict[str, str] = {}
    for was, now in sorted(product(sorted(gone), sorted(come)), key=likeness, reverse=True):
        if now not in names and was not in names.values():
            names[now] = was
    return names
