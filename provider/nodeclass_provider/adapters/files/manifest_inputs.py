"""Reads the manifests that `nodeclass check` is given: files, folders, standard input, or files at a commit."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import IO

from nodeclass_provider.adapters.files.text import MAX_FILE_BYTES, decode_text, read_text
from nodeclass_provider.adapters.files.yaml_reader import load_documents
from nodeclass_provider.adapters.git import CommitTree
from nodeclass_provider.findings import Finding, NodeClassError, raise_if_any
from nodeclass_provider.settings.plain_manifests import CLASS_KIND

STDIN = "stdin"
MAX_FILES = 10_000
_SUFFIXES = (".yaml", ".yml", ".json")

Texts = dict[str, Callable[[], str | None]]
"""How to read each file, by the name that reports give it."""


def stream_text(stream: IO[bytes]) -> Texts:
    """Read standard input, and stop at the limit of a file."""
    if len(data := stream.read(MAX_FILE_BYTES + 1)) > MAX_FILE_BYTES:
        message = f"{STDIN} is larger than the limit of {MAX_FILE_BYTES // 2**20} MiB"
        hint = "Render only the node classes, as `helm template --show-only` does."
        raise NodeClassError.of("", message, hint, code="file-too-large")
    return {STDIN: partial(decode_text, data, source=STDIN)}


def texts_on_disk(paths: Sequence[Path], start: Path) -> Texts:
    """Find these files, and the manifests under these folders. Each is named by its path from `start`."""
    texts: Texts = {}
    for path in paths:
        for file in _files_under(path) if path.is_dir() else [path]:
            texts[_name(file, start)] = partial(read_text, file, field="")
            _refuse_too_many(texts)
    return texts


def texts_at_commit(tree: CommitTree, paths: Sequence[Path], start: Path) -> Texts:
    """Find what `texts_on_disk` would have found at a commit."""
    root = tree.repository.root
    committed = [root / name for name in tree.repository.names_in(tree.commit, recursive=True)]
    texts: Texts = {}
    for path in paths:
        real = root / tree.repository.relative(path.resolve())
        for file in (file for file in committed if file.is_relative_to(real)):
            inside = file.relative_to(real)
            if file == real or (file.suffix in _SUFFIXES and not any(map(_is_skipped, inside.parts))):
                texts[_name(path / inside, start)] = partial(tree.text, file)
                _refuse_too_many(texts)
    return texts


def documents_of(texts: Texts, *, at: str = "") -> Mapping[str, Sequence[object]]:
    """Parse the files that mention a class, and raise the errors of all together. `at` names their commit.

    The others are not parsed, so that a template or a broken file of another tool is no error.
    """
    documents: dict[str, Sequence[object]] = {}
    problems: list[Finding] = []
    for name, read in texts.items():
        try:
            if CLASS_KIND.lower() in (text := read() or "").lower():
                documents[name] = load_documents(text, source=f"{name} at {at}" if at else name)
        except NodeClassError as error:
            problems += error.problems
    raise_if_any(problems)
    return documents


def _files_under(folder: Path) -> Iterator[Path]:
    def refuse(error: OSError) -> None:
        message = f"cannot read {error.filename}: {error.strerror}"
        raise NodeClassError.of("", message, "Check its permissions, or name other folders.", code="file-unreadable")

    for parent, folders, names in os.walk(folder, onerror=refuse):
        folders[:] = sorted(name for name in folders if not _is_skipped(name))
        files = (Path(parent, name) for name in sorted(names) if not _is_skipped(name))
        yield from (file for file in files if file.suffix in _SUFFIXES and file.is_file())


def _is_skipped(name: str) -> bool:
    return name.startswith(".") or name == "node_modules"


def _name(file: Path, start: Path) -> str:
    inside = Path(os.path.normpath(file.absolute()))
    base = Path(os.path.normpath(start.absolute()))
    return (inside.relative_to(base) if inside.is_relative_to(base) else file).as_posix()


def _refuse_too_many(texts: Texts) -> None:
    if len(texts) > MAX_FILES:
        message = f"the folders hold more than the limit of {MAX_FILES:,} YAML and JSON files"
        raise NodeClassError.of("", message, "Name the folders that hold the node classes.", code="too-many-entries")
