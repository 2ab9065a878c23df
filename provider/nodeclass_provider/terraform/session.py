"""What the data sources of one provider block share: its settings, one catalogue and one clock."""

from __future__ import annotations

import asyncio
import threading
from collections.abc import Coroutine, Mapping, Sequence
from datetime import UTC, datetime
from typing import Any, TypeVar

from nodeclass_provider.adapters.aws.catalogue import AwsCatalogue
from nodeclass_provider.adapters.aws.connection import Connection
from nodeclass_provider.core.images.selection import Scope
from nodeclass_provider.model.access import Access
from nodeclass_provider.model.findings import Problem, raise_if_any
from nodeclass_provider.model.scalars import KubernetesVersion, Text
from nodeclass_provider.model.validation import validate

T = TypeVar("T")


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
    """Terraform reads data sources on many threads. They meet on one event loop, so that their requests merge."""

    def __init__(self, settings: ProviderSettings, unknown: Sequence[str] = ()) -> None:
        self._unknown = unknown
        catalogue = AwsCatalogue(Connection(settings))
        self._scope = Scope(catalogue, datetime.now(UTC), settings.kubernetes_version, settings.cluster_name)
        self._loop = asyncio.new_event_loop()
        threading.Thread(target=self._loop.run_forever, name="nodeclass-loop", daemon=True).start()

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

    def run(self, work: Coroutine[Any, Any, T]) -> T:
        return asyncio.run_coroutine_threadsafe(work, self._loop).result()
