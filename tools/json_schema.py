"""What the JSON Schemas for editors share."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

DIALECT = "https://json-schema.org/draft/2020-12/schema"


def for_editors(node: Any, *, instead_of_text: Mapping[str, str] | None = None) -> Any:
    """Return the schema without pydantic's titles and Python defaults.

    Wherever it takes free text, it then takes the schema `instead_of_text` too.
    """
    if isinstance(node, list):
        return [for_editors(item, instead_of_text=instead_of_text) for item in node]
    if not isinstance(node, dict):
        return node
    schema = {
        key: for_editors(value, instead_of_text=instead_of_text)
        for key, value in node.items()
        if key not in ("title", "default")
    }
    if instead_of_text and schema == {"type": "string"}:
        return {"anyOf": [schema, instead_of_text]}
    return schema
