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
    parsed_by,
    print_notices,
    print_report,
    stack_options,
)
from nodeclass_provider.commands.rollout import RolloutQuery, read_rollouts
from nodeclass_provider.commands.show_images import UNKNOWN, set_data, show_span, whole_days
from nodeclass_provider.commands.status_history import (
    as_of_report,
    history_data,
    history_records,
    history_sections,
    unread_records,
)
from nodeclass_provider.commands.status_package import advisory_option, package_option, report_exposures
from nodeclass_provider.findings import NodeClassError, or_raise, raise_if_any
from nodeclass_provider.lifecycle import status as statuses
from nodeclass_provider.lifecycle.environment import Environment, EnvironmentData
from nodeclass_provider.lifecycle.exposure import Queries
from nodeclass_provider.lifecycle.status import ClassStatus, StackStatus, read_status
from nodeclass_provider.lifecycle.turns import Window
from nodeclass_provider.output import Document, Format, Line, Section, Table
from nodeclass_provider.settings.scalars import InvalidValue, parse_duration, show_day, show_time
from nodeclass_provider.stored.images import ImageSet


def _past_time(_context: click.Context, _parameter: click.Parameter, text: str | None) -> datetime | None:
    """Parse a date, a time, or a duration before now. A time without a zone is in UTC."""
    if text is None:
        return None
    now = datetime.now(UTC)
    try:
        moment = datetime.fromisoformat(text.strip())
        moment = moment.astimezone(UTC) if moment.tzinfo else moment.replace(tzinfo=UTC)
    except (ValueError, OverflowError):
        try:
            moment = now - parse_duration(text)
        except InvalidValue:
            hint = "Write 2026-07-01, 2026-07-01T09:30+02:00, or 90d for that long ago."
            raise click.BadParameter(f"{text!r} is not a time. {hint}") from None
    if moment > now:
        raise click.BadParameter(f"{show_time(moment)} is in the future. Give an earlier time, or leave it out.")
    return moment


def _max_age(context: click.Context, parameter: click.Parameter, text: str | None) -> object:
    return None if text is None else parsed_by(parse_duration)(context, parameter, text)


@click.command()
@stack_options(several=True)
@click.option("--all", "everything", is_flag=True, help="Every environment of the fleet file, from within a project.")
@click.option("--history", is_flag=True, help="List each class's earlier deployments too, or its periods of exposure.")
@click.option("--since", metavar="TIME", callback=_past_time, help="Start the history here: 2026-07-01, or 90d ago.")
@click.option("--as-of", metavar="TIME", callback=_past_time, help="Show what was deployed then. It ends a history.")
@click.option("--max-age", metavar="DURATION", callback=_max_age, help="The age above which `age` holds, such as 30d.")
@package_option
@advisory_option
@fail_on_option(*statuses.CONDITIONS, "package", "exposed")
@click.option(
    "--format",
    "output_format",
    type=click.Choice(["table", "json", "markdown", "csv"], case_sensitive=False),
    default="table",
    show_default=True,
    help="How to print the report.",
)
@cwd_option
def status(
    stacks: Sequence[str],
    envs: Sequence[str],
    everything: bool,
    history: bool,
    since: datetime | None,
    as_of: datetime | None,
    max_age: timedelta | None,
    packages: Queries,
    advisories: Queries,
    fail_on: frozenset[str],
    output_format: Format,
    cwd: Path,
) -> None:
    """Outside a project, or with --all or --env, it shows the fleet: its environments by their classes."""
    queries, window = packages or advisories, Window(since, as_of)
    mistakes = {
        "--all goes without --stack and --env.": everything and (stacks or envs),
        "--fail-on package goes with --package.": "package" in fail_on and not packages,
        "--fail-on exposed goes with --advisory.": "exposed" in fail_on and not advisories,
        "--fail-on age goes with --max-age.": "age" in fail_on and max_age is None,
        "--package goes without --advisory.": packages and advisories,
        "--max-age goes without --package and --advisory.": max_age is not None and queries,
        "--since goes with --history.": since and not history,
        "--since must be before --as-of.": since and as_of and since >= as_of,
        "With --as-of, --fail-on takes only age, package or exposed.": as_of and not queries and fail_on - {"age"},
    }
    for message, is_made in mistakes.items():
        if is_made:
            raise click.UsageError(message)
    envs = ["*"] if everything else envs
    if queries:
        report_exposures(cwd, stacks, envs, queries, fail_on, output_format, window=window, history=history)
        return

    async def work(context: CommandContext) -> tuple[list[statuses.StackStatus], bool]:
        is_fleet = bool(context.selected_names(stacks, envs))
        environments = await context.to_report_on(stacks, envs)
        read = _read_histories if as_of else partial(_read_status, with_cluster=is_fleet)
        results = await for_each_environment(context, environments, read)
        return results.or_else(lambda name, problems: StackStatus(name, [], problems)), is_fleet

    fleet, is_fleet = run_in(cwd, "Reading stacks", work, only_looks=True)
    fleet = [replace(stack, classes=[replace(each, max_age=max_age) for each in stack.classes]) for stack in fleet]
    classes, now = [found for stack in fleet for found in stack.classes], datetime.now(UTC)
    if as_of:
        report = as_of_report(fleet, as_of, now, window if history else None)
        held = {"age" for found in classes if found.was_too_old(as_of, now)}
    else:
        report = status_report(fleet, now, as_fleet=is_fleet, history=history, since=since)
        held = {condition for found in classes for condition in found.conditions(now)}
    print_report(report, output_format)
    print_notices(notice for stack in fleet for notice in stack.all_notices)
    raise_if_any(problem for stack in fleet for problem in stack.all_problems)
    exit_if_held(held, fail_on)


async def _read_histories(environment: Environment) -> StackStatus:
    """Read only what an environment has deployed, which needs neither its program nor AWS."""
    data = await environment.read("deployed")
    classes = [
        ClassStatus(name, found.current, None, None, history=found.history, history_cut_at=found.history_cut_at)
        for name, found in sorted(data.deployed.items())
    ]
    return StackStatus(data.name, classes, notices=data.notices)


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
    stacks: Sequence[StackStatus],
    now: datetime,
    *,
    as_fleet: bool = False,
    history: bool = False,
    since: datetime | None = None,
) -> Document:
    window, rows = Window(since), []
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
                _class_data(status, now) | (history_data(status, window, now) if history else {})
                for status in stack.classes
            ],
        }
        for stack in stacks
    ]
    sections = [Section("", [table])]
    if history:
        sections += history_sections(stacks, window, now)
    matrix = [
        {"environment": stack.name, "command": stack.deploy_command}
        for stack in stacks
        if stack.deploy_command and stack.awaits_update(now)
    ]
    records = history_records(stacks, window, now) if history else _records(stacks, now)
    return Document("Node images", sections, {"stacks": data, "matrix": matrix}, summary, records=records)


def _records(stacks: Sequence[StackStatus], now: datetime) -> Table:
    columns = ["environment", "class", "deployed", "pinned", "available", "ageDays", "daysToDeprecation", "state"]
    rows = []
    for stack in stacks:
        for status in stack.classes:
            labels = [images.label if images else "" for images in (status.deployed, status.pinned, status.available)]
            days = ["" if count is None else str(count) for count in (status.age_days(now), _days_left(status, now))]
            rows.append([stack.name, status.name, *labels, *days, " ".join(status.state(now))])
    return Table(columns, [*rows, *unread_records(stacks, columns)])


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
