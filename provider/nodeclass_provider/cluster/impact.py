"""What a change to a class would do to the nodes that run now."""

from __future__ import annotations

from collections.abc import Collection

from nodeclass_provider.cluster.disruption import Outlook, outlook
from nodeclass_provider.cluster.states import NODE_TIMEOUT
from nodeclass_provider.stored.snapshot import Picture


def impact(picture: Picture, object_name: str, new_ids: Collection[str], *, every_node: bool) -> Outlook:
    """`every_node` where more than the images changes. Otherwise a node whose image stays in the class stays too."""
    to_go = [
        claim
        for claim in picture.claims_of(object_name)
        if not claim.deleting and (every_node or (claim.image_id is not None and claim.image_id not in new_ids))
    ]
    return outlook(picture, object_name, to_go, NODE_TIMEOUT)
