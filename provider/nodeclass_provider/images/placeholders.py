"""`{region}` and `{kubernetesVersion}` in a term, so that one class serves every stack."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TypeVar

from nodeclass_provider.findings import NodeClassError
from nodeclass_provider.settings.classes import SelectionSettings
from nodeclass_provider.settings.terms import PLACEHOLDER, Term
from nodeclass_provider.settings.validation import validate

S = TypeVar("S", bound=SelectionSettings)


def placeholders_in(settings: SelectionSettings) -> set[str]:
    terms = settings.spec.ami_selector_terms
    return {name for term in terms for text in term.templates for name in PLACEHOLDER.findall(text)}


def filled(settings: S, region: str, kubernetes: str | None) -> S:
    """The settings as they apply in one region, for one Kubernetes version."""
    if not (used := placeholders_in(settings)):
        return settings
    if "kubernetesVersion" in used and not kubernetes:
        raise NodeClassError.of(
            "kubernetesVersion",
            "is not set, and spec.amiSelectorTerms has {kubernetesVersion}",
            'Set the Kubernetes version, such as "1.33", or the name of the EKS cluster to ask.',
            code="kubernetes-version-missing",
        )
    values = {"region": region, "kubernetesVersion": kubernetes or ""}
    terms = tuple(_filled(index, term, values) for index, term in enumerate(settings.spec.ami_selector_terms))
    return settings.model_copy(update={"spec": settings.spec.model_copy(update={"ami_selector_terms": terms})})


def _filled(index: int, term: Term, values: Mapping[str, str]) -> Term:
    def fill(text: object) -> str:
        return PLACEHOLDER.sub(lambda match: values[match[1]], str(text))

    if not term.templates:
        return term
    raw = {
        "name": term.name and fill(term.name),
        "ssmParameter": term.ssm_parameter and fill(term.ssm_parameter),
        "tags": term.tags and {key: fill(value) for key, value in term.tags.items()},
        "owner": term.owner,
        "includeDeprecated": term.include_deprecated,
    }
    return validate(Term, raw, at=f"spec.amiSelectorTerms[{index}]")
