"""Finds the advisories of a family, and the kits of a Bottlerocket release: at AWS, or where the user keeps a copy."""

from __future__ import annotations

import gzip
import io
import json
import os
import re
import threading
import zlib
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from datetime import date
from functools import partial
from pathlib import Path
from typing import Any, TypeVar
from urllib.parse import urljoin, urlsplit

from nodeclass_provider.adapters.feeds import download, release_notes
from nodeclass_provider.adapters.feeds.download import Copy, Downloader, Get, Reply, Unavailable, revalidated
from nodeclass_provider.packages.bottlerocket import read_included_packages, read_kit_versions
from nodeclass_provider.packages.source import Advisory, Feed, Kits
from nodeclass_provider.packages.updateinfo import InvalidFeed, read_updateinfo
from nodeclass_provider.settings.families import release_order

T = TypeVar("T")

VARIABLE = "NODECLASS_ADVISORIES"
MAX_UNPACKED_BYTES = 128 * 2**20
_AMAZON = "https://cdn.amazonlinux.com/{}/x86_64/mirror.list"  # The x86_64 feeds cover aarch64 too.
FEEDS = {
    "AL2023": [_AMAZON.format(f"al2023/{name}/mirrors/latest") for name in ("core", "nvidia")],
    # AL2's runc, containerd and kernels are not in its core repository.
    "AL2": [
        _AMAZON.format(f"2/{name}/latest")
        for name in ("core", "extras/docker", "extras/kernel-5.10", "extras/kernel-5.4")
    ],
    "Bottlerocket": ["https://advisories.bottlerocket.aws/updateinfo.xml.gz"],
}
BOTTLEROCKET_SOURCE = "https://raw.githubusercontent.com/bottlerocket-os/bottlerocket/"

_FEED_NAME = re.compile(r"[A-Za-z0-9][\w.+-]{0,99}\.xml(?:\.gz)?")
_MOST_FEEDS = 32
_MOST_PATCH_RELEASES = 20
_CHUNK_BYTES = 2**16


