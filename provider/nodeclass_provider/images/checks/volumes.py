"""Checks of the volumes that an instance gets against its image's snapshots."""

from __future__ import annotations

import math
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from nodeclass_provider.findings import Finding
from nodeclass_provider.images.checks.subject import CheckInput, unchecked
from nodeclass_provider.settings.image_names import read_name
from nodeclass_provider.settings.spec import BlockDeviceMapping, Spec
from nodeclass_provider.stored.images import Image

_FIELD = "spec.blockDeviceMappings"
_GIB_PER_UNIT = {"Gi": 1, "Ti": 1024, "G": 10**9 / 2**30, "T": 10**12 / 2**30}
_USUAL_ROOTS = ("/dev/xvda", "/dev/sda1")
_BOTTLEROCKET_OS_GIB = 4
_SETS_UP_DISKS = re.compile(r"mkfs|\bmount|fs_setup|pvcreate|mdadm|mkswap|Initialize-Disk|bootstrap-co|/dev/[xsn][vd]")


@dataclass(frozen=True)
class Disk:
    """One block device mapping, of a class or of a launch template."""

    device: str
    size_gib: int | None = None
    has_snapshot: bool = False
    is_marked_root: bool = False
    """Karpenter's `rootVolume`: it takes this size for the room that pods have."""


@dataclass(frozen=True)
class Disks:
    """The disks that an instance gets, and the setting that they come from."""

    field: str
    mapped: Sequence[Disk]
    are_defaults: bool = False
    """Karpenter's, for a class that has no mappings."""


def volume_size(subject: CheckInput) -> Iterator[Finding]:
    """Check that each of a class's volume sizes is valid, and holds the image's snapshot."""
    spec = subject.settings.spec
    if not isinstance(spec, Spec):
        yield unchecked("the volumes that these images will get are not known here")
        return
    for index, mapping in enumerate(spec.block_device_mappings or ()):
        if mapping.ebs and mapping.ebs.volume_size and not _size_gib(mapping):
            field, message = f"{_FIELD}[{index}].ebs.volumeSize", f"{mapping.ebs.volume_size!r} is not a size"
            yield Finding(field, message, "Use a number and Gi, G, Ti or T.", code="volume-size")
    # An alias has up to five images, and one is enough to name for each size that is needed.
    needs = set()
    for image in subject.images:
        for finding in too_small(_disks_of(spec), image):
            need = finding.facts.get("device"), finding.facts.get("snapshotGib")
            if not (finding.is_error and need in needs):
                yield finding
            needs.add(need)


def too_small(disks: Disks, image: Image) -> Iterator[Finding]:
    """Yield an error for each disk that is smaller than its snapshot in the image."""
    snapshots = {volume.device: volume.size_gib for volume in image.volumes if volume.size_gib}
    for disk in disks.mapped:
        if disk.has_snapshot:
            yield unchecked(f"{disk.device} has a snapshot of its own, which is not looked up")
        elif disk.size_gib and not snapshots:
            yield unchecked(f"EC2 gives no snapshot size for {image}")
        elif disk.size_gib and disk.size_gib < (needed := snapshots.get(disk.device, 0)):
            yield Finding(
                disks.field,
                f"{_size_text(disk, disks)}, but its snapshot in {image} has {needed}Gi, so no instance would launch",
                f"Give {disk.device} a size of {needed}Gi or more.",
                code="volume-size",
                facts={"imageId": image.id, "device": disk.device, "sizeGib": disk.size_gib, "snapshotGib": needed},
            )


def unused_volume(subject: CheckInput) -> Iterator[Finding]:
    """Warn of a class's disks that pods do not use."""
    if not isinstance(spec := subject.settings.spec, Spec):
        return
    found = (unused(_disks_of(spec), image, spec.family, spec.user_data) for image in subject.images)
    # The images of a class are laid out alike, and a message names none.
    yield from dict.fromkeys(notice for notices in found for notice in notices)


