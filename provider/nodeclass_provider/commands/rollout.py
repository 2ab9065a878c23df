"""`nodeclass rollout`."""

from __future__ import annotations

import sys
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta
from functools import cache, partial
from pathlib import Path
from typing import NoReturn

import click
from click.core import ParameterSource

from nodeclass_provider.adapters.files.fleet_file import blocks_for
from nodeclass_provider.adapters.kubernetes.api import ApiError, KubernetesCluster
from nodeclass_provider.adapters.kubernetes.snapshot import check_replaceable, save_snapshot
from nodeclass_provider.cluster.disruption import NODE_TIMEOUT
from nodeclass_provider.cluster.link import ClusterLink, ClusterReader
from nodeclass_provider.cluster.reading import take_snapshot, with_workloads
from nodeclass_provider.cluster.states import Rollout, conditions, live_names, rollout_of
from nodeclass_provider.commands.cluster_link import connect, link_of, link_options, read_cluster
from nodeclass_provider.commands.context import CommandContext, run_in
from nodeclass_provider.commands.documentation import Documentation
from nodeclass_provider.commands.options import (
    EXIT_CONDITION_HELD,
    cwd_option,
    duration_option,
    exit_if_held,
    fail_on_option,
    failed_fetches,
    file_option,
    format_option,
    no_fetch_option,
    print_report,
    progress,
    stack_options,
)
from nodeclass_provider.commands.rollout_report import progress_line, rollout_report
from nodeclass_provider.findings import Finding, NodeClassError, raise_if_any, suggest
from nodeclass_provider.lifecycle.environment import EnvironmentData
from nodeclass_provider.manifest.class_state import ClassState
from nodeclass_provider.output import Format, harmless
from nodeclass_provider.settings.blocks import Block
from nodeclass_provider.settings.scalars import show_duration
from nodeclass_provider.stored.snapshot import ClusterSnapshot

# Some CI systems end a job that has printed nothing for ten minutes.
_LONGEST_SILENCE_SECONDS = 300


_GATES = {
    "incomplete": "A class is neither `complete` nor `empty`.",
    "failing": "A class is `failing`.",
}
_JSON_KEYS = {
    "context, stack": "The cluster's context, and the stack that it was compared with.",
    "readAt, snapshot": "When the cluster was read, and whether that was for a snapshot.",
    "classes[].name, classes[].objectName": "The class's name, and its `metadata.name`.",
    "classes[].state": "One of the states above.",
    "classes[].nodes.current, classes[].nodes.outdated": "How many nodes are current, and how many must be replaced.",
    "classes[].nodes.reasons": "A count for each of Karpenter's drift reasons, such as `AMIDrift`.",
    "classes[].readyNodes": "How many current nodes are Ready.",
    "classes[].pools[].name": "A NodePool of the class.",
    "classes[].pools[].nodes, classes[].pools[].held": (
        "Its nodes to replace, and how many of those cannot be disrupted."
    ),
    "classes[].pools[].mayStart": "How many replacements its budgets allow now. Null if the NodePool was not read.",
    "classes[].pools[].budget": (
        "`total`, `allowed` (null for no limit), `used` and `reopens`. Null if the NodePool was not read."
    ),
    "classes[].pools[].budget.atMost": (
        "What `allowed` can grow to, as a percentage counts the replacements too while old nodes drain."
    ),
    "classes[].findings": "What holds the roll-out up. Their `facts` name every node, pod and NodeClaim.",
}


