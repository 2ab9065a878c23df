"""A linked cluster's word on a review and on a promotion."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import replace
from datetime import datetime

from nodeclass_provider.cluster.evidence import evidence
from nodeclass_provider.cluster.sync import Expected
from nodeclass_provider.findings import NodeClassError
from nodeclass_provider.lifecycle.environment import Deployed, Side
from nodeclass_provider.lifecycle.promote import Testimony, Witness
from nodeclass_provider.settings.image_names import only, read_name
from nodeclass_provider.stored.images import Deployment, ImageRecord, ImageSet
from nodeclass_provider.stored.snapshot import Picture


def expected_of(deployed: Deployed, since: datetime | None = None) -> Expected | None:
    """None for a selection, which delivers no object."""
    side, current = deployed.side, deployed.current
    if not side.object_name:
        return None
    return Expected(
        side.object_name,
        current.ids,
        side.node_settings,
        since or current.deployed_at,
        current.ami_family,
        side.first_digests,
        changed_at=last_change([deployed]),
        history=deployed.history,
    )


def last_change(classes: Iterable[Deployed]) -> datetime | None:
    """Return when the images or node settings of any of these classes last changed. Selections have no object."""
    times = []
    for deployed in classes:
        if deployed.side.object_name:
            times.append(deployed.current.deployed_at)
            if deployed.settings_change:
                times.append(deployed.settings_change.at)
    return max(times, default=None)


def live_side(picture: Picture, object_name: str) -> Side | None:
    if not (live := picture.live_class(object_name)):
        return None
    names = {image.id: image.name or image.id for image in live.images}
    records = {slot: ImageRecord(id=image_id, name=names[image_id], owner="") for slot, image_id in live.ids.items()}
    alias = any("-" in slot for slot in records)
    facts = [read_name(image.name) for image in records.values()]
    variant = None if alias else only({fact.variant for fact in facts})
    images = ImageSet(
        images=records, release=only({f.release for f in facts}), ami_family=live.ami_family, variant=variant, region=""
    )
    # Until Karpenter has observed the spec, the status may be that of an earlier one.
    is_known = records and (live.observed or set(live.spec_ids) == live.image_ids)
    place = f"the class in {picture.context}"
    return Side(
        images if is_known else None,
        live.node_settings,
        object_name,
        alias,
        first_digests=live.node_settings_v1,
        place=place,
        hash_version=live.hash_version,
    )


def witness(picture: Picture | NodeClassError) -> Witness:
    def testify(deployed: Deployed, entry: Deployment) -> Testimony:
        if not (expected := expected_of(deployed, entry.deployed_at)):
            return Testimony()
        if isinstance(picture, NodeClassError):
            return Testimony(
                [
                    replace(p, message=f"its cluster was not read: {p.message} [{p.code}]", code="cluster-unread")
                    for p in picture.problems
                ]
            )
        found = evidence(picture, expected, list(entry.ids.values()))
        return Testimony(found.refusals, found.notices, found.until - found.since if found.since else None)

    return testify
