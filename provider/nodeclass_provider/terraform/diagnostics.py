"""The core's problems and notices, in Terraform's words and on its attributes."""

from __future__ import annotations

import json
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import TYPE_CHECKING, get_args

from nodeclass_provider.findings import Finding, NodeClassError
from nodeclass_provider.settings.waivers import CheckName

if TYPE_CHECKING:
    from nodeclass_provider.terraform.source import DataSource

_PROVIDER_FIELDS = {"kubernetesVersion": "kubernetes_version", "clusterName": "cluster_name"}


@dataclass(frozen=True)
class Diagnostic:
    summary: str
    detail: str
    attribute: str
    """Terraform finds a line only for an attribute of the block itself, so a deeper path goes into the summary."""

    def add_with(self, add: Callable[..., object]) -> None:
        add(self.summary, self.detail, [self.attribute] if self.attribute else None)


@contextmanager
def errors_into(add: Callable[..., object], describe: Callable[[Finding], Diagnostic]) -> Iterator[None]:
    try:
        yield
    except NodeClassError as error:
        for problem in error.problems:
            describe(problem).add_with(add)


def about_source(finding: Finding, source: DataSource) -> Diagnostic:
    finding = source.in_own_words(finding)
    message, hint = _coded(finding), hint_for(finding) if finding.is_error else ""
    if name := _PROVIDER_FIELDS.get(finding.field):
        return Diagnostic(f"the provider's {name}: {message}", hint, "")
    return _at(source.place(finding.field), message, hint)


def about_provider(problem: Finding) -> Diagnostic:
    if problem.place or problem.field.isupper():  # The fleet file, or the variable that names it.
        return Diagnostic(f"{problem.headline} [{problem.code}]", problem.hint, "")
    # The core takes a chain of roles, of which the block is the only link.
    field = re.sub(
        r"[A-Z]", lambda letter: f"_{letter[0].lower()}", problem.field.replace("assume_role[0]", "assume_role")
    )
    return _at(field, _coded(problem), hint_for(problem))


def about_deployment(finding: Finding, detail: str = "") -> Diagnostic:
    summary = ": ".join(filter(None, (finding.place, finding.field, _coded(finding))))
    return Diagnostic(summary, hint_for(finding) if finding.is_error else detail, "record")


def _at(path: str, message: str, hint: str) -> Diagnostic:
    # Terraform folds warnings that share a summary into one, so the summary has to carry the finding.
    return Diagnostic(f"{path}: {message}" if path else message, hint, re.split(r"[.\[]", path)[0])


def _coded(finding: Finding) -> str:
    return f"{finding.message} [{finding.code}]" if finding.code else finding.message


def hint_for(problem: Finding) -> str:
    match problem.code, problem.facts:
        case "no-region", _:
            return "Set the provider's region, or AWS_REGION."
        case "no-credentials", {"reason": "missing"}:
            return "Set AWS_PROFILE or the provider's profile, or export keys."
        case "account-not-allowed", {"setting": setting}:
            name = "allowed_account_ids" if setting == "allowedAccountIds" else "forbidden_account_ids"
            return f"Use the credentials of the account that is meant, or change the provider's {name}."
    if problem.code in get_args(CheckName):
        return f"{problem.hint}\n\nIn HCL, a waiver is written waive = {_hcl([problem.code])}.".lstrip()
    return problem.hint


def _hcl(value: object) -> str:
    return json.dumps(value).replace("${", "$${").replace("%{", "%%{")
