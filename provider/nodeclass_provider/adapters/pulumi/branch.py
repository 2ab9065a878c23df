"""Reads what a stack has deployed from its manifests' history on the deploy branch, where merging is what deploys."""

from __future__ import annotations

import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path, PurePosixPath

from nodeclass_provider.adapters.files.manifests import parse_manifest
from nodeclass_provider.adapters.files.owner_files import manifest_of, owner_file, parse_owner
from nodeclass_provider.adapters.files.text import decode_text, locate
from nodeclass_provider.adapters.git import BlobVersion, CommitTree, Repository, Tree, WorkingTree
from nodeclass_provider.adapters.pulumi.project import PROJECT_FILES, Project, config_in, read_settings, short_name
from nodeclass_provider.adapters.pulumi.revisions import project_at
from nodeclass_provider.findings import NodeClassError
from nodeclass_provider.lifecycle.merged import FileVersion, as_merged
from nodeclass_provider.manifest.class_state import ClassState
from nodeclass_provider.manifest.reading import state_of_manifest
from nodeclass_provider.settings.validation import dig
from nodeclass_provider.stored.owners import same_stack, stack_of

FIELD = "nodeclass:deployBranch"


def deployed_on(
    branch: str, project: Project, stack: str, folders: Sequence[str], owner: str, region: str | None
) -> Mapping[str, ClassState]:
    """Return the classes on the branch by object name.

    `folders` are where the working tree and state have the manifests. A pull request may move them, or the project, so
    those that the branch's own files name count too. `owner` is the stack as owner files name it.
    """
    with Repository(project.program_dir, field=FIELD) as repository:
        label, commit = repository.shared_branch(branch)
        tip = CommitTree(repository, commit, label)
        then = project_at(project, tip)
        owners = {owner, owner.replace(f"{project.name}/", f"{then.name}/")}
        marked = _marked_folders(tip, repository.root, repository.names_in(commit, recursive=True), then, owners)
        named = [*_folder_in_config(tip, then, stack), *(project.program_dir / folder for folder in folders)]
        inside = list(dict.fromkeys(repository.relative(Path(os.path.realpath(path))) for path in (*named, *marked)))
        versions = repository.versions(commit, inside)
        paths = [path for path in versions if path.endswith(".yaml") and str(PurePosixPath(path).parent) in inside]
        found: dict[str, ClassState] = {}
        # Of two manifests of one object, the one that the branch's stack file names counts.
        for path in sorted(paths, key=lambda path: inside.index(str(PurePosixPath(path).parent))):
            if not versions[path][0].blob:
                continue
            mark = parse_owner(tip.text(owner_file(repository.root / path)) or "", source=path)
            if mark and not any(same_stack(mark, f"{each}/") for each in owners):
                continue
            file = Path(os.path.relpath(repository.root / path, project.program_dir)).as_posix()
            if deployed := as_merged(_merges(repository, versions[path], label, region), file):
                found.setdefault(str(deployed.object_name), deployed)
        return found


def former_folders(project: Project, owner: str) -> list[Path]:
    """Return the folders in the working tree that may hold the stack's manifests, wherever its settings now lead.

    Under a deploy branch no update need ever run, so state cannot tell of a `manifestDir` that has moved.
    """
    with Repository(project.program_dir, field=FIELD) as repository:
        return _marked_folders(WorkingTree(repository), repository.root, repository.working_files(), project, {owner})


def objects_in_config(branch: str, project: Project, stack: str) -> list[str]:
    """Return the object names of the classes in the stack's config on the branch, as far as they can be read."""
    with suppress(NodeClassError), Repository(project.program_dir, field=FIELD) as repository:
        tip = CommitTree(repository, repository.shared_branch(branch)[1], branch)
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


def _marked_folders(tree: Tree, root: Path, names: Sequence[str], project: Project, owners: set[str]) -> list[Path]:
    """Return the folders, among a repository's files, in which an owner file names the stack."""
    folders: dict[Path, None] = {}
    for path in (root / name for name in names if name.endswith((".owner", *PROJECT_FILES))):
        with suppress(NodeClassError):  # It is another project's, and that project reports what is wrong with it.
            if path.name in PROJECT_FILES and path.parent != project.root:
                if read_settings(tree.text(path) or "", source=path.name).get("name") == project.name:
                    return []  # A mark cannot tell two projects of one name apart.
            elif manifest_of(path) and path.parent not in folders:
                mark = parse_owner(tree.text(path) or "", source=path.name)
                if mark and any(stack_of(mark) == owner for owner in owners):
                    folders[path.parent] = None
    return list(folders)


def _merges(
    repository: Repository, versions: Sequence[BlobVersion], label: str, region: str | None
) -> Iterator[FileVersion]:
    for version in versions:
        state = ClassState(None, place=label) if version.blob else None
        with suppress(NodeClassError):
            if version.blob:
                text = decode_text(repository.read(version.blob)[2], source=label)
                state = state_of_manifest(parse_manifest(text, source=label), place=label, region=region)
        yield FileVersion(state, version.at, version.commit[:12], version.is_cut_off)
