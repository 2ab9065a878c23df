"""What an owner file says of its class under a deploy branch, where git is the only store.

This is a stored format: the part of an owner file of version 3 that follows its first line. It holds no secret, no
time and no path of one machine, so that every checkout renders the same bytes.
"""

from __future__ import annotations

import json
import os
from pathlib import Path
from typing import Any

from pydantic import Field

from nodeclass_provider.secrets import Secrets
from nodeclass_provider.stored.class_record import ClassRecord, is_recorded
from nodeclass_provider.stored.images import ImageSet, Stored


class EarlierImages(ImageSet):
    """Images that the deploy branch has held."""

    rolled_back: bool = False


class OwnerFacts(Stored):
    """What a manifest cannot tell of its class."""

    record: ClassRecord | None = Field(default=None, alias="class")
    rendered: ImageSet | None = None
    """The images that were written into the manifest. An edit by hand may have put others there since."""
    earlier: tuple[EarlierImages, ...] | None = None
    """What the deploy branch held at that time and then what it had held before, or None if it could not be read."""


def facts_of(record: ClassRecord, images: ImageSet, *, record_is_secret: bool, folder: Path = Path()) -> dict[str, Any]:
    """Return `class` and `rendered`, which are what a program knows. `folder` is where the program runs."""
    plain = json.loads(record.to_text())
    # The file's own place is the delivery, and stays true when its folder moves.
    plain.pop("delivery", None)
    if record_is_secret:
        plain = {key: plain[key] for key in ("format", "name", "objectName", "secretSelectors") if key in plain}
    for layer in (plain.get("settings") or {}, plain.get("inCode") or {}, *plain.get("aroundConfig", {}).values()):
        if isinstance(path := layer.get("fromFile"), str) and Path(path).is_absolute():
            layer["fromFile"] = Path(os.path.relpath(path, folder)).as_posix()
    return {"class": plain, "rendered": plain_images(images)}


def plain_images(images: ImageSet, *, rolled_back: bool = False) -> dict[str, Any]:
    """Return a set of images as an owner file holds it. The date of deprecation stays out, as AWS changes it."""
    plain = images.model_dump(mode="json", by_alias=True, exclude_none=True, include=set(ImageSet.model_fields))
    records = plain.pop("images")
    for record in records.values():
        record.pop("deprecates", None)
    return plain | ({"rolledBack": True} if rolled_back else {}) | {"images": dict(sorted(records.items()))}


def is_secret(record: ClassRecord, secrets: Secrets) -> bool:
    """Return whether one of a class's secrets is part of its record."""
    return any(is_recorded(at) or at[0] in (*record.arguments, "manifestDir") for at in secrets.locations)
