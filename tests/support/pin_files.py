"""Edits a stack file's pins and classes as the commands do, for tests that need no command."""

from nodeclass_provider.adapters.files.text import read_as_saved
from nodeclass_provider.adapters.files.writer import FileChange, FileWriter
from nodeclass_provider.adapters.pulumi.stack_file import PINS_KEY, with_entries


def edit_entries(path, changes, *, dry_run=False):
    writer = FileWriter()
    writer.watch([path])
    saved = read_as_saved(path, field="") if path.exists() else ""
    edited = with_entries(saved, changes, source=str(path))
    writer.write([FileChange(path, edited.encode())] if edited != saved else [], dry_run=dry_run)


def edit_pins(path, changes):
    edit_entries(path, {PINS_KEY: changes})
