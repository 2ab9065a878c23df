"""Gathers the questions of many classes into few requests."""

from __future__ import annotations

import asyncio
from collections.abc import Callable, Hashable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

from nodeclass_provider.adapters.aws.connection import CALLS_AT_ONCE
from nodeclass_provider.findings import NodeClassError, raise_if_any

K = TypeVar("K", bound=Hashable)
V = TypeVar("V")

# Classes reach their next question after different numbers of turns of the event loop.
_QUIET_TURNS = 40


@dataclass(frozen=True, eq=False)
class Lookup(Generic[K, V]):
    """Describes one kind of question: how to batch its keys, and how to fetch a batch."""

    split: Callable[[Sequence[K]], Sequence[Sequence[K]]]
    """Splits keys into batches that each fit one request."""
    fetch: Callable[[Sequence[K]], Mapping[K, V | NodeClassError]]
    """Fetches one batch, and leaves out what does not exist. It blocks, so it runs in a thread."""


class Rounds:
    """Asks in lock step: all waiting questions go out together, and all answers come back together.

    Handing out each answer as it arrives would scatter the follow-up questions over many small requests.
    Answers are kept for the life of this object, so nothing is read twice and a run sees one consistent world.
    """

    def __init__(self) -> None:
        self._answers: dict[tuple[Lookup[Any, Any], Any], asyncio.Future[Any]] = {}
        self._waiting: dict[Lookup[Any, Any], dict[Any, asyncio.Future[Any]]] = {}
        self._driver: asyncio.Task[None] | None = None
        self._threads = ThreadPoolExecutor(CALLS_AT_ONCE, "nodeclass-aws")

    async def ask(self, lookup: Lookup[K, V], keys: Sequence[K]) -> dict[K, V]:
        loop = asyncio.get_running_loop()
        for key in keys:
            if (lookup, key) not in self._answers:
                self._answers[lookup, key] = self._waiting.setdefault(lookup, {}).setdefault(key, loop.create_future())
        pending = {key: self._answers[lookup, key] for key in keys}
        if self._waiting and (self._driver is None or self._driver.done()):
            self._driver = loop.create_task(self._drive())

        # Shielded, since other classes wait for the same answers when this one is cancelled.
        answers = {key: await asyncio.shield(answer) for key, answer in pending.items()}
        for answer in answers.values():
            if isinstance(answer, Exception) and not isinstance(answer, NodeClassError):
                raise answer
        raise_if_any(p for answer in answers.values() if isinstance(answer, NodeClassError) for p in answer.problems)
        return {key: answer for key, answer in answers.items() if answer is not None}

    def forget(self, lookup: Lookup[K, Any], is_stale: Callable[[K], bool]) -> None:
        """Drop the cached answers that the run itself has made stale. Callers that already wait get the old one."""
        for key in [key for asked, key in self._answers if asked is lookup and is_stale(key)]:
            del self._answers[lookup, key]

    async def _drive(self) -> None:
        loop = asyncio.get_running_loop()
        while self._waiting:
            await until_quiet(lambda: len(self._answers))
            waiting, self._waiting = self._waiting, {}
            batches = [(lookup, batch) for lookup, keys in waiting.items() for batch in lookup.split(list(keys))]
            calls = [loop.run_in_executor(self._threads, lookup.fetch, batch) for lookup, batch in batches]
            for (lookup, batch), found in zip(
                batches, await asyncio.gather(*calls, return_exceptions=True), strict=True
            ):
                for key in batch:
                    waiting[lookup][key].set_result(found if isinstance(found, BaseException) else found.get(key))


async def until_quiet(progress: Callable[[], int]) -> None:
    """Let other tasks run until `progress` has stood still for a while."""
    seen, quiet = progress(), 0
    while quiet < _QUIET_TURNS:
        await asyncio.sleep(0)
        seen, quiet = progress(), quiet + 1 if progress() == seen else 0
