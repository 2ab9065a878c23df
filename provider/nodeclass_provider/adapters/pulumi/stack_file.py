"""The pins and classes in a stack's file, read and edited without disturbing anything else in it.

A file is JSON if its name, or the `source` that stands for it, ends in `.json`.
"""

from __future__ import annotations

import hashlib
import json
import os
import re
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from nodeclass_provider.adapters.files.text import (
    BOM,
    is_present,
    read_as_saved,
    refuse_conflict_markers,
    refuse_read_only,
    write_atomically,
)
from nodeclass_provider.adapters.files.yaml_scalars import PULUMI_BOOLEANS
from nodeclass_provider.adapters.files.yaml_splice import Layout, line_end_of, same, splice
from nodeclass_provider.adapters.files.yaml_tree import Node, parse
from nodeclass_provider.adapters.pulumi.config_size import ENVIRONMENT_LIMIT, MAX_CONFIG_BYTES, config_bytes
from nodeclass_provider.model.findings import NodeClassError

PINS_KEY = "nodeclass:pins"
CLASSES_KEY = "nodeclass:classes"
LOCK_TIMEOUT_SECONDS = 30.0

PinChanges = Mapping[str, Mapping[str, object] | None]
"""By class name, the whole new entry, or None to remove it."""
Changes = Mapping[str, PinChanges]
"""By `PINS_KEY` and `CLASSES_KEY`."""

# config > pins > class > images > architecture. One line for each image keeps a git diff short.
_LAYOUT = Layout(record_depth=3, inline_depth=5)
_FIRST_INDENT = re.compile(r"[\r\n]([ \t]+)")


def read_config(text: str, *, source: str) -> dict[str, Any]:
    """What stands under `config:`, not yet validated. A secret is `{"secure": ciphertext}`."""
    return _config(_settings(text.removeprefix(BOM), source), source)


def read_pins(text: str, *, source: str) -> dict[str, object]:
    """The pins by class name as they stand in a stack file's text, not yet validated."""
    return _entries(read_config(text, source=source), PINS_KEY, source)


def edit_pins(path: Path, changes: PinChanges) -> None:
    edit_entries(path, {PINS_KEY: changes})


def with_pins(text: str, changes: PinChanges, *, source: str) -> str:
    return with_entries(text, {PINS_KEY: changes}, source=source)


def edit_entries(path: Path, changes: Changes, *, dry_run: bool = False) -> None:
    """All changes are written, or none. A dry run meets the same refusals."""
    with _locked(path):
        saved = read_as_saved(path, field="") if is_present(path) else ""
        edited = with_entries(saved, changes, source=str(path))
        if edited != saved:
            refuse_read_only(path)
            if not dry_run:
                write_atomically(path, edited.encode())


def with_entries(text: str, changes: Changes, *, source: str) -> str:
    """The text that `edit_entries` would write."""
    if text.startswith(BOM):
        return BOM + with_entries(text.removeprefix(BOM), changes, source=source)
    settings = _settings(text, source)
    config = _config(settings, source)
    changed = {}
    for key, by_name in changes.items():
        old = _entries(config, key, source)
        new = {name: entry for name, entry in (old | dict(by_name)).items() if name not in by_name or entry is not None}
        if not same(new, old):
            changed[key] = new
    if not changed:
        return text
    field, wanted = next(iter(changed)), settings | {"config": config | changed}
    _check_size(config, config | changed, field, source)
    edited = _as_json(text, wanted) if _is_json(source) else _spliced(text, changed, source)
    if not _holds(edited, wanted, source):
        message = f"{source} is laid out so that this cannot be changed without changing something else"
        hint = f"Nothing was written. Put `{field}:` on a line of its own under `config:`, and end the last line."
        raise NodeClassError.of(field, message, hint, code="stack-file-uneditable", facts={"path": source})
    return edited


def _spliced(text: str, changed: Mapping[str, object], source: str) -> str:
    if text and not text.endswith(("\n", "\r")):
        # Splicing works on whole lines, so the last one borrows a line end meanwhile.
        return _spliced(text + line_end_of(text), changed, source).removesuffix("\n").removesuffix("\r")
    root = _root(text, source)
    settings = _mapping(root.value() if root else None, "", source)
    return splice(text, root, settings | {"config": _config(settings, source) | dict(changed)}, _LAYOUT, source=source)


def _as_json(text: str, settings: Mapping[str, object]) -> str:
    """JSON has no comments to keep. The order of keys, the indentation and the line ends stay."""
    indent = found[1] if (found := _FIRST_INDENT.search(text)) else " " * 4
    body = json.dumps(settings, indent=indent, ensure_ascii=text.isascii(), default=dict)
    return body.replace("\n", line_end_of(text)) + text[len(text.rstrip()) :]


