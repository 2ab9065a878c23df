"""`nodeclass status --package` and `--advisory`, which list the classes that run a package or lack a fix."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Sequence
from datetime import datetime
from pathlib import Path

import click

from nodeclass_provider.cluster.link import ClusterLink
from nodeclass_provider.commands.cluster_link import snapshot_of
from nodeclass_provider.commands.context import CommandContext, for_each_environment, run_in
from nodeclass_provider.commands.options import (
    exit_if_held,
    print_notices,
    print_report,
)
from nodeclass_provider.commands.show_images import UNKNOWN
from nodeclass_provider.commands.show_packages import image_identity
from nodeclass_provider.commands.status_advisory import (
    advisory_report,
    coverage_lines,
    feed_notices,
    periods_report,
    read_data,
)
from nodeclass_provider.findings import Finding, NodeClassError, placed, raise_if_any
from nodeclass_provider.lifecycle.environment import Environment
from nodeclass_provider.lifecycle.exposure import (
    ADVISORY_CONDITION,
    CONDITION,
    Exposure,
    Exposures,
    FixFinder,
    PackageMatch,
    Queries,
    exposures,
    exposures_at,
    exposures_during,
)
from nodeclass_provider.lifecycle.turns import Window
from nodeclass_provider.output import Document, Format, Line, Section, Table
from nodeclass_provider.packages.queries import AdvisoryQuery, Query, unlisted
from nodeclass_provider.settings.image_names import read_name
from nodeclass_provider.settings.scalars import show_time


def _queries(_context: click.Context, parameter: click.Parameter, values: tuple[str, ...]) -> Queries:
    parse = Query.parse if parameter.name == "packages" else AdvisoryQuery.parse
    try:
        return [parse(value) for value in dict.fromkeys(values)]
    except NodeClassError as error:
        raise click.BadParameter(f"{error.problems[0].message}. {error.problems[0].hint}") from None


package_option = click.option(
    "--package",
    "packages",
    multiple=True,
    metavar="QUERY",
    callback=_queries,
    help="List the classes that run a package, such as 'runc<1.3.3'. Repeatable.",
)


advisory_option = click.option(
    "--advisory",
    "advisories",
    multiple=True,
    metavar="ID",
    callback=_queries,
    help="Show which classes are exposed to a CVE, ALAS or BRSA. Repeatable.",
)


def report_exposures(
    cwd: Path,
    stacks: Sequence[str],
    envs: Sequence[str],
    queries: Queries,
    fail_on: Collection[str],
    output_format: Format,
    *,
    window: Window,
    history: bool,
) -> None:
    """Answer the queries for the present, for the window's end, or with `history` for all of the window."""
    of_advisory = isinstance(queries[0], AdvisoryQuery)
    option, condition = ("--advisory", ADVISORY_CONDITION) if of_advisory else ("--package", CONDITION)
    if others := sorted(set(fail_on) - {condition}):
        raise click.UsageError(f"With {option}, --fail-on takes only {condition}, and not {others[0]}.")

    async def work(context: CommandContext) -> tuple[list[Exposures], datetime]:
        source, finder = context.packages, FixFinder(queries, context.packages)

        async def read(environment: Environment) -> Exposures:
            # What is deployed can be read with neither the program nor AWS.
            data = await environment.read("deployed")
            if history:
                return await exposures_during(data, window, queries, source)
            if window.until:
                return await finder.with_fixes(await exposures_at(data, window.until, queries, source), data)
            cluster = await snapshot_of(environment, ClusterLink(), workloads=False) if data.deployed else None
            return await finder.with_fixes(await exposures(data.name, data.deployed, cluster, queries, source), data)

        results = await for_each_environment(context, await context.to_report_on(stacks, envs), read)
        return results.or_else(lambda name, problems: Exposures(name, problems=problems)), context.now

    found, now = run_in(cwd, "Reading stacks", work, only_looks=True)
    classes = [each for environment in found for each in environment.classes]
    matches = [match for each in classes for match in each.matches]
    notices = [*(notice for query in queries for notice in _query_notices(query, matches)), *exposure_notices(found)]
    title = _title(queries, window, history)
    if history:
        report = periods_report(title, found, notices, now, of_advisory=of_advisory)
    else:
        report = advisory_report(title, found, notices) if of_advisory else exposure_report(title, found)
    print_notices(notices)
    print_report(report, output_format)
    raise_if_any(problem for environment in found for problem in placed(environment.name, environment.problems))
    exit_if_held({condition for each in classes if each.answer != "no"}, fail_on)


