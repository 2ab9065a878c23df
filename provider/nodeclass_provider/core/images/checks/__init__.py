"""Finds at preview what would otherwise fail when a node launches. Pure."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace

from nodeclass_provider.core.images.checks import images, volumes
from nodeclass_provider.core.images.checks.subject import NOT_CHECKED, Finding, Subject
from nodeclass_provider.core.images.checks.waiving import apply_waivers
from nodeclass_provider.model.findings import Notice
from nodeclass_provider.model.waivers import CheckName

__all__ = ["Subject", "apply_waivers", "left_unchecked", "run_checks"]

_CHECKS: Mapping[CheckName, Callable[[Subject], Iterator[Finding]]] = {
    "family": images.family,
    "kubernetes-skew": images.kubernetes_skew,
    "volume-size": volumes.volume_size,
    "unused-volume": volumes.unused_volume,
    "al2-end-of-life": images.al2_end_of_life,
    "foreign-encryption": volumes.foreign_encryption,
    "windows-expiry": images.windows_expiry,
    "no-kubelet": images.no_kubelet,
    "withdrawn-release": images.withdrawn,
}


def run_checks(subject: Subject) -> list[Notice]:
    """Raises every failed check at once. A finding's code is its check's name, by which it can be waived."""
    found = (replace(finding, code=name) for name, finding in _findings(subject) if finding.code != NOT_CHECKED)
    return apply_waivers(found, subject.settings.waive)


def left_unchecked(subject: Subject) -> list[Notice]:
    return [
        replace(finding, message=f"{name}: {finding.message}", facts={"check": name})
        for name, finding in _findings(subject)
        if isinstance(finding, Notice) and finding.code == NOT_CHECKED
    ]


def _findings(subject: Subject) -> Iterator[tuple[CheckName, Finding]]:
    for name, check in _CHECKS.items():
        if name not in subject.settings.waive:
            yield from ((name, finding) for finding in check(subject))
