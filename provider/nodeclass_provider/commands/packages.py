"""`nodeclass diff`, and the part of `nodeclass status` that `--package` stands for."""

from __future__ import annotations

import asyncio
from collections.abc import Collection, Sequence
from pathlib import Path

import click

from nodeclass_provider.commands.operations import packages as operations
from nodeclass_provider.commands.operations.environments import CommandContext
from nodeclass_provider.commands.options import (
    cwd_option,
    exit_if_held,
    fail_on_option,
    format_option,
    print_notices,
    print_report,
    progress,
)
from nodeclass_provider.commands.reports.packages import diff_report, exposure_notices, exposure_report
from nodeclass_provider.commands.running import run_in
from nodeclass_provider.findings import NodeClassError, placed, raise_if_any
from nodeclass_provider.lifecycle.exposure import CONDITION, Exposures
from nodeclass_provider.output import Format
from nodeclass_provider.packages import difference
from nodeclass_provider.packages.naming import ImageKind
from nodeclass_provider.packages.queries import Query, unlisted
from nodeclass_provider.settings.access import Access
from nodeclass_provider.settings.scalars import Architecture, KubernetesVersion
from nodeclass_provider.settings.validation import Record, camel_case, validate


class _Choice(Record):
    kubernetes_version: KubernetesVersion | None = None
    architecture: Architecture | None = None


@click.command()
@click.argument("old")
@click.argument("new")
@click.option("-k", "--kubernetes-version", metavar="VERSION", help="Such as 1.33. Two releases need it.")
@click.option("--family", metavar="FAMILY", help="Of a release: al2023 (the default), al2, …")
@click.option("--variant", metavar="NAME", help="Of a release: standard (the default), nvidia or neuron.")
@click.option("--architecture", metavar="ARCH", help="Of a release: amd64 (the default) or arm64.")
@click.option("--region", metavar="REGION", help="Of an id. Default: from the environment or the profile.")
@click.option("--profile", metavar="NAME", help="An AWS profile, for an id.")
@click.option("--assume-role", metavar="ARN", help="A role to assume, for an id.")
@fail_on_option(*difference.CONDITIONS)
@format_option
@cwd_option
def diff(old: str, new: str, fail_on: frozenset[str], output_format: Format, cwd: Path, **options: str | None) -> None:
    """OLD and NEW are releases (v20261101), image names or ids. Only an id needs AWS credentials."""

    def given(*names: str) -> dict[str, object]:
        return camel_case({name: options[name] for name in names if options[name] is not None})

    try:
        choice = validate(_Choice, given("kubernetes_version", "architecture"))
        access = validate(Access, given("region", "profile", "assume_role"))
    except NodeClassError as error:
        raise click.UsageError(str(error)) from None
    family, variant = (text and text.strip().lower() for text in (options["family"], options["variant"]))
    kind = ImageKind(choice.kubernetes_version, family, variant, choice.architecture)
    source = operations.packages_near(cwd)
    try:
        with progress("Reading release notes"):
            images, found, notices = asyncio.run(operations.diff(old, new, kind, access, source))
    except NodeClassError as error:
        if set(error.codes) == {"invalid-value"}:
            raise click.UsageError(str(error)) from None
        raise
    print_report(diff_report(images[0], images[1], found, notices), output_format)
    exit_if_held(found.conditions, fail_on)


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

    async def work(here: CommandContext) -> list[Exposures]:
        return await operations.who_runs(await here.to_look_at(stacks, envs), queries, here.packages)

    found = run_in(cwd, "Reading stacks", work, only_looks=True)
    classes = [each for environment in found for each in environment.classes]
    lists = [sighting.contents for each in classes for sighting in each.sightings]
    print_report(exposure_report(f"Who runs {' or '.join(query.text for query in queries)}", found), output_format)
    print_notices([*filter(None, (unlisted(query, lists) for query in queries)), *exposure_notices(found)])
    raise_if_any(problem for environment in found for problem in placed(environment.name, environment.problems))
    exit_if_held({CONDITION for each in classes if each.answer != "no"}, fail_on)
