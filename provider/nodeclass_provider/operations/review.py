"""`nodeclass review`: from a real preview of a stack, or from the files of every stack at two revisions."""

from __future__ import annotations

import asyncio
from collections.abc import Mapping, Sequence
from contextlib import suppress

from nodeclass_provider.adapters.git import CommitTree, Repository, WorkingTree
from nodeclass_provider.adapters.packages.source import Packages
from nodeclass_provider.adapters.pulumi.project import Project, short_name
from nodeclass_provider.adapters.pulumi.revisions import Revision, former_names, program_facts, project_at
from nodeclass_provider.adapters.pulumi.stack import PulumiStack
from nodeclass_provider.core.lifecycle.changes import Change, Review
from nodeclass_provider.core.lifecycle.comparing import Written, compare
from nodeclass_provider.core.lifecycle.reading import Reading
from nodeclass_provider.core.lifecycle.review import review, with_packages, with_proof
from nodeclass_provider.model.cluster import ClusterLink
from nodeclass_provider.model.environment import Deployed
from nodeclass_provider.model.findings import NodeClassError, Problem, raise_if_any, suggest
from nodeclass_provider.model.picture import Picture
from nodeclass_provider.operations.environments import Workplace, picture_of


async def review_stack(here: Workplace, stack: PulumiStack, link: ClusterLink) -> Review:
    reading, cluster = await asyncio.gather(
        Reading.of(stack, here.now, ask_program=True, with_settings=True), picture_of(stack, link, workloads=True)
    )
    changes = await review(reading, cluster)
    if any(change.before and change.after and change.kind != "unchanged" for change in changes):
        changes = with_proof(changes, await _other_stacks(here, stack), here.now)
    branch = await stack.deploy_branch()
    has_files = any(found.file for found in reading.declared.classes.values())
    read = [
        "the program",
        f"the branch {branch}" if branch else "state",
        *(["the manifest files"] if has_files else ()),
    ]
    context = cluster.context if isinstance(cluster, Picture) else None
    found = Review(changes, read, context, cluster.problems if isinstance(cluster, NodeClassError) else ())
    return await with_packages(found, Packages())


async def _other_stacks(here: Workplace, stack: PulumiStack) -> dict[str, Mapping[str, Deployed]]:
    """Those that can be read. They only add where the images come from, so none is worth an error."""
    qualifier = stack.name.removesuffix(short_name(stack.name))
    others = here.stacks(
        [qualifier + name for name in here.project.configured_stacks() if name != short_name(stack.name)]
    )
    found: dict[str, Mapping[str, Deployed]] = {}

    async def read(other: PulumiStack) -> None:
        with suppress(NodeClassError):
            found[other.name] = await other.deployed()

    await asyncio.gather(*map(read, others))
    return dict(sorted(found.items()))


def review_files(project: Project, base: str, names: Sequence[str]) -> Review:
    """Needs git and the files alone, so it runs on a fork's pull request."""
    with Repository(project.root, field="--base") as repository:
        tree = CommitTree(repository, repository.commit(base), base)
        old, new = Revision(project_at(project, tree), tree, False), Revision(project, WorkingTree(repository), True)
        if not (project.config_dir.is_dir() and (old.stacks or new.stacks)):
            message = f"{project.config_dir} {'has no stack file' if project.config_dir.is_dir() else 'does not exist'}"
            raise NodeClassError.of("", message, "Check stackConfigDir in the project's file.", code="no-such-stack")
        was = former_names(old, new)
        known = sorted({*old.stacks, *new.stacks} - set(was.values()))
        now_called = {former: name for name, former in was.items()}
        wanted = [
            now_called.get(name, name) for name in (str(project.stack_of(project.stack_file(n).name)) for n in names)
        ]
        raise_if_any(
            Problem("--stack", f"{s} has no config file", suggest(s, known), code="no-such-stack")
            for s in wanted
            if s not in known
        )

        changed, has_code = program_facts(repository, tree.commit, [old.project.program_dir, project.program_dir])
        changes: list[Change] = []
        for stack in dict.fromkeys(wanted or known):
            before = old.written(former) if (former := was.get(stack, stack)) in old.stacks else Written()
            after = new.written(stack) if stack in new.stacks else Written()
            changes += compare(stack, before, after, program_changed=changed, has_code=has_code)
    found = Review(changes, [f"the files at {base}", "the working tree"], base=base)
    return asyncio.run(with_packages(found, Packages(within=repository.root)))