def unused(disks: Disks, image: Image, family: str | None, user_data: str | None) -> Iterator[Finding]:
    """Warn of space that goes to another disk than the one that holds images, logs and pods' files."""
    snapshots = {volume.device: volume.size_gib or 0 for volume in image.volumes}
    root = image.root_device or next(iter(snapshots), None)
    is_bottlerocket = "Bottlerocket" in (family, read_name(image.name).family)
    for_pods = next((device for device in snapshots if device != root), None) if is_bottlerocket else root
    if not root or not for_pods:
        return
    pod_disk = next((disk for disk in disks.mapped if disk.device == for_pods), Disk(for_pods))
    room = pod_disk.size_gib or snapshots.get(for_pods, 0)
    sets_up_disks = _SETS_UP_DISKS.search(user_data or "")
    for disk in disks.mapped:
        if disk.device == for_pods or not disk.size_gib:
            continue
        if is_bottlerocket and disk.device == root:
            enlarged = disk.size_gib > max(_BOTTLEROCKET_OS_GIB, snapshots.get(root, 0))
            wasted = enlarged and (disk.size_gib >= room or not pod_disk.size_gib)
            wasted |= disk.is_marked_root and disk.size_gib != room
        elif disk.has_snapshot or disk.device in snapshots or (sets_up_disks and disk.device not in _USUAL_ROOTS):
            # The image or the user data gives it a purpose.
            wasted = False
        else:
            # A second disk beside a sized one is taken as meant, unless it is named or marked as the root.
            as_root = disk.device in _USUAL_ROOTS or disk.is_marked_root
            wasted = not pod_disk.size_gib or (as_root and disk.size_gib > room)
        if wasted:
            cure = f"Give the space to {for_pods}."
            if disk.is_marked_root and disk.size_gib < room:
                cure = f"Karpenter schedules pods by the size of the rootVolume: move that to {for_pods}, or remove it."
            yield Finding.warning(
                disks.field,
                f"{_size_text(disk, disks)}, but pods do not use that disk. They use {for_pods}"
                f"{f', which has {room}Gi' if room else ''}. {cure}",
                code="unused-volume",
                facts={"device": disk.device, "sizeGib": disk.size_gib, "podDevice": for_pods},
            )


def _size_text(disk: Disk, disks: Disks) -> str:
    return f"{disk.device} gets {disk.size_gib}Gi" + (" by Karpenter's default" if disks.are_defaults else "")


def _disks_of(spec: Spec) -> Disks:
    if not spec.block_device_mappings:
        return Disks(_FIELD, _default_disks(spec.family or ""), are_defaults=True)
    return Disks(_FIELD, [_disk(mapping) for mapping in spec.block_device_mappings])


def _disk(mapping: BlockDeviceMapping) -> Disk:
    has_snapshot = bool(mapping.ebs and mapping.ebs.snapshot_id)
    return Disk(mapping.device_name or "", _size_gib(mapping), has_snapshot, bool(mapping.root_volume))


def _default_disks(family: str) -> list[Disk]:
    if family.startswith("Windows"):
        return [Disk("/dev/sda1", 50)]
    if family == "Bottlerocket":
        return [Disk("/dev/xvda", _BOTTLEROCKET_OS_GIB), Disk("/dev/xvdb", 20)]
    return [] if family == "Custom" else [Disk("/dev/xvda", 20)]


def _size_gib(mapping: BlockDeviceMapping) -> int | None:
    """Return a mapping's size, rounded up to whole GiB as Karpenter does, or None if it has no valid one."""
    match = re.fullmatch(r"([1-9][0-9]*)(Gi|G|Ti|T)", (mapping.ebs and mapping.ebs.volume_size) or "")
    return math.ceil(int(match[1]) * _GIB_PER_UNIT[match[2]]) if match else None


def foreign_encryption(subject: CheckInput) -> Iterator[Finding]:
    """Warn of an encrypted image from another account, whose KMS key may not be usable."""
    for image in subject.images:
        if image.owner != subject.account and any(volume.encrypted for volume in image.volumes):
            yield Finding.warning(
                "",
                f"{image} is encrypted and belongs to account {image.owner}. Access to its KMS key was not checked; "
                "without it for the role that launches them, instances end at once.",
                code="foreign-encryption",
                facts={"imageId": image.id, "owner": image.owner},
            )
