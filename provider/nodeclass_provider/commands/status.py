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
from nodeclass_provider.commands.documentation import Documentation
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
from nodeclass_provider.commands.show_images import UNKNOWN, set_data, short_label, show_span, whole_days
from nodeclass_provider.commands.status_history import (
    as_of_report,
    history_data,
    history_records,
    history_sections,
    unread_records,
)
from nodeclass_provider.commands.status_package import advisory_option, package_option, report_exposures
from nodeclass_provider.findings import Finding, NodeClassError, or_raise, placed, raise_if_any
from nodeclass_provider.images.policy import EXPIRY_WARNING
from nodeclass_provider.lifecycle import status as statuses
from nodeclass_provider.lifecycle.environment import Environment, EnvironmentData
from nodeclass_provider.lifecycle.exposure import Queries
from nodeclass_provider.lifecycle.status import ClassStatus, StackStatus, read_status
from nodeclass_provider.lifecycle.turns import Window
from nodeclass_provider.output import Document, Format, Line, Section, Table
from nodeclass_provider.settings.scalars import InvalidValue, parse_duration, show_time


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


_GATES = {
    "outdated": "The selectors give newer images than are deployed, or the deployed ones are excluded.",
    "deprecated": "A deployed or pinned image is deprecated.",
    "expiring": f"A deployed image is deprecated within {EXPIRY_WARNING.days} days, or already is.",
    "unavailable": "A deployed or pinned image is disabled or deregistered.",
    "diverged": "A manifest is missing, or differs from what was deployed.",
    "blocked": "A blocked image is deployed, pinned, in a manifest, or on a node of a linked cluster.",
    "age": "A deployed image is older than `--max-age`, or its age is unknown.",
    "package": "A class runs the `--package`, or that is unknown.",
    "exposed": "A class is exposed to the `--advisory`, or that is unknown.",
}
_JSON_KEYS = {
    "stacks[].name, stacks[].cluster, stacks[].findings": (
        "An environment, its cluster's context if that was read, and its findings."
    ),
    "stacks[].classes[].name, stacks[].classes[].state": "A class, and the list of its states.",
    "stacks[].classes[].deployed, stacks[].classes[].pinned, stacks[].classes[].available": (
        "[Sets of images](#json), or null."
    ),
    "stacks[].classes[].deployedAt": "When the deployed images were deployed.",
    "stacks[].classes[].ageDays, stacks[].classes[].daysToDeprecation": (
        "Their age, and the days until they are deprecated."
    ),
    "stacks[].classes[].health": "For each AMI id: `available`, `deprecated`, `disabled` or `gone`.",
    "stacks[].classes[].block": "The block on its images, or null.",
    "stacks[].classes[].rollout": "Its [roll-out's state](#nodeclass-rollout), if the cluster was read.",
    "stacks[].classes[].history": (
        "With `--history`: `{images, deployedAt, deployedIn, ranSeconds}` for each deployment."
    ),
    "stacks[].classes[].historyCutAt": (
        "With `--history` or `--as-of`: the time before which nothing is known, or null."
    ),
    "asOf, stacks[].classes[].deployedIn": (
        "With `--as-of`: that time, and the commit or update that deployed the images."
    ),
    "matrix": "`{environment, command}` for each environment that has changes to deploy, or is on a blocked image.",
    "classes[].stack, classes[].name": "With `--package` or `--advisory`, in place of `stacks`: a class.",
    "classes[].images": "Each of its images, with the `package` and `version` that decide, `deployed` and `nodes`.",
    "classes[].runs, classes[].findings": "With `--package`: `yes` or `unknown`, and why it is unknown.",
    "ruledOut": "With `--package`: `{stack, name}` for each class that does not run it.",
    "classes[].exposure, classes[].nodes": (
        "With `--advisory`: `exposed`, `fixed` or `unknown`, and the number of nodes on those images."
    ),
    "classes[].firstFixed, classes[].command": (
        "With `--advisory`: the first fixed release, and the command that pins it."
    ),
    "classes[].periods": (
        "With either and `--history`: `{from, until, seconds, images, deployedIn}` for each period, with its "
        "`exposure` or `runs`."
    ),
    "classes[].seconds": "With either and `--history`: the total of the periods that are not unknown.",
    "read": "With either: `{stack, cluster, findings}` for each environment.",
}


