"""`nodeclass resolve`."""

from __future__ import annotations

import asyncio
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import click

from nodeclass_provider.adapters.aws.catalogue import AwsCatalogue
from nodeclass_provider.adapters.aws.connection import Connection
from nodeclass_provider.adapters.files.fleet_file import blocks_for
from nodeclass_provider.commands.documentation import Documentation
from nodeclass_provider.commands.options import cwd_option, format_option, print_notices, print_report, progress
from nodeclass_provider.commands.show_images import image_data, image_tables, release_notes, set_data
from nodeclass_provider.findings import NodeClassError
from nodeclass_provider.images.choice import Candidate
from nodeclass_provider.images.policy import with_waive_option
from nodeclass_provider.images.selection import Selection
from nodeclass_provider.manifest.evaluate import ClassDefinition, EvaluationContext, evaluate_class
from nodeclass_provider.output import Document, Format, Line, Link, Section, Table
from nodeclass_provider.settings.access import Access, with_access_options
from nodeclass_provider.settings.classes import SelectionSettings, StackSettings
from nodeclass_provider.settings.validation import camel_case, validate
from nodeclass_provider.stored.class_record import ClassRecord
from nodeclass_provider.stored.images import ImageRecord

_JSON_KEYS = {
    "amiSelectorTerms": "The terms that a manifest would get.",
    "requirements": "The NodePool requirements that fit these images.",
    "chosen, rivals": (
        "With `--explain`: the images that were chosen and those that were not. Each also has `architecture`, "
        "`foundBy` and `reason`."
    ),
    "unchecked": "With `--explain`: a finding for each check that could not be made.",
}


@click.command()
@Documentation(json_keys=_JSON_KEYS)
@click.argument("selector", required=False)
@click.option("--name", metavar="PATTERN", help="An image name, where SELECTOR would be read as an alias or an id.")
@click.option(
    "--owner", metavar="ACCOUNT", help="The account whose images to search. Default for a name: self and amazon."
)
@click.option("--tag", "tags", multiple=True, metavar="KEY=VALUE", help="A tag that the image must have. Repeatable.")
@click.option(
    "-k", "--kubernetes-version", metavar="VERSION", help="Such as 1.33. An alias needs this or --cluster-name."
)
@click.option("--cluster-name", metavar="NAME", help="Take the Kubernetes version from this EKS cluster.")
@click.option("--architecture", "architectures", multiple=True, metavar="ARCH", help="amd64 or arm64. Repeatable.")
@click.option("--variant", metavar="NAME", help="standard, nvidia, neuron, fips, nvidia-fips or full.")
@click.option("--minimum-age", metavar="DURATION", help="Skip images that are younger than this, such as 7d.")
@click.option("--exclude", multiple=True, metavar="RELEASE|ID", help="Skip this release or image. Repeatable.")
@click.option(
    "--include-deprecated/--no-include-deprecated",
    default=None,
    help="Allow deprecated images. Default: for an alias, id or parameter, but not in a search.",
)
@click.option("--emit", metavar="ids|alias", help="With alias, every variant of the release is shown.")
@click.option("--ami-family", metavar="FAMILY", help="Check that the images are of this amiFamily.")
@click.option("--waive", multiple=True, metavar="CHECK", help="Skip the check that has this code. Repeatable.")
@click.option("--region", metavar="REGION", help="The AWS region. Default: from the environment or the profile.")
@click.option("--profile", metavar="NAME", help="An AWS profile.")
@click.option("--assume-role", metavar="ARN", help="An IAM role to assume.")
@click.option("--explain", is_flag=True, help="Say why each image was chosen or skipped.")
@format_option
@cwd_option
def resolve(selector: str | None, explain: bool, output_format: Format, cwd: Path, **options: Any) -> None:
    """SELECTOR is an alias, an AMI id, an SSM parameter's path or ARN, or an image name with wildcards. It needs AWS
    credentials and no stack.

    \b
    Examples:
      nodeclass resolve al2023@latest -k 1.33 --minimum-age 7d --explain
      nodeclass resolve 'worker-*' --tag approved=true

    \f
    The flags mean the same as [a class's settings](settings.md#a-class). Blocks in the fleet file apply here too. The
    JSON is [a set of images](#json), with the keys below.
    """

    def take(*names: str) -> dict[str, Any]:
        taken = {name: options.pop(name) for name in names}
        return camel_case({name: value for name, value in taken.items() if value not in (None, ())})

    term = _term(selector, take("name", "owner"), options.pop("tags"))
    # A selector has no volumes to check.
    options["waive"] = [*options["waive"], "volume-size"]
    try:
        access = validate(Access, take("region", "profile", "assume_role"))
        cluster = validate(StackSettings, take("kubernetes_version", "cluster_name"))
        spec = {"amiSelectorTerms": [term], **take("ami_family")}
        settings = validate(SelectionSettings, {"spec": spec, **take(*options)})
    except NodeClassError as error:
        raise click.UsageError(str(error).replace("spec.amiSelectorTerms[0].", "")) from None

    now, catalogue = datetime.now(UTC), AwsCatalogue(Connection(access))
    definition = ClassDefinition(
        ClassRecord(name=""), settings, kubernetes_version=cluster.kubernetes_version, cluster_name=cluster.cluster_name
    )
    with progress("Asking AWS"):
        evaluating = evaluate_class(definition, catalogue, EvaluationContext(now, blocks_for(cwd)))
        try:
            selection = asyncio.run(evaluating).selection
        except NodeClassError as error:
            raise NodeClassError(*(with_access_options(with_waive_option(each)) for each in error.problems)) from None
    print_notices(selection.notices)
    print_report(resolution_report(selection, now, explain=explain), output_format)


