"""Helps to edit a file that others edit too: it locks the file, and keeps the layout of JSON."""

from __future__ import annotations

import hashlib
import json
import os
import re
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from nodeclass_provider.adapters.files.text import refuse_conflict_markers
from nodeclass_provider.adapters.files.yaml_splice import line_end_of
from nodeclass_provider.findings import NodeClassError

LOCK_TIMEOUT_SECONDS = 30.0
_FIRST_INDENT = re.compile(r"[\r\n]([ \t]+)")


def load_json(text: str, source: str, *, code: str) -> object:
    """Parse JSON without duplicate keys, or return None for blank text. A syntax error gets the finding `code`."""

    def without_duplicates(pairs: list[tuple[str, object]]) -> dict[str, object]:
        found: dict[str, object] = {}
        for key, value in pairs:
            if key in found:
                message, hint = f"{source} has the key {key!r} twice", "Keep one of the two."
                raise NodeClassError.of("", message, hint, code="duplicate-key", facts={"path": source})
            found[key] = value
        return found

    refuse_conflict_markers(text, source=source, field="")
    try:
        return json.loads(text, object_pairs_hook=without_duplicates) if text.strip() else None
    except (ValueError, RecursionError) as error:
        message, hint = f"{source} is not valid JSON: {error}", "Check the quotes, commas and brackets there."
        raise NodeClassError.of("", message, hint, code=code, facts={"path": source}) from None


def as_json(text: str, content: Mapping[str, object]) -> str:
    """Return `content` as JSON, with the indentation and the line ends of `text`."""
    indent = found[1] if (found := _FIRST_INDENT.search(text)) else " " * 4
    body = json.dumps(content, indent=indent, ensure_ascii=text.isascii(), default=dict)
    return body.replace("\n", line_end_of(text)) + text[len(text.rstrip()) :]


@contextmanager
def locked(path: Path) -> Iterator[None]:
    """Hold the lock that keeps other nodeclass commands from editing this file."""
    from filelock import FileLock, Timeout

    # Outside the project, where git would see it. Named for the user too, who could not open another's lock file.
    user = os.getuid() if hasattr(os, "getuid") else ""
    digest = hashlib.sha256(os.fsencode(os.path.normcase(os.path.realpath(path)))).hexdigest()[:24]
    lock = FileLock(Path(tempfile.gettempdir(), f"nodeclass-{user}-{digest}.lock"))
    try:
        lock.acquire(timeout=LOCK_TIMEOUT_SECONDS)
    except Timeout:
        message = f"another nodeclass command has been editing {path} for over {LOCK_TIMEOUT_SECONDS:g} s"
        hint = "Let it finish, then run this one again."
        raise NodeClassError.of("", message, hint, code="stack-file-locked", facts={"path": str(path)}) from None
    except OSError as error:
        message = f"cannot create the lock file {lock.lock_file}: {error.strerror}"
        hint = "Set TMPDIR to a folder that you can write to."
        raise NodeClassError.of("", message, hint, code="file-unwritable", facts={"path": lock.lock_file}) from None
    try:
        yield
    finally:
        lock.release()
