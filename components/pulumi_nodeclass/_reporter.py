"""Collects what all classes have to say, and says it once."""

from __future__ import annotations

import asyncio
from collections.abc import Awaitable, Callable, Iterable
from typing import TypeVar

import pulumi

from nodeclass_provider.adapters.aws.rounds import until_quiet
from nodeclass_provider.model.findings import NodeClassError, Notice

T = TypeVar("T")
_NAMES_SHOWN = 5


class Reporter:
    """Classes that are worked on at the same time finish together.

    So every mistake is listed at once, and no manifest is written by a run that is about to fail.
    """

    def __init__(self, last_words: Callable[[], Iterable[Notice]]) -> None:
        self._last_words = last_words
        self._started = self._finished = 0
        self._all_done: asyncio.Future[None] | None = None
        self._unsaid: dict[tuple[str, str], list[str]] = {}
        self._problems: dict[str, list[str]] = {}

    def tell(self, name: str, notices: Iterable[Notice], mask: Callable[[str], str] = str) -> None:
        for notice in notices:
            self._unsaid.setdefault((notice.level, mask(str(notice))), []).append(name)

    async def together(self, name: str, work: Awaitable[T], mask: Callable[[str], str] = str) -> T:
        self._started += 1
        all_done = self._all_done = self._all_done or asyncio.get_running_loop().create_future()
        results = []
        try:
            results.append(await work)
        except NodeClassError as error:
            for problem in error.problems:
                self._problems.setdefault(mask(str(problem)), []).append(name)
        finally:
            self._finished += 1
            await self._release_if_last(all_done)
        await all_done
        if self._problems:
            raise pulumi.RunError("\n".join(_addressed(names, text) for text, names in self._problems.items()))
        return results[0]

    async def _release_if_last(self, all_done: asyncio.Future[None]) -> None:
        started = self._started
        if self._finished < started:
            return
        # One turn tells most callers that they were not the last after all.
        await asyncio.sleep(0)
        if self._started == started:
            await until_quiet(lambda: self._started)
        if self._finished == self._started and not all_done.done():
            self._all_done = None
            all_done.set_result(None)
            self.tell("", self._last_words())
            for (level, text), names in self._unsaid.items():
                (pulumi.log.warn if level == "warning" else pulumi.log.info)(_addressed(names, text))
            self._unsaid.clear()


def _addressed(names: list[str], text: str) -> str:
    names = sorted(set(filter(None, names)))
    more = f" and {len(names) - _NAMES_SHOWN} more" if len(names) > _NAMES_SHOWN else ""
    # Image names come from other accounts, and may hold terminal escapes or Pulumi's own colour codes.
    text = "".join(char if char.isprintable() or char == "\n" else "?" for char in text).replace("<{%", "<{ %")
    return f"{', '.join(names[:_NAMES_SHOWN])}{more}: {text}" if names else text
