"""What a class has run: how its history grows, for how long each set ran, and which were rolled back from."""

from __future__ import annotations

from collections.abc import Sequence
from datetime import datetime, timedelta

from nodeclass_provider.lifecycle.direction import direction
from nodeclass_provider.lifecycle.environment import Deployed
from nodeclass_provider.stored.images import Deployment, ImageRecord, ImageSet

EARLIER_SETS_KEPT = 10
UNRECORDED = "unrecorded"
"""Stands for the update that delivered a set and ended before it could say so."""


def after_delivering(history: Sequence[Deployment], images: ImageSet, at: datetime, update: str) -> list[Deployment]:
    if history and history[0].ids == images.ids:
        return list(history)
    before = next((entry for entry in history if entry.ids == images.ids), None)
    # A manifest tells less about the same images than state did.
    described = before if before and not any(image.created for image in images.images.values()) else images
    facts = {name: getattr(described, name) for name in ImageSet.model_fields}
    first = before.first_deployed_at if before else at
    current = Deployment(**facts, first_deployed_at=first, deployed_at=at, deployed_in=update)
    earlier = [*(entry.model_copy(update={"ended_at": at}) for entry in history[:1]), *history[1:]]
    return [current, *(entry for entry in earlier if entry.ids != images.ids)]


def as_delivered(history: Sequence[Deployment], held: ImageSet, at: datetime) -> list[Deployment]:
    """The history, given that the delivery has held these images since `at`, whatever was recorded."""
    index = next((index for index, entry in enumerate(history) if entry.ids == held.ids), None)
    if index == 0 or (index is not None and at <= history[index - 1].deployed_at):
        # The later sets were recorded, but the delivery was not touched again: they never ran.
        return [history[index].model_copy(update={"ended_at": None}), *history[index + 1 :]]
    return after_delivering(history, held, at, UNRECORDED)


def with_file(deployed: Deployed, now: datetime) -> list[Deployment]:
    """The history, where the manifest in the working tree holds images that state has never seen.

    A killed update leaves such a file. One that holds earlier images may only be a stale checkout, and counts for
    nothing.
    """
    held = deployed.file.images if deployed.file else None
    if held and all(entry.ids != held.ids for entry in deployed.history):
        return after_delivering(deployed.history, held, now, UNRECORDED)
    return list(deployed.history)


def ran_for(history: Sequence[Deployment], entry: Deployment, now: datetime) -> timedelta:
    """In its latest turn."""
    starts = (start for other in history for start in (other.first_deployed_at, other.deployed_at))
    end = entry.ended_at or min((start for start in starts if start > entry.deployed_at), default=None)
    return (now if entry is history[0] else end or entry.deployed_at) - entry.deployed_at


def rolled_back_from(deployed: Deployed, pinned: ImageSet | None = None) -> list[Deployment]:
    """The sets that the class has gone back from, or is about to by its pin or its file."""
    history = deployed.history
    fled = [entry for index, entry in enumerate(history) if any(_goes_back(entry, later) for later in history[:index])]
    for coming in filter(None, (pinned, deployed.file.images if deployed.file else None)):
        later = next((entry for entry in history if entry.ids == coming.ids), coming)
        fled += [entry for entry in history if entry not in fled and _goes_back(entry, later)]
    return fled


def _goes_back(entry: Deployment, later: ImageSet) -> bool:
    if later.ids.items() <= entry.ids.items() or later.ids.items() >= entry.ids.items():
        return False
    move = direction(entry, later)
    # Another variant or region of one release says nothing against that release.
    if move in ("same-release", "other-region"):
        return False
    returns = isinstance(later, Deployment) and later.first_deployed_at < entry.first_deployed_at
    return move == "downgrade" or (returns and (move != "upgrade" or not entry.release))


def is_among(images: ImageSet, others: Sequence[ImageSet], *, kept: Sequence[ImageSet] = ()) -> bool:
    """Whether they are of the same release as one of the others, or have one of their images.

    An image that `kept` has too does not count: one architecture's image may stay while the other's goes back.
    """
    spared = {image.id for each in kept for image in each.images.values()}
    for other in others:
        if images.release and other.release:
            kubelets = {images.kubelet_version, other.kubelet_version} - {None}
            # Going back to 1.33 within one release speaks against its 1.34 builds alone.
            stays = len(kubelets) > 1 and any(each.release == other.release for each in kept)
            if (images.release, images.named_family) == (other.release, other.named_family) and not stays:
                return True
        elif any(
            _same_build(mine, theirs)
            for mine in images.images.values()
            for theirs in other.images.values()
            if theirs.id not in spared
        ):
            return True
    return False


def _same_build(one: ImageRecord, other: ImageRecord) -> bool:
    """EC2 also names a source for an image that was built from another, so only a copy that kept its name counts."""
    return one.id == other.id or (one.name == other.name and bool(one.source_id or other.source_id))


def is_same_build(one: ImageSet, other: ImageSet) -> bool:
    """One release, or for each slot that both have, one image or copies of it."""
    if one.release and other.release:
        return (one.release, one.named_family) == (other.release, other.named_family)

    def lineage(image: ImageRecord, region: str) -> set[str | None]:
        return {image.id, image.source_id if image.source_region not in (None, region) else image.id}

    pairs = [(image, other.images[slot]) for slot, image in one.images.items() if slot in other.images]
    return bool(pairs) and all(
        lineage(mine, one.region) & lineage(theirs, other.region)
        or _same_build(mine, theirs)
        or ((mine.name, mine.owner) == (theirs.name, theirs.owner) and one.region != other.region)
        for mine, theirs in pairs
    )


def was_rolled_back(images: ImageSet, deployed: Deployed, pinned: ImageSet | None) -> bool:
    fled = rolled_back_from(deployed, pinned)
    return is_among(images, fled, kept=[entry for entry in deployed.history if entry not in fled])
