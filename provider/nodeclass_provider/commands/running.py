"""Runs a command's work in its project, so that nothing stays behind however it ends."""

from __future__ import annotations

import asyncio
import signal
import sys
import threading
from collections.abc import Awaitable, Callable, Sequence
from pathlib import Path
from typing import Any, TypeVar

import click

from nodeclass_provider.commands import completion
from nodeclass_provider.commands.operations.environments import CommandContext, open_context
from nodeclass_provider.commands.options import Command, not_empty, progress

T = TypeVar("T")


def name_option(*spellings: str, among: Sequence[completion.Names], **more: Any) -> Callable[[Command], Command]:
    return click.option(
        *spellings, metavar="NAME", callback=not_empty, shell_complete=completion.offering(*among), **more
    )


def stack_options(*, several: bool) -> Callable[[Command], Command]:
    """The command gets them as `stacks` and `envs`, or as `stack` and `env`."""
    plural, repeat = ("s", " Repeatable.") if several else ("", "")
    stack = name_option(
        "-s",
        "--stack",
        f"stack{plural}",
        among=[completion.stacks],
        multiple=several,
        help=f"A stack of this Pulumi project.{repeat}",
    )
    env = name_option(
        "-e",
        "--env",
        f"env{plural}",
        among=[completion.environments],
        multiple=several,
        help=f"An environment of the fleet file, with wildcards.{repeat}",
    )
    return lambda command: stack(env(command))


def run_in(
    folder: Path, activity: str, work: Callable[[CommandContext], Awaitable[T]], *, only_looks: bool = False
) -> T:
    purpose = f"nodeclass {click.get_current_context().info_name}"
    stopped_by: list[int] = []

    async def main() -> T:
        task, loop = asyncio.current_task(), asyncio.get_running_loop()

        def stop(number: int) -> None:
            if task and not stopped_by:
                stopped_by.append(number)
                task.cancel()

        if sys.platform != "win32" and threading.current_thread() is threading.main_thread():
            for number in (signal.SIGTERM, signal.SIGHUP):
                loop.add_signal_handler(number, stop, number)
        async with open_context(folder, purpose, only_looks=only_looks) as here:
            return await work(here)

    try:
        with progress(activity):
            return asyncio.run(main())
    except asyncio.CancelledError:
        sys.exit(128 + stopped_by[0])
