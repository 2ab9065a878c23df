"""Reads what a stack has deployed from its manifests' history on the deploy branch, where merging is what deploys."""

from __future__ import annotations

import os
from collections.abc import Collection, Iterable, Mapping, Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime, timedelta
from functools import cache, cached_property, partial
from pathlib import Path
from typing import Any

from nodeclass_provider.adapters.files.manifests import Manifest
from nodeclass_provider.adapters.files.owner_files import manifest_of, owner_file, parse_owner
from nodeclass_provider.adapters.files.text import locate
from nodeclass_provider.adapters.git import CommitTree, Repository, Tree, WorkingTree
from nodeclass_provider.adapters.git_branch import Branch, fetch, find_branch
from nodeclass_provider.adapters.merged_manifests import BranchLog, MergedManifests, facts_in
from nodeclass_provider.adapters.pulumi.project import PROJECT_FILES, Project, config_in, read_settings, short_name
from nodeclass_provider.adapters.pulumi.revisions import project_at
from nodeclass_provider.findings import Finding, NodeClassError
from nodeclass_provider.lifecycle.merged import earlier_to_record
from nodeclass_provider.manifest.class_state import ClassState
from nodeclass_provider.settings.scalars import show_duration, show_time
from nodeclass_provider.settings.validation import dig, validate
from nodeclass_provider.stored.class_record import Delivery
from nodeclass_provider.stored.images import ImageSet
from nodeclass_provider.stored.owner_facts import OwnerFacts, plain_images
from nodeclass_provider.stored.owners import same_stack, stack_of

FIELD = "nodeclass:deployBranch"
_WORTH_A_FETCH = timedelta(hours=1)


@dataclass
class DeployBranches:
    """The deploy branches that one command has read, and what it has to say about them."""

    fetches: bool = False
    read: dict[tuple[Path, str], Branch] = field(default_factory=dict)
    notices: list[Finding] = field(default_factory=list)
    problems: list[Finding] = field(default_factory=list)
    """The fetches that failed. The command goes on, and fails at its end."""
    until: ExitStack = field(default_factory=ExitStack)
    """Closing this ends the git processes of the clones."""
    _clones: dict[Path, Clone] = field(default_factory=dict)

    def clone_at(self, folder: Path) -> Clone:
        """Return the clone that holds a folder. All the projects in one repository share it."""
        if folder not in self._clones:
            repository = Repository(folder, field=FIELD)
            if repository.root not in self._clones:
                self._clones[repository.root] = Clone(self.until.enter_context(repository))
            self._clones[folder] = self._clones[repository.root]
        return self._clones[folder]

    def peek(self, clone: Clone, name: str) -> Branch:
        """Return the branch without fetching it, and without naming it in the report."""
        return self.read.get((clone.repository.root, name)) or clone.branch(name)

    def open(self, repository: Repository, name: str, now: datetime) -> Branch:
        """Return the branch, which is fetched first if the command asks for that. All its stacks get one commit."""
        if (repository.root, name) not in self.read:
            self.read[repository.root, name] = self._open(repository, name, now)
        return self.read[repository.root, name]

    def _open(self, repository: Repository, name: str, now: datetime) -> Branch:
        if not self.fetches:
            branch = find_branch(repository, name, now)
            if (age := now - branch.known_until) > _WORTH_A_FETCH:
                message = f"{branch.label} was last fetched {_show_age(age)} ago, and soaks end there. Run `git fetch`."
                self.notices.append(Finding.note("", message, code="history-unknown"))
            return branch
        # A fetch that fails erases the record of the last one.
        before = None
        with suppress(NodeClassError):
            before = find_branch(repository, name, now)
        if not (why := fetch(repository, name)):
            return replace(find_branch(repository, name, now), known_until=now)
        branch = before or find_branch(repository, name, now)
        message = (
            f"{branch.label} could not be fetched ({why}), so this went by what it held on "
            f"{show_time(branch.known_until)}, {_show_age(now - branch.known_until)} ago, and misses any later merge"
        )
        hint = "Run this again once `git fetch` works. To accept this view, add --no-fetch."
        facts = {"commit": branch.commit, "fetchedAt": branch.known_until.isoformat()}
        self.problems.append(Finding(FIELD, message, hint, code="git-failed", facts=facts))
        return branch


