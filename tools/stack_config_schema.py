"""Prints docs/stack-config.schema.json, the JSON Schema of a stack's config file, for editors."""

from __future__ import annotations

import json
from typing import Any

from nodeclass_provider.adapters.pulumi.config import NAMESPACE
from nodeclass_provider.settings.classes import ClassSettings, StackSettings
from nodeclass_provider.stored.pins import Pin
from tools.json_schema import DIALECT, for_editors

_SECRET = {"type": "object", "properties": {"secure": {"type": "string"}}, "required": ["secure"]}


class _Typed(StackSettings):
    defaults: ClassSettings  # type: ignore[assignment]
    classes: dict[str, ClassSettings]
    pins: dict[str, Pin]


def stack_config_schema() -> dict[str, Any]:
    generated = for_editors(_Typed.model_json_schema(), instead_of_text={"$ref": "#/$defs/Secret"})
    # Any setting may come from `defaults` or `fromFile`, so no layer needs to have it.
    for name in ("ClassSettings", "Spec"):
        del generated["$defs"][name]["required"]
    ours = {NAMESPACE + key: schema for key, schema in generated["properties"].items()}
    return {
        "$schema": DIALECT,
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


if __name__ == "__main__":
    print(json.dumps(stack_config_schema(), indent=2))
