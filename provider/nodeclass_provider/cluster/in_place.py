"""Finds Bottlerocket nodes that have updated themselves, and so no longer run what their image holds."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping

from nodeclass_provider.findings import Finding
from nodeclass_provider.settings.image_names import read_name
from nodeclass_provider.stored.snapshot import NodeClaim
from nodeclass_provider.text import count, some


def updated_in_place(claims: Iterable[NodeClaim], image_names: Mapping[str, str]) -> Iterator[Finding]:
    """Yield a warning for each release that nodes run in place of their image's. `image_names` is by image id."""
    groups = defaultdict(list)
    for claim in claims:
        image = read_name(image_names.get(claim.image_id or "", ""))
        running = claim.node.bottlerocket_release if claim.node else None
        if running and image.family == "Bottlerocket" and image.release and running != image.release:
            groups[image.release, running].append(claim)
    for (release, running), members in sorted(groups.items()):
        nodes = [claim.node.name for claim in members if claim.node]
        message = (
            f"{count(len(nodes), 'node')} ({some(nodes)}) launched with Bottlerocket {release} and updated in place to"
            f" {running}. A pin does not hold there, and Karpenter sees no drift. Keep the Bottlerocket update operator"
            " off these nodes, and replace them with `kubectl delete nodeclaim`."
        )
        facts = {"nodes": nodes, "nodeClaims": [c.name for c in members], "release": release, "running": running}
        yield Finding.warning("", message, code="node-updated-in-place", facts=facts)
