"""Writes and removes manifests on disk, for `pulumi up`, `pulumi destroy` and the commands alike.

A file is this stack's if its owner file names the stack, and it still has our header and no object but ours. Its fields
may hold anything, as rendering, reverting and editing all change them. Where the owner file is lost, or has a name that
the stack no longer has, only the very text that the stack delivered, or is about to, is proof.
"""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from nodeclass_provider.adapters.files.owner_files import (
    agrees,
    is_retained,
    owned_by,
    owner_file,
    owner_text,
    read_body,
    read_owner,
)
from nodeclass_provider.adapters.files.text import (
    BOM,
    MAX_FILE_BYTES,
    delete_file,
    is_present,
    read_text,
    refuse_read_only,
)
from nodeclass_provider.adapters.files.writer import FileChange
from nodeclass_provider.adapters.files.yaml_reader import load_documents
from nodeclass_provider.findings import Finding, NodeClassError
from nodeclass_provider.manifest.header import HEADER
from nodeclass_provider.stored.owners import same_owner, same_stack, stack_of

Found = Literal["current", "missing", "different", "unmarked"]
"""How a file compares with what is wanted. `unmarked` has the right text, but not the right owner file."""

_CLASS_KIND = "EC2NodeClass"
_WRITE_AGAIN = "Run this again before you commit, or Argo CD or Flux may delete the class."
_OWN_FOLDERS = "Give each stack a folder of its own."


@dataclass(frozen=True)
class Manifest:
    path: Path
    """The path on this disk, as `text.locate` gives it."""
    content: str
    owner: str
    private: bool = False
    """It holds a secret, so only its user may read it."""
    retain: bool = False
    """It stays when its resource leaves the program."""
    facts: Mapping[str, Any] | None = None
    """What the owner file says of the class and its images, under a deploy branch."""
    read_earlier: Callable[[], Mapping[str, Any]] = dict
    """Gives what it says of the branch's history. That is slow, so it is called only to write the file."""


def check(wanted: Manifest, deployed: Manifest | None = None) -> Found:
    """Compare the file with what is wanted, and raise where `write` would.

    `deployed` is what state holds for the same resource.
    """
    path = wanted.path
    if len(wanted.content.encode()) > MAX_FILE_BYTES or "\0" in wanted.content:
        message = f"is not text of at most {MAX_FILE_BYTES // 2**20} MiB, so {path} could not be read back"
        raise NodeClassError.of("manifest", message, "Split it, or remove its NUL bytes.", code="manifest-invalid")
    mark = check_owner(path, wanted.owner, deployed)
    if (text := _read(path)) is None:
        return "missing"
    known = [wanted.content, *([deployed.content] if deployed else [])]
    if not _is_one_of(text, known):
        if why := _why_foreign(path, text, known):
            raise _not_ours(path, why)
        if not (mark and same_stack(mark, wanted.owner)):
            raise _unproven(path, mark)
    if not _is_one_of(text, [wanted.content]):
        refuse_read_only(path)
        return "different"
    if not (mark and same_owner(mark, wanted.owner) and is_retained(path) == wanted.retain):
        return "unmarked"
    return "current" if agrees(read_body(path), wanted.facts or {}) else "unmarked"


def holds(manifest: Manifest) -> bool:
    """Return whether the file on disk has this manifest's content."""
    return _is_one_of(_read(manifest.path) or "", [manifest.content])


def check_owner(path: Path, owner: str, deployed: Manifest | None = None) -> str | None:
    """Return the owner file's mark, or raise if the file is somebody else's. Unlike `check`, it needs no content."""
    mark = read_owner(path)
    if mark and not same_stack(mark, owner) and not (deployed and same_owner(mark, deployed.owner)):
        raise _two_owners(
            path,
            f"is written by the stack {stack_of(mark)}",
            f"If that stack is gone, delete the file and {owner_file(path)}.",
            stack_of(mark),
        )
    if not mark and not (deployed and same_file(path, deployed.path)) and (text := _read(path)) is not None:
        if HEADER in text:
            raise _unproven(path, None)
        hint = (
            "If it is your manifest of this class, move it out of this folder, and name it in fromFile. "
            f"{_WRITE_AGAIN} Otherwise rename it, or write to another folder."
        )
        raise _not_ours(path, "pulumi-nodeclass did not write it", hint)
    return mark


