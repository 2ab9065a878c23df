"""What the sandbox's AWS holds.

Records are never changed in place, only replaced. A copy of the tables is therefore a full snapshot, which is what
makes a reset cheap.
"""

import hashlib
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime, timedelta

from nodeclass_sandbox.accounts import partition

AWS = ""
"""The account of public parameters, as their ARNs spell it."""

Key = tuple[str, str, str]
"""Account, region and name."""


def in_days(days: float) -> datetime:
    return (datetime.now(UTC) + timedelta(days=days)).replace(microsecond=0)


def digest(*parts: str, length: int = 16) -> str:
    return hashlib.sha256("\0".join(parts).encode()).hexdigest()[:length]


def image_id_for(region: str, owner: str, name: str) -> str:
    return f"ami-0{digest(region, owner, name)}"


def parameter_arn(account: str, region: str, name: str) -> str:
    return f"arn:{partition(region)}:ssm:{region}:{account}:parameter/{name.removeprefix('/')}"


@dataclass(frozen=True, slots=True)
class Image:
    id: str
    name: str
    owner: str
    region: str
    created: datetime
    architecture: str = "x86_64"
    state: str = "available"
    deprecated: datetime | None = None
    public: bool = False
    shared_with: tuple[str, ...] = ()
    tags: Mapping[str, Mapping[str, str]] = field(default_factory=dict)
    """By the account that set them."""
    volumes: tuple[tuple[str, int], ...] = (("/dev/xvda", 20),)
    """Device and GiB, the root first."""
    encrypted: bool = False
    platform: str | None = None
    copied_from: tuple[str, str] | None = None
    owner_alias: str | None = None

    def visible_to(self, account: str) -> bool:
        if account == self.owner:
            return True
        # Disabling an image revokes its sharing.
        return self.state != "disabled" and (self.public or account in self.shared_with)

    def tags_for(self, account: str) -> dict[str, str]:
        owners = self.tags.get(self.owner, {})
        shared = {key: value for key, value in owners.items() if key.startswith("ec2:SharedTag/")}
        return {**shared, **self.tags.get(account, {})}


@dataclass(frozen=True, slots=True)
class Version:
    number: int
    value: str
    modified: datetime
    labels: tuple[str, ...] = ()
    description: str | None = None


@dataclass(frozen=True, slots=True)
class Parameter:
    account: str
    region: str
    name: str
    versions: tuple[Version, ...] = ()
    type: str = "String"
    data_type: str = "text"
    tier: str = "Standard"
    tags: Mapping[str, str] = field(default_factory=dict)
    shared_with: tuple[str, ...] = ()

    @property
    def key(self) -> Key:
        return self.account, self.region, self.name

    @property
    def arn(self) -> str:
        return parameter_arn(*self.key)

    @property
    def next_number(self) -> int:
        return self.versions[-1].number + 1 if self.versions else 1

    def with_value(self, value: str, description: str | None = None) -> "Parameter":
        if description is None and self.versions:
            description = self.versions[-1].description
        version = Version(self.next_number, value, datetime.now(UTC), description=description)
        return replace(self, versions=(*self.versions[-99:], version))

    def with_labels(self, number: int, labels: tuple[str, ...]) -> "Parameter":
        """A label names one version, so attaching it takes it off any other."""

        def relabel(version: Version) -> Version:
            kept = tuple(label for label in version.labels if label not in labels)
            return replace(version, labels=kept + labels if version.number == number else kept)

        return replace(self, versions=tuple(map(relabel, self.versions)))


@dataclass(frozen=True, slots=True)
class PendingWrite:
    """An ``aws:ec2:image`` value that Parameter Store has accepted and not yet validated."""

    due: float
    parameter: Parameter
    value: str
    description: str | None


@dataclass(frozen=True, slots=True)
class Cluster:
    version: str
    created: datetime
    ip_family: str = "ipv4"


@dataclass(frozen=True, slots=True)
class Build:
    """One image of a public release."""

    release: str
    kubernetes: str
    architecture: str
    variant: str


@dataclass
class State:
    images: dict[str, dict[str, Image]] = field(default_factory=dict)
    """By region, then id."""
    parameters: dict[Key, Parameter] = field(default_factory=dict)
    pending: list[PendingWrite] = field(default_factory=list)
    public_keys: dict[Key, str] = field(default_factory=dict)
    clusters: dict[Key, Cluster] = field(default_factory=dict)
    releases: dict[tuple[str, str, str], tuple[datetime, tuple[Build, ...]]] = field(default_factory=dict)
    """Creation time and contents, by family, region and release."""
    known_ids: set[str] = field(default_factory=set)
    """Every image id there has been, so that a short one such as ``ami-123`` counts as well formed."""
    validation_delay: float = 0.2

    def copy(self) -> "State":
        return State(
            {region: dict(images) for region, images in self.images.items()},
            dict(self.parameters),
            list(self.pending),
            dict(self.public_keys),
            dict(self.clusters),
            dict(self.releases),
            set(self.known_ids),
            self.validation_delay,
        )

    def put_image(self, image: Image) -> str:
        self.images.setdefault(image.region, {})[image.id] = image
        self.known_ids.add(image.id)
        return image.id

    def unused_image_id(self, region: str, owner: str, name: str) -> str:
        while (image_id := image_id_for(region, owner, name)) in self.known_ids:
            name += "+"
        return image_id

    def image(self, account: str, region: str, image_id: str) -> Image | None:
        image = self.images.get(region, {}).get(image_id)
        return image if image and image.visible_to(account) else None

    def put_value(self, key: Key, value: str) -> Parameter:
        parameter = (self.parameters.get(key) or Parameter(*key)).with_value(value)
        self.parameters[key] = parameter
        return parameter
