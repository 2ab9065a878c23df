"""How every report shows a set of images."""

from __future__ import annotations

import math
from collections.abc import Mapping
from datetime import datetime, timedelta

from nodeclass_provider.lifecycle.changes import Kind
from nodeclass_provider.output import Table
from nodeclass_provider.settings.families import FAMILIES
from nodeclass_provider.settings.image_names import read_name
from nodeclass_provider.settings.scalars import show_day, show_time
from nodeclass_provider.stored.images import ImageRecord, ImageSet

UNKNOWN = "unknown"
KIND_WORDS: dict[Kind, str] = {
    "unchanged": "same images",
    "upgrade": "upgrade",
    "downgrade": "downgrade",
    "other-region": "same release in another region",
    "same-release": "other images of the same release",
    "changed": "other images",
    "added": "new class",
    "removed": "removed",
    "pinned": "pinned",
    "unpinned": "unpinned",
    "unknown": "images unknown",
}
SET_KEYS = {
    "images": "Each image by architecture: `amd64`, `arm64`, and with `emit: alias` also such as `amd64-nvidia`.",
    "release, releaseNotes": "Their release, such as `v20261101`, and the URL of its notes.",
    "amiFamily, variant, kubernetesVersion": "What they were built for.",
    "region, account": "Where they were looked up.",
}
IMAGE_KEYS = {
    "id, name, owner": "Its AMI id, its name and the account that owns it.",
    "created, ageDays": "When it was created, and how many days ago.",
    "deprecates": "When it is deprecated.",
}


def short_label(images: ImageSet) -> str:
    """Return the release, or for private images the name of the first architecture's image."""
    return images.release or next(image.name or image.id for _, image in sorted(images.images.items()))


def image_tables(images: Mapping[str, ImageRecord], now: datetime) -> list[Table]:
    """Return a table of facts and one of names, as an EKS image's name and id do not fit one line of a terminal."""
    columns = ["Image", "Id", "Release", "Owner"]
    has_dates = any(image.created for image in images.values())
    if has_dates:
        columns += ["Age", "Deprecates"]
    rows = []
    for title, image in images.items():
        row = [title, image.id, read_name(image.name).release or "-", image.owner or UNKNOWN]
        if has_dates:
            row += _dates(image, now)
        rows.append(row)
    names = [[title, image.name] for title, image in images.items()]
    return [Table(columns, rows), Table(["Image", "Name"], names)]


def before_and_after(old: ImageSet | None, new: ImageSet | None) -> dict[str, ImageRecord]:
    """Return the old and new images under titles such as `amd64 old`. An image that stays is listed once."""
    sides = {"old": old.images if old else {}, "new": new.images if new else {}}
    rows = {}
    for slot in sorted(sides["old"].keys() | sides["new"].keys()):
        present = {side: images[slot] for side, images in sides.items() if slot in images}
        if len(present) == 2 and present["old"].id == present["new"].id:
            rows[slot] = present["new"]
        else:
            rows |= {f"{slot} {side}": image for side, image in present.items()}
    return rows


def release_notes(images: ImageSet | None) -> str | None:
    family = FAMILIES.get(images.named_family or "") if images else None
    return family.release_notes(images.release) if family and images and images.release else None


def whole_days(span: timedelta) -> int:
    return math.floor(span / timedelta(days=1))


def set_data(images: ImageSet | None, now: datetime) -> dict[str, object] | None:
    """Return a set of images as JSON shows it."""
    if images is None:
        return None
    return {
        "release": images.release,
        "releaseNotes": release_notes(images),
        "amiFamily": images.ami_family,
        "variant": images.variant,
        "kubernetesVersion": images.kubernetes_version,
        "region": images.region,
        "account": images.account,
        "images": {slot: image_data(image, now) for slot, image in sorted(images.images.items())},
    }


def image_data(image: ImageRecord, now: datetime) -> dict[str, object]:
    stored = image.to_plain()
    return {
        "id": image.id,
        "name": image.name,
        "owner": image.owner or None,
        "created": stored.get("created"),
        "ageDays": max(whole_days(now - image.created), 0) if image.created else None,
        "deprecates": stored.get("deprecates"),
    }


def _dates(image: ImageRecord, now: datetime) -> tuple[str, str]:
    if not image.created:
        return UNKNOWN, UNKNOWN
    # An owner file does not keep the date of deprecation, so a missing one need not mean that the image has none.
    return f"{max(whole_days(now - image.created), 0)}d", show_day(image.deprecates) if image.deprecates else "-"


def show_span(span: timedelta) -> str:
    """Show a span in its largest unit, rounded down so that a soak never reads longer than it was."""
    units = {"d": timedelta(days=1), "h": timedelta(hours=1), "m": timedelta(minutes=1)}
    return next((f"{span // unit}{name}" for name, unit in units.items() if span >= unit), "under 1m")


def time_cell(moment: datetime) -> str:
    """Return a time for a column whose heading says UTC."""
    return show_time(moment).removesuffix(" UTC")
