"""Reads YAML as Karpenter and nodeadm do: the first document only, and with no tag that builds an object."""

from __future__ import annotations

import re
from collections.abc import Iterator
from itertools import islice
from typing import Any


class YamlError(Exception):
    """Reports malformed YAML by its line alone, as PyYAML's own message quotes the text."""

    def __init__(self, line: int) -> None:
        super().__init__(line)
        self.line = line


def top_level(text: str) -> dict[str, str] | None:
    """Return a mapping's keys with their text values. An empty document gives {}, and a list or a scalar None."""
    document = first_document(text)
    if isinstance(document, dict):
        return {key: value if isinstance(value, str) else "" for key, value in document.items()}
    return {} if document is None else None


def first_document(text: str) -> object:
    """Return the first document as JSON types. A number that is not a plain integer keeps only its type."""
    import yaml

    try:
        return _plain(next(_documents(text), None), {})
    except (yaml.YAMLError, RecursionError) as error:
        mark = getattr(error, "problem_mark", None)
        raise YamlError(mark.line + 1 if mark else 1) from None


def has_more_documents(text: str) -> bool:
    """Return whether anything but empty documents follows the first."""
    import yaml

    try:
        return any(_plain(node, {}) is not None for node in islice(_documents(text), 1, None))
    except (yaml.YAMLError, RecursionError):
        return True


def _documents(text: str) -> Iterator[Any]:
    import yaml

    # Go's parser is a port of libyaml, which allows tabs in places where the pure Python loader does not.
    return iter(yaml.compose_all(text, Loader=getattr(yaml, "CSafeLoader", yaml.SafeLoader)))


def _plain(node: Any, seen: dict[int, object]) -> object:
    """Convert a node to JSON types. `seen` converts each node once, however many aliases name it, and ends cycles."""
    if node is None or id(node) in seen:
        return seen.get(id(node))
    seen[id(node)] = None
    if node.id == "mapping":
        value: object = {key.value: _plain(item, seen) for key, item in node.value if key.id == "scalar"}
    elif node.id == "sequence":
        value = [_plain(item, seen) for item in node.value]
    else:
        value = _scalar(node.tag.rpartition(":")[2], node.value)
    seen[id(node)] = value
    return value


def _scalar(tag: str, text: str) -> object:
    if tag == "null":
        return None
    if tag == "bool":
        return text.lower() in ("true", "yes", "on")
    # Go does not read 1:30 as a number in base 60.
    if tag in ("int", "float") and ":" not in text:
        return int(text) if re.fullmatch(r"-?[0-9]{1,20}", text) else {"int": 0, "float": 0.0}[tag]
    return text
