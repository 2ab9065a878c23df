"""The versions of our resources' state. It has a module of its own so that checking one does not import pydantic.

Format 1 is plain properties. Format 2 holds the same in fewer values, because Pulumi pays for each one in a preview,
and writes them all again after each step of an update. Only the two resources that every class has use it:

- An `AmiSelection` keeps `access` and `digests` as JSON text. `selection` is JSON text too, and takes the place of
  `release`, `images` and `context`. Pulumi's diff looks into such text. `history` is compressed, see `stored.turns`.
- A class's `ManifestFile` has a `digest` among its outputs, and not a second copy of its `content`.

Both formats must stay readable in every later release.
"""

from __future__ import annotations

import json
from collections.abc import Mapping
from typing import Any

from nodeclass_provider.findings import NodeClassError

STATE_FORMAT = 1
COMPACT_FORMAT = 2

# Each may be secret by itself, and Pulumi keeps an output secret only if an input of the same key is.
_AS_TEXT = ("access", "digests")
_IN_SELECTION = ("release", "images", "context")


def resource_types(kind: str) -> tuple[str, str]:
    """Return a resource's two type tokens: in a Python program, and in the plugin."""
    return f"pulumi-python:dynamic/nodeclass:{kind}", f"nodeclass:index:{kind}"


def check_state_format(properties: Mapping[str, Any], newest: int = STATE_FORMAT) -> None:
    """Raise an error if state was written in a newer format than this release reads."""
    if (version := properties.get("format", STATE_FORMAT)) > newest:
        raise NodeClassError.of(
            "",
            f"the stack's state has format {version:g}, but this release of pulumi-nodeclass reads only up to {newest}",
            "Upgrade pulumi-nodeclass.",
            code="format-too-new",
            facts={"format": int(version)},
        )


def as_text(value: Mapping[str, Any]) -> str:
    """Return a map as format 2 stores it."""
    return json.dumps(value, sort_keys=True, separators=(",", ":"))


def compact_selection(properties: Mapping[str, Any]) -> dict[str, Any]:
    """Return a selection's properties in format 2, given those of format 1. The history is left as it is."""
    compact = {key: value for key, value in properties.items() if key not in _IN_SELECTION}
    compact |= {key: as_text(properties[key]) for key in _AS_TEXT if key in properties}
    release = {"release": properties["release"]} if properties["release"] else {}
    selection = {**properties["context"], **release, "images": properties["images"]}
    return compact | {"format": COMPACT_FORMAT, "selection": as_text(selection)}


def plain_selection(properties: Mapping[str, Any]) -> dict[str, Any]:
    """Return a selection's inputs or outputs in format 1, whichever they have. The history is left as it is."""
    check_state_format(properties, COMPACT_FORMAT)
    if "selection" not in properties:
        return dict(properties)
    plain = {**properties, "format": STATE_FORMAT}
    plain |= {key: _from_text(properties[key]) for key in _AS_TEXT if key in properties}
    selection = _from_text(plain.pop("selection"))
    if not isinstance(selection, dict):
        return plain | dict.fromkeys(_IN_SELECTION, selection)
    return plain | {"release": selection.pop("release", ""), "images": selection.pop("images"), "context": selection}


def _from_text(value: Any) -> Any:
    """Return the map that a text holds. What stands for an unknown or sealed value is returned as it is."""
    if not (isinstance(value, str) and value.startswith("{")):
        return value
    try:
        return json.loads(value)
    except ValueError as error:
        message, hint = f"a selection is damaged in state: {error}", "Restore the state from a backup."
        raise NodeClassError.of("", message, hint, code="record-damaged") from None
