"""Text files as editors and shells save them, and writes that a crash cannot leave half done."""

from __future__ import annotations

import codecs
import os
import re
import secrets
import stat
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from nodeclass_provider.model.findings import NodeClassError

MAX_FILE_BYTES = 4 * 1024 * 1024

_ENCODING_BY_BOM = {codecs.BOM_UTF8: "utf-8", codecs.BOM_UTF16_LE: "utf-16-le", codecs.BOM_UTF16_BE: "utf-16-be"}
_SAVE_AS_UTF8 = "Save it as UTF-8."

# Hidden and without a manifest's suffix, so that a GitOps tool that watches the folder never applies one.
_TEMPORARY_NAME = re.compile(r"\.nodeclass-(?P<pid>[0-9]{1,9})-[0-9a-f]{12}\.tmp")
_ABANDONED_AFTER_SECONDS = 3600


@dataclass(frozen=True)
class SavedText:
    """A file's text with its line ends untouched, and what it takes to save it the same way again."""

    text: str
    encoding: str = "utf-8"
    bom: bytes = b""

    def encode(self, text: str) -> bytes:
        return self.bom + text.encode(self.encoding)


def read_text(path: Path, *, field: str) -> str:
    """The text of the file that the setting `field` names, with LF line ends and no byte order mark."""
    return read_as_saved(path, field=field).text.replace("\r\n", "\n")


def read_as_saved(path: Path, *, field: str) -> SavedText:
    return _decode(_read_bytes(path, field), str(path), field)


def decode_text(data: bytes, *, source: str) -> str:
    """As `read_text`, for a file that is not on disk."""
    return _decode(data, source, "").text.replace("\r\n", "\n")


def _decode(data: bytes, path: str, field: str) -> SavedText:
    bom = next((bom for bom in _ENCODING_BY_BOM if data.startswith(bom)), b"")
    encoding = _ENCODING_BY_BOM.get(bom, "utf-8")
    body = data[len(bom) :]
    try:
        text = body.decode(encoding)
    except UnicodeDecodeError as error:
        line = body[: error.start].decode(encoding).count("\n") + 1
        raise NodeClassError.of(field, f"{path}, line {line}: not valid {encoding.upper()}", _SAVE_AS_UTF8) from None
    if "\0" in text:
        message = f"{path} holds NUL bytes: it is binary, UTF-32, or UTF-16 without a byte order mark"
        raise NodeClassError.of(field, message, _SAVE_AS_UTF8)
    return SavedText(text, encoding, bom)


def _read_bytes(path: Path, field: str) -> bytes:
    try:
        if path.is_dir():
            raise NodeClassError.of(field, f"{path} is a directory", "Name a file in it.")
        with path.open("rb") as file:
            data = file.read(MAX_FILE_BYTES + 1)
    except (FileNotFoundError, NotADirectoryError):
        hint = "Check the path." if path.is_absolute() else f"Check the path, which was looked up from {Path.cwd()}."
        raise NodeClassError.of(field, f"{path} does not exist", hint) from None
    except OSError as error:
        message = f"cannot read {path}: {error.strerror}"
        raise NodeClassError.of(field, message, "Check the path and its permissions.") from None
    except ValueError:
        raise NodeClassError.of(field, f"{str(path)!r} is not a valid path", "Check it for stray escapes.") from None
    if len(data) > MAX_FILE_BYTES:
        message = f"{path} is larger than the limit of {MAX_FILE_BYTES // 2**20} MiB"
        raise NodeClassError.of(field, message, "Check that this is the file you meant, or split it.")
    return data


def write_atomically(path: Path, data: bytes, *, mode: int | None = None) -> None:
    """Replace the file in one step. Without `mode`, an existing file keeps its own and a new one follows the umask."""
    try:
        target = Path(os.path.realpath(path))
        target.parent.mkdir(parents=True, exist_ok=True)
        _sweep(target.parent)
        if mode is None:
            with suppress(FileNotFoundError):
                mode = stat.S_IMODE(target.stat().st_mode)
        _replace(target, data, mode)
    except OSError as error:
        hint = "Check the path, the folder's permissions and the free space."
        raise NodeClassError.of("", f"cannot write {path}: {error.strerror or error}", hint) from None


def _replace(target: Path, data: bytes, mode: int | None) -> None:
    temporary = target.with_name(f".nodeclass-{os.getpid()}-{secrets.token_hex(6)}.tmp")
    # Private from its first byte, where the final mode may be private.
    first_mode = 0o666 if mode is None else 0o600
    try:
        with open(temporary, "xb", opener=lambda name, flags: os.open(name, flags, first_mode)) as file:
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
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


def _sweep(folder: Path) -> None:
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
