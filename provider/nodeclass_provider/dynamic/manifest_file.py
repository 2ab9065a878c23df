"""A manifest on disk.

Beside each file lies a hidden one that names the resource that writes it. That is how two stacks notice each other,
and how a renamed resource keeps its old self from deleting the file. The manifest itself names no stack, so it is
the same wherever it was made.
"""

from __future__ import annotations

from pathlib import Path
from typing import Any

from pulumi.dynamic import CreateResult, DiffResult, ReadResult, UpdateResult

from nodeclass_provider.adapters.files.text import write_atomically
from nodeclass_provider.core.nodeclass.header import HEADER
from nodeclass_provider.dynamic.host import Provider, changed, is_known, plain_errors, tell
from nodeclass_provider.model.findings import NodeClassError
from nodeclass_provider.model.owners import same_stack, stack_of

_INPUTS = ("format", "path", "content", "owner", "private")
_MARKER_PREFIX = "pulumi-nodeclass-owner/1 "


class ManifestFileProvider(Provider):
    def inspect(self, olds: dict[str, Any], news: dict[str, Any]) -> None:
        if is_known([news["path"], news["owner"]]):
            _refuse_to_overwrite(olds, news)

    def diff(self, _id: str, _olds: dict[str, Any], _news: dict[str, Any]) -> DiffResult:
        # CI starts from a fresh checkout, so the disk is asked on every run and not only on refresh.
        keys = changed(_olds, _news, _INPUTS)
        if not keys and (found := _read(Path(_news["path"]))) != _as_checked_out(_news["content"]):
            tell(f"{_news['path']} {'is missing' if found is None else 'was edited'}; `pulumi up` writes it again.")
            keys = ["content"]
        return DiffResult(changes=bool(keys), replaces=[])

    def create(self, props: dict[str, Any]) -> CreateResult:
        with plain_errors():
            _write({}, props)
        return CreateResult(Path(props["path"]).name, props)

    def update(self, _id: str, _olds: dict[str, Any], _news: dict[str, Any]) -> UpdateResult:
        with plain_errors():
            _write(_olds, _news)
            old, new = Path(_olds["path"]), Path(_news["path"])
            if old.resolve() != new.resolve():
                _remove(_olds)
        return UpdateResult(_news)

    def read(self, id_: str, props: dict[str, Any]) -> ReadResult:
        # State keeps what was delivered. Taking in an edited file would let `delete` remove somebody's own work.
        return ReadResult(id_, props)

    def delete(self, _id: str, _props: dict[str, Any]) -> None:
        with plain_errors():
            _remove(_props)


def _refuse_to_overwrite(olds: dict[str, Any], news: dict[str, Any]) -> None:
    path = Path(news["path"])
    owner = _owner_of(path)
    if owner and owner != olds.get("owner") and not same_stack(owner, news["owner"]):
        raise NodeClassError.of(
            "path",
            f"{path} is written by the stack {stack_of(owner)}",
            f"Give each stack a folder of its own. If that stack is gone, delete {_marker(path)}.",
        )
    if not owner and olds.get("path") != news["path"] and path.exists() and not _is_ours(path, news):
        raise NodeClassError.of(
            "path", f"{path} exists, and pulumi-nodeclass did not write it", "Move it away, or write to another folder."
        )


def _write(olds: dict[str, Any], news: dict[str, Any]) -> None:
    _refuse_to_overwrite(olds, news)
    path = Path(news["path"])
    # The marker first: after a kill in between, the file is still ours to write.
    if _owner_of(path) != news["owner"]:
        write_atomically(_marker(path), f"{_MARKER_PREFIX}{news['owner']}\n".encode())
    write_atomically(path, news["content"].encode(), mode=0o600 if news.get("private") else None)


def _remove(props: dict[str, Any]) -> None:
    path = Path(props["path"])
    if _owner_of(path) not in (None, props["owner"]):
        return
    try:
        if _is_ours(path, props):
            path.unlink()
        elif path.exists():
            tell(f"warning: {path} is left in place, since it is not the file that pulumi-nodeclass wrote.")
        _marker(path).unlink(missing_ok=True)
    except OSError as error:
        raise NodeClassError.of("path", f"cannot delete {path}: {error.strerror}", "Check its permissions.") from None


def _is_ours(path: Path, props: dict[str, Any]) -> bool:
    text = _read(path)
    if text is None or text.startswith(HEADER):
        return text is not None
    return is_known(props["content"]) and text == _as_checked_out(props["content"])


def _marker(path: Path) -> Path:
    return path.with_name(f".{path.name}.owner")


def _owner_of(path: Path) -> str | None:
    text = _read(_marker(path))
    return text.partition(" ")[2].strip() if text else None


def _read(path: Path) -> str | None:
    try:
        return _as_checked_out(path.read_bytes().decode(errors="replace"))
    except OSError:
        return None


def _as_checked_out(text: str) -> str:
    """git may change line ends on checkout, which is no edit."""
    return text.replace("\r\n", "\n")
