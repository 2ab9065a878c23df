"""Tells a fleet file from another tool's file of the same name, such as an EC2NodeClass or a chart's values."""

from __future__ import annotations

from collections.abc import Iterator
from functools import lru_cache

import yaml

from nodeclass_provider.adapters.files.yaml_scalars import PULUMI_BOOLEANS
from nodeclass_provider.adapters.files.yaml_tree import YamlNode, parse
from nodeclass_provider.findings import NodeClassError
from nodeclass_provider.settings.fleet import Fleet
from nodeclass_provider.settings.validation import keys_of

_OUR_KEYS = {key.lower() for key in keys_of(Fleet)}


@lru_cache(maxsize=16)  # A command asks about the same files for each of its environments.
def is_fleet_text(text: str) -> bool | None:
    """Return whether the text has a fleet file's keys, or None if it has no keys to tell by."""
    try:
        documents = parse(text, booleans=PULUMI_BOOLEANS, source="")
    except NodeClassError:
        return _is_damaged_fleet(text)
    mappings = [node for document in documents for node in document.walk() if node.entries]
    if not mappings:
        return None
    # The second test finds a fleet that was indented under some other key.
    return any(map(_starts_a_fleet, documents)) or any({"format", "blocked"} <= set(each.entries) for each in mappings)


def _starts_a_fleet(document: YamlNode) -> bool:
    if document.kind != "mapping":
        return False
    values = {key.lower(): value for key, value in document.value().items()}
    ours = _OUR_KEYS & set(values)
    if ours == set(values):
        return bool(ours)
    # Beside keys that are not ours, these two are common in a chart's values.
    if ours == {"format"}:
        return not (isinstance(values["format"], str) and values["format"].isalpha())
    if ours == {"environments"}:
        return any({"pulumi", "terraform"} & set(node.entries) for node in document.walk())
    return bool(ours)


def _is_damaged_fleet(text: str) -> bool | None:
    """Judge text that is no YAML as a whole, such as a Helm template, by the keys that its single lines have."""
    lines = text.splitlines()
    columns: dict[str, int] = {}
    for line in lines:
        for key, column in _keys_in(line):
            columns[key] = min(column, columns.get(key, column))
    if ours := [column for key, column in columns.items() if key in _OUR_KEYS]:
        # A Kubernetes object may use our words, but only further in than its own apiVersion.
        is_object = columns.get("apiversion", min(ours)) < min(ours)
        return not is_object or {"format", "blocked"} <= set(columns)
    if columns or any(line.lstrip().startswith("{{") for line in lines):
        return False
    return None


def _keys_in(line: str) -> Iterator[tuple[str, int]]:
    """Yield each key of a line with its column, as far as the line is YAML."""
    previous = None
    try:
        for token in yaml.scan(line, Loader=yaml.SafeLoader):
            if isinstance(previous, yaml.KeyToken) and isinstance(token, yaml.ScalarToken):
                yield token.value.lower(), token.start_mark.column
            previous = token
    except yaml.YAMLError:
        return
