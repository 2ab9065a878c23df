"""Finds and fetches a deploy branch, and tells which commits were on it, and since when.

git records neither. A fast-forward leaves no trace, and after `git pull` a merge's first parent is not the branch. So
this goes by what can be shown: the reflog, and the commits that a merge or a squash makes.
"""

from __future__ import annotations

import os
import re
import subprocess
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta
from itertools import pairwise
from typing import NamedTuple

from nodeclass_provider.adapters.git import Repository
from nodeclass_provider.adapters.processes import kill_with_children
from nodeclass_provider.findings import NodeClassError
from nodeclass_provider.lifecycle.merged import BranchCommit

_FETCH_SECONDS = 30
_TICK = timedelta(microseconds=1)
# The subjects that git, GitHub, Gitea, GitLab, Bitbucket and Azure Repos give to a squashed pull request.
_SQUASH = re.compile(r"^Squashed commit of |\([#!][0-9]+\)$|\(pull request #[0-9]+\)|^Merged PR [0-9]+")
_MERGE = re.compile(r"Merge (remote-tracking )?branch '(?P<source>[^']+)'( of \S+)?( into '?(?P<target>[^' ]+))?")


@dataclass(frozen=True)
class Branch:
    """A deploy branch as this clone knows it."""

    name: str
    remote: str | None
    commit: str
    """Its tip, or "" where the repository has no commit yet."""
    known_until: datetime
    """The last time at which that commit is known to have been the tip."""

    @property
    def label(self) -> str:
        return f"{self.remote}/{self.name}" if self.remote else self.name

    @property
    def ref(self) -> str:
        return f"refs/{'remotes' if self.remote else 'heads'}/{self.label}"


def find_branch(repository: Repository, name: str, now: datetime) -> Branch:
    """Return the remote's branch if there is a remote, as a local branch may hold work that was never pushed."""
    branch = Branch(name, _remote_of(repository, name), "", now)
    if commit := repository.find(branch.ref):
        branch = replace(branch, commit=commit)
        return replace(branch, known_until=min(_last_fetch(repository, branch), now)) if branch.remote else branch
    is_checked_out = repository.git("symbolic-ref", "--quiet", "HEAD", allowed_status=1).strip() == f"refs/heads/{name}"
    if (is_checked_out and not repository.find("HEAD")) or not repository.git("for-each-ref", "--count=1"):
        return branch
    fetch = f", or run `git fetch {branch.remote} {name}:{branch.ref}`" if branch.remote else ""
    message = f"what is deployed is unknown, as this clone has no branch {branch.label}"
    raise NodeClassError.of(repository.field, message, f"Check the name{fetch}.", code="history-unknown")


def fetch(repository: Repository, name: str) -> str | None:
    """Fetch a branch from its remote, if it has one. Return why that failed, or None."""
    if not (remote := _remote_of(repository, name)):
        return None
    refspec = f"+refs/heads/{name}:refs/remotes/{remote}/{name}"
    with subprocess.Popen(
        ["git", "fetch", "--quiet", "--no-tags", "--no-recurse-submodules", "--", remote, refspec],
        cwd=repository.root,
        env={**os.environ, "GIT_TERMINAL_PROMPT": "0"},
        stdin=subprocess.DEVNULL,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.PIPE,
    ) as process:
        try:
            _, errors = process.communicate(timeout=_FETCH_SECONDS)
        except subprocess.TimeoutExpired:
            kill_with_children(process.pid)  # git's ssh would go on waiting.
            return f"no answer in {_FETCH_SECONDS} seconds"
    if not process.returncode:
        return None
    return errors.decode(errors="replace").strip().partition("\n")[0] or f"git exited {process.returncode}"


def _remote_of(repository: Repository, branch: str) -> str | None:
    remotes = repository.git("remote").split()
    tracked = repository.git("config", "--default=origin", f"branch.{branch}.remote").strip()
    return next((name for name in (tracked, "origin", *remotes) if name in remotes), None)


