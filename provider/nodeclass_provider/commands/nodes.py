"""`nodeclass nodes`."""

from __future__ import annotations

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, get_args

import click

from nodeclass_provider.adapters.kubernetes.api import PARALLEL_REQUESTS, ApiError, KubernetesCluster
from nodeclass_provider.cluster.claims import Claim, State, read_claims
from nodeclass_provider.cluster.labelling import Labelling, Result
from nodeclass_provider.commands.cluster_link import context_option, kubeconfig_option
from nodeclass_provider.commands.options import (
    dry_run_option,
    exit_if_held,
    fail_on_option,
    format_option,
    print_notices,
    print_report,
    progress,
)
from nodeclass_provider.findings import Finding, raise_if_any
from nodeclass_provider.output import Document, Format, Line, Section, Table
from nodeclass_provider.settings.scalars import (
    AMI_ID_LABEL,
    AMI_ID_LABEL_ANNOTATION,
    ANNOTATION_PREFIX,
    INSTANCE_ID_LABEL,
    INSTANCE_ID_LABEL_ANNOTATION,
    is_label_key,
)
from nodeclass_provider.text import some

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


def survey(cluster: KubernetesCluster, images: Collection[str] = ()) -> list[Claim]:
    """Every NodeClaim, or those that run one of `images`."""
    try:
        classes = list(cluster.node_classes())
    except ApiError as error:
        # EKS Auto Mode has NodeClaims without this CRD. Where Karpenter is absent, listing the claims says so.
        if error.status != 404:
            raise
        classes = []
    return [claim for claim in read_claims(cluster.node_claims(), classes) if not images or claim.image_id in images]


def doubts(claims: Sequence[Claim]) -> list[Finding]:
    """What keeps running instances from being judged. A claim that is still launching is no cause for a warning."""
    reasons = Counter(claim.why_unknown for claim in claims if claim.image_id and claim.why_unknown)
    return [
        Finding.warning(
            "",
            f"{reason}, so {count:,} of its NodeClaims cannot be judged current or outdated",
            code="claims-not-judged",
            facts={"count": count},
        )
        for reason, count in reasons.items()
    ]


AMI_ARN_ANNOTATION = f"{ANNOTATION_PREFIX}ami-arn"


@dataclass(frozen=True)
class LabelKeys:
    """Keys that win over those that a class names in its annotations."""

    ami_id: str | None = None
    instance_id: str | None = None

    def of(self, claim: Claim) -> tuple[str, str]:
        named = claim.node_class.annotations if claim.node_class else {}
        return (
            self.ami_id or named.get(AMI_ID_LABEL_ANNOTATION) or AMI_ID_LABEL,
            self.instance_id or named.get(INSTANCE_ID_LABEL_ANNOTATION) or INSTANCE_ID_LABEL,
        )


def plan_labels(claims: Sequence[Claim], nodes: Iterable[Mapping[str, Any]], keys: LabelKeys) -> dict[Claim, Labelling]:
    plan = dict.fromkeys(claims, Labelling("skipped", reason="no node"))
    by_node = defaultdict(list)
    for claim in claims:
        by_node[claim.node].append(claim)
    for node in nodes:
        # Names come from private addresses, which EC2 reuses: a lingering claim may name another instance's node.
        instance_id = node.get("spec", {}).get("providerID", "").rpartition("/")[2]
        for claim in by_node[node["metadata"]["name"]]:
            if not instance_id or claim.instance_id in (instance_id, None):
                plan[claim] = _needs(claim, node["metadata"], *keys.of(claim))
    return plan


def _needs(claim: Claim, metadata: Mapping[str, Any], ami_key: str, instance_key: str) -> Labelling:
    if claim.image_id is None or claim.instance_id is None:
        return Labelling("skipped", reason="no image or instance id is recorded")
    hint = f"Correct the annotations of the class {claim.class_name!r}, or pass --ami-id-label and --instance-id-label."
    if ami_key == instance_key:
        return Labelling("failed", reason=f"both labels have the key {ami_key!r}", hint=hint)
    for key in (ami_key, instance_key):
        if not is_label_key(key):
            return Labelling("failed", reason=f"{key!r} is not a valid label key", hint=hint)
    labels = _missing({ami_key: claim.image_id, instance_key: claim.instance_id}, metadata.get("labels", {}))
    annotations = _missing({AMI_ARN_ANNOTATION: claim.image_arn}, metadata.get("annotations", {}))
    return Labelling(
        "to label" if labels or annotations else "up to date", labels, annotations, node_uid=metadata["uid"]
    )


def _missing(wanted: Mapping[str, str | None], present: Mapping[str, str]) -> dict[str, str]:
    return {key: value for key, value in wanted.items() if value and present.get(key) != value}


