"""Downloads a small document within limits of time and size, and keeps a copy on disk to revalidate."""

from __future__ import annotations

import hashlib
import json
import re
import threading
import zlib
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import Future
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Generic, TypeVar
from urllib.parse import unquote, urljoin, urlsplit
from urllib.request import getproxies, proxy_bypass

from nodeclass_provider.adapters.files.text import locate, write_atomically
from nodeclass_provider.findings import NodeClassError

if TYPE_CHECKING:
    from urllib3 import BaseHTTPResponse, PoolManager

T = TypeVar("T")

MAX_BYTES = 16 * 2**20
AS_IT_IS = {"Accept-Encoding": "identity"}
"""The header for a file that may be packed already, which its reader unpacks within a limit of its own."""
_MOST_REDIRECTS = 10
_URL = re.compile(r"(?i)(?P<scheme>https?://)(?P<login>[^/?#]*@)?(?P<rest>[^?#]*).*", re.DOTALL)
_VALIDATORS = {"ETag": "If-None-Match", "Last-Modified": "If-Modified-Since"}


class Unavailable(Exception):
    """Says why a document could not be had. The message is worded to follow the document's name."""

    def __init__(self, why: str, *, status: int | None = None, is_offline: bool = False) -> None:
        super().__init__(why)
        self.status, self.is_offline = status, is_offline


@dataclass(frozen=True)
class Reply:
    text: str | None
    """The document, or None if the cached copy is still current."""
    validators: Mapping[str, str]
    """The headers that ask whether it has changed since."""
    data: bytes = b""
    """The body as it came, in place of `text`, if the request had the `AS_IT_IS` header."""


Get = Callable[[str, Mapping[str, str], str | None], Reply]


def get(url: str, headers: Mapping[str, str], token: str | None, *, silence: float = 3, whole: float = 6) -> Reply:
    """Download a document, or raise `Unavailable`.

    The server has `silence` seconds to answer, and `whole` seconds in all. The request runs in a thread that can be
    abandoned, as a socket's time-out bounds neither DNS nor a reply that trickles in.
    """
    reply: Future[Reply] = Future()
    answered = threading.Event()

    def work() -> None:
        try:
            reply.set_result(_get(url, headers, token, whole, answered))
        except Exception as error:
            reply.set_exception(error)
        answered.set()

    threading.Thread(target=work, daemon=True).start()
    if not answered.wait(silence):
        raise Unavailable(f"did not answer in {silence:g} s", is_offline=True)
    try:
        return reply.result(whole - silence)
    except TimeoutError:
        raise Unavailable("was too slow to arrive", is_offline=True) from None


def _get(url: str, headers: Mapping[str, str], token: str | None, timeout: float, answered: threading.Event) -> Reply:
    from urllib3.exceptions import HTTPError  # Most commands download nothing, and need not wait for this import.

    try:
        with _open(url, headers, token, timeout) as response:
            answered.set()
            if response.status == 304:
                return Reply(None, headers)
            if not 200 <= response.status < 300:
                raise Unavailable(f"answered with status {response.status}", status=response.status)
            validators = {ask: value for name, ask in _VALIDATORS.items() if (value := response.headers.get(name))}
            data = _body(response)
            if AS_IT_IS.items() <= headers.items():
                return Reply("", validators, data)
            # urllib3's own decoding would accept gzip that is cut short.
            is_packed = response.headers.get("Content-Encoding") == "gzip"
            return Reply(as_text(_unpacked(data) if is_packed else data), validators)
    except (HTTPError, OSError, ValueError, zlib.error) as error:
        raise _unavailable(error) from None


@contextmanager
def _open(url: str, headers: Mapping[str, str], token: str | None, timeout: float) -> Iterator[BaseHTTPResponse]:
    """Send the request, and yield the response that ends its redirects.

    urllib3 could follow them, but it would keep the first URL's proxy for all, and the token for the same host.
    """
    public = {"User-Agent": "pulumi-nodeclass", "Accept-Encoding": "gzip", **headers}
    sent = {**public, "Authorization": f"Bearer {token}"} if token else public
    for _ in range(_MOST_REDIRECTS + 1):
        with (
            _pool_for(url) as pool,
            pool.request(
                "GET", url, headers=sent, timeout=timeout, retries=False, redirect=False, preload_content=False
            ) as response,
        ):
            if not (location := response.get_redirect_location()):
                yield response
                return
        url, sent = urljoin(url, location), public
    raise Unavailable(f"redirects more than {_MOST_REDIRECTS} times")


def _pool_for(url: str) -> PoolManager:
    """Return a connection pool that obeys the proxy variables, which urllib3 does not read by itself."""
    import urllib3

    target = urlsplit(url)
    proxy = getproxies().get(target.scheme)
    if not proxy or proxy_bypass(target.netloc):
        return urllib3.PoolManager()
    address = urllib3.util.parse_url(proxy if "://" in proxy else f"http://{proxy}")
    login = urllib3.make_headers(proxy_basic_auth=unquote(address.auth)) if address.auth else None
    return urllib3.ProxyManager(address.url, proxy_headers=login)