def _last_fetch(repository: Repository, branch: Branch) -> datetime:
    """Return when the remote was last seen to have this tip, or else when the tip was committed."""
    times = [at for commit, at in _reflog(repository, branch) if commit == branch.commit]
    # A fetch that finds nothing new leaves only this file.
    if (file := repository.own_file("FETCH_HEAD")).is_file():
        line = rf"^{branch.commit}\t.*\tbranch '{re.escape(branch.name)}' of "
        if re.search(line, file.read_text(errors="replace"), re.MULTILINE):
            times.append(datetime.fromtimestamp(file.stat().st_mtime, UTC))
    if times:
        return max(times)
    return _time(repository.git("log", "-1", "--no-show-signature", "--format=%ct", branch.commit, "--"))


def _reflog(repository: Repository, branch: Branch) -> list[tuple[str, datetime]]:
    """List the tips that this clone has seen the branch have, and when, newest first."""

    def entries(ref: str) -> list[tuple[str, datetime]]:
        log = repository.git(
            "log", "--walk-reflogs", "--no-show-signature", "--date=unix", "--format=%H %gd", ref, "--"
        )
        return [(line.split()[0], _time(line.rpartition("@{")[2].removesuffix("}"))) for line in log.splitlines()]

    found = entries(branch.ref)
    # `git clone` logs what it found under the remote's HEAD alone.
    head = f"refs/remotes/{branch.remote}/HEAD"
    if branch.remote and repository.git("symbolic-ref", "--quiet", head, allowed_status=1).strip() == branch.ref:
        found += entries(head)[-1:]
    return sorted(found, key=lambda entry: entry[1], reverse=True)


class _Commit(NamedTuple):
    id: str
    parents: Sequence[str]
    at: datetime
    subject: str


def commits_of(repository: Repository, branch: Branch) -> list[BranchCommit]:
    """List the commits by which the branch came to its tip, oldest first."""
    log = repository.git("log", "--no-show-signature", "-z", "--format=%H%x01%P%x01%ct%x01%s", branch.commit, "--")
    commits = {}
    for entry in filter(None, log.split("\0")):
        commit_id, parents, seconds, subject = entry.split("\x01", 3)
        commits[commit_id] = _Commit(commit_id, parents.split(), _time(seconds), subject)
    reflog = _reflog(repository, branch)
    graph = _Graph(commits, branch, {commit for commit, _ in reflog})
    line = graph.line()
    main = [commit for commit, is_aside in line if not is_aside]
    seen = _first_seen(main, reflog, commits)
    landed = {commit.id for commit in main if graph.was_made_by_merging(commit)}
    tips = {branch.commit, *seen, *landed}
    tips.update(commits[commit_id].parents[0] for commit_id in landed if commits[commit_id].parents)

    # Commits may share a second, but their order is certain.
    times: list[datetime] = []
    for commit, _ in line:
        times.append(times[-1] + _TICK if times and times[-1].replace(microsecond=0) == commit.at else commit.at)
    found, reached_by = [], branch.known_until
    for (commit, is_aside), at in zip(reversed(line), reversed(times), strict=True):
        reached_by = min(reached_by, at if commit.id in landed else seen.get(commit.id, reached_by))
        found.append(BranchCommit(commit.id, at, max(reached_by, at), commit.id in tips, is_aside))
    return found[::-1]


def _first_seen(
    line: Sequence[_Commit], reflog: Sequence[tuple[str, datetime]], reachable: Mapping[str, _Commit]
) -> dict[str, datetime]:
    """Return when the reflog first shows each commit as the tip. What it shows from before a forced push is void."""
    positions = {commit.id: position for position, commit in enumerate(line)}
    seen, newest = {}, len(line)
    for commit, at in reflog:
        if commit not in reachable or positions.get(commit, 0) > newest:
            break
        if commit in positions:
            seen[commit], newest = at, positions[commit]
    return seen


