"""Prints docs/fleet.schema.json, the JSON Schema of the fleet file, for editors."""

from __future__ import annotations

import json
from typing import Any

from nodeclass_provider.settings.fleet import Fleet
from tools.json_schema import DIALECT, for_editors


def fleet_schema() -> dict[str, Any]:
    schema: dict[str, Any] = for_editors(Fleet.model_json_schema(by_alias=True))
    # `unblock` leaves the key of the last block, as it may have comments.
    schema["properties"]["blocked"]["type"] = ["array", "null"]
    return {"$schema": DIALECT, "title": "nodeclass.yaml", **schema}


if __name__ == "__main__":
    print(json.dumps(fleet_schema(), indent=2))
