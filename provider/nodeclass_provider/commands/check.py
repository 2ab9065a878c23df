"""`nodeclass check`."""

from __future__ import annotations

import asyncio
import sys
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, get_args

import click

from nodeclass_provider.adapters.aws.catalogue import AwsCatalogue
from nodeclass_provider.adapters.aws.connection import Connection
from nodeclass_provider.adapters.files.fleet_file import blocks_for
from nodeclass_provider.adapters.files.manifest_inputs import (
    STDIN,
    Texts,
    documents_of,
    stream_text,
    texts_at_commit,
    texts_on_disk,
)
from nodeclass_provider.adapters.git import CommitTree, Repository
from nodeclass_provider.cluster.link import ClusterLink
from nodeclass_provider.commands.cluster_link import context_option, kubeconfig_option, read_cluster
from nodeclass_provider.commands.context import packages_near
from nodeclass_provider.commands.documentation import Documentation
from nodeclass_provider.commands.main import print_errors
from nodeclass_provider.commands.options import (
    choices_option,
    cwd_option,
    exit_if_held,
    fail_on_option,
    format_option,
    not_empty,
    print_notices,
    print_report,
    progress,
)
from nodeclass_provider.commands.review_report import REVIEW_GATES, review_report
from nodeclass_provider.commands.show_images import UNKNOWN, set_data
from nodeclass_provider.findings import Finding, NodeClassError, gather_all, placed, raise_if_any
from nodeclass_provider.lifecycle.changes import Review
from nodeclass_provider.lifecycle.check import CheckedClass, Checker
from nodeclass_provider.lifecycle.gates import gates_held
from nodeclass_provider.lifecycle.review import with_packages
from nodeclass_provider.manifest.evaluate import EvaluationContext
from nodeclass_provider.output import Document, Format, Line, Section, Table
from nodeclass_provider.settings.access import Access
from nodeclass_provider.settings.classes import StackSettings
from nodeclass_provider.settings.plain_manifests import PlainManifest, class_in_file, classes_in
from nodeclass_provider.settings.validation import camel_case, dig, validate
from nodeclass_provider.settings.waivers import CheckName
from nodeclass_provider.text import count, some

MAX_CLASSES = 1_000
_OFFLINE = (
    "AWS was not asked, so it is unknown which images the terms give, whether those exist, and whether they fit the"
    " family, the cluster's version and the volumes."
)


# Plain manifests are in no wave.
_GATES = {name: meaning for name, meaning in REVIEW_GATES.items() if name != "unpromoted"}
_JSON_KEYS = {
    "classes[].name, classes[].file": "The class, and the file that holds it.",
    "classes[].nodePools": "The NodePools beside it that use it.",
    "classes[].images": "The images that Karpenter would choose, or null if they are unknown.",
    "classes[].pinned": "Whether its terms always give the same images.",
    "classes[].findings": "Its errors, warnings and notes.",
    "offline": "Whether AWS was left out.",
}


