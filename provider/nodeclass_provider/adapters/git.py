"""Reads a git repository's files at any commit."""

from __future__ import annotations

import os
import subprocess
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol, Self

from nodeclass_provider.adapters.files.text import MAX_FILE_BYTES, decode_text, is_present, locate, read_text
from nodeclass_provider.adapters.files.yaml_reader import load_documents
from nodeclass_provider.findings import NodeClassError

_BLOBS_AT_ONCE = 2500
_WORTH_A_PROCESS = 50
_FETCH = "In CI, fetch it first: a shallow checkout lacks other branches."


class Repository:
    def __init__(self, folder: Path, *, field: str) -> None:
        """Find the repository that holds `folder`. Errors name `field`, the setting or option that needs git."""
        self.field = field
        self.root = folder
        self._listings: dict[tuple[str, bool], list[str]] = {}
        hint = "Run this in a clone of the repository that holds the project."
        self.root = Path(self.git("rev-parse", "--show-toplevel", hint=hint).removesuffix("\n"))

    def __enter__(self) -> Self:
        command = ["git", "cat-file", "--batch", "--follow-symlinks"]
        self._reader = subprocess.Popen(command, cwd=self.root, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        return self

    def __exit__(self, *_exception: object) -> None:
        self._reader.communicate()

    def commit(self, ref: str) -> str:
        if not (found := self.find(ref)):
            message, hint = f"this clone has no commit {ref!r}", f"Name a commit of this repository. {_FETCH}"
            raise NodeClassError.of(self.field, message, hint, code="history-unknown")
        return found

    def relative(self, path: Path) -> str:
        if not (inside := Path(os.path.normpath(path))).is_relative_to(self.root):
            raise self.outside(path)
        return inside.relative_to(self.root).as_posix()

    def outside(self, path: Path) -> NodeClassError:
        message = f"{path} leads out of the repository, so git cannot tell what it held"
        return NodeClassError.of(self.field, message, "Keep the file in the repository.", code="outside-repository")

    def read(self, name: str) -> tuple[str, str, bytes]:
        """Return the kind, id and content of a blob's id or a `commit:path`. Only `blob` and `tree` mean success."""
        assert self._reader.stdin and self._reader.stdout
        if "\n" in name:
            return "missing", "", b""
        self._reader.stdin.write(os.fsencode(f"{name}\n"))
        self._reader.stdin.flush()
        *words, size = self._reader.stdout.readline().decode(errors="replace").split()
        content = self._reader.stdout.read(int(size) + 1)[:-1] if size.isdigit() else b""
        return words[-1] if size.isdigit() else "missing", words[0], content

    def read_all(self, blobs: Sequence[str]) -> Iterator[tuple[str, bytes]]:
        """Yield the id and content of each blob that the clone has. For many, this is much faster than `read`."""
        if len(blobs) < _WORTH_A_PROCESS:
            yield from ((blob, content) for kind, blob, content in map(self.read, blobs) if kind == "blob")
            return
        for start in range(0, len(blobs), _BLOBS_AT_ONCE):
            wanted = blobs[start : start + _BLOBS_AT_ONCE]
            output, position = self._run(("cat-file", "--batch", "--buffer"), 0, "Check the repository.", wanted), 0
            for blob in wanted:
                end = output.index(b"\n", position)
                size, position = output[position:end].rpartition(b" ")[2], end + 1
                if size.isdigit():
                    yield blob, output[position : position + int(size)]
                    position += int(size) + 1

    def names_in(self, tree: str, *, recursive: bool = False) -> list[str]:
        if (tree, recursive) not in self._listings:
            options = ("-z", "--name-only", *(["-r"] if recursive else ()))
            self._listings[tree, recursive] = self._names("ls-tree", *options, tree)
        return list(self._listings[tree, recursive])

    def changed_since(self, commit: str) -> list[str]:
        """List the files that differ in the working tree, new ones included."""
        changed = self._names("diff", "-z", "--name-only", "--no-renames", "--ignore-submodules=none", commit, "--")
        return sorted({*changed, *self._names("ls-files", "-z", "--others", "--exclude-standard")})

    def quoted(self, words: Sequence[str], patterns: Sequence[str]) -> set[str]:
        """Return the words that end a quoted string in any of the working tree's files that match the patterns."""
        if not words:
            return set()
        searches = [f"-e{word}{quote}" for word in words for quote in "'\"`"]
        output = ("--no-color", "--no-line-number", "--no-column", "-h", "-o")
        found = self.git("grep", "--untracked", "-I", "-F", *output, *searches, "--", *patterns, allowed_status=1)
        return {line[:-1] for line in found.splitlines()}

    def working_files(self) -> list[str]:
        """Return the paths in the working tree that git tracks, or would if they were added."""
        return self._names("ls-files", "-z", "--cached", "--others", "--exclude-standard")

    def find(self, ref: str) -> str:
        """Return the commit that a ref names, or "" if the clone lacks it."""
        arguments = ("rev-parse", "--quiet", "--verify", "--end-of-options", f"{ref}^{{commit}}")
        return self.git(*arguments, allowed_status=1).strip()

    def own_file(self, name: str) -> Path:
        """Return the path of one of git's own files, which need not exist."""
        return Path(self.root, self.git("rev-parse", "--git-path", name).removesuffix("\n"))

    def _names(self, *arguments: str, allowed_status: int = 0) -> list[str]:
        return list(filter(None, self.git(*arguments, allowed_status=allowed_status).split("\0")))

    def git(
        self, *arguments: str, allowed_status: int = 0, hint: str = "Check the repository.", lines: Iterable[str] = ()
    ) -> str:
        """Run git in the repository with these lines as its input, and return its output."""
        return os.fsdecode(self._run(arguments, allowed_status, hint, lines))

    def _run(self, arguments: Sequence[str], allowed_status: int, hint: str, lines: Iterable[str]) -> bytes:
        given = os.fsencode("".join(f"{line}\n" for line in lines))
        try:
            done = subprocess.run(["git", *arguments], cwd=self.root, input=given, capture_output=True, check=False)
        except OSError as error:
            raise NodeClassError.of(
                self.field, f"cannot run git: {error}", "Install git.", code="tool-missing"
            ) from None
        if done.returncode not in (0, allowed_status):
            message = f"git failed: {done.stderr.decode(errors='replace').strip()}"
            raise NodeClassError.of(self.field, message, hint, code="git-failed")
        return done.stdout


class Tree(Protocol):
    """Reads the repository's files at one moment. Paths are absolute, and a missing file's text is None."""

    def text(self, path: Path) -> str | None: ...

    def names(self, folder: Path) -> list[str]: ...


@dataclass(frozen=True)
class CommitTree:
    """Reads the files of one commit."""

    repository: Repository
    commit: str
    label: str

    def text(self, path: Path) -> str | None:
        kind, _, content = self.repository.read(f"{self.commit}:{self.repository.relative(path)}")
        if kind == "symlink":
            raise self.repository.outside(path)
        if kind == "missing" and path != self.repository.root and path.name in self.names(path.parent):
            message = f"{path.name} is part of {self.label}, but this clone lacks its content"
            raise NodeClassError.of("", message, "Fetch that commit whole.", code="history-unknown")
        if kind != "blob":
            return None
        return decode_text(content[: MAX_FILE_BYTES + 1], source=f"{path.name} at {self.label}")

    def names(self, folder: Path) -> list[str]:
        inside = "" if folder == self.repository.root else self.repository.relative(folder)
        kind, tree, _ = self.repository.read(f"{self.commit}:{inside}")
        return self.repository.names_in(tree) if kind == "tree" else []


@dataclass(frozen=True)
class WorkingTree:
    """Reads the files on disk, but none outside the repository.

    They may come from a stranger's pull request, which must not make a review quote the machine's files.
    """

    repository: Repository

    def text(self, path: Path) -> str | None:
        if ".git" in Path(self.repository.relative(Path(os.path.realpath(path)))).parts:
            raise self.repository.outside(path)
        return read_text(path, field="") if is_present(path) else None

    def names(self, folder: Path) -> list[str]:
        return [path.name for path in folder.iterdir()] if folder.is_dir() else []


class TreeFiles:
    """Implements the files protocol on a tree, and notes what was read so that two revisions can be compared."""

    def __init__(self, tree: Tree, folder: Path) -> None:
        self._tree, self._folder = tree, folder
        self.seen: dict[str, str] = {}

    def text(self, path: str, *, field: str) -> str:
        if (text := self._tree.text(locate(path, self._folder))) is None:
            raise NodeClassError.of(field, f"{path} does not exist", "Check the path.", code="file-missing")
        self.seen[path] = text
        return text

    def documents(self, path: str, *, field: str) -> list[object]:
        return load_documents(self.text(path, field=field), source=path, field=field)
