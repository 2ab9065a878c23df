"""Plays a team's ordinary work on one class, keeps what the deploy branch's tip held and when, and writes it to git.

The commits go through `git fast-import`, and a clone's own files are written as git writes them, so a history costs
few processes.
"""

import os
import subprocess
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime, timedelta
from functools import cache

from nodeclass_provider.adapters.files.owner_files import owner_text
from nodeclass_provider.lifecycle.history import after_delivering
from nodeclass_provider.lifecycle.merged import earlier_to_record
from nodeclass_provider.manifest.class_state import ClassState
from nodeclass_provider.stored.images import ImageRecord, ImageSet
from nodeclass_provider.stored.owner_facts import plain_images

START = datetime(2026, 1, 1, tzinfo=UTC)
RELEASES = [f"v202601{day:02}" for day in range(1, 8)]
MARK = "nodes/prod/0123456789ab"
PROJECT = "name: nodes\nruntime: python\n"
MERGES = ("Merge branch 'work'", "Merge pull request #7 from acme/work", "Merge branch 'work' into 'main'")
SQUASHES = ("Move the images (#7)", "Squashed commit of the following:", "Merged PR 7: Move the images")
PULLS = (
    "Merge branch 'main' into work",
    "Merge remote-tracking branch 'origin/main' into work",
    "Merge branch 'main' of example.invalid:acme/nodes",
)


@cache
def images_of(release):
    name = f"amazon-eks-node-al2023-x86_64-standard-1.33-{release}"
    image = ImageRecord(id=f"ami-000000000{release[1:]}", name=name, owner="602401143452", created=START)
    return ImageSet(images={"amd64": image}, release=release, ami_family="AL2023", region="us-west-2")


def manifest_of(release, name="general", team="a"):
    image = images_of(release).images["amd64"]
    return (
        "apiVersion: karpenter.k8s.aws/v1\nkind: EC2NodeClass\n"
        f"metadata:\n  name: {name}\n  annotations:\n    pulumi-nodeclass/image-amd64: {image.id} {image.name}\n"
        f"spec:\n  amiFamily: AL2023\n  amiSelectorTerms:\n    - id: {image.id}\n  tags:\n    team: {team}\n"
    )


@dataclass(frozen=True)
class Files:
    release: str | None = None
    owner: str = ""
    rendered: str | None = None
    """The release that the owner file was written for."""
    folder: str = "manifests"


@dataclass(frozen=True, eq=False)
class Commit:
    number: int
    parents: tuple
    files: Files
    at: datetime
    subject: str


@dataclass
class Work:
    """A branch. `base` is the last commit of main that it has."""

    base: Commit
    head: Commit
    own: list = field(default_factory=list)


