"""What a class's selectors give now."""

from __future__ import annotations

from datetime import datetime

from nodeclass_provider.findings import NodeClassError
from nodeclass_provider.images.by_alias import AliasResolver
from nodeclass_provider.images.by_terms import choose_by_terms
from nodeclass_provider.images.catalogue import Catalogue
from nodeclass_provider.images.choice import Choice
from nodeclass_provider.settings.classes import SelectionSettings


async def resolve(settings: SelectionSettings, kubernetes: str | None, catalogue: Catalogue, now: datetime) -> Choice:
    if alias := settings.spec.alias:
        return await alias_resolver(settings, kubernetes, catalogue, now).choose(alias.release)
    return await choose_by_terms(settings, catalogue, now)


def alias_resolver(
    settings: SelectionSettings, kubernetes: str | None, catalogue: Catalogue, now: datetime
) -> AliasResolver:
    if not (alias := settings.spec.alias):
        raise NodeClassError.of(
            "spec.amiSelectorTerms",
            f"only an alias has releases, and this class selects by {settings.selectors}",
            "Leave the release out.",
            code="release-needs-alias",
        )
    if not kubernetes:
        raise NodeClassError.of(
            "kubernetesVersion",
            f"is not set, and {alias} has different images for each version",
            'Set the Kubernetes version, such as "1.33", or the name of the EKS cluster to ask.',
            code="kubernetes-version-missing",
        )
    return AliasResolver(settings, alias.family, kubernetes, catalogue, now)
