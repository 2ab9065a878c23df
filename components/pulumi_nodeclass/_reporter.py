"""Holds resources back until all have passed their checks, and logs each finding once for all that share it.

The rule for a failing run: every class is first checked as far as it can be without waiting for an Output, and none
is delivered unless all pass. A class counts from the moment it is declared, so no race decides who is waited for.
"""

from __future__ import annotations

import asyncio
from collections.abc import Awaitable, Callable, Iterable
from typing import TypeVar

import pulumi

from nodeclass_provider.adapters.aws.rounds import until_quiet
from nodeclass_provider.findings import Finding, NodeClassError
from nodeclass_provider.secrets import Secrets

T = TypeVar("T")
_NAMES_SHOWN = 5
_NO_SECRETS = Secrets()


class Reporter:
    def __init__(self, final_notices: Callable[[], Iterable[Finding]]) -> None:
        self._final_notices = final_notices
        self._unfinished = 0
        self._all_done = asyncio.Event()
        self._listed: asyncio.Future[None] | None = None
        self._queued: dict[tuple[str, str], list[str]] = {}
        self._problems: dict[str, list[str]] = {}

    def tell(self, name: str, notices: Iterable[Finding], secrets: Secrets = _NO_SECRETS) -> None:
        """Queue notices about a resource. They are logged when the running checks have finished."""
        for notice in notices:
            self._queued.setdefault((notice.severity, str(secrets.conceal(notice))), []).append(name)

    def together(self, name: str, work: Awaitable[T], secrets: Secrets = _NO_SECRETS) -> Awaitable[T]:
        """Return the result of `work` once all checks that have begun have passed. It must not wait for an Output."""
        if not self._unfinished:
            self._all_done = asyncio.Event()
        self._unfinished += 1
        return self._finish(name, work, secrets, self._all_done)

    def stop(self, name: str, error: NodeClassError) -> pulumi.RunError:
        """Hold back every resource that is still being checked, and return the error for the caller to raise.

        Raising alone would not do: Pulumi finishes the registrations that a failed program has begun.
        """
        self._problems.setdefault(str(error), []).append(name)
        return pulumi.RunError(addressed([name], str(error)))

    async def _finish(self, name: str, work: Awaitable[T], secrets: Secrets, all_done: asyncio.Event) -> T:
        results = []
        try:
            results.append(await work)
        except NodeClassError as error:
            for problem in secrets.conceal_all(error).problems:
                self._problems.setdefault(str(problem), []).append(name)
        finally:
            self._unfinished -= 1
            if not self._unfinished:
                all_done.set()
                self._log_notices()
        await all_done.wait()
        if self._problems:
            self._listed = self._listed or asyncio.ensure_future(self._wait_for_more_problems())
            await self._listed
            raise pulumi.RunError("\n".join(addressed(names, text) for text, names in self._problems.items()))
        return results[0]

    async def _wait_for_more_problems(self) -> None:
        """Wait for further checks after a failure, only so that one error can name more mistakes."""
        await until_quiet(lambda: self._unfinished)
        await self._all_done.wait()

    def _log_notices(self) -> None:
        self.tell("", self._final_notices())
        for (level, text), names in self._queued.items():
            (pulumi.log.warn if level == "warning" else pulumi.log.info)(addressed(names, text))
        self._queued.clear()


def addressed(names: list[str], text: str) -> str:
    """Return a message for the log, with the names of the resources that it is about in front."""
    names = sorted(set(filter(None, names)))
    more = f" and {len(names) - _NAMES_SHOWN} more" if len(names) > _NAMES_SHOWN else ""
    # Image names come from other accounts, and may hold terminal escapes or Pulumi's own colour codes.
    text = "".join(char if char.isprintable() or char == "\n" else "?" for char in text).replace("<{%", "<{ %")
    return f"{', '.join(names[:_NAMES_SHOWN])}{more}: {text}" if names else text
