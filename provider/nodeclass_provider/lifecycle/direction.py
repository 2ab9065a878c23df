"""Which way a class's images move."""

from __future__ import annotations

from typing import Literal

from nodeclass_provider.settings.families import release_order
from nodeclass_provider.settings.scalars import minor_of
from nodeclass_provider.stored.images import ImageSet

Direction = Literal["unchanged", "upgrade", "downgrade", "other-region", "same-release", "changed"]
"""`changed` is a direction that cannot be told."""


def direction(old: ImageSet, new: ImageSet) -> Direction:
    if old.ids == new.ids:
        return "unchanged"
    kubernetes = kubernetes_move(old, new)
    if kubernetes and minor_of(kubernetes[1]) < minor_of(kubernetes[0]):
        return "downgrade"
    if old.release and new.release and old.named_family == new.named_family:
        if old.release != new.release:
            return "upgrade" if release_order(new.release) > release_order(old.release) else "downgrade"
        return "upgrade" if kubernetes else "same-release" if old.region == new.region else "other-region"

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
    """The kubelets' versions, where they are known to differ."""
    before, after = old.kubelet_version, new.kubelet_version
    return (before, after) if before and after and before != after else None
