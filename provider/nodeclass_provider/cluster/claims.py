"""Which image each NodeClaim runs, and whether its class still chooses that image."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

from nodeclass_provider.cluster import class_images

State = Literal["outdated", "unknown", "current"]

# The zone may be a Local Zone (us-west-2-lax-1a) or a Wavelength Zone. Each starts with its region's name.
_PROVIDER_ID = re.compile(r"aws://[^/]*/((?P<region>[a-z]+(-[a-z]+)+-[0-9]+)?[^/]*/)?(?P<instance>i-[0-9a-f]+)")
_PARTITIONS = {
    "cn-": "aws-cn",
    "us-gov-": "aws-us-gov",
    "us-iso-": "aws-iso",
    "us-isob-": "aws-iso-b",
    "eu-isoe-": "aws-iso-e",
    "us-isof-": "aws-iso-f",
    "eusc-": "aws-eusc",
}


@dataclass(frozen=True)
class ClusterClass:
    """An EC2NodeClass as the cluster holds it."""

    name: str
    images: tuple[str, ...]
    """Empty until Karpenter has resolved its selectors."""
    unsettled: bool
    """Karpenter has yet to say which of them it launches, or whether it launches others."""
    resolved: Sequence[Mapping[str, Any]] = field(hash=False)
    annotations: Mapping[str, str] = field(hash=False)

    @classmethod
    def read(cls, resource: Mapping[str, Any]) -> ClusterClass:
        ids, behind = class_images.spec_ids(resource), class_images.status_is_behind(resource)
        resolved = class_images.resolved(resource)
        images = tuple(sorted({image["id"] for image in resolved}))
        # Ids in the spec hold from the moment they are applied. But of two for one architecture only one is launched,
        # and only the status tells which.
        unsettled = behind and (not ids or set(ids) > set(images))
        if ids and (behind or not images):
            images, resolved = ids, ()
        metadata = resource["metadata"]
        return cls(metadata["name"], images, unsettled, resolved, metadata.get("annotations", {}))


@dataclass(frozen=True)
class Claim:
    """A NodeClaim. What Karpenter has not filled in yet is None."""

    name: str
    class_name: str
    node_class: ClusterClass | None
    node: str | None
    instance_id: str | None
    region: str | None
    image_id: str | None
    passed_over: bool
    """Karpenter wants another image for this instance, though the class may list this one too."""

    @classmethod
    def read(cls, resource: Mapping[str, Any], classes: Mapping[str, ClusterClass]) -> Claim:
        status, reference = resource.get("status", {}), resource["spec"]["nodeClassRef"]
        class_name = class_images.class_named(reference) or f"{reference['kind']}/{reference['name']}"
        node_class, labels = classes.get(class_name), resource["metadata"].get("labels", {})
        drifted = class_images.conditions_of(resource).get("Drifted", {})
        outranked = node_class and class_images.is_outranked(status.get("imageID", ""), node_class.resolved, labels)
        provider = _PROVIDER_ID.fullmatch(status.get("providerID", ""))
        return cls(
            name=resource["metadata"]["name"],
            class_name=class_name,
            node_class=node_class,
            node=status.get("nodeName") or None,
            instance_id=provider["instance"] if provider else None,
            region=provider["region"] if provider else None,
            image_id=status.get("imageID") or None,
            passed_over=bool(outranked) or (drifted.get("status"), drifted.get("reason")) == ("True", "AMIDrift"),
        )

    @property
    def why_unknown(self) -> str | None:
        if self.image_id is None:
            return "no image is recorded yet"
        if self.node_class is None:
            return f"there is no EC2NodeClass {self.class_name!r}"
        if not self.node_class.images:
            return f"Karpenter has resolved no image for {self.class_name!r}"
        if self.node_class.unsettled and not self.passed_over:
            return f"Karpenter has not observed the latest change to {self.class_name!r}"
        return None

    @property
    def state(self) -> State:
        if self.node_class is None or self.why_unknown:
            return "unknown"
        return "current" if self.image_id in self.node_class.images and not self.passed_over else "outdated"

    @property
    def image_arn(self) -> str | None:
        if self.region is None or self.image_id is None:
            return None
        partition = next((name for prefix, name in _PARTITIONS.items() if self.region.startswith(prefix)), "aws")
        return f"arn:{partition}:ec2:{self.region}::image/{self.image_id}"


def read_claims(claims: Iterable[Mapping[str, Any]], classes: Iterable[Mapping[str, Any]]) -> list[Claim]:
    by_name = {each.name: each for each in map(ClusterClass.read, classes)}
    return sorted((Claim.read(claim, by_name) for claim in claims), key=lambda claim: claim.name)
