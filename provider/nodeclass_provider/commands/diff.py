"""`nodeclass diff`."""

from __future__ import annotations

import asyncio
from collections.abc import Sequence
from pathlib import Path

import click

from nodeclass_provider.adapters.aws.catalogue import AwsCatalogue
from nodeclass_provider.adapters.aws.connection import Connection
from nodeclass_provider.commands.context import packages_near
from nodeclass_provider.commands.documentation import Documentation
from nodeclass_provider.commands.options import (
    cwd_option,
    exit_if_held,
    fail_on_option,
    format_option,
    print_notices,
    print_report,
    progress,
)
from nodeclass_provider.commands.show_packages import (
    advisories_data,
    advisory_blocks,
    image_identity,
    package_data,
    package_table,
)
from nodeclass_provider.findings import Finding, NodeClassError
from nodeclass_provider.output import Document, Format, Line, Link, Section
from nodeclass_provider.output.document import Element
from nodeclass_provider.packages import difference
from nodeclass_provider.packages.advisories import RETURNS_CONDITION, advisories_unknown_note
from nodeclass_provider.packages.difference import Difference, difference_of
from nodeclass_provider.packages.naming import ImageKind, images_named
from nodeclass_provider.packages.source import PackageSource, withdrawals_of
from nodeclass_provider.settings.access import Access, with_access_options
from nodeclass_provider.settings.families import FAMILIES
from nodeclass_provider.settings.image_names import read_name
from nodeclass_provider.settings.scalars import Architecture, KubernetesVersion
from nodeclass_provider.settings.validation import Record, camel_case, validate
from nodeclass_provider.stored.images import ImageRecord


class _ReleaseOptions(Record):
    kubernetes_version: KubernetesVersion | None = None
    architecture: Architecture | None = None


_GATES = {
    "package-downgrade": "A package goes to an older version, or is unknown.",
    "package-major": "A package goes to another major version, up or down, or is unknown.",
    "advisory-returns": "NEW lacks a security fix that OLD has, or that cannot be ruled out.",
}
_JSON_KEYS = {
    "old, new": "Each image's `id`, `name` and `release`.",
    "packages[].name, packages[].change": "A package that changes, and one of the changes above.",
    "packages[].old, packages[].new": "Its whole versions.",
    "advisories.fixed, advisories.returned": (
        "The advisories that NEW fixes and brings back, each with `id`, `severity`, `cves` and `package`."
    ),
    "advisoriesMayReturn": "Whether the condition `advisory-returns` holds.",
}


