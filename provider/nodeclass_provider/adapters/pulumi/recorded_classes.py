"""Defines a stack's classes without its program: from config, and from the records in state or in owner files."""

from __future__ import annotations

import asyncio
from collections.abc import Collection, Iterable, Mapping
from dataclasses import replace

from nodeclass_provider.adapters.files.local import LocalFiles
from nodeclass_provider.adapters.files.manifests import unwritten
from nodeclass_provider.adapters.pulumi.config import NAMESPACE, read_stack_settings
from nodeclass_provider.adapters.pulumi.config_secrets import ConfigSecrets
from nodeclass_provider.adapters.pulumi.merged_stack import record_beside, record_from_manifest
from nodeclass_provider.adapters.pulumi.stack_config import keys_that_decide_images, not_opened
from nodeclass_provider.adapters.pulumi.stack_reader import StackReader, path_of
from nodeclass_provider.findings import NodeClassError
from nodeclass_provider.lifecycle.environment import Definitions
from nodeclass_provider.lifecycle.from_config import (
    class_in_code,
    class_in_config,
    hides_selectors,
    may_be_completed_by_code,
)
from nodeclass_provider.manifest.evaluate import ClassDefinition
from nodeclass_provider.secrets import Secrets
from nodeclass_provider.settings.classes import StackSettings
from nodeclass_provider.stored.class_record import ClassRecord


async def recorded_classes(reader: StackReader, with_settings: bool) -> Definitions:
    """Return the stack's classes as far as config and records tell. `with_settings` decrypts secret settings."""
    declared = reader.with_files(await _read_recorded(reader, with_settings))
    known = [reader.locate(file) for found in declared.classes.values() if (file := found.record.delivery.file)]
    others = unwritten(await reader.manifest_folders(), await reader.owner(), known)
    return replace(declared, other_files=list(filter(None, (reader.file(reader.relative(path)) for path in others))))


async def _read_recorded(reader: StackReader, with_settings: bool) -> Definitions:
    config, _ = await asyncio.gather(reader.config(), reader.state())
    if keys_that_decide_images(config.sealed) or (
        with_settings and any(key.startswith(NAMESPACE) for key in config.sealed)
    ):
        config = await reader.config(decrypt=True)
    if unknown := keys_that_decide_images(config.unknown):
        problems = [not_opened(key) for key in unknown]
        records = {name: found.record or ClassRecord(name=name) for name, found in (await reader.deployed()).items()}
        unread = {name: ClassDefinition(record, problems=problems) for name, record in records.items()}
        return Definitions(unread, problems=() if unread else problems, is_complete=False)
    secrets = ConfigSecrets(config.values, config.secret_keys - config.sealed.keys(), reader.stack_file.file)
    try:
        stack = read_stack_settings(config.values, reader.project.name)
    except NodeClassError as error:
        return Definitions({}, problems=secrets.of_stack.conceal_all(error).problems, is_complete=False)

    files, classes = LocalFiles(reader.project.program_dir), dict[str, ClassDefinition]()
    own_secrets = {name: secrets.of_class(name, raw, from_config=True) for name, raw in stack.classes.items()}
    records = await _records(reader, [n for n in stack.classes if own_secrets[n] or config.lacks_part_of(n)])
    for name in stack.classes:
        if (record := records.get(name)) is None or record.in_code is None:
            found = class_in_config(name, stack, files, record, is_sealed=config.lacks_part_of(name))
            hidden = own_secrets[name]
            if record and record.around_config is not None:
                hidden |= record.secrets
            told = found.record.model_copy(update={"secret_selectors": hides_selectors(hidden)})
            classes[name] = _with_secrets(replace(found, record=told), hidden)
    for name, record in records.items():
        if record.in_code is not None:
            hidden = secrets.of_class(name, record.in_code, from_config=False) | record.secrets
            classes[name] = _with_secrets(class_in_code(record, stack, files), hidden)

    declared = Definitions(
        classes, stack.require_pins, is_complete=bool(stack.classes) and not any(c.unchecked for c in classes.values())
    )
    objects = {found.record.object_name for found in classes.values()}
    deployed = await reader.deployed()
    older = {
        name: found.object_name
        for name, found in deployed.items()
        if name not in (*classes, *records) and (not found.object_name or found.object_name not in objects)
    }
    older |= {n: None for n, found in classes.items() if n not in deployed and may_be_completed_by_code(found, stack)}
    if older:
        declared = await _with_older(reader, declared, older)
        return await _with_classes_from_manifests(reader, declared, older, stack)
    return declared


async def _records(reader: StackReader, secret_in_config: Collection[str]) -> dict[str, ClassRecord]:
    """Return what the program last declared, by class: from owner files under a deploy branch, else from state.

    State is not decrypted for a class whose config has a secret, as that explains why its record is secret.
    """
    state, on_git = await reader.state(), bool(await reader.deploy_branch())
    names = [name for name, found in state.deployed.items() if not (on_git and path_of(found))]
    if state.is_sealed("record") and any(not state.deployed[n].record for n in names if n not in secret_in_config):
        state = await reader.state(decrypt=True)
    records = {name: record for name in names if (record := state.deployed[name].record)}
    if not on_git:
        return records
    # The working tree's owner files are of the code that is checked out, so they come last and win.
    on_disk = unwritten(await reader.manifest_folders(), await reader.owner(), [])
    described = [found.record for found in (await reader.merged()).classes.values()]
    described += [record_beside(path, reader.relative(path)) for path in on_disk]
    by_object = {record.object_name: record for record in described if record and record.settings}
    return records | {record.name: record for record in by_object.values()}


async def _with_older(reader: StackReader, declared: Definitions, objects: Mapping[str, str | None]) -> Definitions:
    """Add the classes that state has no record of, by asking the program: new ones, or those of 0.1.0."""
    if reader.is_pulumi_down:
        return replace(declared, is_complete=False)
    asked = await reader.declared()
    # What planning met with the present pin is for the command to find again.
    found = {
        n: replace(c, problems=() if c.settings else c.problems)
        for n, c in asked.classes.items()
        if n in objects or (c.record.object_name or "") in objects.values()
    }
    return replace(
        declared, classes={**declared.classes, **found}, problems=asked.problems, is_complete=asked.is_complete
    )


async def _with_classes_from_manifests(
    reader: StackReader, declared: Definitions, names: Iterable[str], stack: StackSettings
) -> Definitions:
    """Add the merged classes in code that neither an owner file nor the program could describe."""
    merged, branch = (await reader.merged()).classes, await reader.deploy_branch()
    if not branch or not (declared.problems or reader.is_pulumi_down):
        return declared
    known = {found.record.object_name for found in declared.classes.values()}
    known.update(await reader.objects_in_merged_config())
    classes = dict(declared.classes)
    for name in names:
        if (
            name in merged
            and merged[name].object_name not in known
            and (record := record_from_manifest(name, merged[name]))
        ):
            classes[name] = class_in_code(record, stack, LocalFiles(reader.project.program_dir))
    return replace(declared, classes=classes, is_complete=False)


def _with_secrets(found: ClassDefinition, secrets: Secrets) -> ClassDefinition:
    return replace(found, secrets=secrets, problems=[secrets.conceal(problem) for problem in found.problems])
