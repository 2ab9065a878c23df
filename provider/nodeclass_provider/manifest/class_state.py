"""A class as one place holds it."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from typing import Any

from nodeclass_provider.findings import Finding
from nodeclass_provider.stored.class_record import ClassRecord, Delivery
from nodeclass_provider.stored.images import Deployment, ImageSet
from nodeclass_provider.stored.turns import latest_turns


@dataclass(frozen=True)
class SettingsChange:
    """An update that changed a class, but not its images."""

    fields: Sequence[str]
    at: datetime
    update: str


@dataclass(frozen=True)
class ClassState:
    """A class at one place: the next update, state, a pin, a file, a commit or a cluster. None is unknown."""

    images: ImageSet | None
    node_settings: Mapping[str, str] | None = None
    """A digest of each other field that can replace nodes."""
    object_name: str | None = None
    """The EC2NodeClass's name. A bare selection has none."""
    alias: bool = False
    """Whether Karpenter is given an alias, and so picks a variant for each instance type."""
    delivery: Delivery | None = None
    unknown: Sequence[str] = ()
    """The settings that have no value yet."""
    pinned: bool = False
    place: str | None = None
    """For people: a file's path, say. The next update needs none."""
    manifest: Mapping[str, Any] | None = field(default=None, compare=False, repr=False)
    old_digests: Mapping[str, str] | None = None
    """The coarser digests that are all there is in state which 0.1.0 wrote."""
    hash_version: str | None = None
    """For a live class, this tells by which release's rules Karpenter compares it with its nodes."""

    # A place that keeps a history, as state and a branch do, has these too.
    history: Sequence[Deployment] = ()
    """What was delivered, newest first. Images that came back are there once for each of their turns."""
    history_cut_at: datetime | None = None
    """Turns before this time may be missing from the history. It is None if none is."""
    history_gap: Finding | None = None
    """Why the history may lack its older part."""
    settings_change: SettingsChange | None = None
    """The latest one, if it came after the images."""
    record: ClassRecord | None = None
    is_merged: bool = False
    """Whether this is a branch. The working tree's file is then only a proposal."""
    file: ClassState | None = None
    """The manifest that was delivered, as the working tree holds it now."""

    def with_history(self, history: Sequence[Deployment]) -> ClassState:
        """Return this state with a history, whose newest entry gives its images."""
        return replace(self, images=history[0], history=history)

    @property
    def current(self) -> Deployment:
        return self.history[0]

    @property
    def latest_turns(self) -> list[Deployment]:
        """Each set of images once, at its latest turn. Promotions and rollbacks choose among these."""
        return latest_turns(self.history)

    @property
    def changed_at(self) -> datetime | None:
        """When its images or its node settings last changed, or None if this place keeps no history."""
        times = [entry.deployed_at for entry in self.history[:1]]
        return max([*times, self.settings_change.at] if self.settings_change else times, default=None)
