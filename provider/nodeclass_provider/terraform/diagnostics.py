"""Turns findings into Terraform's diagnostics, in its words and on its attributes."""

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
    from nodeclass_provider.terraform.data_source import DataSource

_PROVIDER_FIELDS = {"kubernetesVersion": "kubernetes_version", "clusterName": "cluster_name"}
# Hints spell a list as YAML does, such as `set waive: [incomplete-spec]`.
_YAML_LIST = re.compile(r"\b(waive|architectures): \[([\w, -]*)\]")


@dataclass(frozen=True)
class Diagnostic:
    """One error or warning, as Terraform shows it."""

    summary: str
    detail: str
    attribute: str
    """The attribute at fault. Terraform finds a line only for a top-level one, so the summary has the path."""

    def add_with(self, add: Callable[..., object]) -> None:
        add(self.summary, self.detail, [self.attribute] if self.attribute else None)


@contextmanager
def errors_into(add: Callable[..., object], describe: Callable[[Finding], Diagnostic]) -> Iterator[None]:
    """Catch a `NodeClassError` in the block, and pass each of its problems to `add` as a diagnostic."""
    try:
        yield
    except NodeClassError as error:
        for problem in error.problems:
            describe(problem).add_with(add)


def about_source(finding: Finding, source: DataSource) -> Diagnostic:
    """Return the diagnostic for a finding about a data source."""
    finding = source.adapt_finding(finding)
    message, hint = _message_with_code(finding), hint_for(finding) if finding.is_error else _how_to_waive(finding)
    if finding.code != "unknown-key" and (name := _PROVIDER_FIELDS.get(finding.field)):
        return Diagnostic(f"the provider's {name}: {message}", hint, "")
    return _at(source.attribute_path(finding.field), message, hint)


def about_provider(problem: Finding) -> Diagnostic:
    """Return the diagnostic for a problem with the provider block."""
    if problem.place or problem.field.isupper():  # The fleet file, or the variable that names it.
        return Diagnostic(f"{problem.headline} [{problem.code}]", problem.hint, "")
    # The core takes a chain of roles, of which the block is the only link.
    field = re.sub(
        r"[A-Z]", lambda letter: f"_{letter[0].lower()}", problem.field.replace("assume_role[0]", "assume_role")
    )
    return _at(field, _message_with_code(problem), hint_for(problem))


def about_deployment(finding: Finding, detail: str = "") -> Diagnostic:
    """Return the diagnostic for a finding about a deployment. `detail` is shown below a warning."""
    summary = ": ".join(filter(None, (finding.place, finding.field, _message_with_code(finding))))
    return Diagnostic(summary, hint_for(finding) if finding.is_error else detail or _how_to_waive(finding), "record")


def _at(path: str, message: str, hint: str) -> Diagnostic:
    # Terraform folds warnings that share a summary into one, so the summary has to carry the finding.
    return Diagnostic(f"{path}: {message}" if path else message, hint, re.split(r"[.\[]", path)[0])


def _message_with_code(finding: Finding) -> str:
    return f"{finding.message} [{finding.code}]" if finding.code else finding.message


def hint_for(problem: Finding) -> str:
    """Return a problem's hint, reworded if it would name a setting of Pulumi's."""
    match problem.code, problem.facts:
        case "no-region", _:
            return "Set the provider's region, or AWS_REGION."
        case "no-credentials", {"reason": "missing"}:
            return "Set AWS_PROFILE or the provider's profile, or export keys."
        case "account-not-allowed", {"setting": setting}:
            name = "allowed_account_ids" if setting == "allowedAccountIds" else "forbidden_account_ids"
            return f"Use the credentials of the account that is meant, or change the provider's {name}."
        case "kubernetes-version-missing", _:
            return 'In the provider block, set cluster_name, or kubernetes_version such as "1.33".'
        case "cluster-missing", _:
            return "Check the name and the region. For a cluster that does not exist yet, set kubernetes_version."
        case "placeholder", _:
            return (
                "Fill it in: read the file with templatefile(), and not with file() or fromFile. "
                'If something else fills it in later, add "placeholder" to waive.'
            )
        case "unknown-key", _ if problem.field in _PROVIDER_FIELDS:
            return f"Set {_PROVIDER_FIELDS[problem.field]} in the provider block instead."
        case "unknown-key", _ if problem.field in ("apiVersion", "kind"):
            return "Of a whole manifest, give only two keys: { metadata = MANIFEST.metadata, spec = MANIFEST.spec }."
    return _YAML_LIST.sub(lambda found: f"{found[1]} = {json.dumps(found[2].split(', '))}", problem.hint)


def _how_to_waive(warning: Finding) -> str:
    """Return how to end a check's warning, or nothing for any other warning."""
    is_check = warning.code in get_args(CheckName)
    return f'If that is as you want it, add "{warning.code}" to waive, which ends this warning.' if is_check else ""