def apply_labels(
    cluster: KubernetesCluster, plan: Mapping[Claim, Labelling], on_progress: Callable[[int, int], None]
) -> dict[Claim, Labelling]:
    """Patch each node that needs it. A failure is recorded against its node, and the others go on."""
    pending = [claim for claim, labelling in plan.items() if labelling.result == "to label"]
    unanswered: list[Finding] = []

    def patch(claim: Claim) -> Labelling:
        labelling, name = plan[claim], claim.node or ""
        # Once a whole round of requests has gone unanswered, waiting out every other node's time-out helps nobody.
        if streak := unanswered[PARALLEL_REQUESTS - 1 :]:
            return replace(labelling, result="failed", reason=streak[0].message, hint=streak[0].hint)
        try:
            # With the uid, the server refuses the patch if another node has taken the name meanwhile.
            changes = {"labels": labelling.labels, "annotations": labelling.annotations}
            cluster.patch_node(name, {"uid": labelling.node_uid, **changes})
        except ApiError as error:
            (problem,) = error.problems
            if error.status == 404:
                return Labelling("skipped", reason="no node")
            if error.status is None:
                unanswered.append(problem)
            # Without the node's name, the same failure on a thousand nodes is told once.
            return replace(
                labelling, result="failed", reason=problem.message.replace(f' "{name}"', ""), hint=problem.hint
            )
        unanswered.clear()
        return replace(labelling, result="labelled")

    done = dict(plan)
    with ThreadPoolExecutor(PARALLEL_REQUESTS) as pool:
        try:
            for count, (claim, labelling) in enumerate(zip(pending, pool.map(patch, pending), strict=True), start=1):
                done[claim] = labelling
                on_progress(count, len(pending))
        finally:
            pool.shutdown(cancel_futures=True)  # On Ctrl-C, start no more patches.
    return done


def failures(labellings: Mapping[Claim, Labelling]) -> list[Finding]:
    nodes = defaultdict(list)
    for claim, labelling in labellings.items():
        if labelling.result == "failed":
            nodes[labelling.reason, labelling.hint].append(claim.node or claim.name)
    problems = []
    for (reason, hint), names in nodes.items():
        message = f"could not label {some(names)}: {reason}"
        problems.append(Finding("--label", message, hint, code="label-failed", facts={"nodes": names}))
    return problems


_STATES: tuple[State, ...] = get_args(State)
_RESULTS: tuple[Result, ...] = get_args(Result)


def nodes_report(
    context: str, claims: Sequence[Claim], images: Collection[str], labellings: Mapping[Claim, Labelling] | None
) -> Document:
    """`images` is the filter that was applied, and `labellings` is None unless labels were asked for."""
    # Outdated first: they are what the reader looks for, and a long Markdown report is cut from the end.
    claims = sorted(claims, key=lambda claim: (_STATES.index(claim.state), claim.class_name, claim.image_id or ""))
    states = Counter(claim.state for claim in claims)
    data = {
        "context": context,
        "counts": {state: states[state] for state in _STATES},
        "nodes": [_entry(claim, labellings[claim] if labellings else None) for claim in claims],
    }
    if claims:
        tally = ", ".join(f"{states[state]:,} {state}" for state in _STATES if states[state])
        summary = [Line(f"{len(claims):,} NodeClaim{'s' * (len(claims) != 1)}: {tally}.")]
    else:
        summary = [Line(f"No NodeClaim runs {' or '.join(sorted(images))}." if images else "There are no NodeClaims.")]
    if labellings:
        summary += _label_summary(labellings.values())
    return Document(f"Nodes in {context}", [_overview(claims), *_groups(claims, labellings or {})], data, summary)


def _overview(claims: Sequence[Claim]) -> Section:
    counts = Counter((claim.class_name, claim.image_id or "unknown", claim.state) for claim in claims)
    rows = [[*group, f"{count:,}"] for group, count in counts.items()]
    return Section(blocks=[Table(["Class", "Image", "State", "NodeClaims"], rows)])


def _groups(claims: Sequence[Claim], labellings: Mapping[Claim, Labelling]) -> list[Section]:
    """What claims share goes in a title, which leaves rows short enough for 80 columns."""
    groups = defaultdict(list)
    for claim in claims:
        title = f"{claim.class_name}, {claim.image_id or 'unknown image'}: {claim.state}"
        if labelling := labellings.get(claim):
            title += f"; {labelling.result}" + (f" ({labelling.reason})" if labelling.result == "skipped" else "")
        groups[title].append(claim)
    sections = []
    for title, members in groups.items():
        rows = [[claim.node or "none yet", claim.instance_id or "unknown", claim.name] for claim in members]
        sections.append(Section(title, [*_explanation(members[0]), Table(["Node", "Instance", "NodeClaim"], rows)]))
    return sections


def _explanation(claim: Claim) -> list[Line]:
    if claim.why_unknown:
        return [Line(f"{claim.why_unknown}.", "note")]
    if claim.state == "outdated" and claim.node_class:
        return [Line(f"The class now has {', '.join(claim.node_class.images)}.")]
    return []


def _label_summary(labellings: Collection[Labelling]) -> list[Line]:
    results = Counter(labelling.result for labelling in labellings)
    tally = ", ".join(f"{results[result]:,} {result}" for result in _RESULTS if results[result])
    lines = [Line(f"Labels: {tally}.", "danger" if results["failed"] else "plain")]
    if results["to label"]:
        keys = {key for each in labellings for key in (*each.labels, *each.annotations)}
        lines.append(Line(f"Nothing was changed. Without --dry-run this sets {', '.join(sorted(keys))}."))
    return lines


def _entry(claim: Claim, labelling: Labelling | None) -> dict[str, object]:
    entry: dict[str, object] = {
        "nodeClaim": claim.name,
        "node": claim.node,
        "class": claim.class_name,
        "instanceId": claim.instance_id,
        "imageId": claim.image_id,
        "imageArn": claim.image_arn,
        "state": claim.state,
        "reason": claim.why_unknown,
        "classImages": claim.node_class.images if claim.node_class and claim.node_class.images else None,
    }
    if labelling:
        entry["labelling"] = {
            "result": labelling.result,
            "reason": labelling.reason or None,
            "labels": labelling.labels,
            "annotations": labelling.annotations,
        }
    return entry
