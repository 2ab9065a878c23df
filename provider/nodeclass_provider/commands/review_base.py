"""`nodeclass review --base`, which compares files in git and needs no credentials."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path

from nodeclass_provider.adapters.git import CommitTree, Repository, WorkingTree
from nodeclass_provider.adapters.pulumi.changed_files import ChangedFiles
from nodeclass_provider.adapters.pulumi.project import PROJECT_FILES, Project, short_name
from nodeclass_provider.adapters.pulumi.revisions import Revision, project_at, renamed_stacks
from nodeclass_provider.commands.context import CommandContext, packages_near
from nodeclass_provider.findings import Finding, NodeClassError, raise_if_any, suggest
from nodeclass_provider.lifecycle.base_review import IN_CODE, changes_between
from nodeclass_provider.lifecycle.changes import Change, Review, with_blocks
from nodeclass_provider.lifecycle.review import with_packages
from nodeclass_provider.manifest.class_state import ClassState
from nodeclass_provider.packages.source import PackageSource

_FILES_NAMED = 3


async def review_against(
    context: CommandContext, base: str, stacks: Sequence[str], envs: Sequence[str]
) -> list[Review]:
    # Projects of one repository share a source, so that the notes are fetched once.
    packages_within = cache(lambda root: packages_near(context.folder, within=root))
    if not (stacks or envs or context.is_in_project):
        return await _review_repository(context, base, packages_within)
    reviews = [await _review_files(context.project, base, stacks, packages_within)] if stacks or not envs else []
    for each in context.selected([], envs):
        if each.info.tool != "pulumi":
            message = f"compares Pulumi's stack files, and {each.info.name} is a Terraform workspace"
            raise NodeClassError.of("--base", message, "Review its plan with --plan.", code="invalid-value")
        found = await _review_files(Project.find(each.info.folder), base, [each.info.stack], packages_within)
        reviews.append(replace(found, changes=[replace(change, stack=each.info.name) for change in found.changes]))
    return reviews


async def _review_repository(
    context: CommandContext, base: str, packages_within: Callable[[Path], PackageSource]
) -> list[Review]:
    """Compare every project of the repository that uses us. A stack goes by its name in the fleet, or by its folder.

    The fleet file does not choose the projects, or a change could hide one by taking it out of that file.
    """
    with Repository(context.folder, field="--base") as repository:
        commit = repository.commit(base)
        before, now = _project_folders(repository, commit), _project_folders(repository, None)
        projects = [Project.find(folder) for folder in sorted(before | now) if _has_project(folder)]
        tree = CommitTree(repository, commit, base)
        earlier = [project_at(project, tree) for project in projects]
        # One that has never had a stack file, such as a template, has nothing to compare.
        with_stacks = [
            project
            for project, was in zip(projects, earlier, strict=True)
            if project.configured_stacks() or any(map(was.stack_of, tree.names(was.config_dir)))
        ]
        changed = [repository.root / name for name in repository.changed_since(commit)]
    file = context.fleet_file
    entries = file.fleet.environments if file else {}
    names = {
        (file.locate(entry.pulumi).resolve(), short_name(entry.stack or name)): name
        for name, entry in entries.items()
        if file and entry.pulumi
    }
    unread = [
        Change(repository.relative(folder), IN_CODE, ClassState(None), None, doubts=["the project is deleted"])
        for folder in sorted(before - {project.root for project in earlier})
    ]
    workspaces = [name for name, entry in entries.items() if entry.terraform]
    if not (with_stacks or unread or workspaces):
        message = f"no Pulumi project in {repository.root} uses pulumi-nodeclass"
        raise NodeClassError.of("", message, "For plain manifests, run `nodeclass check --base`.", code="no-project")
    roots = [project.root for project in projects]
    doubts = [f"{repository.relative(path)} has changed" for path in changed if _may_reach_terraform(path, roots)]
    if doubts:
        doubts = [*doubts[:_FILES_NAMED], "only `review --plan` can tell what Terraform does"]
        unread += [Change(name, IN_CODE, ClassState(None), ClassState(None), doubts=doubts) for name in workspaces]

    reviews = [Review(unread, [f"the files at {base}", "the working tree"], base=base)] if unread else []
    for project in with_stacks:
        found, folder = await _review_files(project, base, [], packages_within), repository.relative(project.root)
        named = [
            replace(change, stack=names.get((project.root, change.stack), f"{folder}:{change.stack}"))
            for change in found.changes
        ]
        reviews.append(replace(found, changes=named))
    return reviews


def _project_folders(repository: Repository, commit: str | None) -> set[Path]:
    """Return the folders of the Pulumi projects that mention us, at a commit or else in the working tree."""
    files = repository.names_in(commit, recursive=True) if commit else repository.working_files()
    folders = {(repository.root / name).parent for name in files if Path(name).name in PROJECT_FILES}
    search = ("grep", "-l", "-z", "-E", "-e", "nodeclass:|pulumi[-_]nodeclass", commit or "--untracked", "--")
    found = repository.git(*search, allowed_status=1).split("\0")
    mentions = [repository.root / name.removeprefix(f"{commit}:") for name in found if name]
    return {folder for folder in folders if any(path.is_relative_to(folder) for path in mentions)}


def _has_project(folder: Path) -> bool:
    return any((folder / name).is_file() for name in PROJECT_FILES)


def _may_reach_terraform(path: Path, pulumi_folders: Sequence[Path]) -> bool:
    """Return whether a plan may read this file. A module can lie anywhere, and can read any file."""
    if path.name.endswith((".tf", ".tofu", ".tfvars", ".tf.json", ".tfvars.json")):
        return True
    return not (path.suffix == ".md" or ".github" in path.parts or any(map(path.is_relative_to, pulumi_folders)))


async def _review_files(
    project: Project, base: str, names: Sequence[str], packages_within: Callable[[Path], PackageSource]
) -> Review:
    """Compare the files with those at `base`. This needs only git, so it runs on a pull request from a fork."""
    with Repository(project.root, field="--base") as repository:
        tree = CommitTree(repository, repository.commit(base), base)
        old = Revision(repository, project_at(project, tree), tree, is_strict=False)
        new = Revision(repository, project, WorkingTree(repository), is_strict=True)
        if not (project.config_dir.is_dir() and (old.stacks or new.stacks)):
            message = f"{project.config_dir} {'has no stack file' if project.config_dir.is_dir() else 'does not exist'}"
            raise NodeClassError.of("", message, "Check stackConfigDir in the project's file.", code="no-such-stack")
        former_name = renamed_stacks(old, new)
        known = sorted({*old.stacks, *new.stacks} - set(former_name.values()))
        current_name = {former: name for name, former in former_name.items()}
        asked_for = [str(project.stack_of(project.stack_file(name).name)) for name in names]
        wanted = [current_name.get(name, name) for name in asked_for]
        raise_if_any(
            Finding("--stack", f"{name} has no config file", suggest(name, known), code="no-such-stack")
            for name in wanted
            if name not in known
        )

        old_blocks, new_blocks = old.blocks, new.blocks
        changed = ChangedFiles(old, new, repository.changed_since(tree.commit))
        changes: list[Change] = []
        for stack in dict.fromkeys(wanted or known):
            before = old.written(former) if (former := former_name.get(stack, stack)) in old.stacks else None
            after = new.written(stack) if stack in new.stacks else None
            files = changed.read_by(stack, before, after) if before and after else []
            changes += changes_between(stack, before, after, files)
    if old_blocks is None:
        changes = [replace(change, blocks_unread=True) for change in changes]
    found = Review(changes, [f"the files at {base}", "the working tree"], base=base)
    # The base may have gained a block since the pull request began.
    blocks = [*(new_blocks or ()), *(old_blocks or ())]
    return await with_packages(with_blocks(found, blocks), packages_within(repository.root))
