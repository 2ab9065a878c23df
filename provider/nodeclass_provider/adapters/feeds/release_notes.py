"""Finds a release's notes: in the changelog, or on GitHub's API, as the changelog is late and has holes."""

from __future__ import annotations

import json
import os
import re
import threading
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path

from nodeclass_provider.adapters.feeds import download
from nodeclass_provider.adapters.feeds.download import Copy, Downloader, Get, Reply, Unavailable, revalidated
from nodeclass_provider.packages.notes import ReleaseEntry, read_changelog

VARIABLE = "NODECLASS_RELEASE_NOTES"
CHANGELOG_URL = "https://raw.githubusercontent.com/awslabs/amazon-eks-ami/main/CHANGELOG.md"
RELEASES_URL = "https://api.github.com/repos/awslabs/amazon-eks-ami/releases/tags/"


@dataclass(frozen=True)
class Found:
    entry: ReleaseEntry | None
    unknown_because: str = ""
    """Why there is no entry, or why it may lack a later mark of withdrawal."""


class ReleaseNotes:
    """Finds releases' notes, from any thread. It asks for each document once, and stops when the network fails."""

    def __init__(self, environ: Mapping[str, str] = os.environ, get: Get = download.get) -> None:
        self.environ, self.get = environ, get
        self._downloader = Downloader(environ, get)
        self._place = environ.get(VARIABLE, "").strip()
        self._lock = threading.Lock()
        self._locks: dict[str, threading.Lock] = {}
        self._found: dict[str, Found] = {}

    @property
    def is_off(self) -> bool:
        return self._place.lower() == "off"

    def find(self, release: str) -> Found:
        if self.is_off:
            return Found(None, f"{VARIABLE} is off")
        with self._lock:
            changelog, lock = self._changelog, self._locks.setdefault(release, threading.Lock())
        with lock:
            if release not in self._found:
                self._found[release] = self._find(release, changelog)
            return self._found[release]

    def _find(self, release: str, changelog: Copy[dict[str, ReleaseEntry]]) -> Found:
        entry = (changelog.value or {}).get(release)
        doubt = f"{self._name} {changelog.failure}" if changelog.failure else ""
        if self._place or (entry and not doubt):
            return Found(entry, doubt or ("" if entry else f"{self._name} has no entry for {release}"))
        url = RELEASES_URL + release
        own = revalidated(url, self._cache, partial(self._ask_github, url), partial(_read_release, release))
        if entry or not own.failure:
            # Marks are known to be put in the changelog, so one that could not be read leaves a doubt.
            return Found(entry or own.value, doubt)
        if own.failure.status == 404:
            return Found(None, f"GitHub has no notes for {release}")
        limited = (
            ", which may not happen with GH_TOKEN set" if own.failure.status in (403, 429) and not self._token else ""
        )
        return Found(own.value, doubt or f"the changelog lacks {release}, and api.github.com {own.failure}{limited}")

    def releases(self) -> list[str]:
        """Return the releases that the changelog has, oldest first."""
        with self._lock:
            return [] if self.is_off else sorted(self._changelog.value or ())

    @cached_property
    def _changelog(self) -> Copy[dict[str, ReleaseEntry]]:
        place = self._place or CHANGELOG_URL
        if download.is_url(place):
            return revalidated(place, self._cache, partial(self._downloader.ask, place), _read_changelog)
        try:
            return Copy(_read_changelog(download.read_local(download.local_path(place))))
        except Unavailable as failure:
            return Copy(None, failure)

    @property
    def _name(self) -> str:
        """The changelog's name in reports."""
        return f"{VARIABLE} ({download.shown_place(self._place)})" if self._place else "AWS's changelog on GitHub"

    @property
    def _cache(self) -> Path:
        return self._downloader.cache("release-notes-1")

    @property
    def _token(self) -> str | None:
        """The token for github.com, if any. On GitHub Enterprise the variables hold one that it must not see."""
        hosts = (self.environ.get(name, "") for name in ("GITHUB_SERVER_URL", "GH_HOST"))
        if any(host.removeprefix("https://").rstrip("/") not in ("", "github.com") for host in hosts):
            return None
        token = (self.environ.get("GH_TOKEN") or self.environ.get("GITHUB_TOKEN") or "").strip()
        return token if re.fullmatch(r"[!-~]+", token) else None

    def _ask_github(self, url: str, validators: Mapping[str, str]) -> Reply:
        headers = {"Accept": "application/vnd.github+json", **validators}
        try:
            return self._downloader.ask(url, headers, self._token)
        except Unavailable as failure:
            if not (self._token and failure.status == 401):
                raise
        return self._downloader.ask(url, headers)  # The notes are public, so an expired token need not hide them.


def _read_changelog(text: str) -> dict[str, ReleaseEntry]:
    if not (entries := read_changelog(text)):
        raise Unavailable("holds no heading like `# AMI Release v20261101`")
    return entries


def _read_release(release: str, text: str) -> ReleaseEntry:
    with suppress(ValueError, LookupError, TypeError, RecursionError):
        data = json.loads(text)
        if isinstance(title := data["name"], str) and isinstance(body := data["body"], str):
            return ReleaseEntry(release, [title], body)
    raise Unavailable("answered with something other than a release")
