"""Describes a class before and after an update: which way its images go, and what is risky."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import timedelta
from functools import cached_property
from typing import Literal

from nodeclass_provider.cluster.disruption import Disruption
from nodeclass_provider.findings import Finding
from nodeclass_provider.images.bans import block_on_any
from nodeclass_provider.lifecycle.history import Direction, direction, kubernetes_move
from nodeclass_provider.lifecycle.package_changes import PackageChanges
from nodeclass_provider.manifest.class_state import ClassState
from nodeclass_provider.manifest.compare import Comparison, Replacement, compare, lost_delivery, not_compared
from nodeclass_provider.manifest.drift import maybe_replacing
from nodeclass_provider.manifest.ssh_keys import with_fingerprints
from nodeclass_provider.settings.blocks import Block
from nodeclass_provider.stored.images import ImageSet

Kind = Direction | Literal["added", "removed", "pinned", "unpinned", "unknown"]
HISTORY_LOST = "history-lost"
_HISTORY_GOES = "Its history is lost: it cannot be rolled back, and may be offered what it rolled back from."
_REMOVAL = "the object is deleted: its NodePools launch no more nodes, and the deletion waits until theirs are gone"


@dataclass(frozen=True)
class SourceRun:
    """Another environment that has run the new images."""

    environment: str
    soak: timedelta


@dataclass(frozen=True)
class Change:
    """One class before and after an update, as a review shows it."""

    stack: str
    name: str
    old: ClassState | None
    """The class before, or None if it does not exist yet. Likewise, `new` is None if it is removed."""
    new: ClassState | None
    notices: Sequence[Finding] = ()
    others: Sequence[tuple[ClassState, ClassState]] = ()
    """Further pairs to compare, such as its file against the next update."""
    doubts: Sequence[str] = ()
    """What could not be read, and may hide a difference."""
    floats_unchanged: bool = False
    """Whether the images are unknown before and after, while nothing that decides them differs."""
    was_rolled_back: bool = False
    """Whether the new images were once rolled back from."""
    source: SourceRun | None = None
    impact: Disruption | None = None
    """Which nodes go, where the cluster was read."""
    packages: PackageChanges | None = None
    """What happens to the packages, where that was looked into."""
    block: Block | None = None
    """A block on the new images. Only a review of files or of a saved plan gets that far."""
    blocks_unread: bool = False
    """Whether a fleet file could not be read, so that the images may be blocked."""
    block_left: Block | None = None
    """A block on the old images, which the new ones are not under."""
    unpromoted: Sequence[Finding] = ()
    """Why the environment's wave could not take the new images now."""
    keeps_every_image: bool = False
    """Whether the cluster shows that each of its nodes is on an image that stays, as an alias becomes ids."""
    is_rendered: bool = False
    """Whether merging deploys a manifest that has the new images already, so that no update can move them again."""
    patched: Sequence[str] = ()
    """The fields that were not compared with the live class, as they are patched on the way there."""
    is_only_live: bool = False
    """Whether the live class is all that there is to compare with. Nothing then shows if a patched field changes."""

    @property
    def before(self) -> ImageSet | None:
        return self.old.images if self.old else None

    @property
    def after(self) -> ImageSet | None:
        return self.new.images if self.new else None

    @cached_property
    def kind(self) -> Kind:
        if self.before and self.after:
            kind = direction(self.before, self.after)
            # With an alias, `architectures` only decides which images are listed.
            return (
                "unchanged" if kind == "same-release" and self._is_alias and self.comparison.differs != "yes" else kind
            )
        if not (self.old and self.new):
            return "removed" if self.old else "added"
        if self.floats_unchanged:
            return "unchanged"
        if self.old.pinned != self.new.pinned and not self.new.unknown:
            return "pinned" if self.new.pinned else "unpinned"
        return "unknown"

    @cached_property
    def comparison(self) -> Comparison:
        """Compare every place that was read with the next update."""
        own: Sequence[Finding] = ()
        if self.old and self.new:
            own = with_fingerprints(
                compare(self.old, self.new, same_images=self.floats_unchanged), self.old, self.new
            ).findings
        elif self.old and self.old.object_name:
            own = [maybe_replacing(_REMOVAL, "metadata.name")]
        doubts = list(self.doubts)
        if self.patched and self.is_only_live:
            doubts.append(f"no earlier manifest shows whether what is patched changes: {', '.join(self.patched)}")
        first = Comparison([*own, *map(not_compared, doubts)])
        others = ((old.place, with_fingerprints(compare(old, new), old, new)) for old, new in self.others)
        findings = first.combined_with(others).findings
        return Comparison([finding for finding in findings if not (self.keeps_every_image and finding.field == "emit")])

    @property
    def has_unknown_images(self) -> bool:
        """Return whether the old or the new images are unknown, so that no gate on them can be ruled out."""
        return self.kind in ("unknown", "pinned", "unpinned") or bool(self.doubts)

    @property
    def may_delete_object(self) -> bool:
        """Return whether an EC2NodeClass is deleted, or that cannot be ruled out."""
        if not self.old:
            return False
        if not self.new:
            return bool(self.old.object_name or self.doubts)
        is_renamed = bool(self.old.object_name) and self.old.object_name != self.new.object_name
        is_unknown = bool(self.doubts or (self.new.unknown and not self.after))
        return is_renamed or is_unknown or bool({"metadata.name", "delivery"} & set(self.comparison.fields))

    @property
    def loses_history(self) -> bool:
        """Return whether the record of what the class has run is deleted. Only its tool can tell if the class stays."""
        return self.kind == "removed" or any(notice.code == HISTORY_LOST for notice in self.notices)

    @property
    def has_unknown_direction(self) -> bool:
        return "changed" in (self.kind, *(direction(old, new) for old, new in self._other_images))

    @property
    def replaces(self) -> Replacement:
        return self.comparison.replaces

    @property
    def is_change(self) -> bool:
        return self.kind != "unchanged" or self.replaces != "no" or self.loses_history

    @cached_property
    def risks(self) -> dict[str, Finding]:
        """Return what a reviewer should look at closely, by code."""
        return {code: Finding.warning("", sentence, code=code) for code, sentence in self._risks()}

    @property
    def image_pairs(self) -> list[tuple[str | None, ImageSet | None, ImageSet]]:
        """Return each pair of old and new images once, with the place that differs. The main pair has no place."""
        pairs: list[tuple[str | None, ImageSet | None, ImageSet]] = []
        if self.after:
            pairs.append((None, self.before, self.after))
        for old, new in self.others:
            seen = [(before.ids, after.ids) for _, before, after in pairs if before]
            if old.images and new.images and (old.images.ids, new.images.ids) not in seen:
                pairs.append((new.place or old.place, old.images, new.images))
        return pairs

    @property
    def _is_alias(self) -> bool:
        return bool(self.old and self.new and self.old.alias and self.new.alias)

    @property
    def _other_images(self) -> list[tuple[ImageSet, ImageSet]]:
        others = self.image_pairs[1:] if self.after else self.image_pairs
        return [(old, new) for _, old, new in others if old]

    def _risks(self) -> Iterator[tuple[str, str]]:
        if self.kind == "removed":
            nodes = "Its NodePools stop launching, and it stays until their nodes are gone."
            history = f" {_HISTORY_GOES}" if self.old and self.old.history else ""
            yield "removed", f"The class is removed. {nodes}{history}"
        elif self.loses_history:
            yield HISTORY_LOST, _HISTORY_GOES
        if self.old and self.new and self.old.pinned and not self.new.pinned:
            yield "unpinned", "The pin is removed, so the class floats."
        if self.old and self.new and (lost := lost_delivery(self.old, self.new)):
            yield "delivery-change", f"The delivery changes: {lost}."
        if self.block:
            yield "blocked", f"{self.block.label} {self.block.verdict}. No update will take these images."
        if self.was_rolled_back:
            yield "rolled-back", "These images were rolled back from before."
        if any(direction(old, new) == "downgrade" for old, new in self._other_images):
            yield "downgrade", "These images are older than those that the class has elsewhere."
        if self.before and self.after:
            yield from self._image_risks(self.before, self.after)
        if self.packages:
            yield from self.packages.risks()

    def _image_risks(self, old: ImageSet, new: ImageSet) -> Iterator[tuple[str, str]]:
        if self.kind == "downgrade":
            kubernetes = kubernetes_move(old, new)
            back = (
                f" This goes back to Kubernetes {kubernetes[1]} kubelets."
                if kubernetes and kubernetes[1] < kubernetes[0]
                else ""
            )
            why = f", because {self.block_left.label} {self.block_left.verdict}" if self.block_left else ""
            yield "downgrade", f"These images are older than those they replace{why}.{back}"
        if owners := _owner_changes(old, new):
            yield "owner-change", f"The owner changes: {', '.join(owners)}."
        for was, now in ((old.ami_family, new.ami_family), (old.named_family, new.named_family)):
            if was and now and was != now:
                yield "family-change", f"The family changes from {was} to {now}."
                break
        if (
            old.variant != new.variant
            and old.ids != new.ids
            and not (self.old and self.new and (self.old.alias or self.new.alias))
        ):
            was, now = (images.variant or "an unnamed one" for images in (old, new))
            yield "variant-change", f"The variant changes from {was} to {now}."
        dropped = sorted(slot for slot in old.images.keys() - new.images.keys() if "-" not in slot)
        if dropped and not (self.new and self.new.alias):
            yield "dropped-architecture", f"{', '.join(dropped)} is dropped. NodePools that need it cannot launch."