@click.command()
@Documentation(gates=_GATES, json_keys=_JSON_KEYS)
@click.argument("old")
@click.argument("new")
@click.option("-k", "--kubernetes-version", metavar="VERSION", help="Such as 1.33. Needed if both are releases.")
@click.option("--family", metavar="FAMILY", help="For a release: al2023 (the default) or another alias family.")
@click.option("--variant", metavar="NAME", help="For a release: standard (the default), nvidia or neuron.")
@click.option("--architecture", metavar="ARCH", help="For a release: amd64 (the default) or arm64.")
@click.option(
    "--region", metavar="REGION", help="The region of an AMI id. Default: from the environment or the profile."
)
@click.option("--profile", metavar="NAME", help="An AWS profile, for an AMI id.")
@click.option("--assume-role", metavar="ARN", help="An IAM role to assume, for an AMI id.")
@fail_on_option(*difference.CONDITIONS, RETURNS_CONDITION)
@format_option
@cwd_option
def diff(old: str, new: str, fail_on: frozenset[str], output_format: Format, cwd: Path, **options: str | None) -> None:
    """OLD and NEW are releases, image names or AMI ids. Only an id needs AWS credentials.

    \b
    Example:
      nodeclass diff v20250715 v20250807 -k 1.32 --variant nvidia

    \f
    If one side is a name or an id, a release on the other side defaults to its Kubernetes version, family, variant and
    architecture.

    The packages of AL2 and AL2023 come from AWS's release notes, which list about a dozen, from v20231106 on. Those of
    your own images come from [`packageLists`](settings.md#the-fleet-file). Bottlerocket's and Windows's are unknown.

    | Change | Meaning, in RPM's order of versions |
    |---|---|
    | `upgrade`, `downgrade` | A newer or an older version |
    | `major` | An upgrade of the first number, unless that is a year. For the kernel, of its series: 6.1 to 6.12 |
    | `rebuild` | The same version with another RPM release number |
    | `added`, `removed` | Only one side has the package. Release notes show this only for a new driver |
    | `unknown` | The version is unknown on one side |
    """

    def given(*names: str) -> dict[str, object]:
        return camel_case({name: options[name] for name in names if options[name] is not None})

    try:
        chosen = validate(_ReleaseOptions, given("kubernetes_version", "architecture"))
        access = validate(Access, given("region", "profile", "assume_role"))
    except NodeClassError as error:
        raise click.UsageError(str(error)) from None
    family, variant = (text and text.strip().lower() for text in (options["family"], options["variant"]))
    kind = ImageKind(chosen.kubernetes_version, family, variant, chosen.architecture)
    source = packages_near(cwd)
    try:
        with progress("Reading release notes"):
            images, found, notices = asyncio.run(_compare_images(old, new, kind, access, source))
    except NodeClassError as error:
        if set(error.codes) == {"invalid-value"}:
            raise click.UsageError(str(error)) from None
        raise NodeClassError(*map(with_access_options, error.problems)) from None
    print_report(diff_report(images[0], images[1], found, notices), output_format)
    if RETURNS_CONDITION in fail_on and found.advisories.may_return and not found.advisories.gaps:
        print_notices([advisories_unknown_note("the feeds are off, or not all packages could be compared")])
    exit_if_held(found.conditions | found.advisories.conditions, fail_on)


async def _compare_images(
    old: str, new: str, kind: ImageKind, access: Access, source: PackageSource
) -> tuple[list[ImageRecord], Difference, list[Finding]]:
    """Return the two images, how their packages differ, and the warnings. Only an id needs AWS."""
    images = await images_named([old, new], kind, AwsCatalogue(Connection(access)))
    found, releases = await asyncio.gather(difference_of(images[0], images[1], source), withdrawals_of(images, source))
    withdrawn = [
        Finding.warning(
            "", f"AWS withdrew the release {release}.", code="withdrawn-release", facts={"release": release}
        )
        for release, withdrawal in releases.items()
        if withdrawal.withdrawn
    ]
    return images, found, [*withdrawn, *found.gaps]


def diff_report(old: ImageRecord, new: ImageRecord, found: Difference, notices: Sequence[Finding]) -> Document:
    blocks: list[Element] = [Line(f"Old: {old.name}"), Line(f"New: {new.name}")]
    summary = [Line.of(notice) for notice in notices]
    if found.gaps:
        links = dict.fromkeys(map(_release_notes, (old, new)))
        summary += [Line(Link("Release notes", link)) for link in links if link]
    else:
        blocks.append(package_table(dict.fromkeys(found.packages, "")))
    blocks += advisory_blocks([found.advisories], whole=True)
    if not found.packages:
        summary.append(Line("No listed package changes."))
    data = {
        "old": image_identity(old),
        "new": image_identity(new),
        "packages": [package_data(package) for package in found.packages],
        "advisories": advisories_data([found.advisories]),
        "advisoriesMayReturn": found.advisories.may_return,
        "findings": [notice.to_plain() for notice in (*notices, *found.advisories.gaps)],
    }
    return Document("Packages", [Section("", blocks)], data, summary)


def _release_notes(image: ImageRecord) -> str | None:
    facts = read_name(image.name)
    family = FAMILIES.get(facts.family or "")
    return family.release_notes(facts.release) if family and facts.release else None
