"""Applies a class's `waive` to findings, whoever made them."""

from __future__ import annotations

from collections.abc import Collection, Iterable
from dataclasses import replace
from typing import get_args

from nodeclass_provider.model.findings import Notice, Problem, raise_if_any
from nodeclass_provider.model.settings import waive_line
from nodeclass_provider.model.waivers import CheckName


def apply_waivers(findings: Iterable[Problem | Notice], waive: Collection[str]) -> list[Notice]:
    """Drops the findings whose code is waived, raises the other problems at once, and gives the other notices.

    A problem whose code could be waived gains a hint that says so.
    """
    kept = [finding for finding in findings if finding.code not in waive]
    problems = [finding for finding in kept if isinstance(finding, Problem)]
    raise_if_any(_with_hint(problem, waive) for problem in problems)
    return [finding for finding in kept if isinstance(finding, Notice)]


def _with_hint(problem: Problem, waive: Collection[str]) -> Problem:
    if problem.code not in get_args(CheckName):
        return problem
    hint = f"{problem.hint} If the check is wrong here, set {waive_line([*waive, problem.code])}."
    return replace(problem, hint=hint.lstrip())
