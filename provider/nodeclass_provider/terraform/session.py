"""What the data sources of one provider block share: its settings, one catalogue and one clock."""

from __future__ import annotations

import asyncio
from collections.abc import Sequence
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from nodeclass_provider.adapters.aws.catalogue import AwsCatalogue
from nodeclass_provider.adapters.aws.connection import Connection
from nodeclass_provider.adapters.files.fleet_file import blocks_for
from nodeclass_provider.findings import Finding, raise_if_any
from nodeclass_provider.images.references import image_from_parameter
from nodeclass_provider.images.selection import Scope
from nodeclass_provider.settings.access import Access
from nodeclass_provider.settings.validation import keys_of, validate
from nodeclass_provider.stored.class_record import ClassRecord
from nodeclass_provider.terraform.settings import ProviderSettings

# They may come from a sensitive variable, and a record is handed around.
_NOT_RECORDED = ("externalId", "policy")


class Session:
    def __init__(self, settings: ProviderSettings, unknown: Sequence[str] = ()) -> None:
        self._unknown, self._ahead = unknown, settings.read_ahead
        self._reading_ahead: asyncio.Future[Any] | None = None
        self._arguments = settings.to_plain()
        self.access = validate(Access, {key: self._arguments[key] for key in keys_of(Access) if key in self._arguments})
        catalogue = AwsCatalogue(Connection(settings))
        # Terraform starts a provider in the root module's folder.
        cluster, blocks = (settings.kubernetes_version, settings.cluster_name), blocks_for(Path.cwd())
        self._scope = Scope(catalogue, datetime.now(UTC), *cluster, blocks=blocks)

    def scope(self) -> Scope:
        # A data source cannot answer "unknown", and leaving the setting out could search the wrong account.
        raise_if_any(
            Finding(
                "",
                f"the provider's {name} is not known until apply",
                "Give it a value that is known now, or add depends_on here, naming the resource that it comes from.",
                code="provider-setting-unknown",
            )
            for name in self._unknown
        )
        return self._scope

    def read_ahead(self) -> None:
        """Starts once, and holds no read up. The catalogue keeps each failure for the data source that it concerns."""
        if self._reading_ahead is None and not self._unknown:
            catalogue = self._scope.catalogue
            reads = (
                catalogue.images([each]) if isinstance(each, str) else image_from_parameter(each, catalogue)
                for each in self._ahead
            )
            self._reading_ahead = asyncio.gather(*reads, return_exceptions=True)

    def with_access(self, record: ClassRecord) -> ClassRecord:
        """Where a part has to be left out, commands ask the configuration for the whole."""
        roles = self._arguments["assumeRole"]
        kept = [{key: value for key, value in role.items() if key not in _NOT_RECORDED} for role in roles]
        arguments = self._arguments | {"assumeRole": kept}
        return record.model_copy(update={"arguments": arguments, "has_aws_provider": kept != roles})
