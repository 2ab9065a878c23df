"""Lets the reads that Terraform starts side by side begin together.

They arrive a few milliseconds apart. The first would go to AWS alone, and the others would wait a whole round for it.
"""

from __future__ import annotations

import asyncio

_AT_ONCE = 10
"""Terraform's default parallelism, and all the threads that `tf` serves with."""
_QUIET_SECONDS = 0.02


class Gathering:
    def __init__(self) -> None:
        self._waiting: list[asyncio.Future[None]] = []
        self._timer: asyncio.TimerHandle | None = None

    async def join(self) -> None:
        loop = asyncio.get_running_loop()
        self._waiting.append(turn := loop.create_future())
        if self._timer:
            self._timer.cancel()
        self._timer = loop.call_later(_QUIET_SECONDS if len(self._waiting) < _AT_ONCE else 0, self._begin)
        await turn

    def _begin(self) -> None:
        waiting, self._waiting = self._waiting, []
        for turn in waiting:
            turn.set_result(None)
