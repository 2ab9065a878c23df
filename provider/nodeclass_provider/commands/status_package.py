"""`nodeclass status --package`, which lists the classes that run a package."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Sequence
from functools import partial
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
from nodeclass_provider.findings import Finding, NodeClassError, placed, raise_if_any
from nodeclass_provider.lifecycle.environment import Environment
from nodeclass_provider.lifecycle.exposure import CONDITION, Exposure, Exposures, PackageMatch, exposures
from nodeclass_provider.output import Document, Format, Line, Section, Table
from nodeclass_provider.packages.queries import Query, unlisted
from nodeclass_provider.packages.source import PackageSource
from nodeclass_provider.settings.image_names import read_name


def _queries(_context: click.Context, _parameter: click.Parameter, values: tuple[str, ...]) -> list[Query]:
    try:
        return [Query.parse(value) for value in dict.fromkeys(values)]
    except NodeClassError as error:
        raise click.BadParameter(f"{error.problems[0].message}. {error.problems[0].hint}") from None


package_option = click.option(
    "--package",
    "packages",
    multiple=True,
    metavar="QUERY",
    callback=_queries,
    help="List the classes that run this, such as 'runc<1.3.3'. Repeat it for any of several.",
)


def who_runs(
    cwd: Path,
    stacks: Sequence[str],
    envs: Sequence[str],
    queries: Sequence[Query],
    fail_on: Collection[str],
    output_format: Format,
) -> None:
    if others := sorted(set(fail_on) - {CONDITION}):
        raise click.UsageError(f"With --package, --fail-on takes only {CONDITION}, and not {others[0]}.")

    async def work(context: CommandContext) -> list[Exposures]:
        environments = await context.to_report_on(stacks, envs)
        read = partial(_read_exposures, queries=queries, source=context.packages)
        results = await for_each_environment(context, environments, read)
        return results.or_else(lambda name, problems: Exposures(name, problems=problems))

    found = run_in(cwd, "Reading stacks", work, only_looks=True)
    classes = [each for environment in found for each in environment.classes]
    lists = [match.contents for each in classes for match in each.matches]
    print_report(exposure_report(f"Who runs {' or '.join(query.text for query in queries)}", found), output_format)
    print_notices([*filter(None, (unlisted(query, lists) for query in queries)), *exposure_notices(found)])
    raise_if_any(problem for environment in found for problem in placed(environment.name, environment.problems))
    exit_if_held({CONDITION for each in classes if each.answer != "no"}, fail_on)


async def _read_exposures(environment: Environment, queries: Sequence[Query], source: PackageSource) -> Exposures:
    """Find the packages in what an environment has deployed. This needs neither its program nor AWS."""
    deployed = (await environment.read("deployed")).deployed
    cluster = await snapshot_of(environment, ClusterLink(), workloads=False) if deployed else None
    return await exposures(environment.info.name, deployed, cluster, queries, source)


def exposure_report(title: str, environments: Sequence[Exposures]) -> Document:
    classes = [(environment, found) for environment in environments for found in environment.classes]
    has_nodes = any(environment.context for environment in environments)
    columns = ["Stack", "Class", "Image", "Package", *(["Nodes"] if has_nodes else ())]
    sections = []
    for answer, heading in (("yes", "Run it"), ("unknown", "Not known")):
        rows = [
            [environment.name, found.name, *row][: len(columns)]
            for environment, found in classes
            if found.answer == answer
            for row in _rows(found)
        ]
        if rows:
            sections.append(Section(heading, [Table(columns, rows)]))
    answers = [found.answer for _, found in classes]
    counts = f"{answers.count('yes')} of {len(classes)}. Not known: {answers.count('unknown')}."
    summary = [Line(f"Classes that run it: {counts}")]
    if unread := [environment.name for environment in environments if environment.problems]:
        summary.append(Line(f"Not read, so not known either: {', '.join(unread)}.", "warning"))
    if unlinked := [
        environment.name for environment in environments if environment.classes and not environment.context
    ]:
        where = f" of {', '.join(unlinked)}" if has_nodes else ""
        summary.append(Line(f"This goes by what is deployed. The nodes{where} were not read.", "note"))
    data = {
        "classes": [_exposure_data(environment, found) for environment, found in classes if found.answer != "no"],
        "ruledOut": [
            {"stack": environment.name, "name": found.name} for environment, found in classes if found.answer == "no"
        ],
        "read": [
            {
                "stack": environment.name,
                "cluster": environment.context,
                "findings": [finding.to_plain() for finding in (*environment.problems, *environment.notices)],
            }
            for environment in environments
        ],
    }
    return Document(title, sections, data, summary)


def exposure_notices(environments: Sequence[Exposures]) -> list[Finding]:
    """Return the reasons why something is not known, each once."""
    matches = [each for environment in environments for found in environment.classes for each in found.matches]
    gaps = [each.contents.gap for each in matches if each.contents.gap]
    return [*dict.fromkeys(gaps), *(n for each in environments for n in placed(each.name, each.notices))]


def _rows(found: Exposure) -> Iterable[list[str]]:
    """Yield a row for each image and version, where architectures that agree share one.

    A class that is in doubt only because its nodes were not read shows what is deployed.
    """
    rows: dict[tuple[str, str], dict[str, int | None]] = {}
    for each in [each for each in found.matches if each.answer != "no"] or found.matches:
        label = read_name(each.image.name).release or each.image.name
        version = each.version or (UNKNOWN if each.answer == "unknown" else "none")
        key = label + ("" if each.is_deployed else " (not deployed)"), f"{each.query.package} {version}"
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
    asked = {"query": each.query.text, "package": each.query.package, "version": each.version, "runs": each.answer}
    return {**image_identity(each.image), **asked, "deployed": each.is_deployed, "nodes": each.nodes}
