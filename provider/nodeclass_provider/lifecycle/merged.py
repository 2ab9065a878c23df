"""Builds a class's history from the versions that its manifest and its owner file have had on the deploy branch."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from itertools import accumulate
from typing import Any, NamedTuple

from nodeclass_provider.findings import Finding, NodeClassError
from nodeclass_provider.lifecycle.history import after_delivering, deployment_of, rolled_back_from
from nodeclass_provider.manifest.class_state import ClassState
from nodeclass_provider.settings.scalars import show_time
from nodeclass_provider.stored.images import Deployment, ImageSet
from nodeclass_provider.stored.owner_facts import EarlierImages, OwnerFacts, plain_images
from nodeclass_provider.stored.pins import read_pin

SHORT_COMMIT = 12
_EARLIER_SETS_IN_FILE = 3
_TICK = timedelta(microseconds=1)
_WORTH_A_NOTE = timedelta(hours=1)
_SHALLOW = Finding(
    "",
    "this clone is shallow",
    "Run `git fetch --unshallow`, or check out with fetch-depth: 0.",
    code="history-unknown",
)


class BranchCommit(NamedTuple):
    """One of the commits by which the deploy branch came to its tip."""

    id: str
    at: datetime
    """When it was made. It reached the branch no earlier."""
    reached_by: datetime
    """The earliest time at which something shows it on the branch."""
    was_tip: bool
    """Whether something shows that the branch held this very commit, and did not pass over it in a fast-forward."""
    is_aside: bool = False
    """Whether it is from the other side of a merge, where git cannot tell which side was the branch."""


class FileVersion(NamedTuple):
    """A manifest and its owner file as one commit left them."""

    position: int
    """The commit's place among the branch's commits."""
    images: ImageSet | None
    """None if the commit deleted the manifest, or left it without exact images."""
    facts: OwnerFacts | None = None
    is_restored: bool = False
    """Whether the owner file is one that the branch had before, as after a revert."""

    @property
    def rendered_with(self) -> OwnerFacts | None:
        """The owner file's facts, unless the manifest's images were edited after it was written."""
        rendered = self.facts.rendered if self.facts else None
        return self.facts if rendered and self.images and rendered.ids == self.images.ids else None


@dataclass
class _Turn:
    start: int
    images: ImageSet | None
    is_certain: bool = False
    is_timed: bool = True
    """False where only the owner file at `start` tells of it."""

    @property
    def ids(self) -> dict[str, str] | None:
        return self.images.ids if self.images else None


def with_merged_history(
    state: ClassState,
    versions: Sequence[FileVersion],
    commits: Sequence[BranchCommit],
    *,
    known_until: datetime,
    is_shallow: bool,
) -> ClassState:
    """Add its history to the class at the branch's tip. `versions` and `commits` are oldest first."""
    began = commits[versions[0].position].at
    before_the_log = _from_owner_file(versions[0], began)
    turns, history = _turns(versions, commits, before_the_log), before_the_log[::-1]
    first_deployed = {tuple(entry.ids.values()): entry.first_deployed_at for entry in history}
    whole = {
        image.id: image
        for facts in (version.facts for version in versions if version.facts)
        for images in (*(facts.earlier or ()), facts.rendered)
        for image in (images.images.values() if images else ())
        if image.owner
    }
    # Clocks may disagree, but the order of the turns is certain.
    starts = list(accumulate((commits[turn.start].at for turn in turns), lambda before, at: max(at, before + _TICK)))
    for turn, at, ended_at in zip(turns, starts, [*starts[1:], None], strict=True):
        if not turn.images:
            continue
        commit = commits[turn.start]
        entry = deployment_of(
            turn.images.described_by(whole),
            first_deployed_at=first_deployed.setdefault(tuple(turn.images.ids.values()), at),
            deployed_at=at,
            deployed_in=commit.id[:SHORT_COMMIT] if turn.is_timed else "",
            ended_at=ended_at,
            known_run=_whole_seconds(max(commit.reached_by, at), min(ended_at or known_until, known_until)),
            is_certain=turn.is_certain,
        )
        history.append(entry)
    return replace(
        state,
        is_merged=True,
        history_gap=_SHALLOW if is_shallow else None,
        history_cut_at=began if is_shallow or before_the_log else None,
    ).with_history(history[::-1])


def _whole_seconds(start: datetime, end: datetime) -> timedelta:
    """Return the time between two moments, if any. The microseconds of a commit's time only keep commits in order."""
    return max(end.replace(microsecond=0) - start.replace(microsecond=0), timedelta(0))


def _turns(
    versions: Sequence[FileVersion], commits: Sequence[BranchCommit], before_the_log: Sequence[ImageSet]
) -> list[_Turn]:
    """Return each stretch of commits with the same images, without those that were only tried on another branch."""
    turns: list[_Turn] = []
    ends = [*(version.position for version in versions[1:]), len(commits)]
    for version, end in zip(versions, ends, strict=True):
        facts = version.rendered_with
        turn = _Turn(version.position, facts.rendered if facts else version.images)
        if turns and facts and facts.earlier is not None and not version.is_restored:
            if turns[-1].ids != turn.ids:
                _drop_tried(turns, facts.earlier[0].ids if facts.earlier else None)
            # The log misses a rollback that lies on the other side of a merge, and the owner file does not.
            known = [each.ids for each in turns] + [each.ids for each in before_the_log]
            missed = [each for each in facts.earlier[::-1] if each.rolled_back and each.ids not in known]
            turns += [_Turn(version.position, images, is_certain=True, is_timed=False) for images in missed]
        if not turns or turns[-1].ids != turn.ids:
            turns.append(turn)
        elif facts:
            turns[-1].images = turn.images
        turns[-1].is_certain |= any(commits[position].was_tip for position in range(version.position, end))
    return turns


