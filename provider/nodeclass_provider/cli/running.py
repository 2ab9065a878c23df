"""Runs a command's work in its project, so that nothing stays behind however it ends."""

from __future__ import annotations

import asyncio
import signal
import sys
import threading
from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import TypeVar

import click

from nodeclass_provider.cli.options import progress
from nodeclass_provider.operations.environments import Workplace, open_workplace

T = TypeVar("T")

cwd_option = click.option(
    "-C",
    "--cwd",
    type=click.Path(exists=True, file_okay=False, path_type=Path),
    default=Path(),
    help="Run as if started in this folder.",
)
stacks_option = click.option(
    "-s", "--stack", "stacks", multiple=True, metavar="NAME", help="Only this stack. Repeatable."
)
envs_option = click.option(
    "-e", "--env", "envs", multiple=True, metavar="NAME", help="An environment of the fleet file. Repeatable; takes *."
)
env_option = click.option("-e", "--env", metavar="NAME", help="An environment of the fleet file, in place of --stack.")


def run_in(folder: Path, activity: str, work: Callable[[Workplace], Awaitable[T]], *, only_looks: bool = False) -> T:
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
        async with open_workplace(folder, purpose, only_looks=only_looks) as here:
            return await work(here)

    try:
        with progress(activity):
            return asyncio.run(main())
    except asyncio.CancelledError:
        sys.exit(128 + stopped_by[0])