def _title(queries: Queries, window: Window, history: bool) -> str:
    is_past = history or window.until
    if isinstance(queries[0], AdvisoryQuery):
        verb = "was exposed to" if is_past else "is exposed to"
    else:
        verb = "ran" if is_past else "runs"
    since = f" from {show_time(window.since)}" if window.since else ""
    until = f" {'until' if history else 'at'} {show_time(window.until)}" if window.until else ""
    return f"Who {verb} {' or '.join(query.text for query in queries)}{since}{until}"


def _query_notices(query: Query | AdvisoryQuery, matches: Sequence[PackageMatch]) -> list[Finding]:
    if isinstance(query, AdvisoryQuery):
        return feed_notices(query, matches)
    warning = unlisted(query, [match.contents for match in matches])
    return [warning] if warning else []


def exposure_report(title: str, environments: Sequence[Exposures]) -> Document:
    classes = [(environment, found) for environment in environments for found in environment.classes]
    has_nodes = any(environment.context for environment in environments)
    columns = ["Stack", "Class", "Image", "Package", *(["Nodes"] if has_nodes else ())]
    sections = []
    for answer, heading in (("yes", "Run it"), ("unknown", "Unknown")):
        rows = [
            [environment.name, found.name, *row][: len(columns)]
            for environment, found in classes
            if found.answer == answer
            for row in _rows(found)
        ]
        if rows:
            sections.append(Section(heading, [Table(columns, rows)]))
    answers = [found.answer for _, found in classes]
    counts = f"{answers.count('yes')} of {len(classes)}. Unknown: {answers.count('unknown')}."
    summary = [Line(f"Classes that run it: {counts}"), *coverage_lines(environments)]
    data = {
        "classes": [_exposure_data(environment, found) for environment, found in classes if found.answer != "no"],
        "ruledOut": [
            {"stack": environment.name, "name": found.name} for environment, found in classes if found.answer == "no"
        ],
        "read": read_data(environments),
    }
    return Document(title, sections, data, summary, records=_records(environments))


def _records(environments: Sequence[Exposures]) -> Table:
    rows = []
    for environment in environments:
        if environment.problems:
            rows.append([environment.name, "", UNKNOWN, "", "", ""])
        for found in environment.classes:
            rows += [[environment.name, found.name, found.answer, *row] for row in _rows(found)]
    return Table(["environment", "class", "runs", "images", "package", "nodes"], rows)


def exposure_notices(environments: Sequence[Exposures]) -> list[Finding]:
    """Return the reasons why something is not known, each once."""
    matches = [each for environment in environments for found in environment.classes for each in found.matches]
    gaps = [gap for each in matches for gap in each.gaps]
    return [*dict.fromkeys(gaps), *(n for each in environments for n in placed(each.name, each.notices))]


def _rows(found: Exposure) -> Iterable[list[str]]:
    """Yield a row for each image and version, where architectures that agree share one.

    A class that is in doubt only because its nodes were not read shows what is deployed.
    """
    if not found.matches:
        yield [UNKNOWN, found.unknown_because, UNKNOWN]
    rows: dict[tuple[str, str], dict[str, int | None]] = {}
    for each in [each for each in found.matches if each.answer != "no"] or found.matches:
        label = read_name(each.image.name).release or each.image.name
        version = each.version or (UNKNOWN if each.answer == "unknown" else "none")
        key = label + ("" if each.is_deployed else " (not deployed)"), f"{each.package} {version}"
        rows.setdefault(key, {})[each.image.id] = each.nodes
    for key, counts in rows.items():
        yield [*key, UNKNOWN if None in counts.values() else str(sum(filter(None, counts.values())))]


def _exposure_data(environment: Exposures, found: Exposure) -> dict[str, object]:
    return {
        "stack": environment.name,
        "name": found.name,
        "runs": found.answer,
        "images": [_match_data(each) for each in found.matches],
        "findings": [gap.to_plain() for gap in dict.fromkeys(match.contents.gap for match in found.matches) if gap],
    }


def _match_data(each: PackageMatch) -> dict[str, object]:
    asked = {"query": each.query.text, "package": each.package, "version": each.version, "runs": each.answer}
    return {**image_identity(each.image), **asked, "deployed": each.is_deployed, "nodes": each.nodes}
