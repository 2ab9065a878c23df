"""Reads text files within limits, and writes them so that a crash cannot leave one half done."""

from __future__ import annotations

import os
import re
import secrets
import stat
import time
from contextlib import suppress
from pathlib import Path

from nodeclass_provider.findings import NodeClassError

MAX_FILE_BYTES = 4 * 1024 * 1024
BOM = "\ufeff"

_NOT_TEXT = re.compile("[\0\udc80-\udcff]")
_CONFLICT_MARKER = re.compile(r"^(<{7,}|>{7,}|\|{7}|={7})( .*|\r?)$", re.MULTILINE)

# Hidden and without a manifest's suffix, so that a GitOps tool that watches the folder never applies one.
_TEMPORARY_NAME = re.compile(r"\.nodeclass-(?P<pid>[0-9]{1,9})-[0-9a-f]{12}\.tmp")
_ABANDONED_AFTER_SECONDS = 3600


def locate(path: str, folder: Path = Path()) -> Path:
    """Return where a path from the settings or from state is on this disk. `~` is the home folder."""
    return folder / os.path.expanduser(path)  # noqa: PTH111 (never raises)


def is_present(path: Path) -> bool:
    """Return whether a file exists. If that cannot be told, return True, so that reading it reports the cause."""
    try:
        path.stat()
    except (OSError, ValueError) as error:
        return not isinstance(error, FileNotFoundError | NotADirectoryError)
    return True


def read_text(path: Path, *, field: str) -> str:
    """Read the file that the setting `field` names, with LF line ends and no byte order mark."""
    return decode_text(_read_bytes(path, field), source=str(path), field=field)


def read_as_saved(path: Path, *, field: str) -> str:
    """Read a file with its own line ends and byte order mark, so that it can be written back."""
    return _decode(_read_bytes(path, field), str(path), field)


def decode_text(data: bytes, *, source: str, field: str = "") -> str:
    """Decode bytes as `read_text` does, for a file that is not on disk."""
    return _decode(data, source, field).removeprefix(BOM).replace("\r\n", "\n")


def refuse_conflict_markers(text: str, *, source: str, field: str) -> None:
    """Raise if the text has a merge conflict marker. Do not use it on scripts, where such a line may be valid."""
    if found := _CONFLICT_MARKER.search(text):
        line = text.count("\n", 0, found.start()) + 1
        message, facts = f"{source}, line {line}: a merge conflict marker", {"path": source, "line": line}
        hint = "Resolve the conflict, and remove git's markers."
        raise NodeClassError.of(field, message, hint, code="merge-conflict", facts=facts)


def _decode(data: bytes, source: str, field: str) -> str:
    text = data.decode(errors="surrogateescape")
    if found := _NOT_TEXT.search(text):
        line = text.count("\n", 0, found.start()) + 1
        message, facts = f"{source}, line {line}: not UTF-8 text", {"path": source, "line": line}
        raise NodeClassError.of(field, message, "Save it as UTF-8.", code="file-not-utf8", facts=facts)
    return text


def _read_bytes(path: Path, field: str) -> bytes:
    def error(code: str, message: str, hint: str) -> NodeClassError:
        return NodeClassError.of(field, message, hint, code=code, facts={"path": str(path)})

    try:
        if path.is_dir():
            raise error("file-unreadable", f"{path} is a directory", "Name a file in it.")
        with path.open("rb") as file:
            data = file.read(MAX_FILE_BYTES + 1)
    except (FileNotFoundError, NotADirectoryError):
        hint = "Check the path." if path.is_absolute() else f"Check the path, which was looked up from {Path.cwd()}."
        raise error("file-missing", f"{path} does not exist", hint) from None
    except OSError as cause:
        message = f"cannot read {path}: {cause.strerror}"
        raise error("file-unreadable", message, "Check the path and its permissions.") from None
    except ValueError:
        raise error("file-unreadable", f"{str(path)!r} is not a valid path", "Check it for stray escapes.") from None
    if len(data) > MAX_FILE_BYTES:
        message = f"{path} is larger than the limit of {MAX_FILE_BYTES // 2**20} MiB"
        raise error("file-too-large", message, "Check that this is the file you meant, or split it.")
    return data