@dataclass(frozen=True)
class _Graph:
    """Tells, at each merge, which parent was the deploy branch."""

    commits: Mapping[str, _Commit]
    branch: Branch
    in_reflog: set[str]

    def line(self) -> list[tuple[_Commit, bool]]:
        """List the branch's commits, oldest first, each with whether it is from the other side of a merge."""
        main = [self.commits[self.branch.commit]]
        while parents := main[-1].parents:
            main.append(self.commits[parents[1 if self._merges_the_branch(main[-1]) else 0]])
        line: list[tuple[_Commit, bool]] = []
        listed: set[str] = set()
        for commit in reversed(main):
            aside = self._side_with_a_revert(commit, listed)
            line += [*((each, True) for each in aside), (commit, False)]
            listed.update(each.id for each in (*aside, commit))
        return line

    def was_made_by_merging(self, commit: _Commit) -> bool:
        """Return whether this commit is the merge or the squash that brought a change to the deploy branch."""
        if len(commit.parents) < 2:
            return bool(_SQUASH.search(commit.subject))
        return not self._merges_the_branch(commit) and self._target(commit) in (None, self.branch.name)

    def _merges_the_branch(self, commit: _Commit) -> bool:
        """Return whether this commit merged the deploy branch into other work, as `git pull` does."""
        if len(commit.parents) < 2:
            return False
        if named := _MERGE.match(commit.subject):
            return named["source"] in (self.branch.name, self.branch.label, f"origin/{self.branch.name}")
        if _SQUASH.search(commit.subject) or commit.subject.startswith("Merge pull request "):
            return False
        first, second = (self._was_a_tip(self.commits[parent]) for parent in commit.parents[:2])
        return second and not first

    def _was_a_tip(self, commit: _Commit) -> bool:
        is_pull_request = _SQUASH.search(commit.subject) or commit.subject.startswith("Merge pull request ")
        return commit.id in self.in_reflog or bool(is_pull_request) or self._target(commit) == self.branch.name

    def _target(self, commit: _Commit) -> str | None:
        named = _MERGE.match(commit.subject)
        return named["target"] if named else None

    def _side_with_a_revert(self, merge: _Commit, listed: set[str]) -> list[_Commit]:
        """Return the other side of a merge, oldest first, if it has a revert and may have been the deploy branch.

        A release and its revert leave no trace in the merge itself.
        """
        if len(merge.parents) < 2 or merge.subject.startswith(("Merge branch ", "Merge remote", "Merge pull request ")):
            return []
        if self._merges_the_branch(merge) or _SQUASH.search(merge.subject) or merge.parents[0] in self.in_reflog:
            return []
        side, parents = [], merge.parents[1:2]
        while parents and parents[0] not in listed:
            side.append(self.commits[parents[0]])
            parents = side[-1].parents
        return side[::-1] if any(commit.subject.startswith("Revert") for commit in side) else []


def changes_in(repository: Repository, line: Sequence[BranchCommit], folder: str) -> dict[str, dict[int, str | None]]:
    """Return each file's blob after every commit that changes it, by path and place in `line`. None is a deletion."""
    pairs = [line[0].id, *(f"{commit.id} {before.id}" for before, commit in pairwise(line))]
    options = ("--stdin", "--root", "-r", "--raw", "--no-abbrev", "--no-renames", "-z")
    fields = iter(repository.git("diff-tree", *options, "--", f":(literal){folder}", lines=pairs).split("\0")[:-1])
    positions = {commit.id: position for position, commit in enumerate(line)}
    found: dict[str, dict[int, str | None]] = {}
    position = 0
    for field in fields:
        if field.startswith(":"):
            *_, blob, status = field.split(" ")
            found.setdefault(next(fields), {})[position] = None if status == "D" else blob
        else:
            position = positions[field]
    return found


def is_cut_off(repository: Repository, commit: str) -> bool:
    """Return whether a shallow clone lacks this commit's parents, so that history only seems to begin there."""
    shallow = repository.own_file("shallow")
    return shallow.is_file() and commit in shallow.read_text().split()


def not_checked_out(repository: Repository, branch: Branch) -> list[str]:
    """List the branch's commits that the working tree does not build on."""
    return repository.git("rev-list", "--ignore-missing", branch.commit, "--not", "HEAD", "--").split()


def _time(seconds: str) -> datetime:
    return datetime.fromtimestamp(int(seconds), UTC)