class AdvisoryFeeds:
    """Reads each feed once, from any thread, and nothing until it is asked."""

    def __init__(self, environ: Mapping[str, str], get: Get) -> None:
        self._downloader = Downloader(environ, get)
        self._place = environ.get(VARIABLE, "").strip()
        self._off_because = _off_because(self._place, environ.get(release_notes.VARIABLE, "").strip())
        self._lock = threading.Lock()
        self._locks: dict[str, threading.Lock] = {}
        self._known: dict[str, Any] = {}

    def feed(self, family: str) -> Feed:
        if self._off_because:
            return Feed(unknown_because=self._off_because, is_asked=False)
        return self._once(family, partial(self._feed, family))

    def kits(self, variant: str, release: str) -> Kits:
        """Return what a Bottlerocket variant was built from in one release."""
        versions = self._kit_versions(release)
        if not versions.value:
            return Kits(unknown_because=f"Twoliter.toml of Bottlerocket {release} {versions.failure}")
        included = self._at_tag(release, f"variants/{variant}/Cargo.toml", read_included_packages)
        if not included.value:
            return Kits(versions.value, unknown_because=f"Cargo.toml of {variant} {release} {included.failure}")
        return Kits(versions.value, included.value)

    def next_bottlerocket_release(self, release: str, *, earlier: bool) -> str | None:
        """Return the release after this one, or before it. Nothing lists them, so the tags that could be are tried."""
        major, minor, patch = release_order(release)

        def exists(minor: int, patch: int) -> bool:
            return minor >= 0 and bool(self._kit_versions(f"v{major}.{minor}.{patch}").value)

        step = -1 if earlier else 1
        if 0 <= patch + step <= _MOST_PATCH_RELEASES and exists(minor, patch + step):
            return f"v{major}.{minor}.{patch + step}"
        # A number is sometimes skipped.
        for other in (minor + step, minor + 2 * step):
            if exists(other, 0):
                last = 0
                while earlier and last < _MOST_PATCH_RELEASES and exists(other, last + 1):
                    last += 1
                return f"v{major}.{other}.{last}"
        return None

    def _once(self, key: str, read: Callable[[], T]) -> T:
        with self._lock:
            lock = self._locks.setdefault(key, threading.Lock())
        with lock:
            if key not in self._known:
                self._known[key] = read()
            found: T = self._known[key]
            return found

    def _feed(self, family: str) -> Feed:
        copies = self._once("own feeds", self._own_feeds) if self._place else self._read_all(FEEDS[family])
        advisories = [each for copy in copies.values() for each in copy.value or () if each.family == family]
        failures = [f"{download.shown_place(place)} {copy.failure}" for place, copy in copies.items() if copy.failure]
        if not (advisories or failures):
            where = f"{VARIABLE} ({download.shown_place(self._place)})" if self._place else "AWS's feed"
            failures = [f"{where} has no advisory for {family}"]
        return Feed(advisories, failures[0] if failures else "")

    def _own_feeds(self) -> dict[str, Copy[list[Advisory]]]:
        """Read the feed that the variable names, or each in its folder."""
        if not self._is_folder:
            return self._read_all([self._place])
        if download.is_url(folder := self._folder):
            index = revalidated(folder, self._cache, partial(self._downloader.ask, folder), _names_in_index)
            found = self._read_all([folder + name for name in index.value or ()])
            return {folder: Copy(None, index.failure), **found}
        try:
            names = sorted(path.name for path in download.local_path(folder).iterdir())
        except OSError as error:
            return {folder: Copy(None, Unavailable(f"cannot be read ({error.strerror})"))}
        return self._read_all([folder + name for name in names if _is_feed_name(name)])

    @property
    def _is_folder(self) -> bool:
        if download.is_url(self._place):
            return "." not in urlsplit(self._place).path.rpartition("/")[2]
        return os.path.isdir(download.local_path(self._place))  # noqa: PTH112 - `Path.is_dir` raises where access is denied

    @property
    def _folder(self) -> str:
        """The folder that the variable names, or that holds the feed which it names, with a final slash."""
        if self._is_folder:
            return self._place.rstrip("/") + "/"
        return (
            urljoin(self._place, ".") if download.is_url(self._place) else f"{download.local_path(self._place).parent}/"
        )

    @property
    def _cache(self) -> Path:
        return self._downloader.cache("advisories-1")

    def _read_all(self, places: Sequence[str]) -> dict[str, Copy[list[Advisory]]]:
        with ThreadPoolExecutor(4) as pool:
            return dict(zip(places, pool.map(self._read, places), strict=True))

    def _read(self, place: str) -> Copy[list[Advisory]]:
        if download.is_url(place):
            return revalidated(place, self._cache, partial(self._download_feed, place), _from_cached_form)
        try:
            with download.local_path(place).open("rb") as file:
                return Copy(_parse(file))
        except OSError as error:
            return Copy(None, Unavailable(f"cannot be read ({error.strerror})"))
        except Unavailable as failure:
            return Copy(None, failure)

    def _download_feed(self, url: str, validators: Mapping[str, str]) -> Reply:
        """Download a feed, and return it in the cache's form, which takes a tenth of the time to read."""
        if urlsplit(url).path.endswith("/mirror.list"):
            url = self._feed_of_repository(url)
        reply = self._downloader.ask(url, {**validators, **download.AS_IT_IS})
        if reply.text is None:
            return reply
        return replace(reply, text=_cached_form(_parse(io.BytesIO(reply.data))), data=b"")

    def _feed_of_repository(self, mirror_list: str) -> str:
        """Return the URL of an RPM repository's feed, which moves with each of its releases."""
        mirrors = (self._downloader.ask(mirror_list, {}).text or "").split()
        if not (mirrors and download.is_url(mirrors[0])):
            raise Unavailable("names no repository")
        base = mirrors[0].rstrip("/") + "/"
        index = self._downloader.ask(base + "repodata/repomd.xml", {}).text or ""
        _, _, rest = index.partition('type="updateinfo"')
        if not (location := re.search(r'href="([\w./+-]+)"', rest.partition("</data>")[0])):
            raise Unavailable("leads to a repository without advisories")
        return base + location[1]

    def _kit_versions(self, release: str) -> Copy[dict[str, str]]:
        return self._at_tag(release, "Twoliter.toml", read_kit_versions)

    def _at_tag(self, release: str, path: str, parse: Callable[[str], T]) -> Copy[T]:
        """Read a file of Bottlerocket's source as it was in a release."""
        if self._off_because:
            return Copy(None, Unavailable(f"was not read, as {self._off_because}"))
        place = f"{self._folder + 'bottlerocket/' if self._place else BOTTLEROCKET_SOURCE}{release}/{path}"

        def read(text: str) -> T:
            if not (value := parse(text)):
                raise Unavailable("does not say what the release was built from")
            return value

        def fetch() -> Copy[T]:
            if download.is_url(place):
                return revalidated(place, self._cache, partial(self._downloader.ask, place), read, never_changes=True)
            try:
                return Copy(read(download.read_local(download.local_path(place))))
            except Unavailable as failure:
                return Copy(None, failure)

        return self._once(place, fetch)