def _body(response: BaseHTTPResponse) -> bytes:
    """Read a response's body within the size limit."""
    data = within_limit(response.read(MAX_BYTES + 1, decode_content=False))
    if response.length_remaining:
        raise Unavailable("was cut short")
    return data


def _unavailable(error: Exception) -> Unavailable:
    """Describe a failure without its own message, which may quote a URL's signature or a proxy's password."""
    cause: BaseException | None = error
    while cause is not None:
        if isinstance(cause, OSError):
            return Unavailable(f"cannot be reached ({cause.strerror or type(cause).__name__})", is_offline=True)
        cause = cause.__cause__ or cause.__context__
    return Unavailable(f"cannot be read ({type(error).__name__})")


def within_limit(data: bytes) -> bytes:
    if len(data) > MAX_BYTES:
        raise Unavailable(f"is larger than {MAX_BYTES // 2**20} MiB")
    return data


def as_text(data: bytes) -> str:
    return data.decode("utf-8-sig", "replace")


def _unpacked(data: bytes) -> bytes:
    stream = zlib.decompressobj(wbits=zlib.MAX_WBITS | 16)
    unpacked = within_limit(stream.decompress(data, MAX_BYTES + 1))
    if not stream.eof:
        raise Unavailable("was cut short")
    return unpacked


class Downloader:
    """Downloads documents, from any thread, and asks nothing more once the network has failed."""

    def __init__(self, environ: Mapping[str, str], get: Get) -> None:
        self._environ, self._get = environ, get
        self._offline: Unavailable | None = None

    def ask(self, url: str, headers: Mapping[str, str], token: str | None = None) -> Reply:
        if (parts := _URL.fullmatch(url)) and parts["login"]:
            raise Unavailable("has a login in its URL, which is not supported")
        if self._offline:
            raise self._offline
        try:
            return self._get(url, headers, token)
        except Unavailable as failure:
            if failure.is_offline:
                self._offline = failure
            raise

    def cache(self, name: str) -> Path:
        """Return the cache's folder for one kind of document."""
        from platformdirs import user_cache_path

        folder = self._environ.get("NODECLASS_NOTES_CACHE") or user_cache_path("pulumi-nodeclass", appauthor=False)
        return Path(folder, name)


def is_url(place: str) -> bool:
    return bool(_URL.fullmatch(place))


def shown_place(place: str) -> str:
    """Return a URL or a path for reports. These are posted in pull requests, so it has no login or signature."""
    return url["scheme"] + url["rest"] if (url := _URL.fullmatch(place)) else place


def local_path(place: str) -> Path:
    return locate(unquote(place[7:]) if place.startswith("file://") else place)


def read_local(path: Path) -> str:
    """Return a file's text within the size limit, or raise `Unavailable`."""
    try:
        with path.open("rb") as file:
            return as_text(within_limit(file.read(MAX_BYTES + 1)))
    except OSError as error:
        status = 404 if isinstance(error, FileNotFoundError) else None
        raise Unavailable(f"cannot be read ({error.strerror})", status=status) from None


@dataclass(frozen=True)
class Copy(Generic[T]):
    """Holds a parsed document, the reason why it could not be downloaded, or both."""

    value: T | None
    failure: Unavailable | None = None
    """Why the download failed. If there is a value too, it comes from an earlier run's cache."""


def revalidated(
    url: str,
    cache: Path,
    ask: Callable[[Mapping[str, str]], Reply],
    read: Callable[[str], T],
    *,
    never_changes: bool = False,
) -> Copy[T]:
    """Return the current document, or the cached one with the reason why it could not be revalidated.

    `read` parses the text. It raises `Unavailable` for anything else, such as a login page, which is then not cached.
    """
    file = cache / f"{hashlib.sha256(url.encode()).hexdigest()[:32]}.json"
    held, validators = None, {}
    with suppress(OSError, ValueError, LookupError, TypeError, Unavailable):
        stored = json.loads(file.read_bytes())
        asks = {name: str(stored[name]) for name in _VALIDATORS.values() if name in stored}
        held, validators = read(stored["text"]), asks
    if held and never_changes:
        return Copy(held)
    try:
        reply = ask(validators)
        if reply.text is None:
            return Copy(held, Unavailable("answered with status 304") if held is None else None)
        value = read(reply.text)
    except Unavailable as failure:
        return Copy(held, failure)
    with suppress(NodeClassError):  # A read-only home costs a download, and nothing else.
        write_atomically(file, json.dumps({**reply.validators, "text": reply.text}).encode())
    return Copy(value)