def _is_json(source: str) -> bool:
    return source.endswith(".json")


def _settings(text: str, source: str) -> dict[str, Any]:
    if _is_json(source):
        return _mapping(_load_json(text, source), "", source)
    root = _root(text, source)
    return _mapping(root.value() if root else None, "", source)


def _root(text: str, source: str) -> Node | None:
    roots = parse(text, booleans=PULUMI_BOOLEANS, source=source)
    if later := [root for root in roots[1:] if root.value() is not None]:
        message = f"{source}, line {later[0].line}: a second YAML document, which Pulumi does not read"
        raise _invalid("", message, "Remove the `---` above it.", source)
    return roots[0] if roots else None


def _load_json(text: str, source: str) -> object:
    def without_duplicates(pairs: list[tuple[str, object]]) -> dict[str, object]:
        found: dict[str, object] = {}
        for key, value in pairs:
            if key in found:
                message, hint = f"{source} has the key {key!r} twice", "Keep one of the two."
                raise NodeClassError.of("", message, hint, code="duplicate-key", facts={"path": source})
            found[key] = value
        return found

    refuse_conflict_markers(text, source=source, field="")
    try:
        return json.loads(text, object_pairs_hook=without_duplicates) if text.strip() else None
    except (ValueError, RecursionError) as error:
        hint = "Check the quotes, commas and brackets there."
        raise _invalid("", f"{source} is not valid JSON: {error}", hint, source) from None


def _config(settings: Mapping[str, object], source: str) -> dict[str, Any]:
    return _mapping(settings.get("config"), "config", source)


def _entries(config: Mapping[str, object], key: str, source: str) -> dict[str, Any]:
    entries = _mapping(config.get(key), key, source)
    if entries.keys() == {"secure"} and isinstance(entries["secure"], str):
        hint = (
            f"Pins are there to be reviewed. Run `pulumi config rm {key}`, then pin again."
            if key == PINS_KEY
            else "Write them out, and make only single values secret, with `pulumi config set --secret --path`."
        )
        raise _invalid(key, f"{source} holds the {key.partition(':')[2]} as a secret", hint, source)
    return entries


def _mapping(value: object, field: str, source: str) -> dict[str, Any]:
    if value is None:
        return {}
    if not isinstance(value, dict):
        found = "a list" if isinstance(value, list) else "a single value"
        hint = "Write it as `key: value` lines, or restore the file from git."
        raise _invalid(field, f"{source} has {found} where a mapping belongs", hint, source)
    return value


def _invalid(field: str, message: str, hint: str, source: str) -> NodeClassError:
    return NodeClassError.of(field, message, hint, code="stack-file-invalid", facts={"path": source})


def _holds(text: str, wanted: Mapping[str, object], source: str) -> bool:
    try:
        return same(_settings(text, source), wanted)
    except NodeClassError:
        return False


def _check_size(before: Mapping[str, object], after: Mapping[str, object], field: str, source: str) -> None:
    size = config_bytes(after)
    if size > MAX_CONFIG_BYTES and size > config_bytes(before):
        raise NodeClassError.of(
            field,
            f"this would grow the config in {source} to {size:,} bytes; {MAX_CONFIG_BYTES:,} is the most that "
            f"safely fits the {ENVIRONMENT_LIMIT // 1024} KiB in which Pulumi passes it to a program",
            "Nothing was written. Move specs and user data into files (fromFile, userDataFile), share settings "
            "through nodeclass:defaults, or spread the classes over several stacks.",
            code="config-too-large",
            facts={"path": source, "bytes": size, "limit": MAX_CONFIG_BYTES},
        )


@contextmanager
def _locked(path: Path) -> Iterator[None]:
    from filelock import FileLock, Timeout

    # Outside the project, where git would see it. Named for the user too, who could not open another's lock file.
    user = os.getuid() if hasattr(os, "getuid") else ""
    digest = hashlib.sha256(os.fsencode(os.path.normcase(os.path.realpath(path)))).hexdigest()[:24]
    lock = FileLock(Path(tempfile.gettempdir(), f"nodeclass-{user}-{digest}.lock"))
    try:
        lock.acquire(timeout=LOCK_TIMEOUT_SECONDS)
    except Timeout:
        message = f"another nodeclass command has been editing {path} for over {LOCK_TIMEOUT_SECONDS:g} s"
        hint = "Let it finish, then run this one again."
        raise NodeClassError.of("", message, hint, code="stack-file-locked", facts={"path": str(path)}) from None
    except OSError as error:
        message = f"cannot create the lock file {lock.lock_file}: {error.strerror}"
        hint = "Set TMPDIR to a folder that you can write to."
        raise NodeClassError.of("", message, hint, code="file-unwritable", facts={"path": lock.lock_file}) from None
    try:
        yield
    finally:
        lock.release()
