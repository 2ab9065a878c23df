"""Checks at preview for what would otherwise fail when a node launches."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace

from nodeclass_provider.findings import Finding
from nodeclass_provider.images.checks import images, volumes
from nodeclass_provider.images.checks.subject import NOT_CHECKED, CheckInput
from nodeclass_provider.settings.waivers import CheckName, apply_waivers

__all__ = ["CheckInput", "left_unchecked", "run_checks"]

_CHECKS: Mapping[CheckName, Callable[[CheckInput], Iterator[Finding]]] = {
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


def run_checks(subject: CheckInput) -> list[Finding]:
    """Run every check, raise all errors together, and return the warnings and notes.

    A finding's code is its check's name, by which it can be waived.
    """
    found = (replace(finding, code=name) for name, finding in _findings(subject) if finding.code != NOT_CHECKED)
    return apply_waivers(found, subject.settings.waive)


def left_unchecked(subject: CheckInput) -> list[Finding]:
    """Return a note for each check that could not be made."""
    return [
        replace(finding, message=f"{name}: {finding.message}", facts={"check": name})
        for name, finding in _findings(subject)
        if not finding.is_error and finding.code == NOT_CHECKED
    ]


def _findings(subject: CheckInput) -> Iterator[tuple[CheckName, Finding]]:
    for name, check in _CHECKS.items():
        if name not in subject.settings.waive:
            yield from ((name, finding) for finding in check(subject))
