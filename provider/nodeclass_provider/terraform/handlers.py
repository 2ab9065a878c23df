# mypy: disable-error-code="import-untyped"
"""What the provider does for each of Terraform's calls. Findings leave as diagnostics."""

from __future__ import annotations

import asyncio
import sys
import threading
from collections.abc import Callable, Coroutine, Mapping
from functools import wraps
from typing import Any, ParamSpec, TypeVar

from tf.types import Unknown
from tf.utils import Diagnostics

from nodeclass_provider.adapters.terraform.deployment_schema import RESULTS
from nodeclass_provider.adapters.terraform.describing import Description, is_asked
from nodeclass_provider.adapters.terraform.record import TerraformRecord
from nodeclass_provider.terraform.ami import AmiSource
from nodeclass_provider.terraform.data_source import read_data_source
from nodeclass_provider.terraform.deployment import applied, file_warnings, keeps_its_images, planned_warnings
from nodeclass_provider.terraform.diagnostics import about_deployment, about_provider, about_source, errors_into
from nodeclass_provider.terraform.gathering import Gathering
from nodeclass_provider.terraform.manifest import ManifestSource
from nodeclass_provider.terraform.session import ProviderSession
from nodeclass_provider.terraform.settings import read_provider_settings
from nodeclass_provider.terraform.source import DataSource
from nodeclass_provider.terraform.wire import has_unknown, known_attributes

P = ParamSpec("P")
T = TypeVar("T")
_Config = Mapping[str, Any]

_SOURCES: Mapping[str, type[DataSource]] = {"nodeclass_ami": AmiSource, "nodeclass_manifest": ManifestSource}
_LOOP = asyncio.new_event_loop()
threading.Thread(target=_LOOP.run_forever, name="nodeclass-loop", daemon=True).start()


def _on_the_loop(handler: Callable[P, Coroutine[Any, Any, T]]) -> Callable[P, T]:
    """Terraform calls on many threads. They meet on one, where requests to AWS merge and models are built once."""

    @wraps(handler)
    def call(*arguments: P.args, **named: P.kwargs) -> T:
        return asyncio.run_coroutine_threadsafe(handler(*arguments, **named), _LOOP).result()

    return call


class Handlers:
    _session: ProviderSession
    """Terraform reads no data source of a provider that it failed to configure."""
    _describes = False
    """Whether a command has started this plan. Never while Terraform only validates, as every value is unknown then."""

    def __init__(self) -> None:
        self._gathering = Gathering()
        # By a record's details: the text of each file that the apply will rewrite, or None where it is missing.
        # A data source reads them, but only the deployment knows whether the class is deployed, and as what.
        self._files: dict[str, dict[str, str | None]] = {}

    @_on_the_loop
    async def configure(self, diags: Diagnostics, config: _Config) -> None:
        unknown = [name for name, value in config.items() if has_unknown(value) and name != "read_ahead"]
        with errors_into(diags.add_error, about_provider):
            settings = read_provider_settings(known_attributes(config))
            if settings.kubernetes_version and "cluster_name" in unknown:
                unknown.remove("cluster_name")
            self._session, self._describes = ProviderSession(settings, unknown), is_asked()

    @_on_the_loop
    async def check_source(self, diags: Diagnostics, kind: str, config: _Config) -> None:
        if not self._describes:  # A command learns more from the read.
            source = _SOURCES[kind](known_attributes(config))
            with errors_into(diags.add_error, lambda problem: about_source(problem, source)):
                source.check()

    @_on_the_loop
    async def read_source(self, diags: Diagnostics, kind: str, config: _Config) -> _Config | None:
        """Its results."""
        await self._gathering.join()
        self._session.read_ahead()
        outcome = await read_data_source(_SOURCES[kind](known_attributes(config)), self._session)
        if self._describes:
            diags.add_warning(*outcome.description(self._session).warning())
        for problem in outcome.problems:
            about_source(problem, outcome.source).add_with(diags.add_error)
        for notice in outcome.notices:
            said = about_source(notice, outcome.source)
            # Terraform has no level below a warning. A note that no setting can answer would nag for ever.
            if notice.severity == "warning" or notice.field:
                said.add_with(diags.add_warning)
            else:
                sys.stderr.write(f"[INFO] {kind}: {said.summary}\n")
        results = outcome.results
        if "file_yaml" in results and results["file_yaml"] != results["yaml"]:
            files = self._files.setdefault(results["record"]["details"], {})
            files[outcome.source.attributes["file"]] = results["file_yaml"]
        return None if outcome.problems else results

    @_on_the_loop
    async def check_deployment(self, diags: Diagnostics, config: _Config) -> None:
        """The one step of a plan that `tf` passes on for a resource that is being created too."""
        record = known_attributes(config).get("record")
        with errors_into(diags.add_error, about_deployment):
            if record is not None:
                TerraformRecord.read(record)
            if self._describes:
                diags.add_warning(*Description(of="deployment", record=record).warning())

    @_on_the_loop
    async def check_files(self, diags: Diagnostics, current: _Config, planned: _Config) -> None:
        """Warn of a deployed class's file that the apply rewrites, although the record may stay as it is."""
        record = known_attributes(planned).get("record")
        if record and (files := self._files.get(record["details"])):
            with errors_into(diags.add_error, about_deployment):
                for warning in file_warnings(current, record, files):
                    about_deployment(*warning).add_with(diags.add_warning)

    @_on_the_loop
    async def plan_deployment(self, diags: Diagnostics, current: _Config, planned: _Config) -> _Config:
        record, open_results = known_attributes(planned).get("record"), list(RESULTS)
        with errors_into(diags.add_error, about_deployment):
            for warning in planned_warnings(current, record):
                about_deployment(*warning).add_with(diags.add_warning)
            if record and keeps_its_images(current, record):
                open_results = ["history"]
        return {**planned, **dict.fromkeys(open_results, Unknown)}

    @_on_the_loop
    async def apply_deployment(self, diags: Diagnostics, current: _Config | None, planned: _Config) -> _Config | None:
        with errors_into(diags.add_error, about_deployment):
            return applied(current, planned["record"])
        return None
