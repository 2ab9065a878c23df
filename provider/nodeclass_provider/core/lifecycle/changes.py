"""Compares a class before and after: which way its images move, what is risky, and whether nodes are replaced."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

from nodeclass_provider.core.nodeclass.drift import Cause, image_causes, settings_causes
from nodeclass_provider.model.families import release_order
from nodeclass_provider.model.findings import Notice
from nodeclass_provider.model.records import ImageSet

Move = Literal["unchanged", "upgrade", "downgrade", "other-region", "same-release", "changed"]
Kind = Move | Literal["added", "removed", "pinned", "unpinned", "unknown"]
Replacement = Literal["yes", "maybe", "unknown", "no"]


def direction(old: ImageSet, new: ImageSet) -> Move:
    if old.ids == new.ids:
        return "unchanged"
    if old.release and new.release and old.named_family == new.named_family:
        if old.release == new.release:
            return "same-release" if old.region == new.region else "other-region"
        return "upgrade" if release_order(new.release) > release_order(old.release) else "downgrade"

    # Private images have no release, so their dates tell. A copy is always younger, which tells nothing.
    pairs = [(image, new.images[slot]) for slot, image in old.images.items() if new.ids.get(slot, image.id) != image.id]
    dates = [(before.created, after.created) for before, after in pairs if before.created and after.created]
    if not dates or old.region != new.region or old.named_family != new.named_family:
        return "changed"
    return "downgrade" if any(after < before for before, after in dates) else "upgrade"


@dataclass(frozen=True)
class Side:
    images: ImageSet | None
    """None where they are not known."""
    node_settings: Mapping[str, str] | None = None
    unknown: Sequence[str] = ()
    pinned: bool = False


@dataclass(frozen=True)
class Change:
    stack: str
    name: str
    old: Side | None
    """None where the class does not exist."""
    new: Side | None
    notices: Sequence[Notice] = ()
    pins_only: bool = False

    @property
    def before(self) -> ImageSet | None:
        return self.old.images if self.old else None

    @property
    def after(self) -> ImageSet | None:
        return self.new.images if self.new else None

    @cached_property
    def kind(self) -> Kind:
        if self.before and self.after:
            return direction(self.before, self.after)
        if not (self.old and self.new):
            return "removed" if self.old else "added"
        if self.pins_only:
            return "pinned" if self.after else "unpinned"
        return "unknown"

    @cached_property
    def causes(self) -> list[Cause]:
        causes: list[Cause] = []
        if self.before and self.after:
            causes += image_causes(self.before.ids, self.after.ids, (self.before.ami_family, self.after.ami_family))
        if self.old and self.new and self.old.node_settings and self.new.node_settings:
            causes += settings_causes(self.old.node_settings, self.new.node_settings)
        return causes

    @property
    def doubt(self) -> str | None:
        """What keeps us from seeing all of the change."""
        if self.kind in ("pinned", "unpinned"):
            return "pins alone do not show which images a floating class has"
        if self.old and self.new and self.new.unknown:
            return f"no value until `pulumi up`: {', '.join(self.new.unknown)}"
        return None

    @property
    def replaces(self) -> Replacement:
        if any(cause.certainty == "yes" for cause in self.causes):
            return "yes"
        return "unknown" if self.doubt else "maybe" if self.causes else "no"

    @property
    def is_change(self) -> bool:
        return self.kind != "unchanged" or self.replaces != "no"

    @cached_property
    def risks(self) -> dict[str, str]:
        """A sentence under each risk's name."""
        return dict(self._risks())

    @property
    def conditions(self) -> set[str]:
        """For `--fail-on`. What cannot be ruled out holds, or an unknown value would slip through a gate."""
        held = {"downgrade", "owner-change"} & self.risks.keys()
        held |= {"change"} if self.is_change else set()
        held |= {"replacement"} if self.replaces != "no" else set()
        return held | ({"downgrade", "owner-change"} if self.kind == "unknown" else set())

    def _risks(self) -> Iterator[tuple[str, str]]:
        if self.kind == "removed":
            yield (
                "removed",
                "The class is removed. Its NodePools stop launching, and it stays until their nodes are gone.",
            )
        if self.kind == "unpinned":
            yield "unpinned", "The pin is removed, so the class floats or is gone."
        if not (old := self.before) or not (new := self.after):
            return
        if self.kind == "downgrade":
            yield "downgrade", "These images are older than those they replace."
        if owners := _owner_changes(old, new):
            yield "owner-change", f"The owner changes: {', '.join(owners)}."
        if (old.ami_family, old.named_family) != (new.ami_family, new.named_family):
            was, now = (
                (old.named_family, new.named_family)
                if old.ami_family == new.ami_family
                else (old.ami_family, new.ami_family)
            )
            yield "family-change", f"The family changes from {was or 'an unknown one'} to {now or 'an unknown one'}."
        if old.variant != new.variant:
            was, now = (images.variant or "an unnamed one" for images in (old, new))
            yield "variant-change", f"The variant changes from {was} to {now}."
        if dropped := sorted(old.images.keys() - new.images.keys()):
            yield "dropped-architecture", f"{', '.join(dropped)} is dropped. NodePools that need it cannot launch."


def _owner_changes(old: ImageSet, new: ImageSet) -> list[str]:
    changes = []
    for slot, after in new.images.items():
        # An added architecture is held against the others, so that a stranger's image cannot come in that way.
        before = old.images.get(slot) or next(iter(old.images.values()))
        # Amazon publishes from other accounts in other regions.
        both_amazon = old.region != new.region and before.owner_alias == after.owner_alias == "amazon"
        if before.owner != after.owner and not both_amazon:
            changes.append(f"{before.owner or 'unknown'} to {after.owner or 'unknown'}")
    return list(dict.fromkeys(changes))
