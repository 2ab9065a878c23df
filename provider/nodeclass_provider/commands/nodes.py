"""`nodeclass nodes`: lists which nodes run which image, and puts the identity labels on them."""

from __future__ import annotations

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, Literal, get_args

import click

from nodeclass_provider.adapters.kubernetes.api import PARALLEL_REQUESTS, ApiError, KubernetesCluster
from nodeclass_provider.cluster.drift_loop import drift_loops
from nodeclass_provider.cluster.link import Resource
from nodeclass_provider.cluster.reading import instance_of_node, take_snapshot
from nodeclass_provider.cluster.states import NodeState, NodeStatus, count_reasons, node_statuses, unknown_warnings
from nodeclass_provider.commands.cluster_link import context_option, kubeconfig_option
from nodeclass_provider.commands.documentation import Documentation
from nodeclass_provider.commands.options import (
    dry_run_option,
    exit_if_held,
    fail_on_option,
    format_option,
    print_notices,
    print_report,
    progress,
)
from nodeclass_provider.commands.rollout_report import show_reasons
from nodeclass_provider.findings import Finding, raise_if_any
from nodeclass_provider.output import Document, Format, Line, Section, Table
from nodeclass_provider.settings.scalars import (
    AMI_ID_LABEL,
    ANNOTATION_PREFIX,
    INSTANCE_ID_LABEL,
    is_label_key,
)
from nodeclass_provider.stored.snapshot import ClusterSnapshot, NodeClaim, SnapshotClass
from nodeclass_provider.text import count, some

_AMI_ID = re.compile(r"ami-([0-9a-f]{8}|[0-9a-f]{17})")
_PARTITIONS = {
    "cn-": "aws-cn",
    "us-gov-": "aws-us-gov",
    "us-iso-": "aws-iso",
    "us-isob-": "aws-iso-b",
    "eu-isoe-": "aws-iso-e",
    "us-isof-": "aws-iso-f",
    "eusc-": "aws-eusc",
}
AMI_ARN_ANNOTATION = f"{ANNOTATION_PREFIX}ami-arn"

LabelResult = Literal["labelled", "to label", "up to date", "skipped", "failed"]
_STATES: tuple[NodeState, ...] = get_args(NodeState)
_RESULTS: tuple[LabelResult, ...] = get_args(LabelResult)


@dataclass(frozen=True)
class LabelKeys:
    """The label keys from the command's options."""

    ami_id: str | None = None
    instance_id: str | None = None

    def for_class(self, live: SnapshotClass | None) -> tuple[str, str]:
        """Return the keys for the image's id and the instance's. The options win over the class's annotations."""
        return (
            self.ami_id or (live and live.ami_id_label) or AMI_ID_LABEL,
            self.instance_id or (live and live.instance_id_label) or INSTANCE_ID_LABEL,
        )


@dataclass(frozen=True)
class Labelling:
    """The labels and annotations that one claim's node lacks, and whether they were set."""

    result: LabelResult
    labels: Mapping[str, str] = field(default_factory=dict)
    annotations: Mapping[str, str] = field(default_factory=dict)
    reason: str = ""
    hint: str = ""
    node_uid: str = ""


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


_GATES = {
    "outdated": "A node is `outdated`. An `unknown` one does not count.",
}
_JSON_KEYS = {
    "context": "The cluster's context.",
    "counts, reasons": "The number of nodes in each state, and for each of Karpenter's drift reasons.",
    "nodes[].nodeClaim, nodes[].node, nodes[].class": "The names of a NodeClaim, its Node and its class.",
    "nodes[].instanceId, nodes[].imageId, nodes[].imageArn": "Its instance and its image.",
    "nodes[].state, nodes[].reason": "One of the states above, and why it is `unknown`.",
    "nodes[].drift": "Karpenter's drift reason, or null.",
    "nodes[].classImages": "The AMI ids that its class has now.",
    "nodes[].labelling": (
        "With `--label`: the `labels` and `annotations` that the node lacked, a `reason`, and a `result` of "
        "`labelled`, `to label`, `up to date`, `skipped` or `failed`."
    ),
}


