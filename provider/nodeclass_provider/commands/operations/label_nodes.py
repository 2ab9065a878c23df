"""Putting the identity labels on running nodes. Karpenter's drift ignores a Node's labels, so none is replaced."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from typing import Any

from nodeclass_provider.adapters.kubernetes.api import PARALLEL_REQUESTS, ApiError, KubernetesCluster
from nodeclass_provider.cluster.claims import Claim
from nodeclass_provider.cluster.labelling import Labelling
from nodeclass_provider.findings import Finding
from nodeclass_provider.settings.scalars import (
    AMI_ID_LABEL,
    AMI_ID_LABEL_ANNOTATION,
    ANNOTATION_PREFIX,
    INSTANCE_ID_LABEL,
    INSTANCE_ID_LABEL_ANNOTATION,
    is_label_key,
)
from nodeclass_provider.text import some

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