class Clone:
    """Reads what stacks have in one repository. What does not depend on the stack is read once for all of them."""

    def __init__(self, repository: Repository) -> None:
        self.repository = repository
        self.branch = cache(lambda name: find_branch(repository, name, datetime.now(UTC)))
        self._log = cache(lambda branch: BranchLog(repository, branch))
        self._marked_on = cache(
            lambda branch: _MarkedFolders(self.tip(branch), repository.root, sorted(self._log(branch).files))
        )

    def tip(self, branch: Branch) -> CommitTree:
        return CommitTree(self.repository, branch.commit, branch.label)

    def deployed_on(
        self, branch: Branch, project: Project, folders: Sequence[Path], owner: str, region: str | None
    ) -> dict[str, ClassState]:
        """Return the classes on the branch by object name. `owner` is the stack as owner files name it.

        `folders` are where the working tree has the manifests. A pull request may move them, or the project, so those
        that the branch's own files name count too.
        """
        if not branch.commit:
            return {}
        repository, tip = self.repository, self.tip(branch)
        then = project_at(project, tip)
        owners = {owner, owner.replace(f"{project.name}/", f"{then.name}/")}
        manifests = MergedManifests(self._log(branch), lambda mark: _is_one_of(mark, owners), region)
        # Of two manifests of one object, the one that the branch's stack file names counts.
        named = [*_folder_in_config(tip, then, owner), *folders, *self._marked_on(branch).of(then, owners)]
        inside = list(dict.fromkeys(repository.relative(Path(os.path.realpath(path))) for path in named))
        found: dict[str, ClassState] = {}
        program_dir = project.program_dir
        for path, merged in manifests.classes_in(inside):
            delivery = Delivery(file=Path(os.path.relpath(repository.root / path, program_dir)).as_posix())
            record = merged.record.model_copy(update={"delivery": delivery}) if merged.record else None
            found.setdefault(str(merged.object_name), replace(merged, delivery=delivery, record=record))
        return found

    def former_folders(self, project: Project, owner: str) -> list[Path]:
        """Return the folders in the working tree that may hold the stack's manifests, wherever its settings now lead.

        Under a deploy branch no update need ever run, so state cannot tell of a `manifestDir` that has moved.
        """
        return self._marked_on_disk.of(project, {owner})

    @cached_property
    def _marked_on_disk(self) -> _MarkedFolders:
        return _MarkedFolders(WorkingTree(self.repository), self.repository.root, self.repository.working_files())


class EarlierImagesReader:
    """Tells what a new owner file says of the branch's history. It reads the branch once, and only if it is asked.

    `folder` is in the project. A command gives its `branches`, so that all its stacks share what has been read.
    """

    def __init__(self, branch: str, folder: Path, branches: DeployBranches | None = None) -> None:
        self._name, self._folder, self._branches = branch, folder, branches
        self._classes = cache(self._read_classes)

    def __call__(self, manifest: Path, mark: str, facts: Mapping[str, Any]) -> dict[str, Any]:
        """Return the `earlier` of a manifest's owner file, or nothing if the branch cannot be read."""
        coming = validate(ImageSet, facts["rendered"])
        if (classes := self._classes(manifest.parent, stack_of(mark), coming.region)) is None:
            return {}
        merged, held = classes.get(manifest.stem, (None, None))
        # While the images stay, so does this part of the file.
        stay = merged and held and held.rendered and merged.current.ids == held.rendered.ids == coming.ids
        if stay and held and held.earlier is not None:
            return {"earlier": [plain_images(each, rolled_back=each.rolled_back) for each in held.earlier]}
        return {"earlier": earlier_to_record(merged, coming)}

    def _read_classes(
        self, manifests: Path, owner: str, region: str | None
    ) -> dict[str, tuple[ClassState, OwnerFacts | None]] | None:
        """Return each class on the branch with its owner file's facts, by object name."""
        with suppress(NodeClassError), ExitStack() as until:
            branches = self._branches or DeployBranches(until=until)
            clone, project = branches.clone_at(self._folder), Project.find(self._folder)
            branch = branches.peek(clone, self._name)
            tip, classes = clone.tip(branch), {}
            for name, merged in clone.deployed_on(branch, project, [manifests], owner, region).items():
                assert merged.delivery
                file = owner_file(locate(str(merged.delivery.file), project.program_dir))
                classes[name] = merged, facts_in(tip.text(Path(os.path.realpath(file))) or "")
            return classes
        return None