@click.command()
@Documentation(gates=_GATES, json_keys=_JSON_KEYS)
@click.argument("classes", nargs=-1, metavar="[CLASS]...")
@stack_options(several=False)
@link_options()
@click.option("--wait", "waiting", is_flag=True, help="Wait until the roll-out is complete, fails or times out.")
@duration_option("--timeout", timedelta(hours=1), "How long --wait waits.")
@duration_option("--node-timeout", NODE_TIMEOUT, "How long a new node may take to initialize.")
@file_option("--save", help="Save a snapshot of the cluster to this file, for --snapshot.")
@no_fetch_option
@fail_on_option(*_GATES)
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
    no_fetch: bool,
    fail_on: frozenset[str],
    output_format: Format,
    cwd: Path,
) -> None:
    """With --stack or --env, it compares the cluster with what was deployed. With only --context, it compares the nodes
    with the cluster's own classes. It changes nothing.

    \b
    Example:
      nodeclass rollout --stack prod --wait

    \f
    It needs Karpenter 1.0 or later and [a read-only role](permissions.md#kubernetes). A class has the first state that
    fits:

    | State | Meaning |
    |---|---|
    | `unsynced` | The class is missing, differs from what was deployed, or Karpenter has not observed it yet |
    | `failing` | The class is not ready or its images are blocked, or new nodes fail to start or drift at once |
    | `blocked` | Outdated nodes remain, and none can be replaced. The [findings](findings.md#the-cluster) say why |
    | `waiting` | Outdated nodes remain, and a scheduled disruption budget is zero now |
    | `progressing` | Outdated nodes remain, or new ones are starting |
    | `empty` | The class has no node |
    | `complete` | Every node runs the class's images, is Ready and has not drifted |

    A node is outdated if it runs another image, or has drifted for any reason. A `deployBranch` is fetched first.
    If that fails, the report is about the deployment that was last fetched, and the exit code is 1.

    `--wait` exits 0 once every class is `complete` or `empty`, and 3 at the time-out or as soon as one is `failing`. A
    cluster that cannot be read gives exit 3 under `--wait` or `--fail-on`, and otherwise 1.

    `--save` is for a cluster that CI cannot reach: save a snapshot near the cluster, and pass it to `rollout`, `review`
    or `promote` with `--snapshot`. It holds every class, and no user data or pod spec. A snapshot is refused if it is
    too old, was taken before the last deployment, or is of another context than the stack's.

    Pod scheduling is not simulated, and a Ready node says nothing about the workloads on it. Nodes of EKS Auto Mode are
    left out.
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
        link, expected, blocks = run_in(
            cwd, f"Reading {stack or env}", partial(_read_environment, stack, env, classes, link, not no_fetch)
        )
        if waiting or save:
            link = replace(link, snapshot=None)  # The fleet file's snapshot is what this makes, from its context.
    else:
        blocks = blocks_for(cwd)
    query = RolloutQuery(expected, node_timeout, whole=bool(save), blocks=blocks)
    try:
        with ExitStack() as shown:
            # The kubeconfig's credential command may prompt, so the spinner starts after it.
            spinner = cache(lambda: shown.enter_context(progress("Reading the cluster")))
            if waiting:
                result = _wait_for_rollouts(link, query, timeout, _ProgressPrinter(lambda text: spinner()(text)))
            else:
                result = read_rollouts(link, query, connected=spinner)
    except NodeClassError as error:
        if not (waiting or fail_on):
            raise
        for problem in error.problems:
            click.echo("\n  ".join(map(harmless, f"error: {problem}".split("\n"))), err=True)
        _fail("the roll-out's state is unknown")

    if save:
        save_snapshot(result.snapshot, save)
    print_report(
        rollout_report(result.snapshot, result.rollouts, stack=stack or env, from_snapshot=bool(link.snapshot)),
        output_format,
    )
    raise_if_any(failed_fetches())
    held = conditions(result.rollouts)
    if waiting and held:
        _fail("the roll-out is failing" if "failing" in held else f"it is not complete after {show_duration(timeout)}")
    exit_if_held(held, fail_on)


async def _read_environment(
    name: str | None, env: str | None, classes: Sequence[str], link: ClusterLink, fetches: bool, context: CommandContext
) -> tuple[ClusterLink, dict[str, ClassState], Sequence[Block]]:
    """Return an environment's link to its cluster, its deployed classes and its blocks."""
    # A pull request is merged on the server. Until a fetch, the cluster would be complete for the deployment before.
    context.session.branches.fetches = fetches
    stack = await context.one_selected(name, env).read("deployed", decrypt=True)
    return link_of(stack, link), deployed_in(stack, classes), stack.info.blocks


def _fail(reason: str) -> NoReturn:
    click.echo(f"Failing because {reason}.", err=True)
    sys.exit(EXIT_CONDITION_HELD)


class _ProgressPrinter:
    """Shows the progress of `--wait`: on a terminal in the spinner's line, and in a log as a line for each change."""

    def __init__(self, set_spinner: Callable[[str], None]) -> None:
        self._set_spinner = set_spinner
        self._started = self._printed_at = time.monotonic()
        self._last: list[str] = []

    def __call__(self, update: RolloutResult | NodeClassError) -> None:
        if isinstance(update, NodeClassError):
            lines = pending = [f"trying again: {update.problems[0].message}"]
        else:
            lines = [progress_line(each) for each in update.rollouts]
            pending = [line for line, each in zip(lines, update.rollouts, strict=True) if not each.is_done]
        now = time.monotonic()
        elapsed = f"[{timedelta(seconds=round(now - self._started))}]"
        if sys.stderr.isatty():
            self._set_spinner(f"{elapsed} {' | '.join(pending)}")
            return
        changed = [line for line in lines if line not in self._last]
        if not changed and now - self._printed_at > _LONGEST_SILENCE_SECONDS:
            changed = pending
        for line in changed:
            click.echo(f"{elapsed} {harmless(line)}", err=True)
            self._printed_at = now
        self._last = lines


