"""Lets a command look things up in AWS with the credentials of the program that it previews.

Only the program is sure to have the stack's credentials: ESC may give them, or its own code. It cannot wait for the
command's questions, so it says how to start a process like itself. The command starts one at its first question.
"""

from __future__ import annotations

import asyncio
import itertools
import os
import pickle
import sys
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from subprocess import DEVNULL, PIPE
from typing import Any

from nodeclass_provider.adapters.pulumi.channel import packed, received
from nodeclass_provider.findings import NodeClassError


@dataclass(frozen=True)
class ProgramEnvironment:
    """What a process needs to sign in to AWS as the program does."""

    python: str
    folder: Path
    variables: Mapping[str, str] = field(repr=False)
    aws_config: Mapping[str, str] = field(repr=False)

    @classmethod
    def of_this_program(cls, config: Mapping[str, str]) -> ProgramEnvironment:
        aws_config = {key: value for key, value in config.items() if key.startswith("aws:")}
        return cls(sys.executable, Path.cwd(), dict(os.environ), aws_config)


class ProxyClient:
    """Sends a command's questions to the proxy process. They go out and come back together, so batching holds."""

    def __init__(self, program: ProgramEnvironment) -> None:
        self._program = program
        self._numbers = itertools.count()
        self._waiting: dict[int, asyncio.Future[Any]] = {}
        self._unsent: asyncio.Queue[tuple[Any, ...]] = asyncio.Queue()
        self._is_gone = False

    async def serve(self) -> None:
        """Wait for a question, start the process, and pass questions and answers on until this is cancelled."""
        first, program, process = await self._unsent.get(), self._program, None
        try:
            command = (program.python, "-m", __name__)
            process = await asyncio.create_subprocess_exec(
                *command, cwd=program.folder, env=program.variables, stdin=PIPE, stdout=PIPE, stderr=DEVNULL
            )
            await self._talk(process, first)
        finally:
            self._is_gone = True
            for waiter in self._waiting.values():
                if not waiter.done():
                    waiter.set_result(_gone())
            if process and process.stdin:
                process.stdin.close()
                with suppress(ProcessLookupError):
                    process.kill()  # It may be in a call to AWS that nobody wants any more.
                await process.communicate()

    async def _talk(self, process: asyncio.subprocess.Process, question: tuple[Any, ...]) -> None:
        from nodeclass_provider.adapters.aws.rounds import until_quiet

        assert process.stdin and process.stdout
        process.stdin.write(pickle.dumps(self._program.aws_config))
        while True:
            await until_quiet(self._unsent.qsize)
            others = [self._unsent.get_nowait() for _ in range(self._unsent.qsize())]
            process.stdin.write(pickle.dumps([question, *others]))
            if (answers := await received(process.stdout)) is None:
                return
            for number, answer in answers:
                if not (waiter := self._waiting.pop(number)).done():
                    waiter.set_result(answer)
            question = await self._unsent.get()

    async def ask(self, access: Mapping[str, Any], has_provider: bool, question: str, *arguments: object) -> Any:
        if self._is_gone:
            raise _gone()
        number = next(self._numbers)
        self._unsent.put_nowait((number, access, has_provider, question, arguments))
        self._waiting[number] = asyncio.get_running_loop().create_future()
        if isinstance(answer := await self._waiting[number], Exception):
            raise answer
        return answer


class ProxyCatalogue:
    """Implements the `Catalogue` protocol by passing each call on to the proxy process."""

    def __init__(self, proxy: ProxyClient, access: Mapping[str, Any], has_provider: bool) -> None:
        self._ask = partial(proxy.ask, access, has_provider)

    def __getattr__(self, question: str) -> Any:
        return partial(self._ask, question)


def _gone() -> NodeClassError:
    message = "the process that asks AWS with the program's credentials has ended"
    return NodeClassError.of("", message, "Run the command again.", code="pulumi-failed")


async def _serve() -> None:
    """Answer each batch of questions on stdin, until the command closes it."""
    from nodeclass_provider.adapters.pulumi.aws_access import StackAccounts

    # A credential_process inherits stdin, and must not wait there or take our questions.
    asked = os.fdopen(os.dup(0), "rb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    accounts = StackAccounts(pickle.load(asked))
    while asked.peek(1):
        questions = pickle.load(asked)
        answers = await asyncio.gather(*(_answer(accounts, *rest) for _, *rest in questions))
        sys.stdout.buffer.write(packed([(each[0], answer) for each, answer in zip(questions, answers, strict=True)]))
        sys.stdout.buffer.flush()


async def _answer(accounts: Any, access: Mapping[str, Any], has_provider: bool, question: str, arguments: Any) -> Any:
    try:
        return await getattr(accounts.connect(access, has_aws_provider=has_provider)[1], question)(*arguments)
    except NodeClassError as error:
        return error


if __name__ == "__main__":
    asyncio.run(_serve())