class Team:
    def __init__(self, *, old_owner_files=False):
        self.now, self.commits, self.old_owner_files = START, [], old_owner_files
        self.tips = [(START, self.commit((), Files(), "Start"))]

    @property
    def main(self):
        return self.tips[-1][1]

    def wait(self, **span):
        self.now += timedelta(**span)

    def commit(self, parents, files, subject):
        self.commits.append(Commit(len(self.commits) + 1, parents, files, self.now, subject))
        return self.commits[-1]

    def turns(self, until=None):
        """The truth: each release that the tip held, with when it came and went, oldest first."""
        starts = []
        for at, tip in self.tips:
            if at <= (until or self.now) and tip.files.release != (starts[-1][0] if starts else None):
                starts.append((tip.files.release, at))
        ends = [*(at for _, at in starts[1:]), until or self.now]
        return [(release, at, end) for (release, at), end in zip(starts, ends, strict=False)]

    def rendered(self, files, release):
        if self.old_owner_files:
            return replace(files, release=release, owner=owner_text(MARK))
        if release == self.main.files.release == self.main.files.rendered:
            return replace(self.main.files, folder=files.folder)
        history = []
        for each, at, _ in self.turns():
            history = after_delivering(history, images_of(each), at, "commit")
        merged = ClassState(None).with_history(history) if history else None
        facts = {"class": {"format": 1, "name": "general"}, "rendered": plain_images(images_of(release))}
        facts["earlier"] = earlier_to_record(merged, images_of(release))
        return Files(release, owner_text(MARK, facts=facts), release, files.folder)

    def branch(self):
        return Work(self.main, self.main)

    def change(self, work, files, subject="Work"):
        work.head = self.commit((work.head,), files, subject)
        work.own.append(work.head)
        return work

    def pin(self, work, release):
        return self.change(work, self.rendered(work.head.files, release))

    def edit_by_hand(self, work, release):
        return self.change(work, replace(work.head.files, release=release))

    def move(self, work, folder):
        return self.change(work, replace(work.head.files, folder=folder))

    def revert(self, work):
        """Undoes the last change of images that the branch has, if there were images before it."""
        commit, files = work.head, work.head.files
        while commit.parents and commit.files.release == files.release:
            commit = commit.parents[commit.subject in PULLS]
        if commit.files.release not in (None, files.release):
            self.change(work, replace(commit.files, folder=files.folder), 'Revert "Work"')
        return work

    def combined(self, base, ours, theirs):
        """A three-way merge. A conflict is resolved by taking main's files, and pinning again."""
        folder = theirs.folder if theirs.folder != base.folder else ours.folder
        base, ours, theirs = (replace(each, folder=folder) for each in (base, ours, theirs))
        if theirs in (base, ours):
            return ours
        return theirs if ours == base else self.rendered(ours, theirs.release)

    def _with_main(self, work):
        return self.combined(work.base.files, self.main.files, work.head.files)

    def pull(self, work, subject=PULLS[0]):
        if not work.own:
            work.head = self.main
        elif work.base is not self.main:
            work.head = self.commit((work.head, self.main), self._with_main(work), subject)
        work.base = self.main
        return work

    def rebase(self, work):
        own, work.own, work.base, work.head = work.own, [], self.main, self.main
        for each in own:
            self.change(work, self.combined(each.parents[0].files, work.head.files, each.files), each.subject)
        return work

    def merge(self, work, subject=MERGES[0]):
        self.tips.append((self.now, self.commit((self.main, work.head), self._with_main(work), subject)))

    def squash(self, work, subject=SQUASHES[0]):
        self.tips.append((self.now, self.commit((self.main,), self._with_main(work), subject)))

    def fast_forward(self, work):
        assert work.base is self.main
        self.tips.append((self.now, work.head))

    def clone(self, folder, *, fetched=None, seen=(), depth=None):
        """Writes a clone that last fetched at `fetched`, and also at each time in `seen`."""
        fetched = fetched or self.now
        git = folder / ".git"
        for name in ("objects", "refs/heads", "logs/refs/remotes/origin"):
            (git / name).mkdir(parents=True)
        (git / "HEAD").write_text("ref: refs/heads/main\n")
        (git / "config").write_text('[remote "origin"]\nurl = /nowhere\n[fastimport]\nunpackLimit = 0\n')
        (folder / "Pulumi.yaml").write_text(PROJECT)
        stream = "".join(map(_as_stream, self.commits)).encode()
        subprocess.run(
            ["git", "fast-import", "--quiet", "--export-marks=.git/marks"], input=stream, cwd=folder, check=True
        )
        ids = {int(mark[1:]): sha for mark, sha in map(str.split, (git / "marks").read_text().splitlines())}

        def tip_at(time):
            return [tip for at, tip in self.tips if at <= time][-1]

        tip, log, before = tip_at(fetched), "", "0" * 40
        for time in sorted([*seen, fetched]):
            if (sha := ids[tip_at(time).number]) != before:
                log += f"{before} {sha} test <test@invalid> {time.timestamp():.0f} +0000\tfetch\n"
                before = sha
        (git / "refs/remotes/origin").mkdir(parents=True)
        (git / "refs/remotes/origin/main").write_text(f"{before}\n")
        (git / "logs/refs/remotes/origin/main").write_text(log)
        (git / "FETCH_HEAD").write_text(f"{before}\t\tbranch 'main' of /nowhere\n")
        os.utime(git / "FETCH_HEAD", (fetched.timestamp(),) * 2)
        edge = {tip}
        for _ in range((depth or 1) - 1):
            edge = {parent for commit in edge for parent in commit.parents}
        if depth and (cut := [ids[commit.number] for commit in edge if commit.parents]):
            (git / "shallow").write_text("".join(f"{sha}\n" for sha in sorted(cut)))
        return folder


def _as_stream(commit):
    files, texts = commit.files, {"Pulumi.yaml": PROJECT, "notes": str(commit.number)}
    if files.release:
        texts[f"{files.folder}/general.yaml"] = manifest_of(files.release)
        texts[f"{files.folder}/.general.yaml.owner"] = files.owner
    lines = [
        f"commit refs/heads/all\nmark :{commit.number}",
        f"committer test <test@invalid> {commit.at.timestamp():.0f} +0000",
        f"data {len(commit.subject)}\n{commit.subject}",
        *(f"{word} :{parent.number}" for word, parent in zip(("from", "merge"), commit.parents, strict=False)),
        "deleteall",
        *(f"M 100644 inline {path}\ndata {len(text)}\n{text}" for path, text in texts.items()),
    ]
    return "\n".join(lines) + "\n"