@dataclass(frozen=True)
class Review:
    """The changes of one review, and what was read for it."""

    changes: Sequence[Change]
    read: Sequence[str]
    """The places that were compared, apart from the cluster."""
    context: str | None = None
    """The cluster's kubeconfig context, if it was read."""
    problems: Sequence[Finding] = ()
    """Why a linked cluster was not read."""
    base: str | None = None
    """The git ref that was compared with, in a review of files alone."""


def with_blocks(review: Review, blocks: Sequence[Block]) -> Review:
    """Mark the changes whose new images are blocked. A pull request or a plan may be older than a block."""

    def block_of(change: Change) -> Block | None:
        states = [change.new, *(new for _, new in change.others)]
        return next(filter(None, (block_on_any(state.images, blocks) for state in states if state)), None)

    changes = [replace(with_block_left(change, blocks), block=block_of(change)) for change in review.changes]
    return replace(review, changes=changes)


def with_block_left(change: Change, blocks: Sequence[Block]) -> Change:
    """Mark a change that takes its class off blocked images, since that is the reason for it."""
    is_still_blocked = not change.after or block_on_any(change.after, blocks)
    return change if is_still_blocked else replace(change, block_left=block_on_any(change.before, blocks))


def _owner_changes(old: ImageSet, new: ImageSet) -> list[str]:
    changes = []
    for slot, after in new.images.items():
        # An added architecture is held against the others, so that a stranger's image cannot come in that way.
        before = old.images.get(slot) or next(iter(old.images.values()))
        # Amazon publishes from other accounts in other regions.
        both_amazon = old.region != new.region and before.owner_alias == after.owner_alias == "amazon"
        if before.id != after.id and before.owner != after.owner and not both_amazon:
            changes.append(f"{before.owner or 'unknown'} to {after.owner or 'unknown'}")
    return list(dict.fromkeys(changes))
