"""Finds the pods that keep Karpenter from disrupting their node."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from datetime import datetime

from nodeclass_provider.cluster.class_images import conditions_of, meets
from nodeclass_provider.cluster.link import Resource
from nodeclass_provider.cluster.schedule import go_duration
from nodeclass_provider.stored.snapshot import Hold

DO_NOT_DISRUPT = "karpenter.sh/do-not-disrupt"
DISRUPTED_TAINT = "karpenter.sh/disrupted"

_Index = Mapping[tuple[str, tuple[str, str] | None], Sequence[Resource]]


def pod_holds(
    pods: Iterable[Resource], pdbs: Iterable[Resource], nodes: Collection[str], now: datetime
) -> dict[str, list[Hold]]:
    """Return the holds on each of these nodes. No pod is kept, so memory does not grow with their number."""
    index = _index_by_label(pdbs)
    holds = defaultdict(list)
    for pod in pods:
        node = pod["spec"].get("nodeName")
        if node in nodes and _is_active(pod) and (hold := _own_hold(pod, now) or _budget_hold(pod, index)):
            holds[node].append(hold)
    return holds


def _is_active(pod: Resource) -> bool:
    finished = pod.get("status", {}).get("phase") in ("Succeeded", "Failed")
    return not finished and "deletionTimestamp" not in pod["metadata"]


def _own_hold(pod: Resource, now: datetime) -> Hold | None:
    """Return the hold from a pod's `do-not-disrupt` annotation, which is "true" or a duration."""
    value = pod["metadata"].get("annotations", {}).get(DO_NOT_DISRUPT)
    duration, started = go_duration(value), pod.get("status", {}).get("startTime")
    if value == "true" or (duration and not started):
        return Hold(kind="pod", pod=_name(pod))
    if duration and (until := datetime.fromisoformat(started) + duration) > now:
        return Hold(kind="pod", pod=_name(pod), until=until)
    return None


def _budget_hold(pod: Resource, index: _Index) -> Hold | None:
    """Return the hold from the PodDisruptionBudgets that select a pod, if they prevent its eviction."""
    namespace, labels = pod["metadata"]["namespace"], pod["metadata"].get("labels", {})
    candidates = (pdb for label in (None, *labels.items()) for pdb in index.get((namespace, label), ()))
    matching = [pdb for pdb in candidates if _selects(pdb["spec"]["selector"], labels)]
    if not matching or not _is_evicted(pod):
        return None
    if len(matching) > 1:
        return Hold(kind="pdbs", pod=_name(pod), pdbs=tuple(sorted(map(_name, matching))))
    (pdb,) = matching
    unhealthy = conditions_of(pod).get("Ready", {}).get("status") == "False"
    may_always_evict = unhealthy and pdb["spec"].get("unhealthyPodEvictionPolicy") == "AlwaysAllow"
    if may_always_evict or pdb.get("status", {}).get("disruptionsAllowed"):
        return None
    return Hold(kind="pdb", pod=_name(pod), pdbs=(_name(pdb),))


def _index_by_label(pdbs: Iterable[Resource]) -> _Index:
    """Index each PodDisruptionBudget by one label that it needs, so that not every one is tried on every pod."""
    # No selector selects no pod, and an empty one every pod.
    selecting = [pdb for pdb in pdbs if pdb.get("spec", {}).get("selector") is not None]
    index: dict[tuple[str, tuple[str, str] | None], list[Resource]] = defaultdict(list)
    for pdb in selecting:
        keys = [
            (pdb["metadata"]["namespace"], label) for label in pdb["spec"]["selector"].get("matchLabels", {}).items()
        ]
        rarest = min(keys, key=lambda key: len(index.get(key, ())), default=(pdb["metadata"]["namespace"], None))
        index[rarest].append(pdb)
    return index


def _selects(selector: Resource, labels: Mapping[str, str]) -> bool:
    return selector.get("matchLabels", {}).items() <= labels.items() and all(
        meets(expression, labels) for expression in selector.get("matchExpressions", ())
    )


def _is_evicted(pod: Resource) -> bool:
    """Return whether a drain evicts a pod. Karpenter leaves static pods, and those that tolerate its taint."""
    owners = {(owner.get("apiVersion"), owner.get("kind")) for owner in pod["metadata"].get("ownerReferences", ())}
    return ("v1", "Node") not in owners and not any(map(_tolerates_disruption, pod["spec"].get("tolerations", ())))


def _tolerates_disruption(toleration: Resource) -> bool:
    return (
        toleration.get("effect", "") in ("", "NoSchedule")
        and toleration.get("key", "") in ("", DISRUPTED_TAINT)
        and (toleration.get("operator") == "Exists" or not toleration.get("value"))
    )


def _name(resource: Resource) -> str:
    return f"{resource['metadata']['namespace']}/{resource['metadata']['name']}"
