"""`nodeclass rollout`."""

from __future__ import annotations

import sys
import time
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import replace
from datetime import timedelta
from functools import cache, partial
from pathlib import Path
from typing import NoReturn

import click
from click.core import ParameterSource

from nodeclass_provider.adapters.files.fleet_file import blocks_for
from nodeclass_provider.adapters.kubernetes.snapshot import check_replaceable, save_snapshot
from nodeclass_provider.cluster.disruption import NODE_TIMEOUT
from nodeclass_provider.cluster.link import ClusterLink
from nodeclass_provider.cluster.states import conditions
from nodeclass_provider.commands.link import link_options
from nodeclass_provider.commands.operations.cluster import link_of
from nodeclass_provider.commands.operations.environments import CommandContext
from nodeclass_provider.commands.operations.rollout import RolloutQuery, RolloutResult, deployed_in, look, wait
from nodeclass_provider.commands.options import (
    EXIT_CONDITION_HELD,
    cwd_option,
    duration_option,
    exit_if_held,
    fail_on_option,
    file_option,
    format_option,
    print_report,
    progress,
)
from nodeclass_provider.commands.reports.rollout import progress_line, rollout_report
from nodeclass_provider.commands.running import run_in, stack_options
from nodeclass_provider.findings import NodeClassError
from nodeclass_provider.manifest.class_state import ClassState
from nodeclass_provider.output import Format, harmless
from nodeclass_provider.settings.blocks import Block
from nodeclass_provider.settings.scalars import show_duration

# Some CI systems end a job that has printed nothing for ten minutes.
_LONGEST_SILENCE_SECONDS = 300


@click.command()
@click.argument("classes", nargs=-1, metavar="[CLASS]...")
@stack_options(several=False)
@link_options()
@click.option("--wait", "waiting", is_flag=True, help="Follow it until it is complete, fails or times out.")
@duration_option("--timeout", timedelta(hours=1), "How long --wait waits.")
@duration_option("--node-timeout", NODE_TIMEOUT, "How long a new node may take to initialize.")
@file_option("--save", help="Write a snapshot of the cluster, for --snapshot.")
@fail_on_option("incomplete", "failing")
@format_option
@cwd_option
def rollout(
    classes: tuple[str, ...],
    stack: str | None,
    env: str | None,
    link: ClusterLink,
    waiting: bool,
    timeout: timedelta,
    node_timeout: timedelta,
    save: Path | None,
    fail_on: frozenset[str],
    output_format: Format,
    cwd: Path,
) -> None:
    """With --stack or --env, its cluster is compared with what it deployed. Otherwise, nodes are compared with the live
    classes.
    """
    if not (link or stack or env):
        raise click.UsageError("Give --stack, --env, --context or --snapshot.")
    if link.snapshot and (waiting or save):
        raise click.UsageError("--wait and --save need the cluster itself, and not --snapshot.")
    if not waiting and click.get_current_context().get_parameter_source("timeout") != ParameterSource.DEFAULT:
        raise click.UsageError("--timeout goes with --wait.")
    if save := save and save.expanduser():
        check_replaceable(save)

    expected = {name: ClassState(None, object_name=name) for name in classes}
    if stack or env:
        link, expected, blocks = run_in(cwd, f"Reading {stack or env}", partial(_of_stack, stack, env, classes, link))
        if waiting or save:
            link = replace(link, snapshot=None)  # The fleet file's snapshot is what this makes, from its context.
    else:
        blocks = blocks_for(cwd)
    question = RolloutQuery(expected, node_timeout, whole=bool(save), blocks=blocks)
    try:
        with ExitStack() as shown:
            # The kubeconfig's credential command may prompt, so the spinner starts after it.
            spinner = cache(lambda: shown.enter_context(progress("Reading the cluster")))
            if waiting:
                answer = wait(link, question, timeout, _Commentary(lambda text: spinner()(text)))
            else:
                answer = look(link, question, connected=spinner)
    except NodeClassError as error:
        if not (waiting or fail_on):
            raise
        for problem in error.problems:
            click.echo("\n  ".join(map(harmless, f"error: {problem}".split("\n"))), err=True)
        _fail("the roll-out's state is unknown")

    if save:
        save_snapshot(answer.picture, save)
    print_report(
        rollout_report(answer.picture, answer.rollouts, stack=stack or env, snapshot=bool(link.snapshot)), output_format
    )
    held = conditions(answer.rollouts)
    if waiting and held:
        _fail("the roll-out is failing" if "failing" in held else f"it is not complete after {show_duration(timeout)}")
    exit_if_held(held, fail_on)


async def _of_stack(
    name: str | None, env: str | None, classes: Sequence[str], link: ClusterLink, here: CommandContext
) -> tuple[ClusterLink, dict[str, ClassState], Sequence[Block]]:
    stack = await here.one(name, env).read("deployed", decrypt=True)
    return link_of(stack, link), deployed_in(stack, classes), stack.info.blocks


def _fail(reason: str) -> NoReturn:
    click.echo(f"Failing because {reason}.", err=True)
    sys.exit(EXIT_CONDITION_HELD)


class _Commentary:
    """On a terminal, one line that is kept up to date. In a log, a line for each change."""

    def __init__(self, update: Callable[[str], None]) -> None:
        self._update = update
        self._started = self._spoke = time.monotonic()
        self._last: list[str] = []

    def __call__(self, news: RolloutResult | NodeClassError) -> None:
        if isinstance(news, NodeClassError):
            lines = pending = [f"trying again: {news.problems[0].message}"]
        else:
            lines = [progress_line(each) for each in news.rollouts]
            pending = [line for line, each in zip(lines, news.rollouts, strict=True) if not each.is_done]
        now = time.monotonic()
        elapsed = f"[{timedelta(seconds=round(now - self._started))}]"
        if sys.stderr.isatty():
            self._update(f"{elapsed} {' | '.join(pending)}")
            return
        changed = [line for line in lines if line not in self._last]
        for line in changed or (pending if now - self._spoke > _LONGEST_SILENCE_SECONDS else ()):
            click.echo(f"{elapsed} {harmless(line)}", err=True)
            self._spoke = now
        self._last = lines
