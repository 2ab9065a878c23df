"""Reads each part of an environment once, however many ask for it."""

from __future__ import annotations

import asyncio
from collections.abc import Awaitable, Callable, Hashable
from contextlib import AsyncExitStack
from typing import Any, TypeVar

T = TypeVar("T")


class Once:
    """Starts each read once, and gives its result to every caller. Reads that outlast `until` are cancelled."""

    def __init__(self, until: AsyncExitStack) -> None:
        self._until = until
        self._reads: dict[Hashable, asyncio.Future[Any]] = {}

    def __contains__(self, key: Hashable) -> bool:
        return key in self._reads

    async def get(self, key: Hashable, read: Callable[[], Awaitable[T]]) -> T:
        if key not in self._reads:
            self._reads[key] = asyncio.ensure_future(read())
            self._until.push_async_callback(cancel_and_wait, self._reads[key])
        found: T = await self._reads[key]
        return found


async def cancel_and_wait(work: asyncio.Future[Any]) -> None:
    work.cancel()
    await asyncio.gather(work, return_exceptions=True)
