"""Checks of an image's snapshots."""

from __future__ import annotations

import math
import re
from collections.abc import Iterator

from nodeclass_provider.core.images.checks.subject import Finding, Subject, unchecked
from nodeclass_provider.model.findings import Notice, Problem
from nodeclass_provider.model.spec import BlockDeviceMapping, Spec

_FIELD = "spec.blockDeviceMappings"
_GIB_PER_UNIT = {"Gi": 1, "Ti": 1024, "G": 10**9 / 2**30, "T": 10**12 / 2**30}


def volume_size(subject: Subject) -> Iterator[Finding]:
    spec = subject.settings.spec
    if not isinstance(spec, Spec):
        yield unchecked("the volumes that these images will get are not known here")
        return
    sizes = _default_sizes(spec.family or "") if not spec.block_device_mappings else {}
    for index, mapping in enumerate(spec.block_device_mappings or ()):
        if size := _size_gib(mapping):
            sizes[mapping.device_name or ""] = size
        elif mapping.ebs and mapping.ebs.volume_size:
            message = f"{mapping.ebs.volume_size!r} is not a size"
            yield Problem(f"{_FIELD}[{index}].ebs.volumeSize", message, "Use a number and Gi, G, Ti or T.")
        if mapping.ebs and mapping.ebs.snapshot_id:
            sizes.pop(mapping.device_name or "", None)
            yield unchecked(f"{mapping.device_name} has a snapshot of its own, which is not looked up")

    origin = "" if spec.block_device_mappings else " by Karpenter's default"
    for image in subject.images:
        if sizes and not any(volume.size_gib for volume in image.volumes):
            yield unchecked(f"EC2 gives no snapshot size for {image}")
        for volume in image.volumes:
            if volume.size_gib and sizes.get(volume.device, math.inf) < volume.size_gib:
                yield Problem(
                    _FIELD,
                    f"{volume.device} gets {sizes[volume.device]}Gi{origin}, but its snapshot in {image} "
                    f"has {volume.size_gib}Gi, so no instance would launch",
                    f"Give {volume.device} a volumeSize of {volume.size_gib}Gi or more.",
                )


def _default_sizes(family: str) -> dict[str, int]:
    if family.startswith("Windows"):
        return {"/dev/sda1": 50}
    if family == "Bottlerocket":
        return {"/dev/xvda": 4, "/dev/xvdb": 20}
    return {} if family == "Custom" else {"/dev/xvda": 20}


def _size_gib(mapping: BlockDeviceMapping) -> int | None:
    """Karpenter rounds up to whole GiB."""
    match = re.fullmatch(r"([1-9][0-9]*)(Gi|G|Ti|T)", (mapping.ebs and mapping.ebs.volume_size) or "")
    return math.ceil(int(match[1]) * _GIB_PER_UNIT[match[2]]) if match else None


def foreign_encryption(subject: Subject) -> Iterator[Finding]:
    for image in subject.images:
        if image.owner != subject.account and any(volume.encrypted for volume in image.volumes):
            yield Notice(
                "",
                f"{image} is encrypted and belongs to account {image.owner}. Access to its KMS key was not checked; "
                "without it for Karpenter's role, instances end at launch.",
            )
