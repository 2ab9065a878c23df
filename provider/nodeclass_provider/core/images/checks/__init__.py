"""Finds at preview what would otherwise fail when a node launches. Pure."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace

from nodeclass_provider.core.images.checks import images, volumes
from nodeclass_provider.core.images.checks.subject import Finding, Subject
from nodeclass_provider.model.findings import Notice, Problem, raise_if_any
from nodeclass_provider.model.waivers import CheckName

__all__ = ["Subject", "run_checks"]

_CHECKS: Mapping[CheckName, Callable[[Subject], Iterator[Finding]]] = {
    "family": images.family,
    "kubernetes-skew": images.kubernetes_skew,
    "volume-size": volumes.volume_size,
    "al2-end-of-life": images.al2_end_of_life,
    "foreign-encryption": volumes.foreign_encryption,
    "windows-expiry": images.windows_expiry,
}


def run_checks(subject: Subject) -> list[Notice]:
    """Raises every failed check at once. Each finding carries its check's name, by which it can be waived."""
    problems, notices = [], []
    for name, check in _CHECKS.items():
        for finding in () if name in subject.settings.waive else check(subject):
            if isinstance(finding, Problem):
                hint = f"{finding.hint} If the check is wrong here, set waive: [{name}]."
                problems.append(Problem(finding.field, f"{finding.message} [{name}]", hint))
            else:
                notices.append(replace(finding, message=f"{finding.message} [{name}]"))
    raise_if_any(problems)
    return notices