# A provider's process serves one update, whose files all share a reader.
_reader_of_update = cache(EarlierImagesReader)


def with_facts(manifest: Manifest, facts: Mapping[str, Any], branch: str, folder: Path) -> Manifest:
    """Return a manifest that an update writes, with what its owner file says under a deploy branch."""
    reader = _reader_of_update(branch, folder)
    return replace(manifest, facts=facts, read_earlier=partial(reader, manifest.path, manifest.owner, facts))


def _is_one_of(mark: str, stacks: Iterable[str]) -> bool:
    return any(same_stack(mark, f"{stack}/") for stack in stacks)


def objects_in_config(branches: DeployBranches, branch: str, project: Project, stack: str) -> list[str]:
    """Return the object names of the classes in the stack's config on the branch, as far as they can be read."""
    with suppress(NodeClassError):
        clone = branches.clone_at(project.program_dir)
        tip = CommitTree(clone.repository, branches.peek(clone, branch).commit or "HEAD", branch)
        classes = _config_at(tip, project_at(project, tip), stack).get("nodeclass:classes")
        if isinstance(classes, dict):
            return [str(dig(own, "metadata", "name") or name) for name, own in classes.items()]
    return []


def _folder_in_config(tree: Tree, project: Project, stack: str) -> list[Path]:
    folder = _config_at(tree, project, stack).get("nodeclass:manifestDir")
    return [locate(folder.strip(), project.program_dir)] if isinstance(folder, str) and folder.strip() else []


def _config_at(tree: Tree, project: Project, stack: str) -> Mapping[str, object]:
    file = project.stack_file(short_name(stack))
    try:
        return project.shared_config | config_in(read_settings(tree.text(file) or "", source=file.name))
    except NodeClassError:
        return {}  # The change that fixes a broken file must be reviewable, and the owner files still lead the way.


class _MarkedFolders:
    """Tells in which folders, among a repository's files, an owner file names a stack."""

    def __init__(self, tree: Tree, root: Path, names: Sequence[str]) -> None:
        self._projects: list[tuple[object, Path]] = []
        self._marks: dict[str, list[tuple[str, Path]]] = {}
        """Each mark with its folder, by the stack's short name."""
        for path in (root / name for name in names if name.endswith((".owner", *PROJECT_FILES))):
            with suppress(NodeClassError):  # It may be any project's, and that project reports what is wrong with it.
                if path.name in PROJECT_FILES:
                    name = read_settings(tree.text(path) or "", source=path.name).get("name")
                    self._projects.append((name, path.parent))
                elif manifest_of(path) and (mark := parse_owner(tree.text(path) or "", source=path.name)):
                    self._marks.setdefault(short_name(stack_of(mark)), []).append((mark, path.parent))

    def of(self, project: Project, owners: Collection[str]) -> list[Path]:
        if any(name == project.name and folder != project.root for name, folder in self._projects):
            return []  # A mark cannot tell two projects of one name apart.
        marks = (each for name in sorted(set(map(short_name, owners))) for each in self._marks.get(name, ()))
        return list(dict.fromkeys(folder for mark, folder in marks if _is_one_of(mark, owners)))


def _show_age(age: timedelta) -> str:
    """Return an age in whole days, hours or minutes, whichever is the largest that fits."""
    unit = next((each for each in (timedelta(days=1), timedelta(hours=1)) if age >= each), timedelta(minutes=1))
    return show_duration(age // unit * unit) if age >= unit else "under a minute"