def check_new(wanted: Manifest, writers: Callable[[str], set[str]] = lambda _: set()) -> None:
    """Raise if a resource that state does not have yet may not write this file.

    Its mark can be there before it, left by a command or by an update that was killed. But a stack that was renamed
    left the same mark for whichever stack takes its name. So `writers`, the stacks whose settings lead to this file,
    must be this one alone. Where they tell nothing, the text has to match.
    """
    path, found, mark = wanted.path, check(wanted), read_owner(wanted.path)
    if found == "missing" or not mark:
        return
    hint = "If the file is this stack's after all, delete it."
    if mark == wanted.owner:
        stack = stack_of(mark).rpartition("/")[2]
        if other := min((known := writers(stack)) - {stack}, default=None):
            raise _two_owners(path, f"is written by the stack {other} too, going by its stack file", hint, other)
        if found == "current" or known:
            return
        whose = "a stack that had this name before a rename"
    elif stack_of(mark) == stack_of(wanted.owner) or found == "unmarked":
        return  # A renamed resource.
    else:
        whose = "a stack of this name in another organisation"
    what = f"is written by the stack {stack_of(mark)}, but is not in this stack's state, so that may be {whose}"
    raise _two_owners(path, what, hint, stack_of(mark))


def changes_to_write(wanted: Manifest, found: Found) -> list[FileChange]:
    """Return what brings a manifest and its owner file up to date, given what `check` found."""
    path, changes = wanted.path, []
    # The mark comes first: after a kill in between, the file is still ours to write.
    if found != "current":
        facts = {**wanted.facts, **wanted.read_earlier()} if wanted.facts else None
        text = owner_text(wanted.owner, retain=wanted.retain, facts=facts)
        if _read(owner_file(path)) != text:
            changes.append(FileChange(owner_file(path), text.encode()))
    if found in ("missing", "different"):
        changes.append(FileChange(path, wanted.content.encode(), 0o600 if wanted.private else None))
    return changes


def keep_private(wanted: Manifest) -> None:
    """Take others' access to a manifest that holds a secret. git keeps no mode, so each checkout needs this."""
    if wanted.private:
        with suppress(OSError):  # The checkout may be another user's.
            wanted.path.chmod(0o600)


def write(wanted: Manifest, deployed: Manifest | None = None) -> Found:
    """Write the manifest and its owner file, unless they are current, and return what was found."""
    found = check(wanted, deployed)
    for change in changes_to_write(wanted, found):
        change.apply()
    keep_private(wanted)
    return found


def remove(
    path: Path, owner: str, content: str | None = None, *, renamed: bool = False, dry_run: bool = False
) -> list[Finding]:
    """Remove the manifest and its owner file. Return a warning if the file stays because it is not ours.

    `content` is what state holds. Without it, the file is taken for a class's, named after its object.
    `renamed` says that `owner` has a name which the stack has given up.
    """
    mark = read_owner(path)
    if mark and not same_owner(mark, owner):
        return []  # A renamed resource, or another stack, has taken it over.
    text, why = _read(path), ""
    known = [outline_of_class(path) if content is None else content]
    if text is not None and not _is_one_of(text, known):
        marked = mark and not renamed
        why = _why_foreign(path, text, known) if marked else "no owner file shows that this stack wrote what it holds"
        if why and marked and _has_header(text, known) and _may_hold_ours(path, text, known):
            # To leave it would leave our object deployed, and nothing would know of it any more.
            raise _not_ours(path, why, "Move what is yours to another file, or delete this one, and run this again.")
    if not dry_run and not (why and renamed):
        if not why:
            delete_file(path)
        delete_file(owner_file(path))
    if not why:
        return []
    facts = {"path": str(path)}
    return [Finding.warning("path", f"{path} is left in place: {why}.", code="manifest-kept", facts=facts)]


def outline_of_class(path: Path) -> str:
    """Return what any version of a class's manifest at this path has: our first line, the kind and the name."""
    return f"{HEADER}kind: {_CLASS_KIND}\nmetadata: {{name: {path.stem!r}}}\n"


def read_manifest(path: Path) -> dict[str, Any] | None:
    """Return the class that a file holds, or None if there is no file."""
    return parse_manifest(read_text(path, field=""), source=str(path)) if is_present(path) else None


def parse_manifest(text: str, *, source: str) -> dict[str, Any]:
    documents = load_documents(text, source=source)
    if len(documents) == 1 and isinstance(found := documents[0], dict) and found.get("kind") == _CLASS_KIND:
        return found
    raise _not_ours(Path(source), f"it holds {_listed(map(_describe, documents))}, and not one {_CLASS_KIND}")


def unwritten(folders: Iterable[Path], stack: str, written: Iterable[Path]) -> dict[Path, str]:
    """Return the mark of each manifest in `folders` that names `stack`, a `stack_name`, and is not in `written`."""
    keys = set(map(file_key, written))
    distinct: dict[str, Path] = {}
    for folder in folders:
        distinct.setdefault(os.path.realpath(folder), folder)
    owned = (item for folder in distinct.values() for item in owned_by(folder, stack).items())
    return {path: mark for path, mark in owned if file_key(path) not in keys}


