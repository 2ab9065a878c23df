"""What a class would lose although each of its settings is valid. Only what is deployed shows it."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Mapping

from nodeclass_provider.findings import Finding
from nodeclass_provider.images.choice import architecture_of
from nodeclass_provider.settings.classes import SelectionSettings
from nodeclass_provider.settings.scalars import ARCHITECTURES
from nodeclass_provider.stored.class_record import ClassRecord
from nodeclass_provider.stored.images import ImageSet


def lost_architectures(old: ImageSet | None, new: ImageSet | None, settings: SelectionSettings) -> Iterator[Finding]:
    """Dropping an architecture strands its nodes, so only `architectures` can do that."""
    kept = sorted(set(map(architecture_of, new.images))) if new else []
    for name in ARCHITECTURES if old and kept and not settings.architectures else ():
        if old and name in old.images and name not in kept:
            message = f"{name} is deployed, with {old.images[name].name}, but the terms give no image for it any more"
            hint = f"Restore such an image. Or, to go without, set architectures: [{', '.join(kept)}]."
            yield Finding("architectures", message, hint, code="architecture-missing", facts={"architecture": name})


def lost_pins(
    record: ClassRecord, unused: Collection[str], deployed: Mapping[str, str | None], unpin: str
) -> Iterator[Finding]:
    """A renamed class would leave its pin behind, and float its nodes onto the newest images.

    `unused` are the pins that no class has, and `deployed` has each deployed class's object. A pin may also be under a
    name that the class had in between, and that was never deployed.
    """
    is_renamed = (
        record.object_name
        and deployed.get(record.name) != record.object_name
        and record.object_name in deployed.values()
    )
    for name in sorted(unused):
        if is_renamed and deployed.get(name, record.object_name) == record.object_name:
            message = f"is missing, as the class of {record.object_name} was renamed, but the pin {name} was not"
            hint = f"Rename that pin to {record.name}. Or, to let the class float, run `{unpin} {name}`."
            yield Finding("pin", message, hint, code="pin-left-behind", facts={"pin": name})
