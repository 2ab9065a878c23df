"""Tells whether going from one state of a class to another replaces nodes, for every command, preview and plan."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Literal

from nodeclass_provider.findings import Finding
from nodeclass_provider.manifest.class_state import ClassState
from nodeclass_provider.manifest.drift import maybe_replacing, node_settings_v1, replacing, settings_changes
from nodeclass_provider.stored.images import ImageSet

Replacement = Literal["yes", "maybe", "unknown", "no"]


NOT_COMPARED = "not-compared"


@dataclass(frozen=True)
class Comparison:
    """The differences between two states, in one list with what could not be compared.

    There is no list of the differences alone, and a comparison is neither true nor false. So "no" can only be had from
    `replaces` or `differs`, which give it only where nothing is in doubt.
    """

    findings: Sequence[Finding] = ()

    def __bool__(self) -> bool:
        raise TypeError("a comparison may be unknown, so read `replaces` or `differs`")

    @property
    def replaces(self) -> Replacement:
        """The answer for nodes. It is "maybe" where the change is known, and its effect depends on the cluster."""
        codes = {finding.code for finding in self.findings}
        if "replaces-nodes" in codes:
            return "yes"
        if NOT_COMPARED in codes:
            return "unknown"
        return "maybe" if codes else "no"

    @property
    def differs(self) -> Literal["yes", "no", "unknown"]:
        """Whether anything differs that can replace nodes."""
        if any(finding.code != NOT_COMPARED for finding in self.findings):
            return "yes"
        return "unknown" if self.findings else "no"

    @property
    def reason(self) -> str:
        """The differences and then the doubts, as one clause."""
        in_order = sorted(self.findings, key=lambda finding: finding.code == NOT_COMPARED)
        return "; ".join(finding.message for finding in in_order)

    @property
    def fields(self) -> list[str]:
        """The fields that differ, with "" for what could not be compared."""
        return list(dict.fromkeys(finding.field for finding in self.findings))

    def combined_with(self, others: Iterable[tuple[str | None, Comparison]]) -> Comparison:
        """Add comparisons with further places. A difference that only such a place shows is named with it."""
        findings = list(self.findings)
        for place, other in others:
            for finding in other.findings:
                if finding.code != NOT_COMPARED and finding not in self.findings:
                    findings.append(replace(finding, message=f"against {place}, {finding.message}"))
                elif finding not in findings:
                    findings.append(finding)
        return Comparison(findings)


def not_compared(message: str) -> Finding:
    """Return the finding for something that could not be compared, which makes a comparison unknown."""
    return Finding.warning("", message, code=NOT_COMPARED)


def compare(old: ClassState, new: ClassState, *, same_images: bool = False) -> Comparison:
    """Compare two states of a class. With `same_images`, the caller vouches for images that a state does not name."""
    findings = list(_delivery_changes(old, new))
    if old.images and new.images:
        findings += _image_changes(old, old.images, new, new.images)
    elif not (new.unknown or same_images):
        findings.append(
            not_compared(f"the images of {(new if old.images else old).place or 'the class'} are not known")
        )

    if old.node_settings and new.node_settings:
        findings += settings_changes(old.node_settings, new.node_settings, old.hash_version or new.hash_version)
    elif (before := _old_digests(old)) and (after := _old_digests(new)):
        findings += settings_changes(before, after)
    elif (old.object_name or old.old_digests) and new.object_name and not new.unknown:
        place = (new if old.node_settings else old).place or "the class"
        findings.append(not_compared(f"the node settings of {place} are not known"))
    if new.unknown:
        findings.append(not_compared(f"no value until the update: {', '.join(new.unknown)}"))
    return Comparison(findings)


def _old_digests(state: ClassState) -> Mapping[str, str] | None:
    return node_settings_v1(state.manifest) if state.manifest else state.old_digests


def _moved_slots(old: ImageSet, new: ImageSet) -> list[str]:
    """Return the slots whose image is gone from the class. An added architecture has no nodes yet."""
    return [slot for slot, image_id in old.ids.items() if image_id not in new.ids.values()]


def _image_changes(old: ClassState, before: ImageSet, new: ClassState, after: ImageSet) -> Iterator[Finding]:
    families = {before.ami_family, after.ami_family} - {None}
    if len(families) > 1 and not (old.node_settings and new.node_settings):  # which have the family in them
        yield replacing("amiFamily changes", "amiFamily")
    moved = _moved_slots(before, after)
    if new.alias and _same_builds(before, after) and (old.alias or "fips" not in (before.variant or "")):
        # The alias serves every architecture, whichever of them the class lists.
        moved = [slot for slot in moved if slot in after.images and before.variant in (None, "standard")]
    accelerated = [slot for slot in moved if "-" in slot and not new.alias]
    if changed := [slot for slot in moved if slot in after.images or (new.alias and slot not in accelerated)]:
        yield replacing(f"the image changes ({', '.join(changed)})", "amiSelectorTerms")
    if dropped := [slot for slot in moved if slot not in (*changed, *accelerated)]:
        yield replacing(f"no image is left for {', '.join(dropped)}", "amiSelectorTerms")
    if old.alias != new.alias and not (changed or dropped):
        who = "accelerated instances move" if (after if old.alias else before).variant in (None, "standard") else ""
        how = "an alias becomes ids" if old.alias else "ids become an alias"
        yield maybe_replacing(f"{how}, so {who or 'other kinds of instance move'} to another image", "emit")


def _same_builds(old: ImageSet, new: ImageSet) -> bool:
    kubernetes = {old.kubelet_version, new.kubelet_version} - {None}
    return bool(old.release) and old.release == new.release and len(kubernetes) < 2


def _delivery_changes(old: ClassState, new: ClassState) -> Iterator[Finding]:
    if old.delivery and new.delivery and (lost := lost_delivery(old, new)):
        yield maybe_replacing(f"{lost}, so the object may be deleted", "delivery")


def lost_delivery(old: ClassState, new: ClassState) -> str | None:
    """Return how the class stops reaching the cluster or its file, or None if it does not."""
    if not (before := old.delivery) or not (after := new.delivery):
        return None
    if before.cluster and not after.cluster:
        return "it is no longer applied to the cluster"
    if before.file and not after.file:
        return f"{before.file} is removed"
    if before.file and after.file and before.file != after.file and old.object_name == new.object_name:
        return f"{before.file} moves to {after.file}"
    return None
