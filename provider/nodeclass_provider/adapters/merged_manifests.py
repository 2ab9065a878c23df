"""Reads the classes on a deploy branch, each with the history of its manifest, wherever that file has been."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cache, lru_cache
from itertools import groupby
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from nodeclass_provider.adapters.files.manifests import parse_manifest
from nodeclass_provider.adapters.files.owner_files import owner_file, parse_body, parse_owner
from nodeclass_provider.adapters.files.text import MAX_FILE_BYTES, decode_text
from nodeclass_provider.adapters.git import Repository
from nodeclass_provider.adapters.git_branch import Branch, changes_in, commits_of, is_cut_off
from nodeclass_provider.findings import NodeClassError
from nodeclass_provider.lifecycle.history import changed_fields
from nodeclass_provider.lifecycle.merged import SHORT_COMMIT, FileVersion, with_merged_history
from nodeclass_provider.manifest.build import KIND
from nodeclass_provider.manifest.class_state import ClassState, SettingsChange
from nodeclass_provider.manifest.reading import state_of_manifest
from nodeclass_provider.settings.validation import validate
from nodeclass_provider.stored.images import ImageSet
from nodeclass_provider.stored.owner_facts import OwnerFacts

_IMAGE_ANNOTATION = re.compile(rb"/image-.*")
_NEXT_KEY_OF_SPEC = re.compile(rb"\n  [A-Za-z]")
# Parsing is what takes time, and a command that renders comes to each file several times.
_PARSED_FILES = 1024


class _Blobs(NamedTuple):
    """The blobs of a manifest and its owner file after one commit."""

    position: int
    manifest: str | None
    owner: str | None


class BranchLog:
    """The commits of a branch and their files, each read once. Paths start at the repository's root."""

    def __init__(self, repository: Repository, branch: Branch) -> None:
        self.repository, self.branch = repository, branch
        self.commits = commits_of(repository, branch)
        self.is_shallow = is_cut_off(repository, self.commits[0].id)
        self.changes_in = cache(lambda folder: changes_in(repository, self.commits, folder))
        self.files_at = cache(lambda commit: frozenset(repository.names_in(commit, recursive=True)))
        self.marked_at = cache(self._marked_at)
        self._paths_by_name = cache(self._group_by_name)

    @property
    def files(self) -> frozenset[str]:
        """The path of every file at the branch's tip."""
        return self.files_at(self.branch.commit)

    def _marked_at(self, commit: str, name: str) -> dict[str, str]:
        """Return the mark of each manifest with this file name, by path. One that cannot be read is left out."""
        marks = {}
        for path in self._paths_by_name(commit).get(name, ()):
            with suppress(NodeClassError):
                if mark := self.mark(commit, path):
                    marks[path] = mark
        return marks

    def _group_by_name(self, commit: str) -> dict[str, list[str]]:
        paths: dict[str, list[str]] = {}
        for path in sorted(each for each in self.files_at(commit) if each.endswith(".yaml")):
            paths.setdefault(path.rpartition("/")[2], []).append(path)
        return paths

    def mark(self, commit: str, manifest: str) -> str | None:
        return parse_owner(self.text(f"{commit}:{_owner_path(manifest)}"), source=manifest)

    def text(self, name: str) -> str:
        kind, _, content = self.repository.read(name)
        return decode_text(content[: MAX_FILE_BYTES + 1], source=name) if kind == "blob" else ""