@click.command()
@Documentation(gates=_GATES, json_keys=_JSON_KEYS)
@context_option("its current context")
@kubeconfig_option
@click.option(
    "--ami",
    "images",
    multiple=True,
    metavar="ID",
    callback=_ami_ids,
    help="Only the nodes with this AMI id. Repeatable.",
)
@click.option("--label", is_flag=True, help="Label each node with its AMI id and instance id.")
@click.option("--ami-id-label", metavar="KEY", callback=_label_key, help="With --label: the label for the AMI id.")
@click.option(
    "--instance-id-label", metavar="KEY", callback=_label_key, help="With --label: the label for the instance id."
)
@dry_run_option
@fail_on_option(*_GATES)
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
    """It reads Karpenter's NodeClaims through your kubeconfig, and needs no stack and no AWS credentials.

    \b
    Example:
      nodeclass nodes --context prod

    \f
    It needs Karpenter 1.0 or later and [a role](permissions.md#kubernetes). Only images are compared, so a `current`
    node may have drifted for another reason.

    | State | Meaning |
    |---|---|
    | `current` | The node's image is in its class's `status.amis` |
    | `outdated` | It is not, or Karpenter wants another of those images for this instance type |
    | `unknown` | The NodeClaim has no image yet, or its class is missing or not resolved |

    `--label` patches the running Node objects, and replaces none. A node that launches later has no labels until the
    next run. If some patches fail, the others are still made, and the exit code is 1.

    | It sets | Default key | Class annotation that names another key |
    |---|---|---|
    | A label with the AMI id | `karpenter.k8s.aws/instance-ami-id` | `pulumi-nodeclass/ami-id-label` |
    | A label with the instance id | `karpenter.k8s.aws/instance-id` | `pulumi-nodeclass/instance-id-label` |
    | An annotation with the image's ARN | `pulumi-nodeclass/ami-arn` | |
    """
    if not label and (dry_run or ami_id_label or instance_id_label):
        raise click.UsageError("--dry-run, --ami-id-label and --instance-id-label go with --label.")
    if ami_id_label and ami_id_label == instance_id_label:
        raise click.UsageError("--ami-id-label and --instance-id-label need different keys.")

    labellings: dict[NodeClaim, Labelling] = {}
    # The kubeconfig's credential command may prompt, so the spinner starts after it.
    with (
        KubernetesCluster(kubeconfig, context) as cluster,
        progress(f"Reading NodeClaims in {cluster.context}") as update,
    ):
        snapshot = take_snapshot(cluster, datetime.now(UTC), claims_only=True)
        loops = _loop_warnings(snapshot, images)
        if images:
            claims = tuple(claim for claim in snapshot.claims if claim.image_id in images)
            snapshot = snapshot.model_copy(update={"claims": claims})
        if label:
            update("Reading nodes")
            labellings = plan_labels(snapshot, cluster.nodes(), LabelKeys(ami_id_label, instance_id_label))
            if not dry_run:
                labellings = apply_labels(cluster, labellings, lambda done, of: update(f"Labelling: {done} of {of}"))

    statuses = node_statuses(snapshot)
    print_report(nodes_report(cluster.context, statuses, images, labellings), output_format)
    print_notices([*loops, *unknown_warnings(statuses)])
    raise_if_any(_label_errors(labellings))
    exit_if_held({status.state for status in statuses}, fail_on)


def _loop_warnings(snapshot: ClusterSnapshot, images: Collection[str]) -> list[Finding]:
    """Return a warning for each drift loop in the classes that have nodes on these images, if any are given."""
    names = {claim.class_name for claim in snapshot.claims if not images or claim.image_id in images}
    return [
        loop.as_warning(f"{name}: ") for name in sorted(filter(None, names)) for loop in drift_loops(snapshot, name)
    ]


def image_arn(claim: NodeClaim) -> str | None:
    """Return the ARN of a claim's image, or None if the claim does not tell its image or its region."""
    if claim.region is None or claim.image_id is None:
        return None
    partition = next((name for prefix, name in _PARTITIONS.items() if claim.region.startswith(prefix)), "aws")
    return f"arn:{partition}:ec2:{claim.region}::image/{claim.image_id}"


