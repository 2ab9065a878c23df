"""Implements `PackageSource`: from release notes for AWS's images, and from package lists for one's own."""

from __future__ import annotations

import asyncio
import os
from collections.abc import Sequence
from pathlib import Path

from nodeclass_provider.adapters.feeds.advisories import AdvisoryFeeds
from nodeclass_provider.adapters.feeds.release_notes import ReleaseNotes
from nodeclass_provider.adapters.files.text import is_present, read_text
from nodeclass_provider.findings import NodeClassError
from nodeclass_provider.packages.bottlerocket import variant_and_release
from nodeclass_provider.packages.difference import is_own_build
from nodeclass_provider.packages.lists import SUFFIX, read_package_list
from nodeclass_provider.packages.notes import release_in_notes
from nodeclass_provider.packages.source import Contents, Feed, Kits, Withdrawal
from nodeclass_provider.settings.image_names import read_name
from nodeclass_provider.stored.images import ImageRecord


class Packages:
    """Tells which packages an image has, and reads nothing until it is asked.

    No list is read from outside `within`, as a stranger's pull request may have named the folders.
    """

    def __init__(
        self, folders: Sequence[Path] = (), notes: ReleaseNotes | None = None, *, within: Path | None = None
    ) -> None:
        self._folders, self._notes, self._within = folders, notes or ReleaseNotes(), within
        self._feeds = AdvisoryFeeds(self._notes.environ, self._notes.get)
        self._known: dict[tuple[str, bool, bool], Contents] = {}

    async def contents(self, image: ImageRecord) -> Contents:
        return await asyncio.to_thread(self._once, image)

    async def withdrawal(self, release: str) -> Withdrawal:
        found = await asyncio.to_thread(self._notes.find, release)
        if found.entry and (found.entry.withdrawal.withdrawn or not found.unknown_because):
            return found.entry.withdrawal
        return Withdrawal(unknown_because=found.unknown_because, is_asked=not self._notes.is_off)

    async def advisories(self, family: str) -> Feed:
        return await asyncio.to_thread(self._feeds.feed, family)

    async def kits(self, image: ImageRecord) -> Kits:
        if is_own_build(image) or not (named := variant_and_release(image.name)):
            return Kits(unknown_because=f"{image.name} is not known to be one of AWS's Bottlerocket images")
        return await asyncio.to_thread(self._feeds.kits, *named)

    async def next_release(self, image: ImageRecord, *, earlier: bool = False) -> str | None:
        if is_own_build(image):
            return None
        if named := variant_and_release(image.name):
            return await asyncio.to_thread(self._feeds.next_bottlerocket_release, named[1], earlier=earlier)
        if not (release := release_in_notes(image.name)):
            return None
        releases = await asyncio.to_thread(self._notes.releases)
        if earlier:
            return max((each for each in releases if each < release), default=None)
        return min((each for each in releases if each > release), default=None)

    def _once(self, image: ImageRecord) -> Contents:
        if (key := (image.name, image.owner_alias == "amazon", is_own_build(image))) not in self._known:
            self._known[key] = self._contents(image)
        return self._known[key]

    def _contents(self, image: ImageRecord) -> Contents:
        name, facts = image.name, read_name(image.name)
        if name == image.id:
            return Contents.unknown(f"the name of {name} is not known")
        if image.owner_alias != "amazon" and (listed := self._listed(name)):
            return listed
        if (release := release_in_notes(name)) and not is_own_build(image):
            found = self._notes.find(release)
            return (
                found.entry.contents(name) if found.entry else Contents.unknown(found.unknown_because, release=release)
            )
        if facts.release and facts.family and facts.family not in ("AL2", "AL2023"):
            why = f"AWS publishes no list for {facts.family} that a program can rely on"
            return Contents.unknown(why, release=facts.release)
        if missing := [folder for folder in self._folders if not folder.is_dir()]:
            return Contents.unknown(f"{_shown(missing[0])}, in packageLists, is no folder", level="warning")
        if not self._folders:
            return Contents.unknown("for images that AWS's notes do not cover, set packageLists in nodeclass.yaml")
        return Contents.unknown(f"no folder in packageLists has {name}{SUFFIX}")

    def _listed(self, name: str) -> Contents | None:
        """Read an image's package list, or return None if no folder has one.

        Anybody can publish an image, and its name may hold `/` and `..`, so the path must stay in its folder.
        """
        for folder in self._folders:
            path = folder / f"{name}{SUFFIX}"
            if "\0" in name or not Path(os.path.abspath(path)).is_relative_to(os.path.abspath(folder)):  # noqa: PTH100
                return None
            if self._within and not Path(os.path.realpath(path)).is_relative_to(self._within):
                return Contents.unknown(f"{_shown(path)} leads out of the repository", level="warning")
            if is_present(path):
                try:
                    return read_package_list(read_text(path, field=""), source=_shown(path))
                except NodeClassError as error:
                    return Contents.unknown(error.problems[0].message, level="warning", cause=error.codes[0])
        return None


def _shown(path: Path) -> str:
    return str(path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path)