class MergedManifests:
    """Reads one stack's manifests and their histories from a branch.

    `is_ours` tells whether a mark is the stack's. `region` is that of images whose owner file does not name one.
    """

    def __init__(self, log: BranchLog, is_ours: Callable[[str], bool], region: str | None) -> None:
        self._log, self._is_ours, self._region = log, is_ours, region
        self._repository, self._branch, self._commits = log.repository, log.branch, log.commits

    def classes_in(self, folders: Sequence[str]) -> Iterator[tuple[str, ClassState]]:
        """Yield the path and the class of each of the stack's manifests in these folders, in their order."""
        for folder in folders:
            for path in sorted(self._log.changes_in(folder)):
                if not (path.endswith(".yaml") and _folder_of(path) == folder and path in self._log.files):
                    continue
                mark = self._log.mark(self._branch.commit, path)
                if (not mark or self._is_ours(mark)) and (found := self._read(path, folders)):
                    yield path, found

    def _read(self, path: str, folders: Sequence[str]) -> ClassState | None:
        blobs = self._blobs(path, len(self._commits), folders)
        latest = self._state(blobs[-1].manifest)
        versions = self._without_idle_sides(self._versions(blobs))
        if not any(version.images for version in versions):
            return None
        if not latest.images:
            message = f"what is deployed is unknown, as {path} on {self._branch.label} does not name exact images"
            hint = "Run `nodeclass render` for this stack, and merge that."
            raise NodeClassError.of("", message, hint, code="history-unknown")
        facts = self._facts(blobs[-1].owner)
        merged = with_merged_history(
            replace(latest, record=facts.record if facts else None),
            versions,
            self._commits,
            known_until=self._branch.known_until,
            is_shallow=self._log.is_shallow,
        )
        return replace(merged, settings_change=self._settings_change(blobs, merged))

    def _blobs(self, path: str, end: int, folders: Sequence[str]) -> list[_Blobs]:
        """List a manifest's versions before the commit at `end`, oldest first, back through every move."""
        changes = self._log.changes_in(_folder_of(path))
        manifests, owners = changes.get(path, {}), changes.get(_owner_path(path), {})
        blobs: list[_Blobs] = []
        manifest, owner = None, None
        for position in sorted(each for each in manifests.keys() | owners.keys() if each < end):
            manifest, owner = manifests.get(position, manifest), owners.get(position, owner)
            blobs.append(_Blobs(position, manifest, owner))
        for index in reversed(range(len(blobs))):
            position = blobs[index].position
            is_added = blobs[index].manifest and not (index and blobs[index - 1].manifest)
            if is_added and position and (former := self._former_path(path, position, folders)):
                return [*self._blobs(former, position, folders), *blobs[index:]]
        return blobs

    def _former_path(self, path: str, position: int, folders: Sequence[str]) -> str | None:
        """Return where the stack had this manifest before the commit that added it here, or None if it is new."""
        before, after = self._commits[position - 1].id, self._commits[position].id
        name = PurePosixPath(path).name
        for other, old in self._log.marked_at(before, name).items():
            # Two projects may have one name, and a project may have been renamed as it moved.
            if self._is_ours(old) and (other not in self._log.files or _folder_of(other) in folders):
                return other
            if other not in self._log.files_at(after):
                mark = self._log.marked_at(after, name).get(path)
                if mark and old.split("/")[-2] == mark.split("/")[-2]:
                    return other
        return None

    def _versions(self, blobs: Sequence[_Blobs]) -> list[FileVersion]:
        """Return the versions in which the images or the owner file change.

        A manifest is parsed only if the text that names its images is new.
        """
        distinct = list(dict.fromkeys(each.manifest for each in blobs if each.manifest))
        parsed: dict[bytes, ImageSet] = {}
        images: dict[str | None, ImageSet | None] = {}
        for blob, content in self._repository.read_all(distinct):
            key = _text_about_images(content)
            if key not in parsed and KIND.encode() in content and (found := self._parse(content).images):
                parsed[key] = found
            images[blob] = parsed.get(key)
        versions: list[FileVersion] = []
        owners: list[str | None] = []
        for position, manifest, owner in blobs:
            held = images.get(manifest)
            if not versions or held is not versions[-1].images or owner != owners[-1]:
                versions.append(FileVersion(position, held, self._facts(owner), is_restored=owner in owners))
                owners.append(owner)
        return versions

    def _without_idle_sides(self, versions: Sequence[FileVersion]) -> list[FileVersion]:
        """Drop the versions from the other side of a merge, unless the merge took that side's images."""
        kept: list[FileVersion] = []
        for is_aside, group in groupby(versions, lambda version: self._commits[version.position].is_aside):
            run = list(group)
            if is_aside:
                merge = next(p for p in range(run[-1].position, len(self._commits)) if not self._commits[p].is_aside)
                merged = [version for version in versions if version.position <= merge][-1]
                if merged.images is not run[-1].images:
                    continue
            kept += run
        return kept

    def _settings_change(self, blobs: Sequence[_Blobs], merged: ClassState) -> SettingsChange | None:
        """Return the latest change of the class's other settings, if it came after its images."""
        ids = [self._commits[each.position].id[:SHORT_COMMIT] for each in blobs]
        changes = [
            each for each in blobs[ids.index(merged.current.deployed_in) :] if not self._commits[each.position].is_aside
        ]
        # Newest first and in growing steps, as the answer is mostly near.
        step = 2
        while len(changes) > 1:
            recent, changes = changes[-step:], changes[: max(len(changes) - step + 1, 0)]
            contents = dict(self._repository.read_all([each.manifest for each in recent if each.manifest]))
            for before, after in zip(recent[-2::-1], recent[:0:-1], strict=True):
                texts = [contents.get(each.manifest or "", b"") for each in (before, after)]
                if _text_of_spec(texts[0]) == _text_of_spec(texts[1]):
                    continue
                old, commit = self._parse(texts[0]), self._commits[after.position]
                if old.images and old.images.ids == merged.current.ids and (fields := changed_fields(old, merged)):
                    return SettingsChange(fields, commit.at, commit.id[:SHORT_COMMIT])
            step *= 8
        return None

    def _state(self, blob: str | None) -> ClassState:
        return self._parse(self._repository.read(blob)[2] if blob else b"")

    def _parse(self, content: bytes) -> ClassState:
        return _state_in(content, self._branch.label, self._region)

    def _facts(self, blob: str | None) -> OwnerFacts | None:
        with suppress(NodeClassError):
            return facts_in(self._log.text(blob)) if blob else None
        return None


@lru_cache(_PARSED_FILES)
def _state_in(manifest: bytes, label: str, region: str | None) -> ClassState:
    with suppress(NodeClassError):
        parsed = parse_manifest(decode_text(manifest[: MAX_FILE_BYTES + 1], source=label), source=label)
        return state_of_manifest(parsed, place=label, region=region)
    return ClassState(None, place=label)


@lru_cache(_PARSED_FILES)
def facts_in(owner_text: str) -> OwnerFacts | None:
    """Return what an owner file says of its class. One that is damaged says nothing, as the manifest still does."""
    with suppress(NodeClassError):
        if body := parse_body(owner_text, source=""):
            return validate(OwnerFacts, body)
    return None


def _text_about_images(manifest: bytes) -> bytes:
    """Return the lines that can name a manifest's images. In another layout than ours, that is more of its text."""
    start = max(manifest.find(b"\n  amiSelectorTerms:"), 0)
    end = _NEXT_KEY_OF_SPEC.search(manifest, start + 1) if start else None
    return b"\n".join([*_IMAGE_ANNOTATION.findall(manifest), manifest[start : end.start() if end else None]])


def _text_of_spec(manifest: bytes) -> bytes:
    return manifest[max(manifest.find(b"\nspec:"), 0) :]


def _folder_of(path: str) -> str:
    return str(PurePosixPath(path).parent)


def _owner_path(manifest: str) -> str:
    return owner_file(Path(manifest)).as_posix()
