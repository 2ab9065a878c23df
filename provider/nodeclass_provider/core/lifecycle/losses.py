"""What a class would lose although each of its settings is valid. Only what is deployed shows it."""

from __future__ import annotations

from collections.abc import Iterator, Mapping

from nodeclass_provider.model.choice import architecture_of
from nodeclass_provider.model.class_record import ClassRecord
from nodeclass_provider.model.findings import Problem
from nodeclass_provider.model.records import ImageSet
from nodeclass_provider.model.scalars import ARCHITECTURES
from nodeclass_provider.model.settings import SelectionSettings


def lost_architectures(old: ImageSet | None, new: ImageSet | None, settings: SelectionSettings) -> Iterator[Problem]:
    """Dropping an architecture strands its nodes, so only `architectures` can do that."""
    kept = sorted(set(map(architecture_of, new.images))) if new else []
    for name in ARCHITECTURES if old and kept and not settings.architectures else ():
        if old and name in old.images and name not in kept:
            message = f"{name} is deployed, with {old.images[name].name}, but the terms give no image for it any more"
            hint = f"Restore such an image. Or, to go without, set architectures: [{', '.join(kept)}]."
            yield Problem("architectures", message, hint, code="architecture-missing", facts={"architecture": name})


def lost_pins(record: ClassRecord, unused: Mapping[str, str | None], unpin: str) -> Iterator[Problem]:
    """A renamed class would leave its pin behind, and float its nodes onto the newest images.

    `unused` has the pins that no class has, each with the object that was deployed under its name.
    """
    for name in sorted(
        name for name, object_name in unused.items() if object_name and object_name == record.object_name
    ):
        message = f"is missing, but its object {record.object_name} is pinned under the class's former name, {name}"
        hint = f"Rename that pin to {record.name}. Or, to let the class float, run `{unpin} {name}`."
        yield Problem("pin", message, hint, code="pin-left-behind", facts={"pin": name})
