"""Reads and edits the pins and classes in a stack's file, and refuses an edit that makes the config too large.

A file is JSON if its name, or the `source` that stands for it, ends in `.json`.
"""

from __future__ import annotations

import json
from collections.abc import Mapping
from functools import lru_cache
from typing import Any

from nodeclass_provider.adapters.files.editing import as_json, load_json
from nodeclass_provider.adapters.files.text import BOM
from nodeclass_provider.adapters.files.yaml_scalars import PULUMI_BOOLEANS
from nodeclass_provider.adapters.files.yaml_splice import Layout, line_end_of, same, splice
from nodeclass_provider.adapters.files.yaml_tree import YamlNode, parse
from nodeclass_provider.findings import NodeClassError

PINS_KEY = "nodeclass:pins"
CLASSES_KEY = "nodeclass:classes"

PinChanges = Mapping[str, Mapping[str, object] | None]
"""Maps a class's name to its whole new entry, or to None to remove it."""
Changes = Mapping[str, PinChanges]
"""Maps `PINS_KEY` or `CLASSES_KEY` to the changes under that key."""

# config > pins > class > images > architecture. One line for each image keeps a git diff short.
_LAYOUT = Layout(record_depth=3, inline_depth=5)


# Linux's limit on one environment variable, with its name and its closing NUL.
ENVIRONMENT_LIMIT = 128 * 1024
# Pulumi adds what Pulumi.yaml and linked environments set, which the stack's file does not show.
HEADROOM = 1024
MAX_CONFIG_BYTES = ENVIRONMENT_LIMIT - HEADROOM
_GO_ESCAPES = {ord(character): f"\\u{ord(character):04x}" for character in "<>&\u2028\u2029"}


def read_config(text: str, *, source: str) -> dict[str, Any]:
    """Return what stands under `config:`, not yet validated. A secret is `{"secure": ciphertext}`."""
    return _config(_settings(text.removeprefix(BOM), source), source)


def read_pins(text: str, *, source: str) -> dict[str, object]:
    """Return the pins in a stack file's text by class name, not yet validated."""
    return _entries(read_config(text, source=source), PINS_KEY, source)


def with_entries(text: str, changes: Changes, *, source: str) -> str:
    """Return a stack file's text with these entries changed."""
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
    edited = as_json(text, wanted) if _is_json(source) else _spliced(text, changed, source)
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


def _is_json(source: str) -> bool:
    return source.endswith(".json")


def _settings(text: str, source: str) -> dict[str, Any]:
    if _is_json(source):
        return _mapping(load_json(text, source, code="stack-file-invalid"), "", source)
    root = _root(text, source)
    return _mapping(root.value() if root else None, "", source)


@lru_cache(8)  # An edit reads one text several times.
def _root(text: str, source: str) -> YamlNode | None:
    roots = parse(text, booleans=PULUMI_BOOLEANS, source=source)
    if later := [root for root in roots[1:] if root.value() is not None]:
        message = f"{source}, line {later[0].line}: a second YAML document, which Pulumi does not read"
        raise _invalid("", message, "Remove the `---` above it.", source)
    return roots[0] if roots else None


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


def config_bytes(config: Mapping[str, object]) -> int:
    """Return the size of `PULUMI_CONFIG`, a JSON object of strings in which structured values are JSON again.

    Secrets count as their ciphertext, which is longer than the text that the program gets.
    """
    strings = {key: value if isinstance(value, str) else _go_json(value) for key, value in config.items()}
    return len(f"PULUMI_CONFIG={_go_json(strings)}\0".encode())


def _go_json(value: object) -> str:
    return json.dumps(value, separators=(",", ":"), ensure_ascii=False, default=dict).translate(_GO_ESCAPES)