def refuse_read_only(path: Path) -> None:
    """Raise if the file is read-only. The system would not: a rename replaces it, and root may write anything."""
    with suppress(FileNotFoundError, NotADirectoryError):
        if not (path.stat().st_mode & 0o222 and os.access(path, os.W_OK)):
            hint = "Nothing was written. Make it writable, or run this as its owner."
            raise NodeClassError.of("", f"{path} is read-only", hint, code="file-read-only", facts={"path": str(path)})


def refuse_unwritable(path: Path) -> None:
    """Raise if the file is read-only, or the folder in which it would be replaced, created or deleted."""
    refuse_read_only(path)
    folder = next(parent for parent in Path(os.path.realpath(path)).parents if parent.exists())
    if not folder.is_dir():
        message, hint = f"cannot write {path}, as {folder} is a file", "Nothing was written. Check the path."
        raise NodeClassError.of("", message, hint, code="file-unwritable", facts={"path": str(path)})
    refuse_read_only(folder)


def delete_file(path: Path) -> None:
    try:
        path.unlink(missing_ok=True)
    except OSError as error:
        message, facts = f"cannot delete {path}: {error.strerror}", {"path": str(path)}
        hint = "Check its folder's permissions."
        raise NodeClassError.of("path", message, hint, code="file-unwritable", facts=facts) from None


def write_atomically(path: Path, data: bytes, *, mode: int | None = None) -> None:
    """Replace the file in one step. It keeps its owner, and its mode unless one is given."""
    try:
        refuse_read_only(path)
        target = Path(os.path.realpath(path))
        target.parent.mkdir(parents=True, exist_ok=True)
        _remove_abandoned(target.parent)
        _replace(target, data, mode)
    except OSError as error:
        message, facts = f"cannot write {path}: {error.strerror or error}", {"path": str(path)}
        hint = "Check the path, the folder's permissions and the free space."
        raise NodeClassError.of("", message, hint, code="file-unwritable", facts=facts) from None


def _replace(target: Path, data: bytes, mode: int | None) -> None:
    old = target.stat() if target.exists() else None
    if old and mode is None:
        mode = stat.S_IMODE(old.st_mode)
    temporary = target.with_name(f".nodeclass-{os.getpid()}-{secrets.token_hex(6)}.tmp")
    # Private from its first byte, where the final mode may be private.
    first_mode = 0o666 if mode is None else 0o600
    try:
        with open(temporary, "xb", opener=lambda name, flags: os.open(name, flags, first_mode)) as file:
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        if old and hasattr(os, "chown"):
            # Only root may give a file away. For anybody else it is as with git, which replaces files too.
            for user, group in ((-1, old.st_gid), (old.st_uid, -1)):
                with suppress(OSError):
                    os.chown(temporary, user, group)
        if mode is not None:
            temporary.chmod(mode)
        temporary.replace(target)
    finally:
        temporary.unlink(missing_ok=True)
    # Makes the rename survive a power cut. Windows and some network file systems cannot sync a folder.
    with suppress(OSError):
        folder = os.open(target.parent, os.O_RDONLY)
        try:
            os.fsync(folder)
        finally:
            os.close(folder)


def _remove_abandoned(folder: Path) -> None:
    """Remove the temporary files of writers that were killed."""
    with os.scandir(folder) as entries:
        for entry in entries:
            if match := _TEMPORARY_NAME.fullmatch(entry.name):
                with suppress(OSError):
                    if _has_ended(int(match["pid"])) or time.time() - entry.stat().st_mtime > _ABANDONED_AFTER_SECONDS:
                        Path(entry.path).unlink()


def _has_ended(pid: int) -> bool:
    if os.name != "posix":
        return False  # Signal 0 is no mere probe on Windows.
    try:
        os.kill(pid, 0)
    except OSError as error:
        return isinstance(error, ProcessLookupError)
    return False