FIRST_PAUSE_SECONDS, LONGEST_PAUSE_SECONDS = 1.0, 15.0


@dataclass(frozen=True)
class RolloutQuery:
    expected: Mapping[str, ClassState]
    """What each class should be. If this is empty, every live class is followed."""
    node_timeout: timedelta = NODE_TIMEOUT
    whole: bool = False
    """Whether to read all that a saved snapshot must hold, even if the result does not need it."""
    blocks: Sequence[Block] = ()


@dataclass(frozen=True)
class RolloutResult:
    snapshot: ClusterSnapshot
    rollouts: Sequence[Rollout]

    @property
    def has_ended(self) -> bool:
        return all(each.is_done for each in self.rollouts) or any(each.state == "failing" for each in self.rollouts)


def deployed_in(stack: EnvironmentData, names: Sequence[str]) -> dict[str, ClassState]:
    """Return the classes with these keys or object names, or with no names all that the stack has deployed."""
    deployed = stack.deployed
    expected = {name: each for name, each in deployed.items() if each.object_name}
    if not expected:
        hint = f"First {stack.how_to_deploy}. For a class that a selection only feeds, leave --stack out."
        raise NodeClassError.of("", f"{stack.name} has deployed no class", hint, code="not-deployed")
    keys = {each.object_name: name for name, each in expected.items()} | {name: name for name in expected}
    raise_if_any(
        Finding("", f"{stack.name} has deployed no class {name!r}", suggest(name, expected), code="not-deployed")
        for name in names
        if name not in keys
    )
    return {keys[name]: expected[keys[name]] for name in names} or expected


def read_rollouts(
    link: ClusterLink,
    query: RolloutQuery,
    now: datetime | None = None,
    connected: Callable[[], object] = lambda: None,
) -> RolloutResult:
    """Read the roll-outs once, from the cluster or its snapshot. `connected` is called once the cluster is open."""
    if link.snapshot:
        changes = [each.changed_at for each in query.expected.values() if each.changed_at]
        return _result_of(read_cluster(link, now=now, deployed_at=max(changes, default=None)), query)
    with connect(link) as cluster:
        connected()
        return _read_live(cluster, query, now or datetime.now(UTC))


def _wait_for_rollouts(
    link: ClusterLink,
    query: RolloutQuery,
    timeout: timedelta,
    report_progress: Callable[[RolloutResult | NodeClassError], None],
) -> RolloutResult:
    """Read the roll-outs until they end or the time is up, and return the last result.

    Raise if the link is wrong from the start, or is down when the time is up.
    """
    deadline, pause = time.monotonic() + timeout.total_seconds(), FIRST_PAUSE_SECONDS
    cluster: KubernetesCluster | None = None
    result: RolloutResult | None = None
    try:
        while True:
            try:
                cluster = cluster or connect(link)
                result = _read_live(cluster, query, datetime.now(UTC), result.snapshot if result else None)
            except NodeClassError as error:
                # A server that restarts may deny and disown anything, so once it has answered, no error is final.
                may_pass = result is not None or (isinstance(error, ApiError) and error.may_pass)
                if not may_pass or time.monotonic() >= deadline:
                    raise
                report_progress(error)
                if cluster:
                    cluster.close()
                cluster = None  # The next connection runs the credential command again.
            else:
                report_progress(result)
                if result.has_ended or time.monotonic() >= deadline:
                    return result
            time.sleep(max(0, min(pause, deadline - time.monotonic())))
            pause = min(pause * 1.3, LONGEST_PAUSE_SECONDS)
    finally:
        if cluster:
            cluster.close()


def _read_live(
    cluster: ClusterReader, query: RolloutQuery, now: datetime, earlier: ClusterSnapshot | None = None
) -> RolloutResult:
    """Read the cluster. Its workloads are slow to read, so they are read only to explain a delay or to be saved."""
    result = _result_of(take_snapshot(cluster, now), query, earlier)
    if query.whole or any(each.outdated and each.state != "unsynced" for each in result.rollouts):
        return _result_of(with_workloads(result.snapshot, cluster), query, earlier)
    return result


def _result_of(snapshot: ClusterSnapshot, query: RolloutQuery, earlier: ClusterSnapshot | None = None) -> RolloutResult:
    expected = query.expected or {name: ClassState(None, object_name=name) for name in live_names(snapshot)}
    if not expected:
        # Every one of no classes is complete, and that must not pass a gate on the wrong cluster.
        message = f"{snapshot.context} has no EC2NodeClass"
        raise NodeClassError.of("", message, "Check that this is the cluster that you meant.", code="no-live-classes")
    rollouts = [
        rollout_of(snapshot, each, query.node_timeout, name=name, earlier=earlier, blocks=query.blocks)
        for name, each in expected.items()
    ]
    return RolloutResult(snapshot, rollouts)
