"""One small document over HTTP: bounded in time and size, and kept on disk to be revalidated."""

from __future__ import annotations

import hashlib
import json
import threading
import zlib
from collections.abc import Callable, Mapping
from concurrent.futures import Future
from contextlib import suppress
from dataclasses import dataclass
from http.client import HTTPException
from pathlib import Path
from typing import Generic, TypeVar
from urllib.error import HTTPError, URLError
from urllib.request import Request, build_opener

from nodeclass_provider.adapters.files.text import write_atomically
from nodeclass_provider.findings import NodeClassError

T = TypeVar("T")

MAX_BYTES = 16 * 2**20
_VALIDATORS = {"ETag": "If-None-Match", "Last-Modified": "If-Modified-Since"}


class Unavailable(Exception):
    """Says why, in words that follow the document's name."""

    def __init__(self, why: str, *, status: int | None = None, is_offline: bool = False) -> None:
        super().__init__(why)
        self.status, self.is_offline = status, is_offline


@dataclass(frozen=True)
class Reply:
    text: str | None
    """None where the copy that we hold is still right."""
    validators: Mapping[str, str]
    """The headers that ask whether it has changed since."""


Get = Callable[[str, Mapping[str, str], str | None], Reply]


def get(url: str, headers: Mapping[str, str], token: str | None, *, silence: float = 3, whole: float = 6) -> Reply:
    """In a thread that nothing waits for, as a socket's time-out bounds neither DNS nor a trickle."""
    outcome: Future[Reply] = Future()
    answered = threading.Event()

    def work() -> None:
        try:
            outcome.set_result(_get(url, headers, token, whole, answered))
        except Exception as error:
            outcome.set_exception(error)
        answered.set()

    threading.Thread(target=work, daemon=True).start()
    if not answered.wait(silence):
        raise Unavailable(f"did not answer in {silence:g} s", is_offline=True)
    try:
        return outcome.result(whole - silence)
    except TimeoutError:
        raise Unavailable("was too slow to arrive", is_offline=True) from None


def _get(url: str, headers: Mapping[str, str], token: str | None, timeout: float, answered: threading.Event) -> Reply:
    try:
        request = Request(url, headers={"User-Agent": "pulumi-nodeclass", "Accept-Encoding": "gzip", **headers})
        if token:
            request.add_unredirected_header("Authorization", f"Bearer {token}")
        with build_opener().open(request, timeout=timeout) as response:
            answered.set()
            data = within_limit(response.read(MAX_BYTES + 1))
            if getattr(response, "length", None):
                raise Unavailable("was cut short")
            if response.headers.get("Content-Encoding") == "gzip":
                data = _unpacked(data)
            validators = {ask: value for name, ask in _VALIDATORS.items() if (value := response.headers.get(name))}
            return Reply(as_text(data), validators)
    except HTTPError as error:
        error.close()
        if error.code == 304:
            return Reply(None, headers)
        raise Unavailable(f"answered with status {error.code}", status=error.code) from None
    except OSError as error:
        cause = error.reason if isinstance(error, URLError) else error
        why = cause if isinstance(cause, str) else getattr(cause, "strerror", None) or type(cause).__name__
        raise Unavailable(f"cannot be reached ({why})", is_offline=True) from None
    except (HTTPException, ValueError, zlib.error) as error:
        # Their own words may quote the URL, and so a signature in it.
        raise Unavailable(f"cannot be read ({type(error).__name__})") from None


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


@dataclass(frozen=True)
class Copy(Generic[T]):
    value: T | None
    failure: Unavailable | None = None
    """With a value, that is from an earlier run."""


def revalidated(url: str, cache: Path, ask: Callable[[Mapping[str, str]], Reply], read: Callable[[str], T]) -> Copy[T]:
    """`read` raises `Unavailable` for what is not the document, such as a login page, which is then not kept."""
    file = cache / f"{hashlib.sha256(url.encode()).hexdigest()[:32]}.json"
    held, validators = None, {}
    with suppress(OSError, ValueError, LookupError, TypeError, Unavailable):
        stored = json.loads(file.read_bytes())
        asks = {name: str(stored[name]) for name in _VALIDATORS.values() if name in stored}
        held, validators = read(stored["text"]), asks
    try:
        reply = ask(validators)
        if reply.text is None:
            return Copy(held, None if held else Unavailable("answered with status 304"))
        value = read(reply.text)
    except Unavailable as failure:
        return Copy(held, failure)
    with suppress(NodeClassError):  # A read-only home costs a download, and nothing else.
        write_atomically(file, json.dumps({**reply.validators, "text": reply.text}).encode())
    return Copy(value)
