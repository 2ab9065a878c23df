"""Whether the live class is the one that was deployed, and Karpenter has taken it up."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta

from nodeclass_provider.findings import Finding, guess
from nodeclass_provider.images.choice import architecture_of
from nodeclass_provider.stored.images import ImageSet
from nodeclass_provider.stored.snapshot import LiveClass, Picture

_APPLY_IT = "Check that the manifest was merged, and that Argo CD, Flux or the deployment has applied it."
# A live class cannot tell which key pair was named. The key itself is in the user data.
_NOT_IN_THE_OBJECT = ("keyName",)


@dataclass(frozen=True)
class Expected:
    """What was deployed. What is None is not compared, so the name alone compares nodes with the live class."""

    object_name: str
    ids: Mapping[str, str] | None = None
    """By slot."""
    node_settings: Mapping[str, str] | None = None
    deployed_at: datetime | None = None
    ami_family: str | None = None
    node_settings_v1: Mapping[str, str] | None = None
    """What older state holds. Compared only where `node_settings` is None."""
    changed_at: datetime | None = None
    """When its images or its node settings last changed."""
    history: Sequence[ImageSet] = ()
    """The images that it has had. A cluster knows those of old nodes by their ids alone."""


def differences(picture: Picture, expected: Expected, patience: timedelta) -> Iterator[Finding]:
    live = picture.live_class(expected.object_name)
    if live is None:
        hint = guess(expected.object_name, (each.name for each in picture.classes)) or _APPLY_IT
        message = f"{picture.context} has no EC2NodeClass {expected.object_name!r}"
        yield Finding("", message, hint, code="class-missing")
        return
    if expected.ids is not None and _has_other_images(live, expected.ids):
        has, wanted = sorted(live.spec_ids or live.image_ids), sorted(set(expected.ids.values()))
        message = f"the live class has {', '.join(has)}, but {', '.join(wanted)} was deployed"
        yield Finding("", message, _APPLY_IT, code="live-images-differ", facts={"live": has, "deployed": wanted})
    if fields := _other_settings(live, expected):
        message = f"the live class differs from what was deployed in {', '.join(fields)}"
        yield Finding("", message, _APPLY_IT, code="live-settings-differ", facts={"fields": fields})
    if not live.observed or _is_being_checked(live, picture.taken_at, patience):
        message = f"Karpenter has not observed generation {live.generation} of the class yet"
        hint = "If that lasts for more than a minute, read Karpenter's log."
        yield Finding("", message, hint, code="class-unobserved", facts={"generation": live.generation})


def _has_other_images(live: LiveClass, ids: Mapping[str, str]) -> bool:
    wanted = set(ids.values())
    if live.spec_ids:
        return set(live.spec_ids) != wanted
    if not live.images:
        return False  # Nothing to compare: the class is unobserved, or not ready.
    # An alias brings every architecture, however few were asked for.
    architectures = set(map(architecture_of, ids))
    return wanted != {i.id for i in live.images if i.slot is None or architecture_of(i.slot) in architectures}


def _other_settings(live: LiveClass, expected: Expected) -> list[str]:
    fields = set()
    if expected.ami_family and live.ami_family and expected.ami_family != live.ami_family:
        fields.add("amiFamily")
    deployed, found = expected.node_settings, live.node_settings
    if deployed is None:
        deployed, found = expected.node_settings_v1, live.node_settings_v1
    if deployed is not None:
        differing = (field for field in deployed.keys() | found.keys() if deployed.get(field) != found.get(field))
        fields |= {field.partition(".")[0] for field in differing}
    return sorted(fields.difference(_NOT_IN_THE_OBJECT))


def _is_being_checked(live: LiveClass, now: datetime, patience: timedelta) -> bool:
    """Ready is Unknown while Karpenter validates a class. That is a failure only when it lasts."""
    ready = live.ready
    return bool(ready and ready.status == "Unknown" and ready.since and now - ready.since <= patience)