def _drop_tried(turns: list[_Turn], held: dict[str, str] | None) -> None:
    """Drop the turns after the one that the branch `held` when the next was rendered, unless one is certain."""
    for index in reversed(range(len(turns))):
        if turns[index].ids == held:
            turns[index].is_certain = True
            del turns[index + 1 :]
            return
        if turns[index].is_certain:
            return
    if held is None:
        turns.clear()


def _from_owner_file(oldest: FileVersion, began: datetime) -> list[Deployment]:
    """Return the turns from before the log begins, newest first. Their order is known, and their times are not."""
    earlier: Sequence[EarlierImages] = (oldest.facts.earlier if oldest.facts else None) or ()
    if earlier and oldest.images and earlier[0].ids == oldest.images.ids:
        earlier = earlier[1:]
    return [
        deployment_of(
            images,
            # Going on to images that were first deployed earlier is what makes a rollback.
            first_deployed_at=began - _TICK * (len(earlier) + (not images.rolled_back)),
            deployed_at=began - _TICK * age,
            deployed_in="",
            ended_at=began - _TICK * (age - 1),
            known_run=timedelta(0),
        )
        for age, images in enumerate(earlier, 1)
    ]


def earlier_to_record(merged: ClassState | None, coming: ImageSet) -> list[dict[str, Any]]:
    """Return the `earlier` of an owner file that is rendered with these images while the branch holds `merged`.

    It has the newest sets, each set that was rolled back from, and the set that took its place.
    """
    if not merged:
        return []
    certain = _certain_part(merged)
    after = certain.with_history(after_delivering(certain.history, coming, merged.current.deployed_at + _TICK, ""))
    left = [entry.ids for entry in rolled_back_from(after)]
    sets = certain.latest_turns
    return [
        plain_images(entry, rolled_back=entry.ids in left)
        for index, entry in enumerate(sets)
        if index < _EARLIER_SETS_IN_FILE or any(each.ids in left for each in sets[index : index + 2])
    ]


def with_pin(merged: ClassState, pin: object) -> ClassState:
    """Add what the class's pin tells of images that have no whole record, as owner files before version 3 hold none."""
    with suppress(NodeClassError):
        pinned = read_pin(pin, repair="").as_image_set()
        history = []
        for entry in merged.history:
            lacking = {image.id for image in entry.images.values() if not image.owner}
            known = {image.id: image for image in pinned.images.values() if image.id in lacking}
            history.append(entry.described_by(known).model_copy(update={"region": entry.region or pinned.region}))
        return replace(merged, pinned=pinned.ids == merged.current.ids).with_history(history)
    return merged


def doubts_about_soak(merged: ClassState, known_until: datetime) -> list[Finding]:
    """Return a note if the current images may have been merged well before git can show it."""
    current = merged.current
    since = known_until - (current.known_run or timedelta(0))
    if since - current.deployed_at <= _WORTH_A_NOTE:
        return []
    message = (
        f"git cannot show when {current.label} reached {merged.place}, so its soak counts from {show_time(since)}. "
        "A merge commit or a squashed pull request would show it."
    )
    return [Finding.note("", message, code="history-unknown")]


def doubts_about_rollbacks(merged: ClassState) -> list[Finding]:
    """Return a note for each rollback that did or did not happen, depending on whether uncertain turns ran."""
    if not (uncertain := [entry.deployed_in for entry in merged.history if not entry.is_certain]):
        return []
    left, *others = ({entry.label for entry in rolled_back_from(each)} for each in _possible_histories(merged))
    return [
        Finding.note(
            "",
            f"whether it rolled back from {label} is unknown, as a fast-forward may have passed over commit "
            f"{' or '.join(uncertain[:3])}. It counts as {'' if label in left else 'not '}rolled back from.",
            code="history-unknown",
        )
        for label in sorted({label for other in others for label in left ^ other})
    ]


def _possible_histories(merged: ClassState) -> Iterator[ClassState]:
    """Yield the history with all its uncertain turns, with none, and with those that tell for or against a rollback.

    Only the latest turn of a set of images counts, so it matters which of several that was.
    """
    yield merged
    yield _certain_part(merged)
    turns_of: dict[tuple[str, ...], list[Deployment]] = {}
    for entry in merged.history:
        turns_of.setdefault(tuple(entry.ids.values()), []).append(entry)
    for latest, *earlier in turns_of.values():
        if earlier and not latest.is_certain:
            counted = next((entry for entry in earlier if entry.is_certain), earlier[-1])
            skipped = [latest, *earlier[: earlier.index(counted)]]
            yield merged.with_history([entry for entry in merged.history if entry not in skipped])
            yield merged.with_history([entry for entry in merged.history if entry.is_certain or entry is latest])


def _certain_part(merged: ClassState) -> ClassState:
    return merged.with_history([entry for entry in merged.history if entry.is_certain])
