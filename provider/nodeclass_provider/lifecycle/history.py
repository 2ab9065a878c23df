"""Keeps a class's history, and tells from it how long images ran and which were rolled back from."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from datetime import datetime, timedelta
from typing import Any, Literal

from nodeclass_provider.images.bans import Ban, ban_on_any, rollback_bans
from nodeclass_provider.images.copies import is_same_image
from nodeclass_provider.manifest.class_state import ClassState
from nodeclass_provider.manifest.compare import compare
from nodeclass_provider.settings.families import release_order
from nodeclass_provider.settings.scalars import minor_of
from nodeclass_provider.stored.images import Deployment, ImageSet

UNRECORDED = "unrecorded"
"""This stands for the id of an update that delivered images and ended before it could record them."""


def deployment_of(images: ImageSet, **turn: Any) -> Deployment:
    """Return a turn of these images. If they are a turn themselves, its times are left behind."""
    return Deployment(**{name: getattr(images, name) for name in ImageSet.model_fields}, **turn)


def after_delivering(history: Sequence[Deployment], images: ImageSet, at: datetime, update: str) -> list[Deployment]:
    """Return the history with these images as the current ones."""
    if history and history[0].ids == images.ids:
        return list(history)
    before = next((entry for entry in history if entry.ids == images.ids), None)
    # A manifest tells less about the same images than state did.
    described = before if before and not any(image.created for image in images.images.values()) else images
    first = before.first_deployed_at if before else at
    current = deployment_of(described, first_deployed_at=first, deployed_at=at, deployed_in=update)
    earlier = [*(entry.model_copy(update={"ended_at": at}) for entry in history[:1]), *history[1:]]
    return [current, *earlier]


def as_delivered(history: Sequence[Deployment], held: ImageSet, at: datetime) -> list[Deployment]:
    """Return the history corrected for a delivery that has held these images since `at`, whatever was recorded."""
    index = next((index for index, entry in enumerate(history) if entry.ids == held.ids), None)
    if index == 0 or (index is not None and at <= history[index - 1].deployed_at):
        # The later sets were recorded, but the delivery was not touched again: they never ran.
        return [history[index].model_copy(update={"ended_at": None}), *history[index + 1 :]]
    return after_delivering(history, held, at, UNRECORDED)


def with_file(deployed: ClassState, now: datetime) -> list[Deployment]:
    """Return the history with the working tree's manifest as current, if state has never seen its images.

    A killed update leaves such a file. One that holds earlier images may only be a stale checkout, and is ignored.
    """
    held = deployed.file.images if deployed.file else None
    if held and all(entry.ids != held.ids for entry in deployed.history):
        return after_delivering(deployed.history, held, now, UNRECORDED)
    return list(deployed.history)


def ran_for(history: Sequence[Deployment], entry: Deployment, now: datetime) -> timedelta:
    """Return how long this turn lasted, or has lasted so far."""
    if entry.known_run is not None:
        return entry.known_run
    if entry is history[0]:
        return now - entry.deployed_at
    starts = (start for other in history for start in (other.first_deployed_at, other.deployed_at))
    end = entry.ended_at or min((start for start in starts if start > entry.deployed_at), default=None)
    return (end or entry.deployed_at) - entry.deployed_at


def rolled_back_from(deployed: ClassState, pinned: ImageSet | None = None) -> list[Deployment]:
    """Return the deployments that the class has gone back from, or is about to by its pin or its file."""
    history = deployed.latest_turns
    left = [entry for index, entry in enumerate(history) if any(_goes_back(entry, later) for later in history[:index])]
    for coming in filter(None, (pinned, deployed.file.images if deployed.file else None)):
        later = next((entry for entry in history if entry.ids == coming.ids), coming)
        left += [entry for entry in history if entry not in left and _goes_back(entry, later)]
    return left


def _goes_back(entry: Deployment, later: ImageSet) -> bool:
    """Return whether going from `entry` to `later` is a rollback."""
    if later.ids.items() <= entry.ids.items() or later.ids.items() >= entry.ids.items():
        return False
    way = direction(entry, later)
    # Another variant or region of one release says nothing against that release.
    if way in ("same-release", "other-region"):
        return False
    returns = isinstance(later, Deployment) and later.first_deployed_at < entry.first_deployed_at
    return way == "downgrade" or (returns and (way != "upgrade" or not entry.release))


def is_same_build(one: ImageSet, other: ImageSet) -> bool:
    """Return whether both are of one release, or have copies of one image in each slot that they share."""
    if one.release and other.release:
        return (one.release, one.named_family) == (other.release, other.named_family)
    pairs = [(image, other.images[slot]) for slot, image in one.images.items() if slot in other.images]
    return bool(pairs) and all(is_same_image(mine, one.region, theirs, other.region) for mine, theirs in pairs)


def bans_from_history(deployed: ClassState, pinned: ImageSet | None = None) -> list[Ban]:
    """Return bans on what the class was rolled back from, or is about to be by its pin or its file."""
    left = rolled_back_from(deployed, pinned)
    return rollback_bans(left, kept=[entry for entry in deployed.latest_turns if entry not in left])


def was_rolled_back(images: ImageSet, deployed: ClassState, pinned: ImageSet | None) -> bool:
    return bool(ban_on_any(images, bans_from_history(deployed, pinned)))


def changed_fields(old: ClassState, new: ClassState) -> list[str]:
    """Return the fields that an update is known to have changed, for its record."""
    return [field for field in compare(old, new).fields if field]


Direction = Literal["unchanged", "upgrade", "downgrade", "other-region", "same-release", "changed"]
"""Which way a change of images goes. It is `changed` where that cannot be told."""


def direction(old: ImageSet, new: ImageSet) -> Direction:
    """Return which way the images go, by their Kubernetes versions, their releases or else their dates."""
    if old.ids == new.ids:
        return "unchanged"
    kubernetes = kubernetes_move(old, new)
    if kubernetes and minor_of(kubernetes[1]) < minor_of(kubernetes[0]):
        return "downgrade"
    if old.release and new.release and old.named_family == new.named_family:
        if old.release != new.release:
            return "upgrade" if release_order(new.release) > release_order(old.release) else "downgrade"
        if kubernetes:
            return "upgrade"
        return "same-release" if old.region == new.region else "other-region"

    # Private images have no release, so their dates tell. A copy is always younger, which tells nothing.
    pairs = [(image, new.images[slot]) for slot, image in old.images.items() if new.ids.get(slot, image.id) != image.id]
    if not pairs and old.images.keys() & new.images.keys():
        return "same-release"
    dates = [(before.created, after.created) for before, after in pairs if before.created and after.created]
    if old.region != new.region or old.named_family != new.named_family:
        return "changed"
    if any(after < before for before, after in dates):
        return "downgrade"
    return "upgrade" if dates and len(dates) == len(pairs) else "changed"


def kubernetes_move(old: ImageSet, new: ImageSet) -> tuple[str, str] | None:
    """Return the old and the new kubelet version, or None unless they are known to differ."""
    before, after = old.kubelet_version, new.kubelet_version
    return (before, after) if before and after and before != after else None


def deployments_called(history: Iterable[Deployment], wanted: str) -> list[Deployment]:
    """Return the deployments that have this release, image id or image name, in any case and with or without a `v`."""

    def normalised(name: str) -> str:
        return name.strip().lower().removeprefix("v")

    def names_of(deployment: Deployment) -> set[str]:
        names = [deployment.release, *deployment.ids.values(), *(image.name for image in deployment.images.values())]
        return {normalised(name) for name in names if name}

    return [deployment for deployment in history if normalised(wanted) in names_of(deployment)]


def last_change(classes: Iterable[ClassState]) -> datetime | None:
    """Return when the images or node settings of any of these classes last changed. Selections have no object."""
    return max((each.changed_at for each in classes if each.object_name and each.changed_at), default=None)
