"""Implements `waive`. Each check is named by the code of what it finds, and no other finding can be waived."""

from collections.abc import Collection, Iterable
from dataclasses import replace
from typing import Literal, get_args

from nodeclass_provider.findings import Finding, raise_if_any

CheckName = Literal[
    # Of an image against the class and the cluster.
    "family",
    "kubernetes-skew",
    "volume-size",
    "al2-end-of-life",
    "foreign-encryption",
    "windows-expiry",
    # Of the rules for choosing.
    "inherited-exclude",
    "excluded-copy",
    "withdrawn-release",
    "mixed-builds",
    "no-kubelet",
    # Of the spec and its user data.
    "incomplete-spec",
    "placeholder",
    "unknown-field",
    "emptied-map",
    "kubelet-left-behind",
    "user-data-file",
    "merge-conflict",
    "unused-volume",
    "user-data-os",
    "user-data-family",
    "bottlerocket-settings",
]
WHEN_WAIVED = {
    "inherited-exclude": "The class's own `exclude` replaces that of the defaults.",
    "excluded-copy": "`exclude` covers only the images that it lists, and not their copies.",
    "withdrawn-release": "`@latest` and searches take withdrawn releases too.",
    "mixed-builds": "Each architecture takes its own newest image.",
    "no-kubelet": "Searches take images that have no kubelet too, such as those for ECS.",
}
"""The waivers that change which images are chosen. The others only drop a finding."""


def apply_waivers(findings: Iterable[Finding], waive: Collection[str]) -> list[Finding]:
    """Drop the waived findings, raise the remaining errors together, and return the warnings and notes.

    An error that could be waived gains a hint that says so.
    """
    kept = [finding for finding in findings if finding.code not in waive]
    problems = [finding for finding in kept if finding.is_error]
    raise_if_any(_with_hint(problem, waive) for problem in problems)
    return [finding for finding in kept if not finding.is_error]


def _with_hint(problem: Finding, waive: Collection[str]) -> Finding:
    if problem.code not in get_args(CheckName):
        return problem
    hint = f"{problem.hint} If the check is wrong here, set {waive_line([*waive, problem.code])}."
    return replace(problem, hint=hint.lstrip())


def waive_line(names: Iterable[str]) -> str:
    """Return the line of config that waives these checks."""
    return f"waive: [{', '.join(dict.fromkeys(names))}]"
