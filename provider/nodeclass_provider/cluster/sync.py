"""Checks that the live class is the one that was deployed, and that Karpenter has observed it."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import replace
from datetime import datetime, timedelta

from nodeclass_provider.findings import Finding, guess
from nodeclass_provider.images.choice import architecture_of
from nodeclass_provider.manifest.class_state import ClassState
from nodeclass_provider.manifest.compare import NOT_COMPARED, compare
from nodeclass_provider.manifest.drift import without_patches
from nodeclass_provider.settings.image_names import only, read_name
from nodeclass_provider.stored.images import ImageRecord, ImageSet
from nodeclass_provider.stored.snapshot import ClusterSnapshot, SnapshotClass

_APPLY_IT = "Check that the manifest was merged, and that Argo CD, Flux or the deployment has applied it."
# Releases 1.1 to 1.11 all have v4, and a class tells its Karpenter's release in no other way.
_HASH_VERSIONS_BEFORE_1_4 = (None, "v3", "v4")


def state_in_cluster(snapshot: ClusterSnapshot, object_name: str) -> ClassState | None:
    """Return the class as the cluster has it, or None if there is no such object."""
    if not (live := snapshot.live_class(object_name)):
        return None
    names = {image.id: image.name or image.id for image in live.images}
    records = {slot: ImageRecord(id=image_id, name=names[image_id]) for slot, image_id in live.ids.items()}
    alias = any("-" in slot for slot in records)
    facts = [read_name(image.name) for image in records.values()]
    variant = None if alias else only({fact.variant for fact in facts})
    images = ImageSet(
        images=records, release=only({f.release for f in facts}), ami_family=live.ami_family, variant=variant
    )
    # Until Karpenter has observed the spec, the status may be that of an earlier one.
    is_known = records and (live.observed or set(live.spec_ids) == live.image_ids)
    place = f"the class in {snapshot.context}"
    return ClassState(
        images if is_known else None,
        live.node_settings,
        object_name,
        alias,
        place=place,
        old_digests=live.node_settings_v1,
        hash_version=live.hash_version,
    )


def without_patched(live: ClassState, ours: ClassState) -> tuple[ClassState, list[str]]:
    """Return the live class as if nothing had patched our manifest, and the fields that so go uncompared."""
    if not (live.node_settings and ours.node_settings):
        return live, []
    digests, fields = without_patches(live.node_settings, ours.node_settings)
    return replace(live, node_settings=digests), fields


def patch_notes(snapshot: ClusterSnapshot, expected: ClassState) -> Iterator[Finding]:
    """Yield a note if `differences` leaves out fields. Whether a change of those has arrived is then unknown."""
    live = state_in_cluster(snapshot, expected.object_name or "")
    if live and (fields := without_patched(live, expected)[1]):
        message = f"not compared with {live.place}, being patched on the way there: {', '.join(fields)}."
        yield Finding.note("", message, code=NOT_COMPARED, facts={"fields": fields})


def differences(snapshot: ClusterSnapshot, expected: ClassState, node_timeout: timedelta) -> Iterator[Finding]:
    """Yield what keeps the live class from being the deployed one. A state with only a name is not compared."""
    assert expected.object_name
    live, in_cluster = snapshot.live_class(expected.object_name), state_in_cluster(snapshot, expected.object_name)
    if live is None or in_cluster is None:
        hint = guess(expected.object_name, (each.name for each in snapshot.classes)) or _APPLY_IT
        message = f"{snapshot.context} has no EC2NodeClass {expected.object_name!r}"
        yield Finding("", message, hint, code="class-missing")
        return
    if expected.images and _has_other_images(live, expected.images.ids):
        has, wanted = sorted(live.spec_ids or live.image_ids), sorted(set(expected.images.ids.values()))
        message = f"the live class has {', '.join(has)}, but {', '.join(wanted)} was deployed"
        yield Finding("", message, _APPLY_IT, code="live-images-differ", facts={"live": has, "deployed": wanted})
    if expected.images:
        yield from _other_settings(expected, without_patched(in_cluster, expected)[0])
    # Karpenter observes nothing more of a class that is being deleted, which is a failure of its own.
    if not live.deleting and (not live.observed or _is_being_checked(live, snapshot.taken_at, node_timeout)):
        message = f"Karpenter has not observed generation {live.generation} of the class yet"
        hint = "If that lasts for more than a minute, read Karpenter's log."
        yield Finding("", message, hint, code="class-unobserved", facts={"generation": live.generation})


def _has_other_images(live: SnapshotClass, ids: Mapping[str, str]) -> bool:
    wanted = set(ids.values())
    if live.spec_ids:
        return set(live.spec_ids) != wanted
    if not live.images:
        return False  # Nothing to compare: the class is unobserved, or not ready.
    # An alias brings every architecture, however few were asked for.
    architectures = set(map(architecture_of, ids))
    has = {i.id for i in live.images if i.slot is None or architecture_of(i.slot) in architectures}
    # Before 1.4, Karpenter looks up no AL2023 image for arm64 instances with a GPU.
    without_arm_gpu = {image_id for slot, image_id in ids.items() if slot != "arm64-nvidia"}
    if (
        live.ami_family == "AL2023"
        and live.hash_version in _HASH_VERSIONS_BEFORE_1_4
        and has
        and has == without_arm_gpu
    ):
        return False
    return has != wanted


def _is_being_checked(live: SnapshotClass, now: datetime, node_timeout: timedelta) -> bool:
    """Return whether Karpenter is still validating the class. Ready is Unknown meanwhile."""
    ready = live.ready
    return bool(ready and ready.status == "Unknown" and ready.since and now - ready.since <= node_timeout)


def _other_settings(deployed: ClassState, in_cluster: ClassState) -> Iterator[Finding]:
    """Yield an error if the live class's node settings differ from the deployed ones, or may differ."""
    # An added architecture replaces no node and must still arrive, so the images have a stricter check of their own.
    found = compare(replace(deployed, images=None), in_cluster, same_images=True)
    if found.differs == "yes":
        fields = sorted({field.partition(".")[0] for field in found.fields if field})
        message = f"the live class differs from what was deployed in {', '.join(fields)}"
        hint = f"{_APPLY_IT} If a patch or a variable changes a field on the way, list it in patchedFields."
        yield Finding("", message, hint, code="live-settings-differ", facts={"fields": fields})
    elif found.differs == "unknown":
        message = f"whether the live class is what was deployed is unknown: {found.reason}"
        yield Finding("", message, "Deploy the class once with this release, which records them.", code=NOT_COMPARED)
