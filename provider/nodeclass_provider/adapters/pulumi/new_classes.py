"""Adds classes to a stack. It writes all their files, config entries and pins, or none of them."""

from __future__ import annotations

from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from nodeclass_provider.adapters.files.text import is_present, read_text
from nodeclass_provider.adapters.files.writer import FileChange, FileWriter
from nodeclass_provider.adapters.pulumi.config import read_stack_settings
from nodeclass_provider.adapters.pulumi.stack import PulumiStack
from nodeclass_provider.adapters.pulumi.stack_file import CLASSES_KEY, PINS_KEY, read_config, with_entries
from nodeclass_provider.findings import Finding, NodeClassError, raise_if_any
from nodeclass_provider.settings.classes import StackSettings

Entries = Mapping[str, Mapping[str, Any]]


async def add_classes(
    writer: FileWriter,
    stack: PulumiStack,
    before: StackSettings,
    files: Mapping[str, str],
    classes: Entries,
    pins: Entries,
    *,
    dry_run: bool,
) -> list[FileChange]:
    """Write the classes, and undo that if Pulumi does not then read them as they were written.

    `files` are texts by their path in the project, and `before` is the config as the stack reads it now. Returns the
    changes that would undo this.
    """
    file, saved = stack.config.file, stack.config.saved_text()
    own = read_config(saved, source=file.name)
    raise_if_any([*_hidden(stack, own), *_in_the_way(stack, files)])
    # The stack file's pins hide those of the project, so these are carried over.
    inherited = {name: pin for name, pin in before.pins.items() if name not in (own.get(PINS_KEY) or {})}
    edited = with_entries(saved, {CLASSES_KEY: classes, PINS_KEY: inherited | dict(pins)}, source=str(file))
    new = [FileChange(stack.locate(name), text.encode()) for name, text in files.items()]
    new_folders = {change.path.parent for change in new if not change.path.parent.exists()}
    # The classes' files come first: if this is killed, config names none that is missing.
    changes = [*(change for change in new if not is_present(change.path)), FileChange(file, edited.encode())]
    undo = writer.write(changes, dry_run=dry_run)
    if dry_run:
        return undo
    try:
        await _check_that_it_reads(stack, before, classes, pins)
    except NodeClassError:
        writer.write(undo)
        for folder in new_folders:
            with suppress(OSError):
                folder.rmdir()
        raise
    return undo


def _hidden(stack: PulumiStack, own: Mapping[str, Any]) -> list[Finding]:
    if CLASSES_KEY in own or CLASSES_KEY not in stack.project.shared_config:
        return []
    message = (
        f"comes from {stack.project.file.name}, and an entry in {stack.config.file.name} would hide every class there"
    )
    return [Finding(CLASSES_KEY, message, f"Copy them into {stack.config.file.name} first.", code="classes-not-read")]


def _in_the_way(stack: PulumiStack, files: Mapping[str, str]) -> list[Finding]:
    hint = "If another stack uses it, rename it there; otherwise move it away."
    return [
        Finding("", f"{name} exists, and holds something else", hint, code="class-file-exists", facts={"path": name})
        for name, text in files.items()
        if is_present(stack.locate(name)) and read_text(stack.locate(name), field="") != text
    ]


async def _check_that_it_reads(stack: PulumiStack, before: StackSettings, classes: Entries, pins: Entries) -> None:
    """Raise unless Pulumi gives the entries as written. Remote config ignores the file, and ESC merges with it."""
    config = await stack.config.read()
    if CLASSES_KEY in config.sealed:
        config = await stack.config.read(decrypt=True)
    after = read_stack_settings(config.values, stack.project.name)
    if after.classes != before.classes | dict(classes) or after.pins != before.pins | dict(pins):
        raise NodeClassError.of(
            CLASSES_KEY,
            f"{stack.info.name} does not read its classes and pins as {stack.config.file.name} has them",
            "Nothing was written. With remote config, move it back into the file: `pulumi config env eject`.",
            code="classes-not-read",
        )