@click.command()
@Documentation(gates=_GATES, json_keys=_JSON_KEYS)
@click.argument("paths", nargs=-1, metavar="[PATH|-]...", callback=not_empty)
@click.option("-k", "--kubernetes-version", metavar="VERSION", help="Such as 1.33. An alias needs this or a cluster.")
@click.option("--cluster-name", metavar="NAME", help="An EKS cluster to ask for its version.")
@click.option("--region", metavar="REGION", help="Default: from the environment or the profile.")
@click.option("--profile", metavar="NAME", help="An AWS profile.")
@click.option("--assume-role", metavar="ARN", help="A role to assume.")
@choices_option("--waive", "CHECK", get_args(CheckName), "Leave this check out")
@click.option("--offline", is_flag=True, help="Ask AWS nothing, and check the text alone.")
@click.option("--against", metavar="PATH", callback=not_empty, help="Review the change from these manifests.")
@click.option("--base", metavar="REF", callback=not_empty, help="Review the change from the files at this git ref.")
@context_option("no cluster is read")
@kubeconfig_option
@fail_on_option(*_GATES)
@format_option
@cwd_option
def check(
    paths: Sequence[str],
    waive: frozenset[str],
    offline: bool,
    against: str | None,
    base: str | None,
    context: str | None,
    kubeconfig: Path | None,
    fail_on: frozenset[str],
    output_format: Format,
    cwd: Path,
    **aws: str | None,
) -> None:
    """PATH is a file or a folder, by default this one, or - for standard input. The images are those that Karpenter
    would choose. It needs no Pulumi, no Terraform and no settings, and writes nothing. An error gives exit 1. With
    --against, --base or --context, it reviews the change.

    \b
    Examples:
      helm template chart | nodeclass check - -k 1.33
      kustomize build overlays/prod | nodeclass check - -k 1.33 --context prod
      nodeclass check clusters --base origin/main --offline

    \f
    In a folder it reads the `.yaml`, `.yml` and `.json` files that mention `EC2NodeClass`, and skips hidden names and
    `node_modules`. A Kustomize patch on its own is an incomplete class, so pipe the build. NodePools count for the
    classes in their own folder. Input with no class is an error, as a renderer that fails leaves its pipe empty. A run
    takes at most 10,000 files and 1,000 classes. The blocks of a fleet file hold, if there is one.

    For Flux's `${variables}`, pass `--waive placeholder`. Those in `amiSelectorTerms` need their values. A field with a
    variable cannot be compared with the live class, so `--context` calls it unknown, and `--base` settles it.

    | | `check`, as Karpenter | A class of this project |
    |---|---|---|
    | An alias | Every variant, each at the release that AWS recommends for it | One variant and one release |
    | A search | The newest of each architecture, then the greatest name | Architectures stay on one build |
    | A deprecated match | Taken where no current image matches | Left out |
    | A match that is blocked or has no kubelet | Taken, so it is an error | Passed over |
    | A withdrawn release | Taken, with a warning | Passed over |
    | `{region}`, `includeDeprecated`, `AL2023@latest`, `"true"` in quotes | An error | Accepted |

    An `id` or `ssmParameter` that gives no image is an error, even where Karpenter would go on with the other terms.

    A review has the JSON of [`review`](#nodeclass-review), with the class's file as `stack`, and `offline`. Classes are
    paired by file and name, and otherwise by name. An earlier class has the images in its `status`, as from
    `kubectl get -o yaml`, or else those that its terms give today. Under `--base`, a class that moves to another file
    may replace nodes, as that may be another cluster's. `--context` leaves out the cluster's other classes. Under
    `--offline`, unchanged terms count as the same images, and any other terms may replace nodes.
    """
    paths = paths or ["."]
    compared_with = [given for given in (against, base, context) if given]
    if len(compared_with) > 1:
        raise click.UsageError("Give one of --against, --base and --context.")
    if fail_on and not compared_with:
        raise click.UsageError("--fail-on judges a change, so it needs --against, --base or --context.")
    if [*paths, against].count("-") > 1:
        raise click.UsageError("Standard input can be read only once.")
    if base and "-" in paths:
        raise click.UsageError("Git has no earlier version of standard input. Render that too, and use --against.")
    checker = _checker(aws, sorted(waive), cwd, offline=offline)
    inputs = _read_inputs(paths, cwd, against, base)

    async def work() -> tuple[list[CheckedClass], Review | None]:
        checked = await gather_all(map(checker.check, inputs.new))
        if context:
            snapshot = await asyncio.to_thread(read_cluster, ClusterLink(context, kubeconfig))
            found = Review(await checker.changes_in(snapshot, checked), ["the manifests"], snapshot.context)
        elif earlier := against or base:
            place = STDIN if against == "-" else earlier
            changes = await checker.changes_since(inputs.old, checked, place, same_tree=bool(base))
            found = Review(changes, [f"the files at {base}" if base else place, "the manifests"], base=place)
        else:
            return checked, None
        return checked, await with_packages(found, packages_near(cwd))

    with progress("Checking"):
        checked, review = asyncio.run(work())
    now, findings = checker.context.now, _findings_of(checked)
    _print_findings(findings)
    if review:
        title = f"Node images: against {review.base or review.context}"
        report = review_report(title, [review], now, lambda change: class_in_file(change.name, change.stack))
    else:
        # Markdown is read as a comment, without the log.
        report = check_report(checked, findings if output_format == "markdown" else (), now)
    summary = [*report.summary, *([Line(_OFFLINE, "note")] if offline else ())]
    print_report(replace(report, summary=summary, data={**report.data, "offline": offline}), output_format)
    if any(each.has_errors for each in checked):
        sys.exit(1)
    if review:
        exit_if_held({held for change in review.changes for held in gates_held(change)}, fail_on)


def _checker(options: dict[str, Any], waive: Sequence[str], cwd: Path, *, offline: bool) -> Checker:
    def given(*names: str) -> dict[str, Any]:
        return camel_case({name: options[name] for name in names if options[name] is not None})

    try:
        access = validate(Access, given("region", "profile", "assume_role"))
        cluster = validate(StackSettings, given("kubernetes_version", "cluster_name"))
    except NodeClassError as error:
        raise click.UsageError(str(error)) from None
    catalogue = None if offline else AwsCatalogue(Connection(access))
    return Checker(EvaluationContext(datetime.now(UTC), blocks_for(cwd)), cluster, catalogue, waive)


