"""`nodeclass render`: the files that an update would write and remove, with no change to state."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from nodeclass_provider.adapters.files import manifests
from nodeclass_provider.adapters.files.manifests import Manifest
from nodeclass_provider.adapters.files.owner_files import owner_file
from nodeclass_provider.adapters.files.writer import FileChange
from nodeclass_provider.commands.operations.environments import Workplace
from nodeclass_provider.commands.operations.writing import WritesManifests, refuse_shared_files
from nodeclass_provider.findings import Finding, NodeClassError, gather_all, placed
from nodeclass_provider.lifecycle.environment import Environment
from nodeclass_provider.lifecycle.reading import Reading
from nodeclass_provider.lifecycle.render import Rendered, rendered
from nodeclass_provider.stored.owners import stack_of


@dataclass(frozen=True)
class _Plan:
    result: Rendered
    wanted: Sequence[Manifest] = ()
    changes: Sequence[FileChange] = ()


async def render(here: Workplace, stacks: Sequence[Environment], *, check: bool, dry_run: bool) -> list[Rendered]:
    """Nothing is written unless every stack can be."""

    async def plan(stack: Environment) -> _Plan:
        try:
            return await _plan(here, stack, check)
        except NodeClassError as error:
            raise NodeClassError(*placed(stack.name, error.problems)) from None

    plans = await gather_all(map(plan, stacks))
    refuse_shared_files([(each.result.environment, each.wanted) for each in plans])
    if not check:
        here.writer.write([change for each in plans for change in each.changes], dry_run=dry_run)
    if not (check or dry_run):
        for each in plans:
            for file in each.wanted:
                manifests.keep_private(file)
    return [each.result for each in plans]


async def _plan(here: Workplace, stack: Environment, check: bool) -> _Plan:
    if not isinstance(stack, WritesManifests):
        message = f"only `{stack.deploy_command}` delivers its classes, so nothing was rendered."
        return _Plan(Rendered(stack.name, {}, [Finding.note("", message, code="no-file", place=stack.name)]))
    # What is deployed does not matter here, so a clone that lacks the deploy branch will do.
    reading = Reading(stack, await stack.declared(), {}, await stack.pins(), here.now, asked_program=True)
    files = sorted((await rendered(reading, keep_floating=check)).items())
    wanted = {
        path: Manifest(stack.locate(path), str(file.text), file.owner, file.private, file.retain)
        for path, file in files
    }
    deployed = await stack.written_files()
    checked = {path: manifests.check(file, deployed.get(path)) for path, file in wanted.items()}
    changes = [change for path in wanted for change in manifests.changes_to_write(wanted[path], checked[path])]
    found: dict[str, str] = dict(checked)

    owner = next((stack_of(file.owner) for file in wanted.values()), None) or await stack.owner()
    folders = [*await stack.manifest_folders(), *(file.path.parent for file in wanted.values())]
    stale = manifests.unwritten(folders, owner, [file.path for file in wanted.values()])
    classes = reading.declared.classes.items()
    notices = [n for name, each in classes for n in reading.about(name, each.notices) if n.severity == "warning"]
    for path, mark in stale.items():
        if path.exists() and (why := await stack.why_kept(path)):
            message = (
                f"{stack.relative(path)} is kept, as {why}. To remove the class, delete it and {owner_file(path).name}."
            )
            notices.append(Finding.warning("", message, code="manifest-kept", facts={"path": str(path)}))
        elif foreign := manifests.remove(path, mark, _text_of(path, deployed), dry_run=True):
            notices += foreign
            changes.append(FileChange(owner_file(path), None))
        else:
            found[stack.relative(path)] = "stale"
            changes += [FileChange(path, None), FileChange(owner_file(path), None)]
    return _Plan(Rendered(stack.name, found, placed(stack.name, notices)), list(wanted.values()), changes)


def _text_of(path: Path, deployed: Mapping[str, Manifest]) -> str | None:
    return next((file.content for file in deployed.values() if file.path == path), None)
