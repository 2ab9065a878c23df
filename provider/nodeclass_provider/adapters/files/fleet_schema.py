"""The fleet file's JSON Schema, for editors. `make schema` writes it to docs/."""

from __future__ import annotations

import json
from typing import Any

from nodeclass_provider.settings.fleet import Fleet


def fleet_schema() -> dict[str, Any]:
    schema: dict[str, Any] = _for_editors(Fleet.model_json_schema(by_alias=True))
    # `unblock` leaves the key of the last block, as it may have comments.
    schema["properties"]["blocked"]["type"] = ["array", "null"]
    return {"$schema": "https://json-schema.org/draft/2020-12/schema", "title": "nodeclass.yaml", **schema}


def _for_editors(node: Any) -> Any:
    """Without pydantic's titles and Python defaults."""
    if isinstance(node, list):
        return [_for_editors(item) for item in node]
    if isinstance(node, dict):
        return {key: _for_editors(value) for key, value in node.items() if key not in ("title", "default")}
    return node


if __name__ == "__main__":
    print(json.dumps(fleet_schema(), indent=2))