def _term(selector: str | None, term: dict[str, Any], tags: tuple[str, ...]) -> dict[str, Any]:
    """Return the selector term that the argument, `--name`, `--owner` and `--tag` stand for."""
    if (selector is None and "name" not in term and not tags) or (selector is not None and "name" in term):
        raise click.UsageError("Give one selector, such as al2023@latest, or --tag.")
    if bad := [tag for tag in tags if "=" not in tag]:
        raise click.UsageError(f"--tag {bad[0]} has no value. Write KEY=VALUE, or KEY=* for any.")
    if tags:
        term["tags"] = dict(tag.split("=", 1) for tag in tags)
    if selector is not None:
        text = selector.strip()
        if text.startswith(("/", "arn:", "resolve:ssm:")):
            term["ssmParameter"] = text
        elif text.lower().startswith("ami-") and not set(text) & set("*?"):
            term["id"] = text
        else:
            term["alias" if "@" in text else "name"] = text
    return term


_RIVALS_SHOWN = 50


def resolution_report(selection: Selection, now: datetime, *, explain: bool) -> Document:
    images, choice = selection.images, selection.choice
    blocks: list[Table | Line] = [*image_tables(images.images, now)]
    if notes := release_notes(images):
        blocks.append(Line(Link("Release notes", notes)))
    sections = [Section("", blocks)]
    data = (set_data(images, now) or {}) | {
        "amiSelectorTerms": selection.terms,
        "requirements": selection.requirements,
        "findings": [notice.to_plain() for notice in selection.notices],
    }

    if explain:
        chosen = [[slot, won.found_by, won.reason] for slot, won in choice.chosen.items()]
        sections.append(Section("Chosen", [Table(["Image", "Found by", "Because it is"], chosen)]))
        lost = [[rival.image.id, rival.image.name, rival.reason] for rival in choice.rivals[:_RIVALS_SHOWN]]
        rivals: list[Table | Line] = [
            Table(["Id", "Name", "Because it"], lost) if lost else Line("No other image matched.")
        ]
        if (more := len(choice.rivals) - _RIVALS_SHOWN) > 0:
            rivals.append(Line(f"{more} more are listed by --format json."))
        sections.append(Section("Not chosen", rivals))
        if selection.unchecked:
            sections.append(Section("Not checked", [Line(str(each)) for each in selection.unchecked]))
        data["unchecked"] = [notice.to_plain() for notice in selection.unchecked]
        data["chosen"] = [_candidate_data(candidate, now) for candidate in choice.chosen.values()]
        data["rivals"] = [_candidate_data(candidate, now) for candidate in choice.rivals]
    return Document(f"Images in {images.region} for account {images.account}", sections, data)


def _candidate_data(candidate: Candidate, now: datetime) -> dict[str, object]:
    facts = {"architecture": candidate.image.architecture, "foundBy": candidate.found_by, "reason": candidate.reason}
    return image_data(ImageRecord.of(candidate.image), now) | facts
