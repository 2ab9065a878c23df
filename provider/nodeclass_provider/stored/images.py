"""An image as EC2 describes it, and as state keeps it: enough to describe one that AWS has since removed.

This is a stored format. Version 1 must stay readable in every later release.
"""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any, Self

from pydantic import ConfigDict, Field

from nodeclass_provider.settings.image_names import only, read_name
from nodeclass_provider.settings.validation import Record


@dataclass(frozen=True, slots=True)
class Volume:
    """One of an image's EBS snapshots."""

    device: str
    size_gib: int | None
    encrypted: bool = False


@dataclass(frozen=True, slots=True)
class Image:
    """An AMI as EC2 describes it."""

    id: str
    name: str
    architecture: str
    """`amd64`, `arm64`, or EC2's word for one that EKS does not run."""
    owner: str
    created: datetime
    state: str = "available"
    deprecates: datetime | None = None
    owner_alias: str | None = None
    windows: bool = False
    allowed: bool = True
    """False where the account's Allowed AMIs setting, in audit mode, would block the image."""
    volumes: tuple[Volume, ...] = ()
    source_id: str | None = None
    source_region: str | None = None
    copied: bool = False
    """It has a source, and was not made from an instance."""
    root_device: str | None = None

    def is_deprecated(self, now: datetime) -> bool:
        return self.deprecates is not None and self.deprecates <= now

    def __str__(self) -> str:
        return f"{self.id} ({self.name})"


class Stored(Record):
    """The base of models that are read from state. It ignores keys that it does not know."""

    # State holds these beside other properties, and a later release may add more.
    model_config = ConfigDict(extra="ignore")


class ImageRecord(Stored):
    """The part of an image's description that state keeps."""

    id: str
    name: str
    owner: str | None = None
    created: datetime | None = None
    deprecates: datetime | None = None
    owner_alias: str | None = None
    source_id: str | None = None
    source_region: str | None = None

    @classmethod
    def of(cls, image: Image) -> ImageRecord:
        return cls(**{name: getattr(image, name) for name in cls.model_fields})


class ImageSet(Stored):
    """The images of one class, with what they were chosen for."""

    images: dict[str, ImageRecord]
    """By slot."""
    release: str | None = None
    ami_family: str | None = None
    variant: str | None = None
    kubernetes_version: str | None = None
    region: str | None = None
    account: str | None = None

    @property
    def ids(self) -> dict[str, str]:
        return {slot: image.id for slot, image in sorted(self.images.items())}

    @property
    def named_family(self) -> str | None:
        """The family that the images' names give. `ami_family` is what Karpenter is told."""
        return only({read_name(image.name).family for image in self.images.values()})

    @property
    def kubelet_version(self) -> str | None:
        """The Kubernetes version that the images' names give. `kubernetes_version` is the cluster's."""
        return only({read_name(image.name).kubernetes for image in self.images.values()})

    @property
    def label(self) -> str:
        """The release, or for images without one their names."""
        return self.release or ", ".join(
            dict.fromkeys(image.name or image.id for _, image in sorted(self.images.items()))
        )

    def described_by(self, known: Mapping[str, ImageRecord]) -> Self:
        """Return a copy in which each image is replaced by its record in `known`, if that has its id."""
        images = {slot: known.get(image.id, image) for slot, image in self.images.items()}
        release = self.release or only({read_name(image.name).release for image in images.values()})
        return self.model_copy(update={"images": images, "release": release})

    def context(self) -> dict[str, Any]:
        """Return every field but the images and their release, which state keeps at the top for reviewers."""
        return self.model_dump(by_alias=True, exclude_none=True, exclude={"images", "release"})


class Deployment(ImageSet):
    """A set of images, with when it was deployed."""

    first_deployed_at: datetime
    deployed_at: datetime
    """When its latest turn began: later than the first time after a rollback."""
    deployed_in: str
    """Tells one update from another."""
    ended_at: datetime | None = None
    """When other images took its place. State from before this was kept does not say."""
    known_run: timedelta | None = Field(default=None, exclude=True)
    """How long git can show that it ran, where a deploy branch is the store. Its times may suggest more."""
    is_certain: bool = Field(default=True, exclude=True)
    """False for images in a deploy branch's log that may only have been tried on another branch."""
