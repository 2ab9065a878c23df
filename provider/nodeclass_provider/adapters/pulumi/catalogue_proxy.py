"""Lets a command look things up in AWS with the credentials of the program that it previews.

Only the program is sure to have the stack's credentials: ESC may give them, or its own code. It cannot wait for the
command's questions, so it leaves a process behind that answers them, and that ends when the command does.
"""

from __future__ import annotations

import asyncio
import itertools
import json
import os
import subprocess
import sys
from collections.abc import Mapping
from functools import partial
from typing import Any

from nodeclass_provider.adapters.pulumi.channel import Address, packed, received
from nodeclass_provider.findings import NodeClassError

ROLE = "catalogue"


def start_proxy(config: Mapping[str, str]) -> None:
    """Start the proxy process, from the program.

    The engine waits for whoever holds the program's output, so the process gets none.
    """
    process = subprocess.Popen(
        [sys.executable, "-m", __name__],
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        start_new_session=True,
    )
    assert process.stdin
    with process.stdin as pipe:
        pipe.write(json.dumps({key: value for key, value in config.items() if key.startswith("aws:")}).encode())


class ProxyClient:
    """Sends a command's questions to the proxy process. They go out and come back together, so batching holds."""

    def __init__(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        self._reader, self._writer = reader, writer
        self._numbers = itertools.count()
        self._waiting: dict[int, asyncio.Future[Any]] = {}
        self._unsent: list[tuple[Any, ...]] = []

    async def serve(self) -> None:
        while (answers := await received(self._reader)) is not None:
            for number, answer in answers:
                if not (waiter := self._waiting.pop(number)).done():
                    waiter.set_result(answer)
        self._writer.close()
        for waiter in self._waiting.values():
            if not waiter.done():
                waiter.set_result(_gone())

    async def ask(self, access: Mapping[str, Any], has_provider: bool, question: str, *arguments: object) -> Any:
        if self._writer.is_closing():
            raise _gone()
        loop, number = asyncio.get_running_loop(), next(self._numbers)
        if not self._unsent:
            loop.create_task(self._send())
        self._unsent.append((number, access, has_provider, question, arguments))
        self._waiting[number] = loop.create_future()
        if isinstance(answer := await self._waiting[number], Exception):
            raise answer
        return answer

    async def _send(self) -> None:
        from nodeclass_provider.adapters.aws.rounds import until_quiet

        await until_quiet(lambda: len(self._unsent))
        questions, self._unsent = self._unsent, []
        self._writer.write(packed(questions))


class ProxyCatalogue:
    """Implements the `Catalogue` protocol by passing each call on to the proxy process."""

    def __init__(self, proxy: ProxyClient, access: Mapping[str, Any], has_provider: bool) -> None:
        self._ask = partial(proxy.ask, access, has_provider)

    def __getattr__(self, question: str) -> Any:
        return partial(self._ask, question)


def _gone() -> NodeClassError:
    message = "the process that asks AWS with the program's credentials has ended"
    return NodeClassError.of("", message, "Run the command again.", code="pulumi-failed")


async def _serve(address: Address, config: Mapping[str, str]) -> None:
    reader, writer = await asyncio.open_connection(sock=address.connect(ROLE))
    accounts = None
    while (questions := await received(reader)) is not None:
        # Most reviews ask nothing, and need not wait for this import.
        from nodeclass_provider.adapters.pulumi.aws_access import StackAccounts

        accounts = accounts or StackAccounts(config)
        answers = await asyncio.gather(*(_answer(accounts, *rest) for _, *rest in questions))
        writer.write(packed([(question[0], answer) for question, answer in zip(questions, answers, strict=True)]))


async def _answer(accounts: Any, access: Mapping[str, Any], has_provider: bool, question: str, arguments: Any) -> Any:
    try:
        return await getattr(accounts.connect(access, has_aws_provider=has_provider)[1], question)(*arguments)
    except NodeClassError as error:
        return error


if __name__ == "__main__" and (_address := Address.from_environment()):
    asyncio.run(_serve(_address, json.load(sys.stdin)))
    os._exit(0)  # without waiting for a call to AWS that nobody wants any more
