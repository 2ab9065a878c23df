"""`nodeclass nodes`."""

from __future__ import annotations

import re
from pathlib import Path

import click

from nodeclass_provider.adapters.kubernetes.api import KubernetesCluster
from nodeclass_provider.commands.link import context_option, kubeconfig_option
from nodeclass_provider.commands.operations.label_nodes import LabelKeys, apply_labels, failures, plan_labels
from nodeclass_provider.commands.operations.nodes import doubts, survey
from nodeclass_provider.commands.options import (
    dry_run_option,
    exit_if_held,
    fail_on_option,
    format_option,
    print_notices,
    print_report,
    progress,
)
from nodeclass_provider.commands.reports.nodes import nodes_report
from nodeclass_provider.findings import raise_if_any
from nodeclass_provider.output import Format
from nodeclass_provider.settings.scalars import is_label_key

_AMI_ID = re.compile(r"ami-([0-9a-f]{8}|[0-9a-f]{17})")


def _ami_ids(_context: click.Context, _parameter: click.Parameter, values: tuple[str, ...]) -> frozenset[str]:
    # A mistyped id would match nothing, and so report that no node runs a bad image.
    ids = [word.strip().lower() for value in values for word in value.split(",")]
    for word in ids:
        if not _AMI_ID.fullmatch(word):
            raise click.BadParameter(f"{word!r} is not an AMI id, which is ami- and 8 or 17 hexadecimal digits.")
    return frozenset(ids)


def _label_key(_context: click.Context, _parameter: click.Parameter, value: str | None) -> str | None:
    if value is not None and not is_label_key(value):
        raise click.BadParameter(f"{value!r} is not a label key such as example.com/ami-id.")
    return value


@click.command()
@context_option("its current context")
@kubeconfig_option
@click.option("--ami", "images", multiple=True, metavar="ID", callback=_ami_ids, help="Only this image. Repeatable.")
@click.option("--label", is_flag=True, help="Put the identity labels and the image's ARN on the nodes.")
@click.option("--ami-id-label", metavar="KEY", callback=_label_key, help="Use this key for the image's id.")
@click.option("--instance-id-label", metavar="KEY", callback=_label_key, help="Use this key for the instance's id.")
@dry_run_option
@fail_on_option("outdated")
@format_option
def nodes(
    kubeconfig: Path | None,
    context: str | None,
    images: frozenset[str],
    label: bool,
    ami_id_label: str | None,
    instance_id_label: str | None,
    dry_run: bool,
    fail_on: frozenset[str],
    output_format: Format,
) -> None:
    """Reads Karpenter's NodeClaims through your kubeconfig, and needs no AWS permission. Labelling replaces no node."""
    if not label and (dry_run or ami_id_label or instance_id_label):
        raise click.UsageError("--dry-run, --ami-id-label and --instance-id-label go with --label.")
    if ami_id_label and ami_id_label == instance_id_label:
        raise click.UsageError("--ami-id-label and --instance-id-label need different keys.")

    labellings = None
    # The kubeconfig's credential command may prompt, so the spinner starts after it.
    with (
        KubernetesCluster(kubeconfig, context) as cluster,
        progress(f"Reading NodeClaims in {cluster.context}") as update,
    ):
        claims = survey(cluster, images)
        if label:
            update("Reading nodes")
            labellings = plan_labels(claims, cluster.nodes(), LabelKeys(ami_id_label, instance_id_label))
            if not dry_run:
                labellings = apply_labels(cluster, labellings, lambda done, of: update(f"Labelling: {done} of {of}"))

    print_report(nodes_report(cluster.context, claims, images, labellings), output_format)
    print_notices(doubts(claims))
    raise_if_any(failures(labellings or {}))
    exit_if_held({claim.state for claim in claims}, fail_on)