def plan_labels(snapshot: ClusterSnapshot, nodes: Iterable[Resource], keys: LabelKeys) -> dict[NodeClaim, Labelling]:
    """Return what each claim's node lacks. Karpenter's drift ignores a Node's labels, so setting them replaces none."""
    plan = dict.fromkeys(snapshot.claims, Labelling("skipped", reason="no node"))
    by_node = defaultdict(list)
    for claim in snapshot.claims:
        by_node[claim.node_name].append(claim)
    for node in nodes:
        for claim in by_node[node["metadata"]["name"]]:
            if claim.may_run_on(instance_of_node(node)):
                live = snapshot.live_class(claim.class_name or "")
                plan[claim] = _plan_node(claim, node["metadata"], *keys.for_class(live))
    return plan


def _plan_node(claim: NodeClaim, metadata: Mapping[str, Any], ami_key: str, instance_key: str) -> Labelling:
    if claim.image_id is None or claim.instance_id is None:
        return Labelling("skipped", reason="no image or instance id is recorded")
    hint = f"Correct the annotations of the class {claim.class_name!r}, or pass --ami-id-label and --instance-id-label."
    if ami_key == instance_key:
        return Labelling("failed", reason=f"both labels have the key {ami_key!r}", hint=hint)
    for key in (ami_key, instance_key):
        if not is_label_key(key):
            return Labelling("failed", reason=f"{key!r} is not a valid label key", hint=hint)
    labels = _missing({ami_key: claim.image_id, instance_key: claim.instance_id}, metadata.get("labels", {}))
    annotations = _missing({AMI_ARN_ANNOTATION: image_arn(claim)}, metadata.get("annotations", {}))
    return Labelling(
        "to label" if labels or annotations else "up to date", labels, annotations, node_uid=metadata["uid"]
    )


def _missing(wanted: Mapping[str, str | None], present: Mapping[str, str]) -> dict[str, str]:
    return {key: value for key, value in wanted.items() if value and present.get(key) != value}


def apply_labels(
    cluster: KubernetesCluster, plan: Mapping[NodeClaim, Labelling], on_progress: Callable[[int, int], None]
) -> dict[NodeClaim, Labelling]:
    """Patch each node that needs it. A failure is recorded against its node, and the others go on."""
    pending = [claim for claim, labelling in plan.items() if labelling.result == "to label"]
    unanswered: list[Finding] = []

    def patch(claim: NodeClaim) -> Labelling:
        labelling, name = plan[claim], claim.node_name or ""
        # Once a whole round of requests has gone unanswered, waiting out every other node's time-out helps nobody.
        # The slice is a copy, as another thread may clear the list.
        if excess := unanswered[PARALLEL_REQUESTS - 1 :]:
            return replace(labelling, result="failed", reason=excess[0].message, hint=excess[0].hint)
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
            for number, (claim, labelling) in enumerate(zip(pending, pool.map(patch, pending), strict=True), start=1):
                done[claim] = labelling
                on_progress(number, len(pending))
        finally:
            pool.shutdown(cancel_futures=True)  # On Ctrl-C, start no more patches.
    return done


def _label_errors(labellings: Mapping[NodeClaim, Labelling]) -> list[Finding]:
    nodes = defaultdict(list)
    for claim, labelling in labellings.items():
        if labelling.result == "failed":
            nodes[labelling.reason, labelling.hint].append(claim.node_name or claim.name)
    problems = []
    for (reason, hint), names in nodes.items():
        message = f"could not label {some(names)}: {reason}"
        problems.append(Finding("--label", message, hint, code="label-failed", facts={"nodes": names}))
    return problems


