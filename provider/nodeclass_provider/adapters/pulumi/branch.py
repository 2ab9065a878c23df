"""What a stack has deployed, where merging is what deploys: its manifests' history on one branch."""

from __future__ import annotations

import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path, PurePosixPath

from nodeclass_provider.adapters.files.manifests import parse_manifest
from nodeclass_provider.adapters.files.owner_files import owner_file, parse_owner
from nodeclass_provider.adapters.files.text import decode_text
from nodeclass_provider.adapters.git import CommitTree, Repository, Version
from nodeclass_provider.core.lifecycle.manifests import side_of
from nodeclass_provider.core.lifecycle.merged import Merged, as_merged
from nodeclass_provider.model.environment import Deployed, Side
from nodeclass_provider.model.findings import NodeClassError
from nodeclass_provider.model.owners import same_stack

FIELD = "nodeclass:deployBranch"


def deployed_on(branch: str, start: Path, folders: Sequence[str], stack: str, region: str) -> Mapping[str, Deployed]:
    """By object name. `folders` begin at `start`, and `stack` is as owner files name it."""
    with Repository(start, field=FIELD) as repository:
        label, commit = repository.shared_branch(branch)
        tip = CommitTree(repository, commit, label)
        inside = {repository.relative(Path(os.path.realpath(start / folder))): folder for folder in folders}
        found = {}
        for path, versions in repository.versions(commit, list(inside)).items():
            name, folder = PurePosixPath(path).name, inside.get(str(PurePosixPath(path).parent))
            if folder is None or not name.endswith(".yaml") or not versions[0].blob:
                continue
            mark = parse_owner(tip.text(owner_file(repository.root / path)) or "", source=path)
            if mark and not same_stack(mark, f"{stack}/"):
                continue
            file = PurePosixPath(folder, name).as_posix()
            if deployed := as_merged(_merges(repository, versions, label, region), file):
                found[str(deployed.side.object_name)] = deployed
        return found


def _merges(repository: Repository, versions: Sequence[Version], label: str, region: str) -> Iterator[Merged]:
    for version in versions:
        side = Side(None, place=label) if version.blob else None
        with suppress(NodeClassError):
            if version.blob:
                text = decode_text(repository.read(version.blob)[2], source=label)
                side = side_of(parse_manifest(text, source=label), place=label, region=region)
        yield Merged(side, version.at, version.commit[:12], version.is_cut_off)