@click.command()
@Documentation(gates=_GATES, json_keys=_JSON_KEYS)
@stack_options(several=True)
@click.option("--all", "everything", is_flag=True, help="Show every environment in the fleet file.")
@click.option("--history", is_flag=True, help="Show earlier deployments too.")
@click.option(
    "--since", metavar="TIME", callback=_past_time, help="Start the history at this time, such as 2026-07-01 or 90d."
)
@click.option(
    "--as-of",
    metavar="TIME",
    callback=_past_time,
    help="Show what was deployed at this time, or end the history there.",
)
@click.option(
    "--max-age",
    metavar="DURATION",
    callback=_max_age,
    help="The oldest image that `--fail-on age` accepts, such as 30d.",
)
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
    """ "Available" is what a class's selectors give now. With no --stack or --env, it shows every stack of this
    project, or outside a project the whole fleet. It runs no Pulumi program.

    \b
    Examples:
      nodeclass status --all --fail-on blocked
      nodeclass status --advisory CVE-2025-31133
      nodeclass status --package 'runc<1.3.3' --history --since 90d

    \f
    A class's state lists the conditions above that hold (`age` reads `old`), and any of these:

    | State | Meaning |
    |---|---|
    | `current` | The available images are deployed |
    | `pending` | The class, its pin or its settings are not deployed yet |
    | `ahead` | The deployed images are newer than the available ones |
    | `excluded` | The deployed images are in `exclude` |
    | `removed` | The class is deployed, and no longer declared |
    | `unknown` | Something could not be compared, such as a secret setting |
    | `error` | The next deployment would fail. The exit code is 1 |

    **Times** are a date (its start, in UTC), an ISO 8601 time, or a duration such as `90d` for that long ago. The
    history is of deployments, not of nodes, and a removed class has none.

    **`--package`** takes a name, alone or with `<`, `<=`, `=`, `!=`, `>=` or `>` and a version: `'runc>=1.3,<1.3.3'`. A
    comma means "and", and a second flag means "or". `1.7` stands for every 1.7.x. [`diff`](#nodeclass-diff) says which
    packages are known.

    **`--advisory`** calls a class `exposed`, `fixed` or `unknown`. An advisory for a package that is not listed is
    `unknown`, and so is an older branch that upstream may have fixed too, such as runc 1.2 under a fix in 1.3. "First
    fixed" is the first release known to have the fix that is neither withdrawn nor blocked.

    Neither flag needs AWS credentials. Where a cluster is linked, both count nodes, including those on earlier images.
    With `--history`, both list periods.

    **Formats.** Markdown with `--history` has a Mermaid timeline. CSV has a row for each
    class, deployment or period.
    """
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
    if history or as_of:
        message = "Classes that were removed are not listed: their history went with them."
        print_notices([Finding.note("", message, code="history-unknown")])
    if queries:
        report_exposures(cwd, stacks, envs, queries, fail_on, output_format, window=window, history=history)
        return

    async def work(context: CommandContext) -> tuple[list[statuses.StackStatus], bool]:
        is_fleet = bool(context.selected_names(stacks, envs))
        environments = _in_wave_order(context, await context.to_report_on(stacks, envs))
        read = (
            _read_histories
            if as_of
            else partial(_read_status, with_cluster=is_fleet, gates_on_blocks="blocked" in fail_on)
        )
        results = await for_each_environment(context, environments, read)
        return results.or_else(lambda name, problems: StackStatus(name, [], problems)), is_fleet

    fleet, is_fleet = run_in(cwd, "Reading stacks", work, only_looks=True)
    fleet = [replace(stack, classes=[replace(each, max_age=max_age) for each in stack.classes]) for stack in fleet]
    classes, now = [found for stack in fleet for found in stack.classes], datetime.now(UTC)
    if as_of:
        report = as_of_report(fleet, as_of, now, window if history else None, as_fleet=is_fleet)
        held = {"age" for found in classes if found.was_too_old(as_of, now)}
    else:
        report = status_report(fleet, now, as_fleet=is_fleet, history=history, since=since)
        held = {condition for found in classes for condition in found.conditions(now)}
    print_report(report, output_format)
    print_notices(notice for stack in fleet for notice in stack.all_notices)
    raise_if_any(problem for stack in fleet for problem in stack.all_problems)
    exit_if_held(held, fail_on)