def nodes_report(
    context: str, statuses: Sequence[NodeStatus], images: Collection[str], labellings: Mapping[NodeClaim, Labelling]
) -> Document:
    """Build the report. `images` is the filter that was applied, and `labellings` is empty without --label."""
    # Outdated first: they are what the reader looks for, and a long Markdown report is cut from the end.
    statuses = sorted(
        statuses, key=lambda each: (_STATES.index(each.state), each.class_name, each.claim.image_id or "")
    )
    states = Counter(status.state for status in statuses)
    reasons = count_reasons(status.claim.drift for status in statuses)
    data = {
        "context": context,
        "counts": {state: states[state] for state in _STATES},
        "reasons": reasons,
        "nodes": [_json_entry(status, labellings.get(status.claim)) for status in statuses],
    }
    if statuses:
        tally = ", ".join(f"{states[state]:,} {state}" for state in _STATES if states[state])
        summary = [Line(f"{count(len(statuses), 'NodeClaim')}: {tally}.")]
    else:
        summary = [Line(f"No NodeClaim runs {' or '.join(sorted(images))}." if images else "There are no NodeClaims.")]
    if reasons:
        summary.append(Line(f"Drift: {show_reasons(reasons)}."))
    if labellings:
        summary += _label_summary(labellings.values())
    return Document(f"Nodes in {context}", [_overview(statuses), *_groups(statuses, labellings)], data, summary)


def _overview(statuses: Sequence[NodeStatus]) -> Section:
    counts = Counter((each.class_name, each.claim.image_id or "unknown", each.state) for each in statuses)
    rows = [[*group, f"{number:,}"] for group, number in counts.items()]
    return Section(blocks=[Table(["Class", "Image", "State", "NodeClaims"], rows)])


def _groups(statuses: Sequence[NodeStatus], labellings: Mapping[NodeClaim, Labelling]) -> list[Section]:
    """Return a table for each group of alike claims. What they share is in the title, so that rows fit 80 columns."""
    groups = defaultdict(list)
    for status in statuses:
        title = f"{status.class_name}, {status.claim.image_id or 'unknown image'}: {status.state}"
        if status.claim.drift:
            title += f", drifted ({status.claim.drift})"
        if labelling := labellings.get(status.claim):
            title += f"; {labelling.result}"
            if labelling.result == "skipped":
                title += f" ({labelling.reason})"
        groups[title].append(status)
    sections = []
    for title, members in groups.items():
        claims = [status.claim for status in members]
        rows = [[claim.node_name or "none yet", claim.instance_id or "unknown", claim.name] for claim in claims]
        sections.append(Section(title, [*_explanation(members[0]), Table(["Node", "Instance", "NodeClaim"], rows)]))
    return sections


def _explanation(status: NodeStatus) -> list[Line]:
    if status.why_unknown:
        return [Line(f"{status.why_unknown}.", "note")]
    if status.state == "outdated" and status.class_images:
        return [Line(f"The class now has {', '.join(sorted(status.class_images))}.")]
    if status.claim.drift:
        return [Line("The image is the class's. Karpenter will replace these nodes all the same.")]
    return []


def _label_summary(labellings: Collection[Labelling]) -> list[Line]:
    results = Counter(labelling.result for labelling in labellings)
    tally = ", ".join(f"{results[result]:,} {result}" for result in _RESULTS if results[result])
    lines = [Line(f"Labels: {tally}.", "danger" if results["failed"] else "plain")]
    if results["to label"]:
        keys = {key for each in labellings for key in (*each.labels, *each.annotations)}
        lines.append(Line(f"Nothing was changed. Without --dry-run this sets {', '.join(sorted(keys))}."))
    return lines


def _json_entry(status: NodeStatus, labelling: Labelling | None) -> dict[str, object]:
    claim = status.claim
    entry: dict[str, object] = {
        "nodeClaim": claim.name,
        "node": claim.node_name,
        "class": status.class_name,
        "instanceId": claim.instance_id,
        "imageId": claim.image_id,
        "imageArn": image_arn(claim),
        "state": status.state,
        "reason": status.why_unknown,
        "drift": claim.drift,
        "classImages": sorted(status.class_images) if status.class_images else None,
    }
    if labelling:
        entry["labelling"] = {
            "result": labelling.result,
            "reason": labelling.reason or None,
            "labels": labelling.labels,
            "annotations": labelling.annotations,
        }
    return entry