@dataclass(frozen=True)
class _Inputs:
    """The classes to check, and those that `--against` or `--base` gives to compare them with."""

    new: Sequence[PlainManifest]
    old: Sequence[PlainManifest]


def _read_inputs(paths: Sequence[str], cwd: Path, against: str | None, base: str | None) -> _Inputs:
    on_disk = [cwd / Path(path).expanduser() for path in paths if path != "-"]
    # Two folders are compared file by file, so each file is named from its folder.
    start = on_disk[0] if against and len(paths) == len(on_disk) == 1 and on_disk[0].is_dir() else cwd
    old: list[PlainManifest] = []
    if base:
        with Repository(cwd, field="--base") as repository:
            tree = CommitTree(repository, repository.commit(base), base)
            old = _classes(texts_at_commit(tree, on_disk, start), at=base)
            # A change may delete a file or a folder that is named.
            on_disk = [path for path in on_disk if path.exists() or not texts_at_commit(tree, [path], start)]
    elif against == "-":
        old = _classes(_standard_input())
        # A renderer that fails leaves the pipe empty, and then every class would be new.
        raise_if_any([] if old else [_no_class(STDIN)])
    elif against:
        earlier = cwd / Path(against).expanduser()
        old = _classes(texts_on_disk([earlier], earlier if earlier.is_dir() else cwd))
        raise_if_any([] if old else [_no_class(against)])

    new = _classes(texts_on_disk(on_disk, start))
    if "-" in paths:
        piped = _classes(_standard_input())
        raise_if_any([] if piped else [_no_class(STDIN)])
        new += piped
    if not (new or (base and old)):
        raise NodeClassError(_no_class(", ".join(paths)))
    return _Inputs(new, old)


def _standard_input() -> Texts:
    return stream_text(sys.stdin.buffer)


def _classes(texts: Texts, *, at: str = "") -> list[PlainManifest]:
    if len(classes := classes_in(documents_of(texts, at=at))) > MAX_CLASSES:
        message = f"there are {len(classes):,} classes, and the limit is {MAX_CLASSES:,}"
        raise NodeClassError.of("", message, "Check one cluster's manifests at a time.", code="too-many-entries")
    return classes


def _no_class(where: str) -> Finding:
    hint = (
        "Check that the command before the pipe succeeded, and renders one."
        if where == STDIN
        else "Name a manifest, or a folder with .yaml, .yml or .json files. For a pipe, name -."
    )
    return Finding("", f"there is no EC2NodeClass in {where}", hint, code="no-class-in-file")


def _findings_of(checked: Sequence[CheckedClass]) -> list[Finding]:
    """Return the findings, each under its class. One that several classes have alike is said once, with them all."""
    places: dict[Finding, list[str]] = {}
    for each in checked:
        for finding in dict.fromkeys(each.findings):
            places.setdefault(finding, []).append(each.written.place)
    return [finding for each, where in places.items() for finding in placed(some(where), [each])]


def _print_findings(findings: Sequence[Finding]) -> None:
    print_notices(finding for finding in findings if not finding.is_error)
    print_errors([finding for finding in findings if finding.is_error])


def check_report(checked: Sequence[CheckedClass], shown: Sequence[Finding], now: datetime) -> Document:
    rows = [[each.written.name, each.written.path, _images_of(each), _verdict(each)] for each in checked]
    blocks: list[Table | Line] = [Table(["Class", "File", "Images", "Found"], rows), *map(Line.of, shown)]
    failed = sum(each.has_errors for each in checked)
    summary = Line(f"Classes with errors: {failed} of {len(checked)}.", "danger" if failed else "plain")
    data = {"classes": [_class_data(each, now) for each in checked]}
    return Document("Node classes", [Section("", blocks)], data, [summary])


def _images_of(checked: CheckedClass) -> str:
    if not (images := checked.state.images):
        return UNKNOWN
    return images.release or ", ".join(image.name for image in images.images.values())


def _verdict(checked: CheckedClass) -> str:
    severities = [finding.severity for finding in checked.findings]
    counts = [count(severities.count(word), word) for word in ("error", "warning") if word in severities]
    return ", ".join(counts) or "nothing"


def _class_data(checked: CheckedClass, now: datetime) -> dict[str, object]:
    return {
        "name": checked.written.name,
        "file": checked.written.path,
        "nodePools": [dig(pool, "metadata", "name") for pool in checked.written.pools],
        "images": set_data(checked.state.images, now),
        "pinned": checked.state.pinned,
        "findings": [finding.to_plain() for finding in checked.findings],
    }