def _in_wave_order(context: CommandContext, environments: Sequence[Environment | str]) -> list[Environment | str]:
    """Put the fleet's environments, which are given by name, in the order in which a release reaches them."""
    names = [each for each in environments if isinstance(each, str)]
    if not names:
        return list(environments)
    fleet = context.require_fleet().fleet
    in_waves = dict.fromkeys(name for wave in fleet.waves for name in fleet.members(wave) if name in names)
    return [*in_waves, *(each for each in environments if not (isinstance(each, str) and each in in_waves))]


async def _read_histories(environment: Environment) -> StackStatus:
    """Read only what an environment has deployed, which needs neither its program nor AWS."""
    data = await environment.read("deployed")
    classes = [
        ClassStatus(name, found.current, None, None, history=found.history, history_cut_at=found.history_cut_at)
        for name, found in sorted(data.deployed.items())
    ]
    return StackStatus(data.name, classes, notices=data.notices)


async def _read_status(environment: Environment, *, with_cluster: bool, gates_on_blocks: bool) -> StackStatus:
    """Read one environment's status. If only its cluster cannot be read, that is a problem in the result."""
    data = await _with_secrets_if_possible(environment)
    found = await read_status(data)
    command = None if data.deploy_branch else data.info.deploy_command
    found = replace(found, notices=[*found.notices, *data.notices], deploy_command=command)
    with_cluster = with_cluster or (gates_on_blocks and bool(data.info.blocks))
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
    blocked = {each.name: [it for it in each.findings if it.code == "blocked"] for each in result.rollouts}
    # Where the deployed or pinned images are blocked too, the summary says so already.
    only_live = [each.name for each in found.classes if not each.block]
    warnings = [it for name in only_live for it in placed(name, blocked.get(name, ()))]
    found = replace(found, notices=[*found.notices, *(it.as_warning() if it.is_error else it for it in warnings)])
    findings = [each for rollout in result.rollouts for each in placed(rollout.name, rollout.findings)]
    notes = [each for each in findings if each.code == "not-compared" and not each.is_error]
    classes = [
        replace(each, rollout=states.get(each.name), is_blocked_in_cluster=bool(blocked.get(each.name)))
        for each in found.classes
    ]
    return replace(found, classes=classes, notices=[*found.notices, *notes])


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
    summary = [Line("Left is the time until the deployed images are deprecated.")]
    if not any(stack.cluster for stack in stacks):
        summary.append(Line("No cluster was read: `nodeclass rollout` shows what the nodes run."))
    table = Table(_COLUMNS, rows)
    if as_fleet:
        table = _fleet_table(stacks, now)
        summary = [Line("Each cell shows the deployed images, and how long ago they were deployed.")]
        if unlinked := [stack.name for stack in stacks if stack.classes and not stack.cluster]:
            summary.append(Line(f"No cluster is linked, so no node was checked: {', '.join(unlinked)}."))
    blocks = dict.fromkeys(status.block for stack in stacks for status in stack.classes if status.block)
    summary += [Line(f"{block.label} {block.verdict}.", "danger") for block in blocks]
    if unread := [stack.name for stack in stacks if stack.all_problems]:
        summary.append(Line(f"Not read in full: {', '.join(unread)}. See the errors.", "warning"))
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
        sections += history_sections(stacks, window, now, as_fleet=as_fleet)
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
    shown = (
        f"{short_label(status.deployed)} {show_span(now - status.history[0].deployed_at)}"
        if status.deployed
        else "none"
    )
    return ", ".join([shown, *words])


def _row(stack: str, status: ClassStatus, now: datetime) -> list[str]:
    days = [status.age_days(now), _days_left(status, now)]
    none_available = "-" if status.is_removed else UNKNOWN
    return [
        stack,
        status.name,
        *(short_label(images) if images else "-" for images in (status.deployed, status.pinned)),
        short_label(status.available) if status.available else none_available,
        *("-" if count is None else f"{count}d" for count in days),
        ", ".join(status.state(now)),
    ]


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
