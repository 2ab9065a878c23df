"""The report of `nodeclass nodes`."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Collection, Mapping, Sequence
from typing import get_args

from nodeclass_provider.cluster.claims import Claim, State
from nodeclass_provider.cluster.labelling import Labelling, Result
from nodeclass_provider.output import Document, Line, Section, Table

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
