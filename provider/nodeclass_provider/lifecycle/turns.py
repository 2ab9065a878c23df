"""Tells from a class's history what was deployed at a time, or during a window of time."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import datetime

from nodeclass_provider.lifecycle.history import ran_for
from nodeclass_provider.stored.images import Deployment


@dataclass(frozen=True)
class Turn:
    """A span of time in which a class had one set of images."""

    deployment: Deployment | None
    """The images, or None where the history is cut, or cannot show that they were deployed."""
    start: datetime | None
    """This is None for all time before a history's cut."""
    end: datetime

    @property
    def seconds(self) -> int | None:
        return int((self.end - self.start).total_seconds()) if self.start else None


@dataclass(frozen=True)
class Window:
    """The time that a report is about."""

    since: datetime | None = None
    until: datetime | None = None

    def overlaps(self, turn: Turn) -> bool:
        starts_after = turn.start and self.until and turn.start >= self.until
        return not (starts_after or (self.since and turn.end <= self.since))

    def clipped(self, turns: Sequence[Turn]) -> list[Turn]:
        """Return the parts of these turns that are inside the window."""
        return [
            replace(
                turn,
                start=max(filter(None, (turn.start, self.since)), default=None),
                end=min(turn.end, self.until or turn.end),
            )
            for turn in turns
            if self.overlaps(turn)
        ]


def recorded_turns(history: Sequence[Deployment], now: datetime) -> list[Turn]:
    """Return a turn for each entry of a history, newest first."""

    def end_of(entry: Deployment) -> datetime:
        # On a branch, a soak is only the time that git can prove. Taken as the turn, it would hide an exposure.
        if entry.known_run is not None:
            return entry.ended_at or now
        return entry.deployed_at + ran_for(history, entry, now)

    # Another machine's clock may be ahead of ours.
    return [Turn(entry, entry.deployed_at, max(end_of(entry), entry.deployed_at)) for entry in history]


def all_turns(history: Sequence[Deployment], cut_at: datetime | None, now: datetime) -> list[Turn]:
    """Return a class's turns, oldest first, with a turn without images for each span that its history does not tell."""
    turns: list[Turn] = []
    known_until = None
    for turn in reversed(recorded_turns(history, now)):
        entry = turn.deployment
        assert entry
        # A turn without an end or a commit has guessed times, in which turns that are missing may have run.
        is_timed = entry is history[0] or (entry.ended_at and entry.deployed_in)
        if cut_at and entry.deployed_at < cut_at and not is_timed:
            continue
        if cut_at and (not known_until or known_until < min(entry.deployed_at, cut_at)):
            turns.append(Turn(None, known_until, entry.deployed_at))
        turns.append(turn if entry.is_certain else replace(turn, deployment=None))
        known_until = turn.end
    return turns


def turn_at(history: Sequence[Deployment], cut_at: datetime | None, moment: datetime, now: datetime) -> Turn | None:
    """Return the turn that a moment is in, or None if the class was not deployed then."""
    turns = all_turns(history, cut_at, now)
    begun = [turn for turn in turns if not turn.start or turn.start <= moment]
    return begun[-1] if begun and (moment < begun[-1].end or begun[-1] is turns[-1]) else None
