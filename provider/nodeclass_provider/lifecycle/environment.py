"""One set of classes that is deployed together, such as a Pulumi stack: all that a command may ask of it."""

from __future__ import annotations

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path
from typing import Any, Protocol

from nodeclass_provider.cluster.link import ClusterLink
from nodeclass_provider.findings import Finding
from nodeclass_provider.images.catalogue import Catalogue
from nodeclass_provider.secrets import Secrets
from nodeclass_provider.settings.blocks import Block
from nodeclass_provider.settings.classes import SelectionSettings
from nodeclass_provider.stored.class_record import ClassRecord, Delivery
from nodeclass_provider.stored.images import Deployment, ImageSet
from nodeclass_provider.stored.pins import Pin


@dataclass(frozen=True)
class Side:
    """A class as one place holds it: state, a file, a commit, the cluster, or the next update."""

    images: ImageSet | None
    """None where they are not known."""
    node_settings: Mapping[str, str] | None = None
    """Digests of what else replaces nodes. None where that is not known."""
    object_name: str | None = None
    """None for a selection."""
    alias: bool = False
    """Whether Karpenter is given an alias, and so picks a variant for each instance type."""
    delivery: Delivery | None = None
    unknown: Sequence[str] = ()
    """Settings that have no value yet."""
    pinned: bool = False
    first_digests: Mapping[str, str] | None = None
    """The coarser digests of state's first format, which may be all that the other side has."""
    hash_version: str | None = None
    """Of a live class: tells by which release's rules Karpenter compares."""
    place: str = ""
    """For people: "its file", say."""


@dataclass(frozen=True)
class SettingsChange:
    """An update that changed a class, but not its images."""

    fields: Sequence[str]
    at: datetime
    update: str


@dataclass(frozen=True)
class Deployed:
    history: Sequence[Deployment]
    """What was delivered, newest first. Each set of images is there once, at its latest turn."""
    side: Side
    """The last delivery."""
    record: ClassRecord | None = None
    settings_change: SettingsChange | None = None
    """The latest, if it came after the images."""
    file: Side | None = None
    """Its manifest as the working tree holds it."""
    gap: str = ""
    """Why the history may lack its older part."""
    is_merged: bool = False
    """Whether a branch tells what is deployed. The working tree's file is then only a proposal."""

    @property
    def current(self) -> Deployment:
        return self.history[0]


@dataclass(frozen=True)
class Planned:
    """What the next update delivers."""

    side: Side
    manifest: Mapping[str, Any] | None = None


@dataclass(frozen=True)
class DeclaredClass:
    record: ClassRecord
    settings: SelectionSettings | None = None
    """None while they are unknown or wrong."""
    is_whole: bool = False
    """Whether they are all of a class's settings, and not only the recorded part."""
    unknown: Sequence[str] = ()
    kubernetes_version: str | None = None
    cluster_name: str | None = None
    planned: Planned | None = None
    """Only a program that was asked tells this, the problems that planning met, and its notices."""
    problems: Sequence[Finding] = ()
    notices: Sequence[Finding] = ()
    source: Mapping[str, Any] | None = None
    """The object that `fromFile` gave."""
    file: Side | None = None
    """The manifest that lies where its own would be written."""
    secrets: Secrets = field(default_factory=Secrets)
    unchecked: str = ""
    """What the next update reads of this class, and we could not."""


@dataclass(frozen=True)
class DeclaredFile:
    owner: str
    text: str | None
    """None while it is unknown."""
    private: bool = False
    retain: bool = False


@dataclass(frozen=True)
class Declared:
    classes: Mapping[str, DeclaredClass]
    require_pins: bool = False
    problems: Sequence[Finding] = ()
    """What stops the next update as a whole. Classes may then be missing."""
    is_complete: bool = True
    """False where there may be classes that we did not see."""
    files: Mapping[str, DeclaredFile] = field(default_factory=dict)
    """From a program that was asked: each manifest that it writes, by path."""
    skipped_callbacks: int | None = None
    """How many `apply` callbacks the preview did not run, each of which may declare a class. None is unknown."""
    other_files: Sequence[Side] = ()
    """The manifests in the working tree that are marked as this environment's, and belong to none of `classes`."""


class Environment(Protocol):
    @property
    def name(self) -> str:
        """As its user would type it."""
        ...

    @property
    def identity(self) -> Hashable:
        """The same by whichever name it was opened."""
        ...

    @property
    def deploy_command(self) -> str:
        """For the folder that the user is in."""
        ...

    @property
    def pins_file(self) -> str:
        """For people."""
        ...

    @property
    def blocks(self) -> Sequence[Block]: ...

    async def link(self) -> ClusterLink:
        """To its cluster. False where it has none."""
        ...

    async def deploy_branch(self) -> str | None:
        """The branch whose manifests count as deployed."""
        ...

    async def requires_pins(self) -> bool:
        """For `unpin`, which needs no tool and no state. Raises where the environment plainly does not exist."""
        ...

    async def deployed(self, *, with_settings: bool = False) -> Mapping[str, Deployed]:
        """By class. Only `with_settings` may need the key to secrets."""
        ...

    async def declared(self) -> Declared:
        """As the working tree has them. This asks the program, once."""
        ...

    async def recorded(self, *, with_settings: bool = False) -> Declared:
        """As far as config and state tell, so that it works while the program does not."""
        ...

    async def exclusions(self) -> Mapping[str, Sequence[str]]:
        """By class, needing neither the program nor a key."""
        ...

    async def pins(self) -> Mapping[str, object]:
        """By class and as stored: all that the next update would read."""
        ...

    async def catalogue(self, record: ClassRecord) -> Catalogue:
        """The account and region in which that class looks."""
        ...

    @property
    def inputs(self) -> Sequence[Path]:
        """The files that hold its settings and pins, whether or not they exist."""
        ...

    async def with_pins(self, pins: Mapping[str, Pin | None]) -> tuple[Path, bytes]:
        """Return the file that holds the pins, and its content with these changes. None removes a pin."""
        ...

    async def check_pins(self, pins: Mapping[str, Pin | None]) -> None:
        """Raise unless the next update would read the pins that have just been written."""
        ...

    def pin_command(self, name: str) -> str:
        """How its user pins that class."""
        ...


@dataclass(frozen=True)
class Membership:
    """What the fleet file adds to an environment."""

    name: str | None = None
    """Set where the user chose it by its name in the file."""
    link: ClusterLink = field(default_factory=ClusterLink)
    blocks: Sequence[Block] = ()
