"""`nodeclass status`."""

from __future__ import annotations

import asyncio
from collections.abc import Sequence
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from functools import partial
from pathlib import Path

import click

from nodeclass_provider.cluster.link import ClusterLink
from nodeclass_provider.commands.context import CommandContext, for_each_environment, run_in
from nodeclass_provider.commands.options import (
    cwd_option,
    exit_if_held,
    fail_on_option,
    format_option,
    print_notices,
    print_report,
    stack_options,
)
from nodeclass_provider.commands.rollout import RolloutQuery, read_rollouts
from nodeclass_provider.commands.show_images import UNKNOWN, set_data, show_span, whole_days
from nodeclass_provider.commands.status_package import package_option, who_runs
from nodeclass_provider.findings import NodeClassError, or_raise, raise_if_any
from nodeclass_provider.lifecycle import status as statuses
from nodeclass_provider.lifecycle.environment import Environment, EnvironmentData
from nodeclass_provider.lifecycle.history import ran_for
from nodeclass_provider.lifecycle.status import ClassStatus, StackStatus, read_status
from nodeclass_provider.output import Document, Format, Line, Section, Table
from nodeclass_provider.packages.queries import Query
from nodeclass_provider.settings.scalars import show_day, show_time
from nodeclass_provider.stored.images import Deployment, ImageSet


@click.command()
@stack_options(several=True)
@click.option("--all", "everything", is_flag=True, help="Every environment of the fleet file, from within a project.")
@click.option("--history", is_flag=True, help="List each class's earlier deployments too.")
@package_option
@fail_on_option(*statuses.CONDITIONS, "package")
@format_option
@cwd_option
def status(
    stacks: Sequence[str],
    envs: Sequence[str],
    everything: bool,
    history: bool,
    packages: Sequence[Query],
    fail_on: frozenset[str],
    output_format: Format,
    cwd: Path,
) -> None:
    """Outside a project, or with --all or --env, it shows the fleet: its environments by their classes."""
    if everything and (stacks or envs):
        raise click.UsageError("--all goes without --stack and --env.")
    if "package" in fail_on and not packages:
        raise click.UsageError("--fail-on package goes with --package.")

    if history and packages:
        raise click.UsageError("--history goes without --package.")
    envs = ["*"] if everything else envs

    async def work(context: CommandContext) -> tuple[list[statuses.StackStatus], bool]:
        is_fleet = bool(context.selected_names(stacks, envs))
        environments = await context.to_report_on(stacks, envs)
        results = await for_each_environment(context, environments, partial(_read_status, with_cluster=is_fleet))
        return results.or_else(lambda name, problems: StackStatus(name, [], problems)), is_fleet

    if packages:
        who_runs(cwd, stacks, envs, packages, fail_on, output_format)
        return
    fleet, is_fleet = run_in(cwd, "Reading stacks", work, only_looks=True)
    now = datetime.now(UTC)
    print_report(status_report(fleet, now, as_fleet=is_fleet, history=history), output_format)
    print_notices(notice for stack in fleet for notice in stack.all_notices)
    raise_if_any(problem for stack in fleet for problem in stack.all_problems)
    exit_if_held({held for stack in fleet for found in stack.classes for held in found.conditions(now)}, fail_on)


async def _read_status(environment: Environment, *, with_cluster: bool) -> StackStatus:
    """Read one environment's status. If only its cluster cannot be read, that is a problem in the result."""
    data = await _with_secrets_if_possible(environment)
    found = await read_status(data)
    command = None if data.deploy_branch else data.info.deploy_command
    found = replace(found, notices=[*found.notices, *data.notices], deploy_command=command)
    if not (with_cluster and found.classes):
        return found
    try:
        if not (link := or_raise(data.link)):
            return found
        found = replace(found, cluster=link.context or str(link.snapshot and link.snapshot.name))
        return await _with_nodes(found, data, link)
    except NodeClassError as error:
        return replace(found, problems=[*found.problems, *error.problems])


async def _with_nodes(found: StackStatus, data: EnvironmentData, link: ClusterLink) -> StackStatus:
    """Add each class's roll-out state, from the cluster."""
    expected = {name: each for name, each in data.deployed.items() if each.object_name}
    if not expected:
        return found
    result = await asyncio.to_thread(read_rollouts, link, RolloutQuery(expected, blocks=data.info.blocks))
    states = {rollout.name: rollout.state for rollout in result.rollouts}
    return replace(found, classes=[replace(each, rollout=states.get(each.name)) for each in found.classes])


async def _with_secrets_if_possible(environment: Environment) -> EnvironmentData:
    """Read the environment with its secrets, or without if the key is missing. A class that has one is then unknown."""
    try:
        return await environment.read("config", decrypt=True)
    except NodeClassError:
        return await environment.read("config")


_COLUMNS = ("Stack", "Class", "Deployed", "Pinned", "Available", "Age", "Left", "State")


