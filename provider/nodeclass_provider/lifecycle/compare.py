"""Whether going from one side to another replaces nodes. The preview, the review and the roll-out all ask here."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Literal

from nodeclass_provider.lifecycle.environment import Side
from nodeclass_provider.manifest.drift import Cause, settings_causes
from nodeclass_provider.stored.images import ImageSet

Replacement = Literal["yes", "maybe", "unknown", "no"]


@dataclass(frozen=True)
class Verdict:
    causes: Sequence[Cause] = ()
    doubts: Sequence[str] = ()
    """What could not be compared."""

    @property
    def replaces(self) -> Replacement:
        if any(cause.certainty == "yes" for cause in self.causes):
            return "yes"
        return "unknown" if self.doubts else "maybe" if self.causes else "no"

    @property
    def reasons(self) -> list[str]:
        return [*(cause.what for cause in self.causes), *self.doubts]


def verdict(old: Side, new: Side, *, same_images: bool = False) -> Verdict:
    """`same_images` vouches for images that neither side names."""
    causes, doubts = list(_delivery_causes(old, new)), []
    if old.images and new.images:
        causes += _image_causes(old, old.images, new, new.images)
    elif not (new.unknown or same_images):
        doubts.append(f"the images of {(new if old.images else old).place or 'the class'} are not known")

    if old.node_settings and new.node_settings:
        causes += settings_causes(old.node_settings, new.node_settings, old.hash_version)
    elif old.first_digests and new.first_digests:
        causes += settings_causes(old.first_digests, new.first_digests)
    elif old.object_name and new.object_name and not new.unknown:
        doubts.append(f"the node settings of {(new if old.node_settings else old).place or 'the class'} are not known")
    if new.unknown:
        doubts.append(f"no value until the update: {', '.join(new.unknown)}")
    return Verdict(causes, doubts)


def combined(first: Verdict, others: Iterable[tuple[str, Verdict]]) -> Verdict:
    """Nodes go if any comparison says so. What only a further place shows is named with that place."""
    causes, doubts = list(first.causes), list(first.doubts)
    for place, other in others:
        causes += [replace(c, what=f"against {place}, {c.what}") for c in other.causes if c not in first.causes]
        doubts += [doubt for doubt in other.doubts if doubt not in doubts]
    return Verdict(causes, doubts)


def changed_fields(old: Side, new: Side) -> list[str]:
    return list(dict.fromkeys(cause.field for cause in verdict(old, new).causes))


def _moved_slots(old: ImageSet, new: ImageSet) -> list[str]:
    """Those whose image is gone from the class. An added architecture has no nodes yet."""
    return [slot for slot, image_id in old.ids.items() if image_id not in new.ids.values()]


def _image_causes(old: Side, before: ImageSet, new: Side, after: ImageSet) -> Iterator[Cause]:
    families = {before.ami_family, after.ami_family} - {None}
    if len(families) > 1 and not (old.node_settings and new.node_settings):  # which have the family in them
        yield Cause("yes", "amiFamily changes", "amiFamily")
    moved = _moved_slots(before, after)
    if new.alias and _same_builds(before, after) and (old.alias or "fips" not in (before.variant or "")):
        # The alias serves every architecture, whichever of them the class lists.
        moved = [slot for slot in moved if slot in after.images and before.variant in (None, "standard")]
    accelerated = [slot for slot in moved if "-" in slot and not new.alias]
    if changed := [slot for slot in moved if slot in after.images or (new.alias and slot not in accelerated)]:
        yield Cause("yes", f"the image changes ({', '.join(changed)})", "amiSelectorTerms")
    if dropped := [slot for slot in moved if slot not in (*changed, *accelerated)]:
        yield Cause("yes", f"no image is left for {', '.join(dropped)}", "amiSelectorTerms")
    if old.alias != new.alias and not (changed or dropped):
        who = "accelerated instances move" if (after if old.alias else before).variant in (None, "standard") else ""
        how = "an alias becomes ids" if old.alias else "ids become an alias"
        yield Cause("maybe", f"{how}, so {who or 'other kinds of instance move'} to another image", "emit")


def _same_builds(old: ImageSet, new: ImageSet) -> bool:
    kubernetes = {old.kubelet_version, new.kubelet_version} - {None}
    return bool(old.release) and old.release == new.release and len(kubernetes) < 2


def _delivery_causes(old: Side, new: Side) -> Iterator[Cause]:
    if old.delivery and new.delivery and (lost := lost_delivery(old, new)):
        yield Cause("maybe", f"{lost}, so the object may be deleted", "delivery")


def lost_delivery(old: Side, new: Side) -> str | None:
    if not (before := old.delivery) or not (after := new.delivery):
        return None
    if before.cluster and not after.cluster:
        return "it is no longer applied to the cluster"
    if before.file and not after.file:
        return f"{before.file} is removed"
    if before.file and after.file and before.file != after.file and old.object_name == new.object_name:
        return f"{before.file} moves to {after.file}"
    return None
