"""What the data sources of one provider block share: its settings, one catalogue and one clock."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from nodeclass_provider.adapters.files.fleet_file import blocks_for
from nodeclass_provider.core.images.selection import Scope
from nodeclass_provider.model.access import Access
from nodeclass_provider.model.class_record import ClassRecord
from nodeclass_provider.model.findings import Problem, raise_if_any
from nodeclass_provider.model.scalars import KubernetesVersion, Text
from nodeclass_provider.model.validation import keys_of, validate

# They may come from a sensitive variable, and a record is handed around.
_NOT_RECORDED = ("externalId", "policy")


class ProviderSettings(Access):
    kubernetes_version: KubernetesVersion | None = None
    cluster_name: Text | None = None


def read_provider_settings(attributes: Mapping[str, Any]) -> ProviderSettings:
    given = _given(attributes)
    if "assume_role" in given:
        given["assume_role"] = _given(given["assume_role"])
    return validate(ProviderSettings, given)


def _given(attributes: Mapping[str, Any]) -> dict[str, Any]:
    """Many modules default a variable to "", which the AWS provider takes for unset."""
    return {name: value for name, value in attributes.items() if value not in (None, "")}


class Session:
    def __init__(self, settings: ProviderSettings, unknown: Sequence[str] = ()) -> None:
        # Here, as the process that only validates would load botocore for nothing.
        from nodeclass_provider.adapters.aws.catalogue import AwsCatalogue
        from nodeclass_provider.adapters.aws.connection import Connection

        self._unknown = unknown
        self._arguments = settings.to_plain()
        self.access = validate(Access, {key: self._arguments[key] for key in keys_of(Access) if key in self._arguments})
        catalogue = AwsCatalogue(Connection(settings))
        # Terraform starts a provider in the root module's folder.
        cluster, blocks = (settings.kubernetes_version, settings.cluster_name), blocks_for(Path.cwd())
        self._scope = Scope(catalogue, datetime.now(UTC), *cluster, blocks=blocks)

    def scope(self) -> Scope:
        # A data source cannot answer "unknown", and leaving the setting out could search the wrong account.
        raise_if_any(
            Problem(
                "",
                f"the provider's {name} is not known until apply",
                "Give it a value that is known now, or add depends_on here, naming the resource that it comes from.",
                code="provider-setting-unknown",
            )
            for name in self._unknown
        )
        return self._scope

    def with_access(self, record: ClassRecord) -> ClassRecord:
        """Where a part has to be left out, commands ask the configuration for the whole."""
        roles = self._arguments["assumeRole"]
        kept = [{key: value for key, value in role.items() if key not in _NOT_RECORDED} for role in roles]
        arguments = self._arguments | {"assumeRole": kept}
        return record.model_copy(update={"arguments": arguments, "has_aws_provider": kept != roles})
