"""Finds the manifests that are marked as a stack's, and that its program no longer declares."""

from __future__ import annotations

from pathlib import Path

from nodeclass_provider.adapters.files.manifests import left_behind, same_file, unwritten
from nodeclass_provider.adapters.files.owner_files import is_retained
from nodeclass_provider.adapters.pulumi.stack_reader import StackReader, path_of
from nodeclass_provider.findings import Finding
from nodeclass_provider.lifecycle.environment import DeclaredFile, Definitions, ManifestFiles, StaleFile
from nodeclass_provider.stored.owners import stack_of


async def manifest_files(reader: StackReader, declared: Definitions) -> ManifestFiles:
    wanted = [reader.locate(path) for path in declared.files]
    owner = next((stack_of(file.owner) for file in declared.files.values()), None) or await reader.owner()
    folders = [*await reader.manifest_folders(), *(path.parent for path in wanted)]
    stale = {
        path: StaleFile(mark, await _why_kept(reader, path) if path.exists() else None)
        for path, mark in unwritten(folders, owner, wanted).items()
    }
    in_state = {path: DeclaredFile(mark, text) for path, (text, mark) in (await reader.state()).written.items()}
    return ManifestFiles(reader.project.program_dir, owner, in_state, stale, await reader.earlier_images())


async def stray_warnings(reader: StackReader, declared: Definitions) -> list[Finding]:
    """Name the manifests that an update wrote, and was killed before state knew."""
    if await reader.deploy_branch():
        return []  # There state need never know of a file, and `render --check` finds the strays.
    wanted = [reader.locate(file) for found in declared.classes.values() if (file := found.record.delivery.file)]
    known = [reader.locate(path) for path in (await reader.state()).files]
    return left_behind(await reader.manifest_folders(), await reader.owner(), wanted, lambda: known)


async def _why_kept(reader: StackReader, manifest: Path) -> str | None:
    """Return why an update would keep this manifest, which the preview did not declare, or None if it would not."""
    state, skipped = await reader.state(), (await reader.declared()).skipped_callbacks
    if is_retained(manifest) or any(same_file(reader.locate(path), manifest) for path in state.retained):
        return "its resource had retain_on_delete"
    is_in_state = any(same_file(reader.locate(path), manifest) for path in state.files)
    if not (is_in_state or state.is_empty or await reader.deploy_branch()):
        return "it is not in the stack's state, and may have been retained"
    if skipped:
        return "the preview skipped an `apply` whose input is unknown, and the class may be declared there"
    if skipped is None and not await _was_in_config(reader, manifest):
        return "only an update can tell whether the program still declares it"
    return None


async def _was_in_config(reader: StackReader, manifest: Path) -> bool:
    """Return whether the manifest is known to be that of a class in config, which no callback declares."""
    for found in (await reader.state()).deployed.values():
        if found.record and (path := path_of(found)) and same_file(reader.locate(path), manifest):
            return found.record.in_code is None
    objects = [found.record.object_name for found in (await reader.declared()).classes.values()]
    return manifest.stem in objects or manifest.stem in await reader.objects_in_merged_config()