def status_report(
    stacks: Sequence[StackStatus], now: datetime, *, as_fleet: bool = False, history: bool = False
) -> Document:
    rows = []
    for stack in stacks:
        rows += [_row(stack.name, status, now) for status in stack.classes]
        if not stack.classes:
            rows.append([stack.name, *["-"] * (len(_COLUMNS) - 2), "unreadable" if stack.problems else "no classes"])
    summary = [Line("Age is that of the deployed images. Left is the time until they are deprecated.")]
    summary.append(Line("No cluster was read: `nodeclass rollout` shows what the nodes run."))
    table = Table(_COLUMNS, rows)
    if as_fleet:
        table = _fleet_table(stacks, now)
        summary = [Line("Each cell has the deployed images, for how long they have been, and what is amiss.")]
        if unlinked := [stack.name for stack in stacks if stack.classes and not stack.cluster]:
            summary.append(Line(f"No cluster is linked, so no node was seen: {', '.join(unlinked)}."))
    blocks = dict.fromkeys(status.block for stack in stacks for status in stack.classes if status.block)
    summary += [Line(f"{block.label} {block.verdict}.", "danger") for block in blocks]
    if any(status.available and not status.available.release for stack in stacks for status in stack.classes):
        summary.append(Line("Images without a release go by the day of their build. JSON has their ids."))
    if unread := [stack.name for stack in stacks if stack.all_problems]:
        summary.append(Line(f"Not read in full: {', '.join(unread)}.", "warning"))
    data = [
        {
            "name": stack.name,
            "cluster": stack.cluster,
            "findings": [finding.to_plain() for finding in (*stack.all_problems, *stack.all_notices)],
            "classes": [
                _class_data(status, now) | (_history_data(status, now) if history else {}) for status in stack.classes
            ],
        }
        for stack in stacks
    ]
    sections = [Section("", [table])]
    if history:
        sections.append(Section("History", [_history_table(stacks, now), *_cuts(stacks)]))
    matrix = [
        {"environment": stack.name, "command": stack.deploy_command}
        for stack in stacks
        if stack.deploy_command and stack.awaits_update(now)
    ]
    return Document("Node images", sections, {"stacks": data, "matrix": matrix}, summary)


def _fleet_table(stacks: Sequence[StackStatus], now: datetime) -> Table:
    names, rows = sorted({status.name for stack in stacks for status in stack.classes}), []
    for stack in stacks:
        cells = {status.name: _fleet_cell(status, now, bool(stack.cluster)) for status in stack.classes}
        absent = UNKNOWN if stack.problems and not cells else "-"
        rows.append([stack.name, stack.cluster or absent, *(cells.get(name, absent) for name in names)])
    return Table(["Environment", "Cluster", *names], rows)


def _fleet_cell(status: ClassStatus, now: datetime, is_linked: bool) -> str:
    words = ["BLOCKED" if word == "blocked" else word for word in status.state(now) if word != "current"]
    if is_linked and status.deployed and status.rollout not in ("complete", "empty"):
        words.append(f"nodes {status.rollout or UNKNOWN}")
    shown = f"{_label(status.deployed)} {show_span(now - status.history[0].deployed_at)}" if status.deployed else "none"
    return ", ".join([shown, *words])


def _deployments(status: ClassStatus, now: datetime) -> list[tuple[Deployment, timedelta]]:
    """Return each deployment of the class, with how long it ran."""
    return [(entry, ran_for(status.history, entry, now)) for entry in status.history]


def _history_table(stacks: Sequence[StackStatus], now: datetime) -> Table:
    rows = [
        [stack.name, status.name, entry.label, show_time(entry.deployed_at), show_span(span), entry.deployed_in]
        for stack in stacks
        for status in stack.classes
        for entry, span in _deployments(status, now)
    ]
    return Table(["Environment", "Class", "Images", "Deployed", "Ran for", "Commit or update"], rows)


def _cuts(stacks: Sequence[StackStatus]) -> list[Line]:
    return [
        Line(f"The history of {stack.name}/{status.name} is cut at {show_time(status.history_cut_at)}.", "note")
        for stack in stacks
        for status in stack.classes
        if status.history_cut_at
    ]


def _history_data(status: ClassStatus, now: datetime) -> dict[str, object]:
    deployments = [
        {
            "images": set_data(entry, now),
            "deployedAt": entry.deployed_at,
            "deployedIn": entry.deployed_in,
            "ranSeconds": int(span.total_seconds()),
        }
        for entry, span in _deployments(status, now)
    ]
    return {"history": deployments, "historyCutAt": status.history_cut_at}


def _row(stack: str, status: ClassStatus, now: datetime) -> list[str]:
    days = [status.age_days(now), _days_left(status, now)]
    none_available = "-" if status.is_removed else UNKNOWN
    return [
        stack,
        status.name,
        *(_label(images) if images else "-" for images in (status.deployed, status.pinned)),
        _label(status.available) if status.available else none_available,
        *("-" if count is None else f"{count}d" for count in days),
        ", ".join(status.state(now)),
    ]


def _label(images: ImageSet) -> str:
    """Return the release, or else the day of the build, as three columns of ids would not fit a terminal."""
    dates = [image.created for image in images.images.values() if image.created]
    return images.release or (show_day(max(dates)) if dates else images.label)


def _days_left(status: ClassStatus, now: datetime) -> int | None:
    deprecates = status.deprecates()
    return whole_days(deprecates - now) if deprecates else None


def _class_data(status: ClassStatus, now: datetime) -> dict[str, object]:
    return {
        "name": status.name,
        "deployed": set_data(status.deployed, now),
        "pinned": set_data(status.pinned, now),
        "available": set_data(status.available, now),
        "deployedAt": status.history[0].deployed_at if status.history else None,
        "ageDays": status.age_days(now),
        "daysToDeprecation": _days_left(status, now),
        "health": dict(status.health),
        "state": status.state(now),
        "block": status.block and status.block.to_plain(),
        "rollout": status.rollout,
    }