def _off_because(place: str, notes: str) -> str:
    for variable, value in ((VARIABLE, place), (release_notes.VARIABLE, notes)):
        if value.lower() == "off":
            return f"{variable} is off"
    # Whoever keeps a copy of the notes does not expect a request to the internet.
    return f"{release_notes.VARIABLE} is set, and {VARIABLE} is not" if notes and not place else ""


def _is_feed_name(name: str) -> bool:
    return name.endswith((".xml", ".xml.gz")) and not name.endswith("repomd.xml")


def _names_in_index(text: str) -> list[str]:
    """Return the feeds that a folder's index names, whether that is a web server's page or a plain list."""
    words = dict.fromkeys(re.split(r"""[\s<>"'/=]+""", text))
    names = [word for word in words if _FEED_NAME.fullmatch(word) and _is_feed_name(word)]
    if not 0 < len(names) <= _MOST_FEEDS:
        raise Unavailable(f"does not list 1 to {_MOST_FEEDS} files named *.xml or *.xml.gz")
    return names


def _parse(file: io.BufferedIOBase) -> list[Advisory]:
    try:
        return read_updateinfo(_unpacked_chunks(file))
    except InvalidFeed as error:
        raise Unavailable(str(error)) from None
    except (gzip.BadGzipFile, EOFError, zlib.error):
        raise Unavailable("is damaged or cut short") from None


def _unpacked_chunks(file: io.BufferedIOBase) -> Iterator[bytes]:
    is_packed = file.read(2) == b"\x1f\x8b"
    file.seek(0)
    stream = gzip.GzipFile(fileobj=file) if is_packed else file
    size = 0
    while chunk := stream.read(_CHUNK_BYTES):
        size += len(chunk)
        if size > MAX_UNPACKED_BYTES:
            raise Unavailable(f"unpacks to more than {MAX_UNPACKED_BYTES // 2**20} MiB")
        yield chunk


def _cached_form(advisories: Sequence[Advisory]) -> str:
    return json.dumps([vars(advisory) for advisory in advisories], default=date.isoformat, separators=(",", ":"))


def _from_cached_form(text: str) -> list[Advisory]:
    return [
        Advisory(
            **{
                **entry,
                "cves": tuple(entry["cves"]),
                "issued": entry["issued"] and date.fromisoformat(entry["issued"]),
                "kit": entry["kit"] and tuple(entry["kit"]),
            }
        )
        for entry in json.loads(text)
    ]
