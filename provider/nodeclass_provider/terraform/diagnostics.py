"""The core's problems and notices, in Terraform's words and on its attributes."""

from __future__ import annotations

import re
from dataclasses import dataclass

from nodeclass_provider.model.findings import Notice, Problem
from nodeclass_provider.terraform.source import Source

_PROVIDER_FIELDS = {"kubernetesVersion": "kubernetes_version", "clusterName": "cluster_name"}
# The core's hints are written for stack config.
_PHRASES = {
    "so that YAML keeps": "so that HCL keeps",
    "the value or its indentation": "the value",
    "aws:region in the stack's config, the region argument, or": "the provider's region, or",
    "aws:profile": "the provider's profile",
    "Use a 12-digit account id,": "Use a 12-digit account id in quotes,",
}


@dataclass(frozen=True)
class Diagnostic:
    summary: str
    detail: str
    attribute: str
    """Terraform finds a line only for an attribute of the block itself, so a deeper path goes into the summary."""


def about_source(finding: Problem | Notice, source: Source) -> Diagnostic:
    message, hint = source.reword(finding.message), source.reword(_hint(finding))
    if name := _PROVIDER_FIELDS.get(finding.field):
        return Diagnostic(f"the provider's {name}: {message}", hint, "")
    return _at(source.place(finding.field), message, hint)


def about_provider(problem: Problem) -> Diagnostic:
    # The core takes a chain of roles, of which the block is the only link.
    field = re.sub(r"[A-Z]", lambda letter: f"_{letter[0].lower()}", problem.field.replace("[0]", ""))
    return _at(field, problem.message, _hint(problem))


def _at(path: str, message: str, hint: str) -> Diagnostic:
    # Terraform folds warnings that share a summary into one, so the summary has to carry the finding.
    return Diagnostic(f"{path}: {message}" if path else message, hint, re.split(r"[.\[]", path)[0])


def _hint(finding: Problem | Notice) -> str:
    hint = finding.hint if isinstance(finding, Problem) else ""
    for theirs, ours in _PHRASES.items():
        hint = hint.replace(theirs, ours)
    return hint
