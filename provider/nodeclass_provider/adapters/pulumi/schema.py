"""The JSON Schema of a stack's config file, for editors. `make schema` writes it."""

from __future__ import annotations

import json
from typing import Any

from nodeclass_provider.adapters.pulumi.config import NAMESPACE
from nodeclass_provider.settings.classes import ClassSettings, StackSettings
from nodeclass_provider.stored.pins import Pin

_SECRET = {"type": "object", "properties": {"secure": {"type": "string"}}, "required": ["secure"]}


class _Typed(StackSettings):
    defaults: ClassSettings  # type: ignore[assignment]
    classes: dict[str, ClassSettings]
    pins: dict[str, Pin]


def stack_config_schema() -> dict[str, Any]:
    generated = _for_editors(_Typed.model_json_schema())
    # Any setting may come from `defaults` or `fromFile`, so no layer needs to have it.
    for name in ("ClassSettings", "Spec"):
        del generated["$defs"][name]["required"]
    ours = {NAMESPACE + key: schema for key, schema in generated["properties"].items()}
    return {
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        "title": "Pulumi stack config with pulumi-nodeclass",
        "type": "object",
        "properties": {
            "config": {
                "type": "object",
                "properties": ours,
                "propertyNames": {"anyOf": [{"enum": list(ours)}, {"not": {"pattern": f"^{NAMESPACE}"}}]},
            }
        },
        "$defs": generated["$defs"] | {"Secret": _SECRET},
    }


def _for_editors(node: Any) -> Any:
    """Drops pydantic's titles and Python defaults, and lets a Pulumi secret stand for any free text."""
    if isinstance(node, list):
        return [_for_editors(item) for item in node]
    if not isinstance(node, dict):
        return node
    schema = {key: _for_editors(value) for key, value in node.items() if key not in ("title", "default")}
    return {"anyOf": [schema, {"$ref": "#/$defs/Secret"}]} if schema == {"type": "string"} else schema


if __name__ == "__main__":
    print(json.dumps(stack_config_schema(), indent=2))