def left_behind(
    folders: Iterable[Path], stack: str, written: Iterable[Path], in_state: Callable[[], Iterable[Path]]
) -> list[Finding]:
    """Return a warning for each manifest that no update will ever change or delete.

    The engine deletes those that state has. `in_state` is called only if there is a file to ask about. None is removed
    here, as it may have been retained on purpose, or be that of a renamed stack.
    """
    paths = list(unwritten(folders, stack, written))
    keys = set(map(file_key, in_state())) if paths else set()
    return [
        Finding.warning(
            "",
            f"{path} was written by this stack, but neither its program nor its state has it, so it stays deployed "
            f"as it is. To remove the class, delete it and {owner_file(path).name}. To keep the manifest as your own, "
            "delete only the latter.",
            code="manifest-left-behind",
            facts={"path": str(path)},
        )
        for path in paths
        if file_key(path) not in keys and is_present(path)
    ]


def file_key(path: Path) -> str:
    """Return a key that is equal for two names of one file. It ignores case, as a colleague's file system may."""
    return os.path.relpath(os.path.realpath(path)).lower()


def same_file(first: Path, second: Path) -> bool:
    try:
        return first.samefile(second)
    except OSError:
        return os.path.realpath(first) == os.path.realpath(second)


def _read(path: Path) -> str | None:
    return read_text(path, field="path") if is_present(path) else None


def _is_one_of(text: str, contents: Iterable[str]) -> bool:
    """Return whether the text is one of the contents, apart from line ends, which git may change on checkout."""
    return any(text == content.removeprefix(BOM).replace("\r\n", "\n") for content in contents)


def _why_foreign(path: Path, text: str, known: list[str]) -> str:
    """Return why `text` is somebody else's, or "" if it is a version of what is `known` to be ours."""
    if not text.strip():
        return ""
    try:
        others = _objects(text, path) - _our_objects(known, path)
    except NodeClassError as error:
        return f"it cannot be read ({error.problems[0].message})"
    if others:
        return f"it holds {_listed(sorted(others))}, which this stack did not write"
    return "" if _has_header(text, known) else "it lacks our first line, so pulumi-nodeclass did not write it"


def _has_header(text: str, known: list[str]) -> bool:
    return HEADER.strip() in text or not all(HEADER in content for content in known)


def _may_hold_ours(path: Path, text: str, known: list[str]) -> bool:
    try:
        return bool(_objects(text, path) & _our_objects(known, path))
    except NodeClassError:
        return True


def _our_objects(known: list[str], path: Path) -> set[str]:
    objects: set[str] = set()
    for content in known:
        with suppress(NodeClassError):  # A ManifestFile writes any text as it is.
            objects |= _objects(content, path)
    return objects


def _objects(text: str, path: Path) -> set[str]:
    return set(map(_describe, load_documents(text, source=path.name)))


def _describe(document: object) -> str:
    if not isinstance(document, Mapping) or "kind" not in document:
        return "text that is no Kubernetes object"
    metadata = found if isinstance(found := document.get("metadata"), Mapping) else {}
    name = "/".join(str(metadata[key]) for key in ("namespace", "name") if metadata.get(key) is not None)
    return f"the {document['kind']} {name}".strip()


def _listed(objects: Iterable[str]) -> str:
    return " and ".join(objects) or "nothing"


def _not_ours(path: Path, why: str, hint: str = "") -> NodeClassError:
    hint = hint or "Move what is yours to another file and delete this one, or write to another folder."
    return NodeClassError.of("path", f"{path} is kept: {why}", hint, code="manifest-foreign", facts={"path": str(path)})


def _unproven(path: Path, mark: str | None) -> NodeClassError:
    if mark:
        what = f"is marked with this stack's old name, {stack_of(mark)}, and has changed since the rename"
        return _two_owners(path, what, "If no stack has that name now, delete the file.", stack_of(mark))
    what = "has no owner file, so it may be another stack's, or a copy"
    hint = f"If the file is this stack's, restore {owner_file(path)} and commit it, or delete the file."
    return _two_owners(path, what, hint, None)


def _two_owners(path: Path, what: str, hint: str, stack: str | None) -> NodeClassError:
    facts = {"path": str(path), "stack": stack}
    return NodeClassError.of(
        "path", f"{path} {what}", f"{_OWN_FOLDERS} {hint} {_WRITE_AGAIN}", code="manifest-two-owners", facts=facts
    )
