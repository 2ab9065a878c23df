"""A project's stacks at a commit and in the working tree, read as data: none of its code runs."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from difflib import SequenceMatcher
from itertools import product
from pathlib import Path

from nodeclass_provider.adapters.files.manifests import parse_manifest
from nodeclass_provider.adapters.files.text import locate
from nodeclass_provider.adapters.git import CommitTree, Repository, Tree, TreeFiles
from nodeclass_provider.adapters.pulumi.config import NAMESPACE, as_received, read_stack_settings
from nodeclass_provider.adapters.pulumi.project import PROJECT_FILES, Project, config_in, read_settings
from nodeclass_provider.adapters.pulumi.stack_file import PINS_KEY, read_pins
from nodeclass_provider.core.lifecycle.comparing import Written, WrittenClass
from nodeclass_provider.core.lifecycle.from_config import class_in_config, manifest_path
from nodeclass_provider.core.lifecycle.manifests import side_of
from nodeclass_provider.core.nodeclass.header import HEADER
from nodeclass_provider.model.environment import Side
from nodeclass_provider.model.findings import NodeClassError, Problem, placed, raise_if_any
from nodeclass_provider.model.pins import Pin, read_pin

_SOURCE_SUFFIXES = ("py", "ts", "js", "mjs", "go", "cs", "java")
_DECLARES_A_CLASS = r"(NodeClass|AmiSelection|NodeLaunchTemplate) *\(|nodeclass:index:NodeClass[^e]"


@dataclass(frozen=True)
class Revision:
    project: Project
    tree: Tree
    is_strict: bool
    """The base may be broken: the pull request that mends it must be reviewable."""

    @property
    def stacks(self) -> list[str]:
        return sorted(filter(None, map(self.project.stack_of, self.tree.names(self.project.config_dir))))

    def text(self, stack: str) -> str:
        return self.tree.text(self.project.stack_file(stack)) or ""

    def written(self, stack: str) -> Written:
        file = self.project.stack_file(stack).name
        try:
            return self._written(self.text(stack), file)
        except NodeClassError as error:
            if self.is_strict:
                raise NodeClassError(*placed(file, error.problems)) from None
            return Written()

    def _written(self, text: str, file: str) -> Written:
        read_pins(text, source=file)  # for its refusals
        own = read_settings(text, source=file)
        config = self.project.shared_config | config_in(own)
        values, sealed = as_received(config)
        stack = read_stack_settings(values, self.project.name)
        problems: list[Problem] = []
        classes = {}
        for name, raw in stack.classes.items():
            files = TreeFiles(self.tree, self.project.program_dir)
            hidden = {
                ("own", *at[1:]): text for at, text in sealed.get(f"{NAMESPACE}classes", {}).items() if at[0] == name
            }
            hidden |= {
                (key, *at): text
                for key, found in sealed.items()
                if key.startswith(NAMESPACE) and key != f"{NAMESPACE}classes"
                for at, text in found.items()
            }
            declared = class_in_config(name, stack, files)
            # Without its secrets a class may seem to lack something. And what git does not hold is no mistake.
            problems += placed(name, (p for p in declared.problems if not hidden and p.code != "outside-repository"))
            manifest = self._manifest(declared.record.delivery.file)
            classes[name] = WrittenClass(
                declared, None, manifest, (raw, stack.defaults, files.seen), dict(hidden.items())
            )
        taken = {found.object_name() for found in classes.values()}
        for name, side in self._manifests(stack.manifest_dir):
            if name not in taken:
                classes.setdefault(name, WrittenClass(file=side))
        for name, raw in stack.pins.items():
            classes[name] = replace(classes.get(name, WrittenClass()), pin=_pin(name, raw, problems))
        raise_if_any(problems if self.is_strict else ())

        account = {key: config[key] for key in ("aws:region",) if key in config} | {
            "environment": own.get("environment")
        }
        others = {key: value for key, value in config.items() if key not in (PINS_KEY, f"{NAMESPACE}classes")}
        return Written(classes, account, others | account)

    def _manifests(self, folder: str | None) -> Iterator[tuple[str, Side]]:
        with suppress(NodeClassError):
            for name in self.tree.names(locate(folder, self.project.program_dir)) if folder else ():
                stem = name.removesuffix(".yaml")
                if (
                    folder
                    and stem != name
                    and (side := self._manifest(manifest_path(folder, stem), ours=True))
                    and side.object_name
                ):
                    yield stem, side

    def _manifest(self, path: str | None, *, ours: bool = False) -> Side | None:
        try:
            text = self.tree.text(locate(path, self.project.program_dir)) if path else None
        except NodeClassError:
            return None
        if not (path and text) or (ours and HEADER not in text):
            return None
        with suppress(NodeClassError):
            return side_of(parse_manifest(text, source=path), place=path)
        return Side(None, place=path)


def _pin(name: str, raw: object, problems: list[Problem]) -> Pin | None:
    try:
        return read_pin(raw, repair="run `nodeclass pin`")
    except NodeClassError as error:
        problems += placed(name, error.problems)
        return None


def project_at(project: Project, tree: CommitTree) -> Project:
    """Where it was then, and with the settings that it had. One that is new is taken as it is now."""
    repository = tree.repository

    def projects() -> Iterator[Project]:
        everywhere = (repository.root / name for name in repository.names_in(tree.commit, recursive=True))
        for files in ((project.root / name for name in PROJECT_FILES), everywhere):
            for file in (file for file in files if file.name in PROJECT_FILES):
                with suppress(NodeClassError):
                    if text := tree.text(file):
                        yield Project(file, read_settings(text, source=file.name))

    def is_it(found: Project) -> bool:
        return found.root == project.root or (found.name == project.name and not found.file.exists())

    return next(filter(is_it, projects()), project)


def former_names(old: Revision, new: Revision) -> Mapping[str, str]:
    """Of the stacks that are new. One that has gone is taken for the new one that it is most like."""
    gone, come = set(old.stacks) - set(new.stacks), set(new.stacks) - set(old.stacks)

    def likeness(pair: tuple[str, str]) -> float:
        return SequenceMatcher(None, old.text(pair[0]).splitlines(), new.text(pair[1]).splitlines()).ratio()

    names: dict[str, str] = {}
    for was, now in sorted(product(sorted(gone), sorted(come)), key=likeness, reverse=True):
        if now not in names and was not in names.values():
            names[now] = was
    return names


def program_facts(repository: Repository, commit: str, roots: Sequence[Path]) -> tuple[bool, bool]:
    """Whether the program has changed in a way that may bear on a class, and whether it declares any in code."""
    folders = {repository.relative(root) for root in roots}
    patterns = [
        f":(glob){Path(folder, '**', f'*.{suffix}').as_posix()}" for folder in folders for suffix in _SOURCE_SUFFIXES
    ]
    has_code = bool(repository.mentioning(_DECLARES_A_CLASS, commit, patterns))
    changed = set(repository.changed_since(commit, patterns))
    return bool(changed if has_code else changed & repository.mentioning("nodeclass", commit, patterns)), has_code
