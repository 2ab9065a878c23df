"""Reads from Karpenter's `DisruptionBlocked` events why it does not replace a node."""

from __future__ import annotations

import re
import textwrap
from collections.abc import Iterable
from datetime import datetime, timedelta

from nodeclass_provider.cluster.link import Resource
from nodeclass_provider.stored.snapshot import Condition

PODS_DO_NOT_FIT, POD_IS_PROTECTED, OTHER_CAUSE = "PodsDoNotFit", "PodIsProtected", "DisruptionBlocked"
"""Our names for the kinds of message. A snapshot keeps these, as it keeps none of Karpenter's messages."""

# Karpenter repeats the event every two minutes while its cause lasts, and its client may slow that to one in five.
# An event stays for an hour after that.
_LONGEST_GAP = timedelta(minutes=10)
_LONGEST_MESSAGE = 400
# These causes pass by themselves, or are plain from the Node, or concern node repair and not drift.
_NOT_NEWS = re.compile(
    r"nominated for|marked for deletion|isn't initialized|against uninitialized|is rebooting|an associated node"
    r"|both a node and|is blocked through|^repair ",
    re.IGNORECASE,
)
_PROTECTED = re.compile(r"prevents pod evictions|multiple PDBs|do-not-disrupt")
_PREFIX = re.compile(r"^(\(combined from similar events\): )?(Cannot disrupt NodeClaim: )?")
# Karpenter gives a cause for every pool. Those of the pools that the pod does not ask for would crowd out the real one.
_OTHER_POOL = (
    r"incompatible requirements, key karpenter\.sh/nodepool, [^;]*? not in karpenter\.sh/nodepool In \[[^]]*\]"
)
_OTHER_POOLS = re.compile(f"{_OTHER_POOL}; |; {_OTHER_POOL}")


def blocked_claims(events: Iterable[Resource], now: datetime) -> dict[str, Condition]:
    """Return why Karpenter cannot disrupt each claim now, by the claim's name. Only its latest event counts."""
    latest = {event["involvedObject"]["name"]: event for event in sorted(events, key=_last_seen)}
    blocked = {}
    for name, event in latest.items():
        message = _OTHER_POOLS.sub("", _PREFIX.sub("", event.get("message", "")))
        if now - _last_seen(event) <= _LONGEST_GAP and not _NOT_NEWS.search(message):
            shortened = textwrap.shorten(message, _LONGEST_MESSAGE, placeholder=" ...")
            blocked[name] = Condition(status="True", reason=_kind_of(message), message=shortened)
    return blocked


def _kind_of(message: str) -> str:
    if "not all pods would schedule" in message.lower():
        return PODS_DO_NOT_FIT
    return POD_IS_PROTECTED if _PROTECTED.search(message) else OTHER_CAUSE


def _last_seen(event: Resource) -> datetime:
    """Return when an event last happened. Kubernetes has two APIs for events, which fill in different fields."""
    stamp = (event.get("series") or {}).get("lastObservedTime") or event.get("lastTimestamp") or event.get("eventTime")
    return datetime.fromisoformat(stamp or event["metadata"]["creationTimestamp"])
