"""Writes all the files of one command, or none of them."""

from __future__ import annotations

import os
import time
from collections.abc import Iterable, Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass, replace
from pathlib import Path

from nodeclass_provider.adapters.files.editing import locked
from nodeclass_provider.adapters.files.text import MAX_FILE_BYTES, delete_file, refuse_unwritable, write_atomically
from nodeclass_provider.findings import NodeClassError


@dataclass(frozen=True)
class FileChange:
    path: Path
    content: bytes | None
    """None deletes the file."""
    mode: int | None = None

    def apply(self) -> None:
        if self.content is None:
            delete_file(self.path)
        else:
            write_atomically(self.path, self.content, mode=self.mode)


class FileWriter:
    """Writes a command's files, unless one of the files that its decision rests on has changed.

    A command may take minutes between reading and writing, and another command may end in that time.
    """

    def __init__(self) -> None:
        self._started = time.time_ns()
        self._seen: dict[Path, bytes | None] = {}
        self.written: list[Path] = []

    def watch(self, paths: Iterable[Path]) -> None:
        """Remember what these files hold, or that they are missing. Call it before they are read."""
        for path in map(_real, paths):
            if path not in self._seen:
                self._seen[path] = _content(path)

    def forget(self, path: Path) -> None:
        """Stop watching a file, which the command is about to read again."""
        self._seen.pop(_real(path), None)

    def write(
        self, changes: Sequence[FileChange], *, dry_run: bool = False, inputs: Iterable[Path] | None = None
    ) -> list[FileChange]:
        """Make the changes in their order, and return the changes that would undo them.

        `inputs` are the watched files that these changes rest on, if that is not all of them. A dry run meets the same
        refusals. A kill leaves each file whole, so order the changes so that the same command can finish them.
        """
        if not changes:
            return []
        watched = sorted(self._seen if inputs is None else set(map(_real, inputs)))
        with ExitStack() as locks:
            for path in filter(Path.exists, watched):
                locks.enter_context(locked(path))
            self._refuse_changed(watched, changes)
            for change in changes:
                refuse_unwritable(change.path)
            return [] if dry_run else self._apply(changes)

    def _refuse_changed(self, watched: Sequence[Path], changes: Sequence[FileChange]) -> None:
        changed = [path for path in watched if _content(path) != self._seen[path]]
        for change in changes:
            # Which manifests a program writes is not known beforehand, so those go by their times.
            is_watched = _real(change.path) in self._seen
            is_newer = not is_watched and change.path.is_file() and change.path.stat().st_ctime_ns > self._started
            if is_newer and change.path not in self.written and _content(change.path) != change.content:
                changed.append(change.path)
        if changed:
            raise NodeClassError.of(
                "",
                f"{', '.join(os.path.relpath(path) for path in changed)} changed while this command ran",
                "Nothing was written, as that could undo the other change. Run this again.",
                code="file-changed",
                facts={"paths": [str(path) for path in changed]},
            )

    def _apply(self, changes: Sequence[FileChange]) -> list[FileChange]:
        undo: list[FileChange] = []
        try:
            for change in changes:
                mode = change.path.stat().st_mode & 0o7777 if change.path.is_file() else None
                before = FileChange(change.path, _content(change.path), mode)
                change.apply()
                undo.insert(0, before)
        except NodeClassError as error:
            raise _after_undoing(undo, error) from None
        for change in changes:
            self.written.append(change.path)
            if _real(change.path) in self._seen:
                self._seen[_real(change.path)] = change.content
        return undo


def _after_undoing(undo: Sequence[FileChange], error: NodeClassError) -> NodeClassError:
    """Put back what was written before a failure, and return the error with a hint on what is left."""
    left = []
    for change in undo:
        try:
            change.apply()
        except NodeClassError:
            left.append(os.path.relpath(change.path))
    result = f"Only {', '.join(left)} changed: run this again to finish." if left else "Nothing was written."
    return NodeClassError(*(replace(problem, hint=f"{problem.hint} {result}") for problem in error.problems))


def _real(path: Path) -> Path:
    return Path(os.path.realpath(path))


def _content(path: Path) -> bytes | None:
    """Return a file's bytes, or None if it cannot be read. Whoever needs its text reports why."""
    with suppress(OSError), path.open("rb") as file:
        return file.read(MAX_FILE_BYTES + 1)
    return None
